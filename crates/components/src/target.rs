//! Where a unit went, as the ledger records it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use trueform_binding::{
    Address, BUNDLE, Binding, Current, Evidence, Identity, IdentityFailure, Reads, Verdict, decide,
};

/// A cluster, an account's region, or a state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// What the target says it is, where it may be asked. An account's ends with ` in REGION`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    /// An account's ends with `, region REGION`, and a cluster's may end with ` (CA DIGEST)`.
    pub address: String,
    /// See [`Binding::authorities`].
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub authorities: BTreeSet<String>,
    /// Why it has no identity now.
    #[serde(skip)]
    pub failure: Option<IdentityFailure>,
}

impl Target {
    /// Whether `now` is this recorded target. `reads` is about the unit that is recorded there.
    pub fn judge(&self, now: &Self, reads: Reads) -> Verdict {
        let current = &Current { binding: now.binding(), failure: now.failure.clone() };
        decide(&Evidence {
            recorded: &self.binding(),
            expected: &Identity::default(),
            current,
            is_regional: true,
            reads,
        })
    }

    fn binding(&self) -> Binding {
        let (place, region) = split(&self.address, ", region ");
        let (place, bundle) = split(place, " (CA ");
        let mut authorities = self.authorities.clone();
        authorities.extend(bundle.map(|digest| format!("{BUNDLE}{}", digest.trim_end_matches(')'))));
        if authorities.is_empty() && self.failure.is_none() {
            authorities.extend(Binding::public_authority(place));
        }
        let name =
            self.identity.as_deref().map(|text| if region.is_some() { split(text, " in ").0 } else { text });
        Binding {
            identity: Identity { name: name.map(Into::into), region: region.map(Into::into) },
            address: Some(Address::from([("the address".to_owned(), Some(place.to_owned()))])),
            authorities,
            ..Binding::default()
        }
    }
}

fn split<'t>(text: &'t str, separator: &str) -> (&'t str, Option<&'t str>) {
    text.rsplit_once(separator).map_or((text, None), |(start, end)| (start, Some(end)))
}
