//! A stack's exported values, scrubbed of secrets on the way in.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// What stands in for a secret.
pub const REDACTED: &str = "[REDACTED]";

/// The values that one stack exports. There is no way to put one in unscrubbed.
///
/// A value becomes [`REDACTED`] if its name, at any depth and in any letter case, contains `password`,
/// `secret`, `token`, `key`, `credential`, or `connection` then `string` with at most one character between.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Exports(BTreeMap<String, Value>);

impl Exports {
    /// Adds a value, without whatever its names give away as secret.
    pub fn insert(&mut self, name: impl Into<String>, mut value: Value) {
        let name = name.into();
        scrub(&name, &mut value);
        self.0.insert(name, value);
    }

    /// Adds the name of a value that is marked sensitive.
    pub fn insert_sensitive(&mut self, name: impl Into<String>) {
        self.0.insert(name.into(), REDACTED.into());
    }

    /// The scrubbed values, by name.
    pub fn values(&self) -> &BTreeMap<String, Value> {
        &self.0
    }
}

impl<N: Into<String>> FromIterator<(N, Value)> for Exports {
    fn from_iter<I: IntoIterator<Item = (N, Value)>>(values: I) -> Self {
        let mut exports = Self::default();
        values.into_iter().for_each(|(name, value)| exports.insert(name, value));
        exports
    }
}

impl<'de> Deserialize<'de> for Exports {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BTreeMap::<String, Value>::deserialize(deserializer).map(Self::from_iter)
    }
}

fn scrub(name: &str, value: &mut Value) {
    match value {
        _ if names_a_secret(name) => *value = REDACTED.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| scrub("", item)),
        Value::Object(entries) => entries.iter_mut().for_each(|(name, item)| scrub(name, item)),
        _ => {}
    }
}

fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let leads_to_string =
        |rest: &str| rest.char_indices().take(2).any(|(skipped, _)| rest[skipped..].starts_with("string"));
    ["password", "secret", "token", "key", "credential"].iter().any(|word| name.contains(word))
        || name.split("connection").skip(1).any(leads_to_string)
}
