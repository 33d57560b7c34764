//! The decision for one object or output.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trueform_address::{InstanceAddress, ObjectAddress, ProviderAddress, Target};
use trueform_value::{Path, Str, Type, Value};

use crate::{SkipReason, stored};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    #[serde(with = "stored::object_address")]
    pub address: ObjectAddress,
    /// Where the state had it, if it moves.
    pub previous: Option<InstanceAddress>,
    pub provider: Arc<ProviderAddress>,
    /// With a hold, what would have been done. `Noop` where that is not known.
    pub action: Action,
    pub why: Option<Why>,
    /// Why nothing is done now.
    pub hold: Option<Hold>,
    /// Both bear their sensitive marks, the schema's included.
    #[serde(with = "stored::value")]
    pub before: Value,
    #[serde(with = "stored::value")]
    pub after: Value,
    #[serde(with = "stored::paths")]
    pub replace_paths: Vec<Path>,
    /// What `ignore_changes` names, for an update. `after` cannot show that where the value around it is unknown.
    #[serde(skip)]
    pub ignored: Vec<Path>,
    /// The provider's own note on a delete.
    #[serde(with = "stored::bytes")]
    pub private: Vec<u8>,
    pub import_id: Option<Str>,
    /// `import_id` is then the JSON of an identity.
    #[serde(default)]
    pub imports_by_identity: bool,
    /// No record names the object that it makes, and the plan does not know whether that is there. If it has
    /// a name, the apply looks.
    pub unrecorded: bool,
    /// The plan tried to look. The create is planned all the same, since it fails if its name is taken.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub look_up_failed: bool,
    /// The recorded object that has its name, and so must be deleted first.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "stored::optional_object_address")]
    pub predecessor: Option<ObjectAddress>,
    /// It was planned by a provider whose configuration is known only during apply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_provider: bool,
    /// `destroy = false` holds for it, so the old object is forgotten, also where it is replaced.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skips_destroy: bool,
    /// The replaced object stays, deposed, until deferred objects no longer need it.
    pub keeps_deposed: bool,
    /// Only values that are read during apply force the replacement. It is dropped if they turn out unchanged.
    pub conditional: bool,
    /// The stamp on the object is not that of its block, which is reason enough for an update.
    pub restamps: bool,
    /// The provider's own reason for an update.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Its gate has not passed since it was last changed, so apply probes it again.
    pub gate_pending: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// Also a data source that the plan has read, and a dropped object that is already gone.
    Noop,
    Create,
    /// A data source, during apply.
    Read,
    Update,
    DeleteThenCreate,
    CreateThenDelete,
    Delete,
    /// Drop the record and leave the object.
    Forget,
}

/// The cause of an action. The names are those of `action_reason` in plan JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    ReplaceBecauseTainted,
    ReplaceBecauseCannotUpdate,
    ReplaceByRequest,
    ReplaceByTriggers,
    DeleteBecauseNoResourceConfig,
    DeleteBecauseWrongRepetition,
    DeleteBecauseCountIndex,
    DeleteBecauseEachKey,
    DeleteBecauseEnabledFalse,
    DeleteBecauseNoModule,
    DeleteBecauseNoMoveTarget,
    ReadBecauseConfigUnknown,
    ReadBecauseDependencyPending,
    ReadBecauseCheckNested,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hold {
    /// It could not be observed. The plan's observation says why.
    Hole,
    /// Its `count`, `for_each` or `enabled`, or its module's, is not known yet.
    UnknownInstances,
    /// Its provider's configuration is not known yet.
    UnknownProvider,
    /// Its target does not know its kind yet.
    UnknownKind,
    /// Its block is gone, and had `prevent_destroy`.
    Protected,
    /// Its provider cannot delete it.
    NoDelete,
    /// It depends on something that is held.
    After(Blocker),
    /// It would be deleted while something that is held may still need it.
    NeededBy(Blocker),
}

/// The object that a hold goes back to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocker {
    pub address: Str,
    pub cause: Cause,
}

/// In the order of how hard each is to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// Applying the rest ends it.
    Deferral,
    NoDelete,
    Protected,
    Hole,
}

