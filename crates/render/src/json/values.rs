//! A value as three JSON trees of one shape: what is known, what is unknown, and what is sensitive.

use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use trueform_value::{Data, Value};

/// An unknown is left out of an object, and is null anywhere else.
pub(super) struct Known<'v>(pub &'v Value);

/// True where the test holds. In an object, the plain falses are left out.
#[derive(Clone, Copy)]
pub(super) struct Flags<'v>(&'v Value, fn(&Value) -> bool);

pub(super) fn unknown(value: &Value) -> Flags<'_> {
    Flags(value, |value| !value.is_known())
}

pub(super) fn sensitive(value: &Value) -> Flags<'_> {
    Flags(value, |value| value.marks().is_sensitive())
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
        let Self(value, test) = *self;
        let says_something = |item: &Value| test(item) || item.items().is_some() || item.entries().is_some();
        match (test(value), value.items(), value.entries()) {
            (false, Some(items), _) => serializer.collect_seq(items.iter().map(|item| Flags(item, test))),
            (false, _, Some(entries)) => serializer.collect_map(
                entries
                    .iter()
                    .filter(|(_, item)| says_something(item))
                    .map(|(key, item)| (key, Flags(item, test))),
            ),
            (flag, ..) => flag.serialize(serializer),
        }
    }
}
