//! Stopping a run from another thread.

use trueform_engine::Interruption;
use trueform_project::Interrupts;

/// Stops the runs that it is given to, in the two stages that Ctrl-C has. Clones are the same handle.
///
/// A stopped run saves the state, releases the lock, and fails with
/// [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled). A handle cannot be reset: a run that starts
/// with one that is cancelled already does nothing.
///
/// ```
/// use trueform::{Cancel, Engine, ErrorKind};
///
/// let cancel = Cancel::new();
/// let engine = Engine::new("infra").cancel_with(&cancel);
/// cancel.cancel();
/// assert_eq!(engine.apply().unwrap_err().kind(), &ErrorKind::Cancelled);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancel(pub(crate) Interrupts);

impl Cancel {
    /// One that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gentler than [`cancel`](Self::cancel): nothing new is started, but no provider or provisioner is asked to
    /// stop. So a create that is under way ends as it would have, and leaves no doubt.
    pub fn drain(&self) {
        self.0.raise_to(Interruption::Drain);
    }

    /// As the first Ctrl-C: nothing new is started, and what is under way is waited for and recorded.
    /// It returns at once, and calling it again changes nothing.
    pub fn cancel(&self) {
        self.0.raise_to(Interruption::Stop);
    }

    /// As the second Ctrl-C: what is under way is no longer waited for. The error names those objects,
    /// since they may be changed and not recorded.
    pub fn force(&self) {
        self.0.raise_to(Interruption::Abandon);
    }

    /// Whether [`drain`](Self::drain), [`cancel`](Self::cancel) or [`force`](Self::force) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.level() != Interruption::None
    }
}
