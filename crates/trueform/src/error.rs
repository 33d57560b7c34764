//! Why a run failed.

use std::fmt;
use std::time::Duration;

use crate::ApplyOutcome;

/// A run failed. It displays every problem with its source line, and with secrets masked.
///
/// What was done until then stays done, and is recorded.
#[derive(Clone)]
pub struct Error {
    pub(crate) kind: ErrorKind,
    pub(crate) message: String,
    pub(crate) outcome: Option<Box<ApplyOutcome>>,
}

/// The failures that a program may want to tell from the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Any other. Later versions may give some of these a kind of their own.
    Failed,
    /// [`Engine::approve`](crate::Engine::approve) turned a plan down.
    Declined,
    /// There are holes, and [`Engine::strict`](crate::Engine::strict) allows no change beside them.
    Unobserved,
    /// A gate ran out of time. If several did, this is the first.
    #[non_exhaustive]
    NotReady {
        /// The node's address.
        id: String,
        /// What was probed. It is empty for a gate with a condition.
        url: String,
        /// The gate's timeout.
        limit: Duration,
    },
    /// [`Engine::reconcile`](crate::Engine::reconcile) reached its bound.
    #[non_exhaustive]
    NotConverged {
        /// The number of iterations allowed.
        bound: usize,
    },
}

impl Error {
    /// What sort of failure it is.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    /// What the run did all the same. `None` if it could not start, or was not one that changes anything.
    pub fn outcome(&self) -> Option<&ApplyOutcome> {
        self.outcome.as_deref()
    }

    pub(crate) fn failed(message: String) -> Self {
        Self { kind: ErrorKind::Failed, message, outcome: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Readable too, since this is what `main` prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}\n{self}", self.kind)
    }
}

impl std::error::Error for Error {}
