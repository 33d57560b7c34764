//! What is known of a target. All of it is stored and shown, so none of it is secret.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

/// Only what says *where*, by name: `host`, `port`, `endpoint`. Equal for equal targets, on any machine.
///
/// A part that is not set is left out. One that is set to something that cannot be stored is `None`.
pub type Address = BTreeMap<String, Option<String>>;

/// Begins an entry of [`Binding::authorities`] that is the digest of a whole CA bundle, as the first release
/// recorded it. A bundle changes when a certificate is added, so this proves sameness and never a difference.
pub const BUNDLE: &str = "bundle ";

/// Who a target is. Either part may not be known.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    /// Its kind, a space, and its id: `account 123456789012`, `cluster UID`, `project ID`, `subscription ID`.
    pub name: Option<String>,
    /// It counts only for objects that lie in a region.
    pub region: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "crate::released::Stored", into = "crate::released::Stored")]
pub struct Binding {
    pub identity: Identity,
    /// `None` if it is not known.
    pub address: Option<Address>,
    /// What vouches for a cluster's server: a digest of each CA's public key.
    pub authorities: BTreeSet<String>,
    pub standing: Standing,
}

/// How well a recorded binding is known to fit the records beside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    /// The objects were made or read there.
    #[default]
    Confirmed,
    /// The objects may have been moved since, as by a peer. So an object that is found outranks it.
    Inherited,
    /// The user accepted the target, or an apply made it. The records may be of the one before, so it is no
    /// surprise if all of them are missing.
    New,
}

/// The target that a configuration leads to now.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Current {
    pub binding: Binding,
    /// Why it has no identity, though it should have one and was asked.
    pub failure: Option<IdentityFailure>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdentityFailure {
    /// A cluster answered 403: it knows the caller, who may not read its identity.
    pub is_forbidden: bool,
    pub cause: String,
}

impl Standing {
    pub(crate) fn is_confirmed(&self) -> bool {
        *self == Self::Confirmed
    }
}

impl Binding {
    /// Stands for whichever target is found next.
    pub fn open() -> Self {
        Self { standing: Standing::New, ..Self::default() }
    }

    /// The entry of `authorities` for a server that the public roots vouch for, which they do by its name.
    pub fn public_authority(url: &str) -> Option<String> {
        url.starts_with("https://").then(|| format!("public for {url}"))
    }

    /// What to record once `self` is confirmed. What could not be found out this time is kept.
    #[must_use]
    pub fn over(mut self, recorded: &Self) -> Self {
        self.identity.name = self.identity.name.or_else(|| recorded.identity.name.clone());
        self.identity.region = self.identity.region.or_else(|| recorded.identity.region.clone());
        self.address = self.address.or_else(|| recorded.address.clone());
        self
    }
}

impl From<Binding> for Current {
    fn from(binding: Binding) -> Self {
        Self { binding, failure: None }
    }
}

/// Its known parts: `account 123456789012, region eu-west-1, endpoint http://localhost:4566`.
impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Identity { name, region } = &self.identity;
        let address = self.address.iter().flatten();
        let address = address.filter_map(|(part, value)| Some(format!("{part} {}", value.as_ref()?)));
        let region = region.iter().map(|region| format!("region {region}"));
        f.write_str(&Vec::from_iter(name.iter().cloned().chain(region).chain(address)).join(", "))
    }
}
