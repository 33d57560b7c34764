//! A provider's errors as a hole. The reason only chooses the advice: the object is never taken for absent.

use trueform_observe::{Reason, Unobserved};
use trueform_plan::Secrets;
use trueform_provider::Problem;
use trueform_value::Value;

fn errors(problems: &[Problem]) -> impl Iterator<Item = &Problem> {
    problems.iter().filter(|problem| problem.is_error)
}

/// What kept the provider from looking. `None` if it looked, and the errors are its answer.
fn obstacle(problems: &[Problem]) -> Option<Reason> {
    errors(problems)
        .find_map(|problem| problem.reason)
        .or_else(|| errors(problems).find_map(Problem::obstacle))
}

/// Whether a data source or an ephemeral resource with these arguments could not look.
pub(crate) fn kept_from_looking(problems: &[Problem], config: &Value) -> bool {
    fn gather<'v>(value: &'v Value, texts: &mut Vec<&'v str>) {
        texts.extend(value.as_str());
        let entries = value.entries().into_iter().flatten().map(|(_, inner)| inner);
        value.items().into_iter().flatten().chain(entries).for_each(|inner| gather(inner, texts));
    }
    let mut arguments = Vec::new();
    gather(config, &mut arguments);
    errors(problems).any(|problem| problem.obstacle_to_query(&arguments).is_some())
}

pub(crate) fn from_problems(problems: &[Problem], secrets: &Secrets) -> Unobserved {
    let texts = errors(problems).map(|problem| match problem.detail.trim() {
        "" => problem.summary.clone(),
        detail => format!("{}: {detail}", problem.summary),
    });
    let text = texts.collect::<Vec<_>>().join("\n");
    Unobserved::new(obstacle(problems).unwrap_or(Reason::ReadFailed)).detail(secrets.mask(&text))
}
