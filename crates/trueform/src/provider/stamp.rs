//! Our mark on a live object.

use std::collections::BTreeMap;

const PROJECT: &str = "trueform.project";
const ENVIRONMENT: &str = "trueform.environment";
const ID: &str = "trueform.id";
const HASH: &str = "trueform.hash";
const PROTECT: &str = "trueform.protect";

/// Says whose an object is. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stamp {
    /// A scan ignores the stamps of any other project.
    pub project: String,
    /// The workspace. A scan ignores the stamps of any other.
    pub environment: String,
    /// The node's id, which is its address: `acme_bucket.logs`.
    pub id: String,
    /// A digest of the inputs as they are written, before any reference is resolved.
    pub hash: String,
    /// Whether the node has `prevent_destroy`.
    pub protect: bool,
}

impl Stamp {
    /// As tags or labels, whose names all begin with `trueform.`.
    pub fn to_tags(&self) -> BTreeMap<String, String> {
        let texts =
            [(PROJECT, &*self.project), (ENVIRONMENT, &self.environment), (ID, &self.id), (HASH, &self.hash)];
        let tags = texts.into_iter().chain(self.protect.then_some((PROTECT, "true")));
        tags.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// The stamp among an object's tags, if it has one.
    pub fn from_tags(tags: &BTreeMap<String, String>) -> Option<Self> {
        Some(Self {
            project: tags.get(PROJECT)?.clone(),
            environment: tags.get(ENVIRONMENT)?.clone(),
            id: tags.get(ID)?.clone(),
            hash: tags.get(HASH).cloned().unwrap_or_default(),
            protect: tags.get(PROTECT).is_some_and(|value| value == "true"),
        })
    }

    pub(super) fn from_internal(stamp: &trueform_provider::Stamp) -> Self {
        let trueform_provider::Stamp { project, environment, id, hash, protect } = stamp.clone();
        Self { project, environment, id, hash, protect }
    }

    pub(super) fn into_internal(self) -> trueform_provider::Stamp {
        let Self { project, environment, id, hash, protect } = self;
        trueform_provider::Stamp { project, environment, id, hash, protect }
    }
}
