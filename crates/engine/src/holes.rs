//! A provider's errors as a hole. The reason only chooses the advice: the object is never taken for absent.

use trueform_observe::{Reason, Unobserved};
use trueform_plan::Secrets;
use trueform_provider::Problem;

fn errors(problems: &[Problem]) -> impl Iterator<Item = &Problem> {
    problems.iter().filter(|problem| problem.is_error)
}

/// What kept the provider from looking. `None` if it looked, and the errors are its answer.
pub(crate) fn obstacle(problems: &[Problem]) -> Option<Reason> {
    errors(problems)
        .find_map(|problem| problem.reason)
        .or_else(|| errors(problems).find_map(Problem::obstacle))
}

pub(crate) fn from_problems(problems: &[Problem], secrets: &Secrets) -> Unobserved {
    let texts = errors(problems).map(|problem| match problem.detail.trim() {
        "" => problem.summary.clone(),
        detail => format!("{}: {detail}", problem.summary),
    });
    let text = texts.collect::<Vec<_>>().join("\n");
    Unobserved::new(obstacle(problems).unwrap_or(Reason::ReadFailed)).detail(secrets.mask(&text))
}
