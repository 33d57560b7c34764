//! The decision for one object or output.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trueform_address::{InstanceAddress, ObjectAddress, ProviderAddress, Target};
use trueform_value::{Path, Str, Type, Value};

use crate::stored;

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
    /// The provider's own note on a delete.
    #[serde(with = "stored::bytes")]
    pub private: Vec<u8>,
    pub import_id: Option<Str>,
    /// It is created because no record names it, without a look at whether it is there.
    pub unrecorded: bool,
    /// The replaced object stays, deposed, until deferred objects no longer need it.
    pub keeps_deposed: bool,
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
    /// It depends on something that is held.
    After(Blocker),
    /// It would be deleted while something that is held may still need it.
    NeededBy(Blocker),
}

/// The hole or deferral that a hold goes back to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocker {
    pub address: Str,
    pub is_hole: bool,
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
    /// Each is marked as a whole if the output was, or will be, sensitive.
    #[serde(with = "stored::value")]
    pub before: Value,
    #[serde(with = "stored::value")]
    pub after: Value,
}

/// A decision in the engine's own words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Step {
    pub id: String,
    #[serde(rename = "type")]
    pub type_name: Str,
    /// `create`, `update`, `noop`, `replace`, `delete`, `read`, `import`, `forget`, `deferred` or `unobserved`.
    pub action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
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
            private: Vec::new(),
            import_id: None,
            unrecorded: false,
            keeps_deposed: false,
        }
    }

    /// A move or an import is something, even if the object stays as it is.
    pub fn is_noop(&self) -> bool {
        self.action == Action::Noop && self.previous.is_none() && self.import_id.is_none()
    }

    pub fn step(&self) -> Step {
        let (action, reason) = match (&self.hold, self.action) {
            (Some(Hold::Hole), _) => ("unobserved", None),
            (Some(hold), _) => ("deferred", Some(hold.to_string())),
            (None, Action::Noop) if self.import_id.is_some() => ("import", None),
            (None, Action::Noop) => ("noop", None),
            (None, Action::Create) => ("create", None),
            (None, Action::Read) => ("read", None),
            (None, Action::Update) => ("update", Some(self.update_reason())),
            (None, Action::DeleteThenCreate | Action::CreateThenDelete) => {
                ("replace", Some(self.replace_reason()))
            }
            (None, Action::Delete) => ("delete", None),
            (None, Action::Forget) => ("forget", None),
        };
        Step {
            id: self.address.to_string(),
            type_name: self.address.instance.resource.type_name.clone(),
            action,
            reason,
        }
    }

    fn update_reason(&self) -> String {
        let differs =
            |(name, after): &&(Str, Value)| self.before.get(name).is_none_or(|before| !before.same(after));
        let names: Vec<&str> =
            self.after.entries().into_iter().flatten().filter(differs).map(|(name, _)| &**name).collect();
        if names.is_empty() {
            "its sensitivity changes".to_owned()
        } else {
            format!("changes to {}", names.join(", "))
        }
    }

    fn replace_reason(&self) -> String {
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
    /// Otherwise it is a deferral, which applying the rest ends.
    pub fn is_for_hole(&self) -> bool {
        match self {
            Self::Hole => true,
            Self::UnknownInstances | Self::UnknownProvider => false,
            Self::After(blocker) | Self::NeededBy(blocker) => blocker.is_hole,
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
            Self::After(blocker) => write!(f, "it waits for {blocker}"),
            Self::NeededBy(blocker) => write!(f, "it is kept for {blocker}"),
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, which {}", self.address, if self.is_hole { "was not observed" } else { "is deferred" })
    }
}

impl Deferral {
    pub fn step(&self) -> Step {
        let type_name =
            self.address.resource.as_ref().map_or_else(|| "module".into(), |(it, _)| it.type_name.clone());
        Step {
            id: self.address.to_string(),
            type_name,
            action: "deferred",
            reason: Some(self.hold.to_string()),
        }
    }
}