/// A resource or module call whose instances are not known yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deferral {
    /// Without its last key.
    pub address: Target,
    /// A module call has none.
    pub provider: Option<Arc<ProviderAddress>>,
    pub hold: Hold,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputChange {
    pub name: Str,
    /// `Noop`, `Create`, `Update` or `Delete`.
    pub action: Action,
    pub hold: Option<Hold>,
    /// What it comes from that is held, also where its value stays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocker: Option<Blocker>,
    /// Each is marked as a whole if the output was, or will be, sensitive.
    #[serde(with = "stored::value")]
    pub before: Value,
    #[serde(with = "stored::value")]
    pub after: Value,
}

/// One change that follows from another. Each is named by its address, and an output as `output.NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Consequence {
    pub effect: String,
    /// The effect's argument that refers to the cause. An output has none.
    pub argument: Str,
    pub cause: String,
    /// The cause is an output of another root module.
    pub is_remote: bool,
}

/// A decision as events and the library report it: one word, and a reason for people.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Step {
    pub id: String,
    #[serde(rename = "type")]
    pub type_name: Str,
    pub action: StepAction,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What a [`Step`] does. Unlike an [`Action`], it takes the hold into account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StepAction {
    Create,
    Update,
    /// Also a delete that is skipped.
    Noop,
    Replace,
    Delete,
    Read,
    /// An import that needs no change to its object.
    Import,
    Forget,
    /// It is held, and is not itself a hole.
    Deferred,
    Unobserved,
}

impl fmt::Display for StepAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Action {
    pub fn is_replace(self) -> bool {
        matches!(self, Self::DeleteThenCreate | Self::CreateThenDelete)
    }

    pub fn deletes(self) -> bool {
        self == Self::Delete || self.is_replace()
    }
}

impl Change {
    /// Whether it is of a managed object that the state had before the plan.
    pub fn is_recorded(&self) -> bool {
        self.address.instance.is_managed() && !self.before.is_null() && self.import_id.is_none()
    }

    /// A change that does nothing, to an object of which nothing is known.
    pub fn new(address: ObjectAddress, provider: Arc<ProviderAddress>) -> Self {
        Self {
            address,
            previous: None,
            provider,
            action: Action::Noop,
            why: None,
            hold: None,
            before: Value::null(Type::Dynamic),
            after: Value::null(Type::Dynamic),
            replace_paths: Vec::new(),
            ignored: Vec::new(),
            private: Vec::new(),
            import_id: None,
            imports_by_identity: false,
            unrecorded: false,
            look_up_failed: false,
            predecessor: None,
            awaits_provider: false,
            skips_destroy: false,
            keeps_deposed: false,
            conditional: false,
            restamps: false,
            reason: None,
            gate_pending: false,
        }
    }

    /// A move, an import or a gate is something, even if the object stays as it is.
    pub fn is_noop(&self) -> bool {
        !self.acts() && self.previous.is_none()
    }

    /// Whether it needs its provider during apply.
    pub fn acts(&self) -> bool {
        self.action != Action::Noop || self.import_id.is_some() || self.gate_pending
    }

    pub fn forgets(&self) -> bool {
        self.action == Action::Forget || (self.action.is_replace() && self.skips_destroy)
    }

    /// Why its delete is skipped, if it is.
    pub fn skip_reason(&self) -> Option<SkipReason> {
        match self.hold.as_ref().filter(|_| self.action == Action::Delete)?.cause() {
            Cause::Protected => Some(SkipReason::Protected),
            Cause::NoDelete => Some(SkipReason::NoDelete),
            Cause::Deferral | Cause::Hole => None,
        }
    }

