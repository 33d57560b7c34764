//! The holes that a [`Reason`] alone would misdescribe. Each has its own words, and its own way out.

use trueform_observe::{Reason, Unobserved};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HoleKind {
    /// Its identity is not the recorded one.
    WrongTarget,
    /// Its identity is not, or cannot be shown to be, that of the `expect` block.
    UnexpectedTarget,
    /// The recorded identity cannot be checked.
    UnidentifiedTarget,
    /// Its address has changed.
    MovedTarget,
    /// Several of its recorded objects read as missing, and none as present.
    EmptyTarget,
    ProviderRemoved,
    ProviderFailed,
    /// The record is of another version of the provider.
    UnreadableRecord,
    /// A look-up found an object that the state does not record.
    Exists,
    /// The state records an object of that name for another block.
    NameTaken,
    /// A look-up failed, and the create may not go without one.
    LookUpFailed,
    Interrupted,
    /// It is declared, and has neither a record nor a look-up.
    NotLookedFor,
}

impl HoleKind {
    pub const ALL: [Self; 13] = [
        Self::WrongTarget,
        Self::UnexpectedTarget,
        Self::UnidentifiedTarget,
        Self::MovedTarget,
        Self::EmptyTarget,
        Self::ProviderRemoved,
        Self::ProviderFailed,
        Self::UnreadableRecord,
        Self::Exists,
        Self::NameTaken,
        Self::LookUpFailed,
        Self::Interrupted,
        Self::NotLookedFor,
    ];

    /// Saved plans hold these words, so they do not change.
    fn summary(self) -> &'static str {
        match self {
            Self::WrongTarget => "wrong target",
            Self::UnexpectedTarget => "not the expected target",
            Self::UnidentifiedTarget => "target not identified",
            Self::MovedTarget => "target at another address",
            Self::EmptyTarget => "target in doubt",
            Self::ProviderRemoved => "provider configuration removed",
            Self::ProviderFailed => "provider not configured",
            Self::UnreadableRecord => "unreadable record",
            Self::Exists => "exists already",
            Self::NameTaken => "name taken",
            Self::LookUpFailed => "look-up failed",
            Self::Interrupted => "create interrupted",
            Self::NotLookedFor => "not looked for",
        }
    }

    pub fn yields_to_rebind(self) -> bool {
        matches!(self, Self::WrongTarget | Self::UnidentifiedTarget | Self::MovedTarget | Self::EmptyTarget)
    }

    pub fn hole(self, reason: Reason, detail: impl Into<String>) -> Unobserved {
        self.mark(Unobserved::new(reason).detail(detail))
    }

    pub fn mark(self, hole: Unobserved) -> Unobserved {
        hole.summary(self.summary())
    }

    pub fn of(hole: &Unobserved) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| hole.summary.as_deref() == Some(kind.summary()))
    }
}
