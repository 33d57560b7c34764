//! Why a run failed.

use std::fmt;
use std::time::Duration;

use trueform_render::Style;
use trueform_syntax::{self as internal, Cause, Sources};

use crate::components::DeployOutcome;
use crate::{ApplyOutcome, Cancel, Diagnostic, Severity};

/// A run failed. It displays every problem with its source line, and with secrets masked.
///
/// What was done until then stays done, and is recorded.
#[derive(Clone)]
pub struct Error {
    pub(crate) kind: ErrorKind,
    pub(crate) message: String,
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) outcome: Option<Box<Done>>,
}

/// What a failed run did all the same.
#[derive(Clone)]
pub(crate) enum Done {
    Apply(Box<ApplyOutcome>),
    Deploy(DeployOutcome),
}

/// The failures that a program may want to tell from the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Any other. Later versions may give some of these a kind of their own.
    Failed,
    /// [`Engine::approve`](crate::Engine::approve) turned a plan down, or
    /// [`Engine::apply_replanned`](crate::Engine::apply_replanned) met more than was shown.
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
    /// Another run holds the state's lock. Try again later, or set a [timeout](crate::Engine::lock_timeout).
    Locked,
    /// A backend or a registry refused the credentials, or a file its access. Trying again will not help.
    Denied,
    /// A backend or a registry gave no answer, or is failing. It may pass with time.
    Unavailable,
    /// The state or a provider is no longer the one that the plan was made with. Plan again.
    Stale,
    /// A [`Cancel`] stopped the run.
    Cancelled,
}

impl Error {
    /// What sort of failure it is.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    /// Each problem by itself: the errors, of which there is at least one, and then the run's warnings.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// What the run did all the same. `None` if it could not start, or was not one that changes anything.
    pub fn outcome(&self) -> Option<&ApplyOutcome> {
        match self.outcome.as_deref()? {
            Done::Apply(outcome) => Some(outcome),
            Done::Deploy(_) => None,
        }
    }

    /// The same for a run of [components](crate::components).
    pub fn deploy_outcome(&self) -> Option<&DeployOutcome> {
        match self.outcome.as_deref()? {
            Done::Apply(_) => None,
            Done::Deploy(outcome) => Some(outcome),
        }
    }

    /// One that is said in a sentence, and has no place in a file.
    pub(crate) fn new(kind: ErrorKind, summary: &str, message: String) -> Self {
        let only = Diagnostic {
            severity: Severity::Error,
            summary: summary.to_owned(),
            detail: message.clone(),
            range: None,
            address: None,
        };
        Self { kind, message, diagnostics: vec![only], outcome: None }
    }

    /// From the errors among `diagnostics`. `cancel` is the run's.
    pub(crate) fn from_internal(
        diagnostics: &[internal::Diagnostic],
        sources: &Sources,
        cancel: &Cancel,
    ) -> Self {
        let errors = || diagnostics.iter().filter(|it| it.is_error());
        let kinds = Vec::from_iter(errors().filter_map(|error| ErrorKind::of(error.cause?, cancel)));
        // A state that could not be saved matters more than the request to stop.
        let kind = kinds.into_iter().min_by_key(|kind| *kind == ErrorKind::Cancelled);
        Self {
            kind: kind.unwrap_or(ErrorKind::Failed),
            message: trueform_render::diagnostics(errors(), sources, Style::PLAIN).trim().to_owned(),
            diagnostics: errors().map(|error| Diagnostic::from_internal(error, sources)).collect(),
            outcome: None,
        }
    }
}

impl ErrorKind {
    fn of(cause: Cause, cancel: &Cancel) -> Option<Self> {
        match cause {
            // The wait for a lock ends when the run is cancelled.
            Cause::Interrupted | Cause::Locked if cancel.is_cancelled() => Some(Self::Cancelled),
            Cause::Locked => Some(Self::Locked),
            Cause::Denied => Some(Self::Denied),
            Cause::Unavailable => Some(Self::Unavailable),
            Cause::Stale => Some(Self::Stale),
            // A run that loses its lock is interrupted too. Only the verb knows the bound that was reached.
            Cause::Interrupted
            | Cause::NotConverged
            | Cause::ConditionFalse
            | Cause::ConditionUnknown
            | Cause::Deprecated => None,
        }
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