    pub fn step(&self) -> Step {
        let action = match (&self.hold, self.action) {
            (Some(Hold::Hole), _) => StepAction::Unobserved,
            (Some(_), _) if self.skip_reason().is_some() => StepAction::Noop,
            (Some(_), _) => StepAction::Deferred,
            (None, Action::Noop) if self.import_id.is_some() => StepAction::Import,
            (None, Action::Noop) => StepAction::Noop,
            (None, Action::Create) => StepAction::Create,
            (None, Action::Read) => StepAction::Read,
            (None, Action::Update) => StepAction::Update,
            (None, Action::DeleteThenCreate | Action::CreateThenDelete) => StepAction::Replace,
            (None, Action::Delete) => StepAction::Delete,
            (None, Action::Forget) => StepAction::Forget,
        };
        let reason = match action {
            StepAction::Update => Some(self.update_reason()),
            StepAction::Replace => Some(self.replace_reason()),
            StepAction::Unobserved => None,
            _ => self.hold.as_ref().map(Hold::to_string),
        };
        Step {
            id: self.address.to_string(),
            type_name: self.address.instance.resource.type_name.clone(),
            action,
            reason,
        }
    }

    /// The top-level attributes that change.
    pub fn changed_attributes(&self) -> impl Iterator<Item = &(Str, Value)> {
        let differs =
            |(name, after): &&(Str, Value)| self.before.get(name).is_none_or(|before| !before.same(after));
        self.after.entries().into_iter().flatten().filter(differs)
    }

    pub fn update_reason(&self) -> String {
        let names: Vec<&str> = self.changed_attributes().map(|(name, _)| &**name).collect();
        match (&self.reason, &names[..]) {
            _ if self.restamps => "the written inputs changed".to_owned(),
            (Some(reason), _) => reason.clone(),
            (None, []) => "its sensitivity changes".to_owned(),
            _ => format!("changes to {}", names.join(", ")),
        }
    }

    pub fn replace_reason(&self) -> String {
        match self.why {
            Some(Why::ReplaceBecauseTainted) => "it is tainted".to_owned(),
            Some(Why::ReplaceByRequest) => "it was asked for".to_owned(),
            Some(Why::ReplaceByTriggers) => "replace_triggered_by names a change".to_owned(),
            // Top-level names only: a key further down may be secret.
            _ => {
                let firsts =
                    self.replace_paths.iter().map(|path| Path(path.0.iter().take(1).cloned().collect()));
                let mut names: Vec<String> = firsts.map(|path| path.to_string()).collect();
                names.dedup();
                format!("{} cannot change in place", names.join(", "))
            }
        }
    }
}

impl Hold {
    /// What this hold on `object` goes back to.
    pub fn blocker(&self, object: &ObjectAddress) -> Blocker {
        match self {
            Self::After(blocker) | Self::NeededBy(blocker) => blocker.clone(),
            own => Blocker { address: object.to_string().into(), cause: own.cause() },
        }
    }

    pub fn cause(&self) -> Cause {
        match self {
            Self::Hole => Cause::Hole,
            Self::UnknownInstances | Self::UnknownProvider | Self::UnknownKind => Cause::Deferral,
            Self::Protected => Cause::Protected,
            Self::NoDelete => Cause::NoDelete,
            Self::After(blocker) | Self::NeededBy(blocker) => blocker.cause,
        }
    }
}

/// A clause that can follow "because".
impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hole => f.write_str("it was not observed"),
            Self::UnknownInstances => f.write_str("its instances are known only after apply"),
            Self::UnknownProvider => f.write_str("its provider's configuration is known only after apply"),
            Self::UnknownKind => f.write_str("its kind is known only after apply"),
            Self::Protected => f.write_str("it is protected: it had prevent_destroy"),
            Self::NoDelete => f.write_str("its provider cannot delete it"),
            Self::After(blocker) => write!(f, "it waits for {blocker}"),
            Self::NeededBy(blocker) => write!(f, "it is kept for {blocker}"),
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.cause {
            Cause::Deferral => "is deferred",
            Cause::NoDelete => "cannot be deleted",
            Cause::Protected => "is protected",
            Cause::Hole => "was not observed",
        };
        write!(f, "{}, which {state}", self.address)
    }
}

impl Deferral {
    pub fn step(&self) -> Step {
        let type_name =
            self.address.resource.as_ref().map_or_else(|| "module".into(), |(it, _)| it.type_name.clone());
        Step {
            id: self.address.to_string(),
            type_name,
            action: StepAction::Deferred,
            reason: Some(self.hold.to_string()),
        }
    }
}
