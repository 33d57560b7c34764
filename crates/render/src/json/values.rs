//! A value as three JSON trees of one shape: what is known, what is unknown, and what is sensitive.

use serde::ser::{Error as _, SerializeMap as _};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use trueform_value::{Data, Str, Type, Value};

/// An unknown is left out of an object, and is null anywhere else.
pub(super) struct Known<'v>(pub &'v Value);

impl Known<'_> {
    /// Whether it is an object of which no attribute is known.
    pub fn is_empty(&self) -> bool {
        self.0.entries().is_some_and(|entries| entries.iter().all(|(_, item)| !item.is_known()))
    }
}

/// Which parts of a value have some property.
#[derive(Clone, Copy)]
pub(super) enum Flags<'v> {
    /// One answer for all of it.
    Whole(bool),
    /// An object without a flag in it.
    Empty,
    /// True where the test holds. In an object, the plain falses are left out.
    Parts(&'v Value, fn(&Value) -> bool),
}

/// `otherwise` stands for a value that is wholly known.
pub(super) fn unknown<'v>(value: &'v Value, otherwise: Flags<'v>) -> Flags<'v> {
    if value.is_wholly_known() { otherwise } else { Flags::Parts(value, |value| !value.is_known()) }
}

pub(super) fn sensitive(value: &Value) -> Flags<'_> {
    Flags::Parts(value, |value| value.marks().is_sensitive())
}

impl Serialize for Known<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.data() {
            Data::Null(_) | Data::Unknown(_) => serializer.serialize_none(),
            Data::Bool(value) => value.serialize(serializer),
            Data::String(text) => text.serialize(serializer),
            // As digits, since a float would round them.
            Data::Number(number) => {
                RawValue::from_string(number.to_string()).map_err(S::Error::custom)?.serialize(serializer)
            }
            Data::List(items) | Data::Set(items) | Data::Tuple(items) => {
                serializer.collect_seq(items.iter().map(Known))
            }
            Data::Map(entries) | Data::Object(entries) => serializer.collect_map(
                entries.iter().filter(|(_, item)| item.is_known()).map(|(key, item)| (key, Known(item))),
            ),
        }
    }
}

impl Serialize for Flags<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (value, test) = match *self {
            Self::Whole(flag) => return flag.serialize(serializer),
            Self::Empty => return serializer.serialize_map(Some(0))?.end(),
            Self::Parts(value, test) => (value, test),
        };
        let says_something = |item: &Value| test(item) || items(item).is_some() || entries(item).is_some();
        match (test(value), items(value), entries(value)) {
            (false, Some(items), _) => {
                serializer.collect_seq(items.iter().map(|item| Self::Parts(item, test)))
            }
            (false, _, Some(entries)) => serializer.collect_map(
                entries
                    .iter()
                    .filter(|(_, item)| says_something(item))
                    .map(|(key, item)| (key, Self::Parts(item, test))),
            ),
            (flag, ..) => flag.serialize(serializer),
        }
    }
}

/// An unknown sequence keeps its shape, with nothing in it.
fn items(value: &Value) -> Option<&[Value]> {
    match value.as_unknown().map(|unknown| &unknown.ty) {
        Some(Type::List(_) | Type::Set(_) | Type::Tuple(_)) => Some(&[]),
        _ => value.items(),
    }
}

/// So does an unknown map or object.
fn entries(value: &Value) -> Option<&[(Str, Value)]> {
    match value.as_unknown().map(|unknown| &unknown.ty) {
        Some(Type::Map(_) | Type::Object(_)) => Some(&[]),
        _ => value.entries(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use trueform_value::Marks;

    use super::*;

    #[test]
    fn an_unknown_collection_keeps_its_shape_among_the_sensitive_flags() {
        let unknown_list = Value::unknown(Value::list(Type::String, Vec::new()).ty());
        let value = Value::object([
            ("list", unknown_list.clone()),
            ("nested", Value::tuple(vec![unknown_list.clone()])),
            ("object", Value::unknown(Value::object([("a", Value::string("b"))]).ty())),
            ("secret", unknown_list.marked(Marks::SENSITIVE)),
            ("text", Value::unknown(Type::String)),
        ]);
        assert_eq!(
            json!(sensitive(&value)),
            json!({ "list": [], "nested": [[]], "object": {}, "secret": true })
        );
        assert_eq!(
            json!(unknown(&value, Flags::Empty)),
            json!({ "list": true, "nested": [true], "object": true, "secret": true, "text": true })
        );
    }

    #[test]
    fn a_null_attribute_counts_as_known() {
        assert!(Known(&Value::object([("id", Value::unknown(Type::String))])).is_empty());
        assert!(!Known(&Value::object([("id", Value::null(Type::String))])).is_empty());
    }
}
