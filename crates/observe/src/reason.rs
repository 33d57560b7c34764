//! Why something was not observed.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Why an entity was not observed. The set is closed, so a `match` may list it in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// The read went wrong: a server error, a failing command, an unreadable reply.
    ReadFailed,
    /// Authentication or permission is missing.
    NoCredentials,
    /// The environment leads to no actual cluster, account, stack or endpoint.
    NoBinding,
    /// The lexicon cannot read this type at all, so the resource might exist.
    UnsupportedKind,
    /// It was found, but a filter that the caller asked for keeps it out.
    Filtered,
}

impl Reason {
    /// Every reason.
    pub const ALL: [Self; 5] =
        [Self::ReadFailed, Self::NoCredentials, Self::NoBinding, Self::UnsupportedKind, Self::Filtered];

    /// The name in JSON, such as `read-failed`. `Display` and `FromStr` use it too.
    pub fn code(self) -> &'static str {
        match self {
            Self::ReadFailed => "read-failed",
            Self::NoCredentials => "no-credentials",
            Self::NoBinding => "no-binding",
            Self::UnsupportedKind => "unsupported-kind",
            Self::Filtered => "filtered",
        }
    }

    /// The words shown to people.
    pub fn text(self) -> &'static str {
        match self {
            Self::ReadFailed => "read failed",
            Self::NoCredentials => "no credentials",
            Self::NoBinding => "no binding for this environment",
            Self::UnsupportedKind => "no reader for this resource kind",
            Self::Filtered => "withheld by the --owned filter",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.code())
    }
}

impl FromStr for Reason {
    type Err = UnknownReason;

    fn from_str(code: &str) -> Result<Self, UnknownReason> {
        Self::ALL.into_iter().find(|reason| reason.code() == code).ok_or_else(|| UnknownReason(code.into()))
    }
}

/// A string that is not the code of any [`Reason`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownReason(String);

impl fmt::Display for UnknownReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not one of the reasons {}", self.0, Reason::ALL.map(Reason::code).join(", "))
    }
}

impl std::error::Error for UnknownReason {}
