//! Bounds on what an expression builds and does. Sharing makes a huge value cheap to write, but not to store or compare.

use trueform_syntax::{Diagnostic, Span};
use trueform_value::{MAX_DEPTH, MAX_SIZE, Value};

use super::Evaluator;

/// Two nested loops over 2,000 elements each stay within it, with ten steps inside.
const MAX_STEPS: usize = 50_000_000;
/// `try` may swallow any number of them, and each has a message to write.
pub(super) const STEPS_OF_AN_ERROR: usize = 10;
/// A loop repeats its mistakes, so it keeps only so many.
const MAX_ERRORS_OF_A_LOOP: usize = 1000;

/// A loop that is under way.
pub(crate) struct Pace {
    most_errors: usize,
    turns: usize,
    turns_done: usize,
    first_step: usize,
    last_step: usize,
    cheapest_turn: usize,
}

impl Pace {
    /// Whether it has shown that it leads far past the limit, which would take seconds to reach.
    fn is_hopeless(&self) -> bool {
        self.turns_done > 1
            && self.last_step - self.first_step > MAX_STEPS / 10
            && self.cheapest_turn.saturating_mul(self.turns - self.turns_done) > MAX_STEPS * 10
    }
}

impl Evaluator<'_> {
    /// A step is one operation, or one element that is built. Returns whether to go on.
    pub(super) fn spend(&mut self, steps: usize, span: Span) -> bool {
        self.steps += steps;
        if self.steps > MAX_STEPS && self.exceeded.is_none() {
            let detail = format!(
                "It exceeds the limit of {MAX_STEPS} steps for one expression or block. Check the loops around this, or split them over several locals."
            );
            self.exceeded = Some(Diagnostic::error("Too much to evaluate", detail).at(span));
        }
        self.exceeded.is_none()
    }

    pub(crate) fn begin_loop(&self, collection: &Value) -> Pace {
        Pace {
            most_errors: self.errors.len() + MAX_ERRORS_OF_A_LOOP,
            turns: length(collection).unwrap_or(1),
            turns_done: 0,
            first_step: self.steps,
            last_step: self.steps,
            cheapest_turn: usize::MAX,
        }
    }

    /// `size` is that of all that the loop has built. Returns whether to go on.
    pub(crate) fn end_turn(&mut self, pace: &mut Pace, size: usize, span: Span) -> bool {
        self.errors.truncate(pace.most_errors);
        pace.cheapest_turn = pace.cheapest_turn.min(self.steps - pace.last_step);
        (pace.last_step, pace.turns_done) = (self.steps, pace.turns_done + 1);
        self.fits(size, span) && self.spend(if pace.is_hopeless() { MAX_STEPS } else { 1 }, span)
    }

    /// Pays for a result, unless it was there before.
    pub(crate) fn spend_on(&mut self, value: &Value, span: Span) {
        if value.is_unshared() {
            self.spend(length(value).unwrap_or(value.size() / size_of::<Value>()), span);
        }
    }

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

fn length(collection: &Value) -> Option<usize> {
    collection.items().map(<[_]>::len).or(collection.entries().map(<[_]>::len))
}
