//! A provider's reply: a value, problems, or both.

use trueform_observe::Reason;
use trueform_value::Path;

#[derive(Clone, Debug)]
pub struct Answer<T> {
    /// Present whenever there is no error.
    pub value: Option<T>,
    pub problems: Vec<Problem>,
}

/// An error or warning from a provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub is_error: bool,
    pub summary: String,
    pub detail: String,
    pub path: Option<Path>,
    /// Why a read could not look, from a provider that can tell.
    pub reason: Option<Reason>,
    pub nature: Nature,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Nature {
    #[default]
    Ordinary,
    /// The call got no usable answer, so a change may or may not have been made.
    Unanswered,
    /// It cannot be planned yet: the target does not know its kind, or the provider has deferred it.
    Premature,
}

impl<T> Answer<T> {
    pub fn ok(value: T) -> Self {
        Self { value: Some(value), problems: Vec::new() }
    }

    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(|problem| problem.is_error)
    }
}

impl<T> From<Problem> for Answer<T> {
    fn from(problem: Problem) -> Self {
        Self { value: None, problems: vec![problem] }
    }
}

impl<T> From<Result<T, Problem>> for Answer<T> {
    fn from(result: Result<T, Problem>) -> Self {
        result.map_or_else(Self::from, Self::ok)
    }
}

impl Problem {
    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            is_error: true,
            summary: summary.into(),
            detail: detail.into(),
            path: None,
            reason: None,
            nature: Nature::Ordinary,
        }
    }
}
