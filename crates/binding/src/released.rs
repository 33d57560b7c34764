//! A binding as it is stored: with its address in parts, or as the one text that the first release wrote.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Address, BUNDLE, Binding, Identity, Standing};

#[derive(Serialize, Deserialize)]
pub(crate) struct Stored {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    identity: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    region: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    address: Option<StoredAddress>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    authorities: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Standing::is_confirmed")]
    standing: Standing,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredAddress {
    Parts(Address),
    Text(String),
}

impl From<Binding> for Stored {
    fn from(Binding { identity, address, authorities, standing }: Binding) -> Self {
        let address = address.map(StoredAddress::Parts);
        Self { identity: identity.name, region: identity.region, address, authorities, standing }
    }
}

impl From<Stored> for Binding {
    fn from(Stored { identity, region, address, authorities, standing }: Stored) -> Self {
        let mut binding =
            Self { identity: Identity { name: identity, region }, address: None, authorities, standing };
        match address {
            Some(StoredAddress::Parts(parts)) => binding.address = Some(parts),
            Some(StoredAddress::Text(text)) => binding.read_address(&text),
            None => {}
        }
        binding
    }
}

impl Binding {
    /// The text is `region R, endpoint E, ...` or `server S, CA D`. Any other, such as the digest of a whole
    /// configuration, leaves the address not known.
    fn read_address(&mut self, text: &str) {
        let values = |name| text.split(", ").filter_map(move |part: &str| part.strip_prefix(name));
        if let Some(region) = values("region ").next() {
            self.identity.region = (region != "unknown").then(|| region.to_owned());
            let endpoints = Vec::from_iter(values("endpoint ")).join(" and ");
            let endpoints = (!endpoints.is_empty()).then(|| ("endpoint".to_owned(), Some(endpoints)));
            self.address = Some(Address::from_iter(endpoints));
        } else if let Some(server) = values("server ").next() {
            self.address = Some(Address::from([("server".to_owned(), Some(server.to_owned()))]));
            let bundle = values("CA ").next().map(|digest| format!("{BUNDLE}{digest}"));
            self.authorities.extend(bundle.or_else(|| Self::public_authority(server)));
        }
    }
}
