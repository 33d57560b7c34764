//! Standard output and standard error.
//!
//! A closed pipe must not end an apply halfway, so a failed write is only remembered.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind, IsTerminal, Write};

use trueform_render::Style;
use trueform_syntax::{Diagnostic, Sources};

pub(crate) struct Console {
    pub sources: RefCell<Sources>,
    pub compact_warnings: Cell<bool>,
    /// Standard output carries data, so text for people goes to standard error.
    pub data_only: Cell<bool>,
    allows_colour: bool,
    failure: RefCell<Option<io::Error>>,
}

impl Console {
    pub fn new(no_color: bool) -> Self {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let allows_colour =
            !no_color && !is_set("NO_COLOR") && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let (sources, compact_warnings, data_only, failure) = Default::default();
        Self { sources, compact_warnings, data_only, allows_colour, failure }
    }

    /// For what `say` prints.
    pub fn style(&self) -> Style {
        if self.data_only.get() {
            self.error_style()
        } else {
            Style { colour: self.allows_colour && is_terminal() }
        }
    }

    fn error_style(&self) -> Style {
        Style { colour: self.allows_colour && io::stderr().is_terminal() }
    }

    /// The command's result.
    pub fn data(&self, text: &str) {
        let mut out = io::stdout().lock();
        if let Err(error) = out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
            self.failure.borrow_mut().get_or_insert(error);
        }
    }

    /// Text for people.
    pub fn say(&self, text: &str) {
        if self.data_only.get() { to_stderr(text) } else { self.data(text) }
    }

    /// Errors go to standard error. Warnings go with the text that they are about, as in the peers.
    pub fn report(&self, diagnostics: &[Diagnostic]) {
        let (errors, warnings): (Vec<_>, Vec<_>) =
            diagnostics.iter().partition(|diagnostic| diagnostic.is_error());
        if self.compact_warnings.get() && errors.is_empty() && !warnings.is_empty() {
            self.say(&format!(
                "\nWarnings:\n\n{}",
                warnings.iter().map(|it| format!("- {}\n", it.summary)).collect::<String>()
            ));
        } else {
            self.say(&trueform_render::diagnostics(warnings, &self.sources.borrow(), self.style()));
        }
        to_stderr(&trueform_render::diagnostics(errors, &self.sources.borrow(), self.error_style()));
    }

    /// Why output was lost, unless its reader simply stopped reading.
    pub fn failure(&self) -> Option<Diagnostic> {
        let error = self.failure.take().filter(|error| error.kind() != ErrorKind::BrokenPipe)?;
        Some(Diagnostic::error("Cannot write to standard output", format!("{error}.")))
    }
}

/// Asked for every progress line, so it is found out once.
fn is_terminal() -> bool {
    static ANSWER: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| io::stdout().is_terminal());
    *ANSWER
}

pub(crate) fn to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
