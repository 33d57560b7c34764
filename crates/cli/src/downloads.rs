//! Bars for the downloads that are under way. They show only on a terminal.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

#[derive(Default)]
pub(crate) struct Downloads {
    all: MultiProgress,
    bars: Mutex<HashMap<String, ProgressBar>>,
}

impl Downloads {
    pub fn advance(&self, name: &str, done: u64, total: Option<u64>) {
        let mut bars = self.bars.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = bars.entry(name.to_owned()).or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg:48!} {bar:20} {bytes}")
                .unwrap_or(ProgressStyle::default_bar());
            let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
            self.all.add(bar.with_message(trueform_render::inert(name).into_owned()))
        });
        total.into_iter().for_each(|total| bar.set_length(total));
        bar.set_position(done);
    }

    /// Takes them off the screen, so that lines can be printed.
    pub fn clear(&self) {
        self.bars.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}
