//! What is known of a present entity.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What a read found. Start from [`Metadata::new`] and set the other fields as needed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Metadata {
    /// The resource's type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The platform's own word for its condition.
    pub status: String,
    /// The platform's name for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub physical_id: Option<String>,
    /// When it last changed, in ISO 8601.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_updated: Option<String>,
    /// Its own properties, never its stack's exports.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub attributes: Map<String, Value>,
    /// What its live marker says.
    #[serde(default, skip_serializing_if = "Ownership::is_unknown")]
    pub ownership: Ownership,
    /// Where following its owners led.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner_chain: Option<OwnerChain>,
    /// The declared names that point at it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub referenced_by: Vec<String>,
    /// It was only enumerated: nothing declares or references it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ambient: bool,
}

impl Metadata {
    /// Metadata with only the required fields.
    pub fn new(type_name: impl Into<String>, status: impl Into<String>) -> Self {
        Self {
            type_name: type_name.into(),
            status: status.into(),
            physical_id: None,
            last_updated: None,
            attributes: Map::new(),
            ownership: Ownership::Unknown,
            owner_chain: None,
            referenced_by: Vec::new(),
            ambient: false,
        }
    }
}

/// Whether a resource bears our marker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Ownership {
    /// It does.
    Owned,
    /// It does not.
    Foreign,
    /// The read could not see markers.
    #[default]
    Unknown,
}

impl Ownership {
    fn is_unknown(&self) -> bool {
        *self == Self::Unknown
    }
}

/// The root of a resource's chain of owners.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "root", rename_all = "lowercase")]
#[non_exhaustive]
pub enum OwnerChain {
    /// A declared entity, whose controller made this resource.
    Declared {
        /// That entity's name.
        entity: String,
    },
    /// The resource has no owner.
    Unowned,
    /// Something that is not declared.
    Foreign,
    /// The chain could not be followed to its end.
    Unknown,
}
