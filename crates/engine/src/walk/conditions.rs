//! Validations, preconditions, postconditions and assertions.

use trueform_config::Condition;
use trueform_eval::evaluate;
use trueform_syntax::{Diagnostic, Severity};
use trueform_value::{Type, convert::convert};

use super::{Frame, Outcome, Stage};

/// A condition that is not known yet passes: apply checks it again.
pub(crate) fn check_conditions(
    conditions: &[Condition],
    frame: &Frame,
    summary: &str,
    severity: Severity,
) -> Outcome<()> {
    let mut errors = Vec::new();
    for condition in conditions {
        match failure(condition, frame) {
            Ok(Some(_)) if frame.walk.stage == Stage::Validate => {}
            Ok(Some(message)) => {
                let failed = Diagnostic {
                    severity,
                    ..Diagnostic::error(summary, message).at(condition.condition.span)
                };
                if failed.is_error() { errors.push(failed) } else { frame.walk.report(failed) }
            }
            Ok(None) => {}
            Err(problems) => errors.extend(problems),
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// The message of a condition that is false.
fn failure(Condition { condition, message }: &Condition, frame: &Frame) -> Outcome<Option<String>> {
    let result = convert(&evaluate(condition, frame)?, &Type::Bool).ok().filter(|result| !result.is_null());
    let invalid =
        || Diagnostic::error("Invalid condition result", "It must be true or false.").at(condition.span);
    let holds = result.ok_or_else(invalid)?.as_bool();
    let text = convert(&evaluate(message, frame)?, &Type::String).map_err(|error| {
        Diagnostic::error("Invalid error message", format!("It must be text: {error}.")).at(message.span)
    })?;
    Ok((holds == Some(false)).then(|| match text.as_str() {
        _ if !text.marks().is_empty() => {
            "The condition is false. Its message holds a secret, so it is not shown.".to_owned()
        }
        Some(text) => text.trim().to_owned(),
        None => "The condition is false.".to_owned(),
    }))
}
