//! The two JSON forms of an observation.

use std::collections::BTreeMap;
use std::fmt;

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::{Exports, Metadata, Observation, Unobserved};

const VERSION: &str = "v1";

/// JSON that is not an observation. The read that gave it has failed.
#[derive(Debug)]
#[non_exhaustive]
pub enum FormatError {
    /// An envelope of a version that this crate does not know.
    UnsupportedVersion(String),
    /// Neither an envelope nor a bare map.
    Malformed(serde_json::Error),
}

impl fmt::Display for FormatError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnsupportedVersion(found) => {
                write!(f, "unsupported observation version {found:?}; only {VERSION:?} is known")
            }
            Self::Malformed(error) => write!(f, "malformed observation: {error}"),
        }
    }
}

impl std::error::Error for FormatError {}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    resources: BTreeMap<String, Metadata>,
    unobserved: Option<BTreeMap<String, Unobserved>>,
    queried: Option<BTreeMap<String, String>>,
    notes: Option<Vec<String>>,
    stack_exports: Option<BTreeMap<String, Exports>>,
}

impl From<Envelope> for Observation {
    fn from(envelope: Envelope) -> Self {
        let mut unobserved = envelope.unobserved.unwrap_or_default();
        unobserved.retain(|name, _| !envelope.resources.contains_key(name));
        let mut observation = Self {
            resources: envelope.resources,
            unobserved,
            queried: envelope.queried.unwrap_or_default(),
            notes: Vec::new(),
            stack_exports: envelope.stack_exports.unwrap_or_default(),
        };
        envelope.notes.into_iter().flatten().for_each(|note| observation.note(note));
        observation
    }
}

impl Observation {
    /// Normalises an envelope, a bare map of names to metadata, or null, which means that all is absent.
    pub fn from_json(json: Value) -> Result<Self, FormatError> {
        match json.get("observation").and_then(Value::as_str) {
            Some(VERSION) => serde_json::from_value::<Envelope>(json).map(Self::from),
            Some(other) => return Err(FormatError::UnsupportedVersion(other.into())),
            None if json.is_null() => Ok(Self::default()),
            None => serde_json::from_value(json).map(|resources| Self { resources, ..Self::default() }),
        }
        .map_err(FormatError::Malformed)
    }

    /// The envelope, without the optional parts that are empty.
    pub fn to_json(&self) -> Value {
        serde_json::json!(self)
    }
}

impl Serialize for Observation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut envelope = serializer.serialize_map(None)?;
        envelope.serialize_entry("observation", VERSION)?;
        envelope.serialize_entry("resources", &self.resources)?;
        if !self.unobserved.is_empty() {
            envelope.serialize_entry("unobserved", &self.unobserved)?;
        }
        if !self.queried.is_empty() {
            envelope.serialize_entry("queried", &self.queried)?;
        }
        if !self.notes.is_empty() {
            envelope.serialize_entry("notes", &self.notes)?;
        }
        if !self.stack_exports.is_empty() {
            envelope.serialize_entry("stackExports", &self.stack_exports)?;
        }
        envelope.end()
    }
}

impl<'de> Deserialize<'de> for Observation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
