//! Bounds on what an expression builds. Sharing makes a huge value cheap to write, but not to store or compare.

use trueform_syntax::{Diagnostic, Span};
use trueform_value::{MAX_DEPTH, MAX_SIZE, Value};

use super::Evaluator;

impl Evaluator<'_> {
    /// Passing a limit ends the whole evaluation, whatever `try` is around it.
    pub(super) fn fits(&mut self, size: usize, span: Span) -> bool {
        if size > MAX_SIZE && self.exceeded.is_none() {
            let detail = format!(
                "It exceeds the limit of {} MiB for one value. Check what multiplies here.",
                MAX_SIZE >> 20
            );
            self.exceeded = Some(Diagnostic::error("Value too large", detail).at(span));
        }
        self.exceeded.is_none()
    }

    /// `value`, unless it is past a limit.
    pub(super) fn bounded(&mut self, value: Value, span: Span) -> Value {
        if value.depth() > MAX_DEPTH && self.exceeded.is_none() {
            let detail = format!("It exceeds the limit of {MAX_DEPTH} levels for one value. Flatten it.");
            self.exceeded = Some(Diagnostic::error("Value nested too deeply", detail).at(span));
        }
        if self.fits(value.size(), span) { value } else { Value::dynamic() }
    }
}
