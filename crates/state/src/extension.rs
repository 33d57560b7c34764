//! What trueform records beyond the peers, under the top-level `trueform` key.
//!
//! The peers drop the key when they write, so an empty extension means "not known", never "none".

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trueform_address::{InstanceAddress, ProviderAddress};
use trueform_binding::Binding;
use trueform_value::Str;

/// Version 1 differs only in its bindings, which [`Binding`] reads too.
const VERSION: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extension {
    /// The target that each provider configuration's objects are in.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub bindings: BTreeMap<ProviderAddress, Binding>,
    /// The instances that had `prevent_destroy` when they were last declared.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub protected: BTreeSet<InstanceAddress>,
    /// Objects that were forgotten on purpose, and so are no orphans.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub released: BTreeSet<Released>,
    /// The instances that were changed, and have not been found ready since.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub pending_gates: BTreeSet<InstanceAddress>,
    /// Creates that were begun, and whose result is not known.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub interrupted: BTreeMap<InstanceAddress, Intent>,
    /// An apply is under way, or was killed, and its log beside the state may have more. Only the store sees this.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_log: bool,
    #[serde(flatten)]
    pub unknown: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Released {
    #[serde(rename = "type")]
    pub type_name: Str,
    pub id: String,
}

/// A create that is about to be asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent {
    pub provider: Arc<ProviderAddress>,
    /// The name by which the object can be looked up, if its type has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lookup_id: Option<String>,
    /// Or else its resource identity as JSON, if that follows from its arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    /// Its look-up failed or was skipped, so an object under `lookup_id` may have been there before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unchecked: bool,
    /// A digest of its arguments, if a create with the same ones can be repeated without harm.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeatable: Option<String>,
    /// The id of its object, if the create is known to have worked and its record has no place. May be empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created: Option<String>,
    /// When its plan was made, in milliseconds since 1970. It tells two attempts apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planned_at: Option<u64>,
    pub dependencies: Arc<[Str]>,
}

impl Intent {
    pub fn new(provider: Arc<ProviderAddress>, dependencies: Arc<[Str]>) -> Self {
        let (lookup_id, identity, is_unchecked, repeatable, created, planned_at) = Default::default();
        Self { provider, lookup_id, identity, is_unchecked, repeatable, created, planned_at, dependencies }
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<Content> {
    version: u32,
    #[serde(flatten)]
    content: Content,
}

impl Extension {
    pub(crate) fn decode(text: &str) -> Result<Self, String> {
        let Versioned { version, content } =
            serde_json::from_str::<Versioned<serde_json::Value>>(text).map_err(|error| error.to_string())?;
        if version > VERSION {
            return Err(format!("it has version {version}, from a later trueform. Upgrade"));
        }
        serde_json::from_value(content).map_err(|error| error.to_string())
    }

    pub(crate) fn encode(&self) -> Result<String, serde_json::Error> {
        serde_json::to_string(&Versioned { version: VERSION, content: self })
    }
}
