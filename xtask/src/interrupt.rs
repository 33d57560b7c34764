//! Turns a request to stop into an error, so that destructors stop the children on the way out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn catch() -> Result<Self> {
        let requested = Arc::default();
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&requested))?;
        }
        Ok(Self(requested))
    }

    /// Asks `attempt` until it has an answer, fails, or a signal comes.
    pub fn poll<T>(&self, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        loop {
            ensure!(!self.0.load(Ordering::Relaxed), "interrupted");
            if let Some(answer) = attempt()? {
                return Ok(answer);
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}
