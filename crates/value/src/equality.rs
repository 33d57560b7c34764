//! The language's `==`. It never converts: values of different types differ, though all nulls are equal.

use std::sync::Arc;

use crate::{Data, Refinements, Type, Unknown, Value, order};

impl Value {
    /// A bool, or unknown while the answer depends on an unknown. It bears both sides' marks.
    pub fn equals(&self, other: &Value) -> Value {
        let answer = match compare(self, other) {
            Some(equal) => Value::bool(equal),
            None => Value::refined(Type::Bool, Refinements::not_null()),
        };
        answer.marked(self.deep_marks() | other.deep_marks())
    }

    /// Whether [`equals`](Self::equals) is known to be true. Marks do not count.
    pub fn same(&self, other: &Value) -> bool {
        (self.is_null() && other.is_null())
            || (self.is_wholly_known() && other.is_wholly_known() && same_known(self, other))
    }
}

/// Equal types and contents, without building either type.
fn same_known(a: &Value, b: &Value) -> bool {
    match (a.data(), b.data()) {
        (Data::List(x), Data::List(y)) | (Data::Tuple(x), Data::Tuple(y)) => {
            Arc::ptr_eq(x, y) || (x.element() == y.element() && pairwise(x, y, same_known))
        }
        (Data::Set(x), Data::Set(y)) => {
            let contained = || x.iter().all(|item| y.iter().any(|other| same_known(item, other)));
            let mismatch = || x.iter().zip(y.iter()).find(|(a, b)| !same_known(a, b));
            x.element() == y.element()
                && x.len() == y.len()
                && mismatch().is_none_or(|(a, b)| order::ties(a, b) && contained())
        }
        (Data::Map(x), Data::Map(y)) | (Data::Object(x), Data::Object(y)) => {
            Arc::ptr_eq(x, y)
                || (x.element() == y.element() && pairwise(x, y, |a, b| a.0 == b.0 && same_known(&a.1, &b.1)))
        }
        (x, y) => x == y,
    }
}

fn pairwise<T>(a: &[T], b: &[T], equal: impl Fn(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
}

fn compare(a: &Value, b: &Value) -> Option<bool> {
    match (a.data(), b.data()) {
        _ if a.is_wholly_known() && b.is_wholly_known() => Some(a.same(b)),
        (Data::Unknown(_), Data::Unknown(_)) => None,
        (Data::Unknown(unknown), _) => (!may_become(unknown, b)).then_some(false),
        (_, Data::Unknown(unknown)) => (!may_become(unknown, a)).then_some(false),
        (Data::Null(_), _) | (_, Data::Null(_)) => Some(false),
        _ if has_open_type(a) || has_open_type(b) => {
            (!a.ty().conforms_to(&b.ty()) && !b.ty().conforms_to(&a.ty())).then_some(false)
        }
        _ if a.ty() != b.ty() => Some(false),
        (Data::List(x), Data::List(y)) | (Data::Tuple(x), Data::Tuple(y)) if x.len() == y.len() => {
            first_doubt(x.iter().zip(y.iter()).map(|(a, b)| compare(a, b)))
        }
        (Data::Map(x), Data::Map(y)) | (Data::Object(x), Data::Object(y)) if x.len() == y.len() => {
            first_doubt(x.iter().map(|(key, a)| y.get(key).map_or(Some(false), |b| compare(a, b))))
        }
        (Data::Set(_), Data::Set(_)) => None,
        _ => Some(false),
    }
}

fn first_doubt(mut answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    answers.find(|answer| *answer != Some(true)).unwrap_or(Some(true))
}

/// Whether an unknown, at any depth, has yet to settle its type.
fn has_open_type(value: &Value) -> bool {
    match value.data() {
        _ if value.is_wholly_known() => false,
        Data::Unknown(unknown) => unknown.ty.has_dynamic(),
        Data::Map(dict) | Data::Object(dict) => dict.iter().any(|(_, item)| has_open_type(item)),
        _ => value.items().unwrap_or_default().iter().any(has_open_type),
    }
}

fn may_become(unknown: &Unknown, known: &Value) -> bool {
    let promised = &unknown.refinements;
    let allows_length = |least: usize, most: usize| {
        most >= promised.min_length && promised.max_length.is_none_or(|max| least <= max)
    };
    match known.data() {
        Data::Null(_) => !promised.not_null,
        _ if !known.ty().conforms_to(&unknown.ty) => false,
        Data::String(text) => promised.prefix.as_ref().is_none_or(|prefix| text.starts_with(&**prefix)),
        Data::Number(number) => {
            promised
                .lower
                .as_ref()
                .is_none_or(|low| *number > low.value || (low.inclusive && *number == low.value))
                && (promised.upper.as_ref())
                    .is_none_or(|high| *number < high.value || (high.inclusive && *number == high.value))
        }
        Data::Set(seq) if !known.is_wholly_known() => allows_length(1, seq.len()),
        Data::List(seq) | Data::Set(seq) => allows_length(seq.len(), seq.len()),
        Data::Map(dict) => allows_length(dict.len(), dict.len()),
        _ => true,
    }
}
