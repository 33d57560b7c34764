//! The kinds of target, where a run's credentials lead, and what a provider can tell of that.

use std::collections::BTreeSet;

use trueform_binding::{Address, Binding, Current, Identity, IdentityFailure};

use crate::world::{Defect, World};

pub const HOST: &str = "host";
pub const REGION: &str = "north";
/// The number of a target that is never the right one.
const WRONG: usize = 99;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Platform {
    /// It has an identity and regions, and each record names both, as an ARN does.
    Account,
    /// It has an identity and a CA.
    Cluster,
    /// It is known only by its address and its objects.
    Server,
}

/// The target that the objects belong in.
#[derive(Debug)]
pub struct Home {
    pub platform: Platform,
    /// Whether an id proves where its object is. Otherwise a namesake in another target reads the same.
    pub has_server_ids: bool,
    /// It makes the identity and the CA. Each migration raises it.
    pub number: usize,
    /// Each change of address raises it.
    pub host: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WrongTarget {
    OtherIdentity,
    OtherRegion,
    OtherAddress,
    /// Another account or cluster, which will not say who it is.
    Unidentified,
    /// At the right address, with the right CA, and a 404 for everything.
    Gateway,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum IdentityRead {
    #[default]
    Works,
    Fails,
    /// A cluster answers 403.
    Forbidden,
}

/// What a process is started with.
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    pub wrong_target: Option<WrongTarget>,
    /// The recorded objects whose names are taken in the wrong target too.
    pub namesakes: BTreeSet<String>,
    /// Another address of the right target.
    pub uses_tunnel: bool,
    pub identity_read: IdentityRead,
    pub has_other_login: bool,
    pub has_other_timeout: bool,
}

impl Platform {
    pub fn wrong_targets(self) -> &'static [WrongTarget] {
        use WrongTarget::{Gateway, OtherAddress, OtherIdentity, OtherRegion, Unidentified};
        match self {
            Self::Account => &[OtherIdentity, OtherRegion, Unidentified, Gateway],
            Self::Cluster => &[OtherIdentity, Unidentified, Gateway],
            Self::Server => &[OtherAddress, Gateway],
        }
    }

    fn identity(self, number: usize) -> Option<String> {
        match self {
            Self::Account => Some(format!("account {number}")),
            Self::Cluster => Some(format!("cluster {number}")),
            Self::Server => None,
        }
    }

    fn authorities(self, number: usize) -> BTreeSet<String> {
        BTreeSet::from_iter((self == Self::Cluster).then(|| format!("key {number}")))
    }
}

impl Home {
    pub fn identity(&self) -> Option<String> {
        self.platform.identity(self.number)
    }

    pub fn authorities(&self) -> BTreeSet<String> {
        self.platform.authorities(self.number)
    }
}

impl World {
    pub fn is_at_home(&self) -> bool {
        self.credentials.wrong_target.is_none()
    }

    pub fn host(&self) -> String {
        match self.credentials.wrong_target {
            Some(WrongTarget::OtherAddress) => "elsewhere".to_owned(),
            None if self.credentials.uses_tunnel => "localhost".to_owned(),
            _ => format!("host{}", self.home.host),
        }
    }

    /// The provider's answer to "where are you?". `timeout` is its argument of that name.
    pub fn current_target(&mut self, timeout: Option<String>) -> Option<Current> {
        let (platform, wrong) = (self.home.platform, self.credentials.wrong_target);
        let number = match wrong {
            None | Some(WrongTarget::OtherRegion | WrongTarget::Gateway) => self.home.number,
            Some(_) => WRONG,
        };
        let read = match wrong {
            _ if platform == Platform::Server => IdentityRead::Works,
            Some(WrongTarget::Unidentified) if platform == Platform::Cluster => IdentityRead::Forbidden,
            Some(WrongTarget::Unidentified | WrongTarget::Gateway) => IdentityRead::Fails,
            _ if self.strikes(|it| it.failed_reads, "failed read") => IdentityRead::Fails,
            _ => self.credentials.identity_read,
        };
        let failure = (read != IdentityRead::Works).then(|| IdentityFailure {
            is_forbidden: read == IdentityRead::Forbidden,
            cause: "no answer".to_owned(),
        });
        self.may_lack_binding |= failure.is_some() && wrong.is_none();
        let mut address = Address::from([(HOST.to_owned(), Some(self.host()))]);
        match self.defect {
            Some(Defect::NoBinding) => return None,
            Some(Defect::UnreadableIdentityPasses) if failure.is_some() => return None,
            Some(Defect::TimeoutIsPartOfAddress) => _ = address.insert("timeout".to_owned(), timeout),
            _ => {}
        }
        let region = if wrong == Some(WrongTarget::OtherRegion) { "south" } else { REGION };
        let identity = Identity {
            name: platform.identity(number).filter(|_| failure.is_none()),
            region: (platform == Platform::Account).then(|| region.to_owned()),
        };
        let authorities = platform.authorities(number);
        let binding = Binding { identity, address: Some(address), authorities, ..Binding::default() };
        Some(Current { binding, failure })
    }
}
