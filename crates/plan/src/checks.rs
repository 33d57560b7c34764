//! How each object's conditions came out.

use serde::{Deserialize, Serialize};
use trueform_address::{InstanceKey, ModuleAddress, ResourceName};
use trueform_value::Str;

/// A declaration that has conditions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    /// Without keys.
    pub module: ModuleAddress,
    pub kind: CheckedKind,
    pub name: Str,
    /// A resource's.
    pub type_name: Option<Str>,
    /// `None` while they are not known.
    pub instances: Option<Vec<CheckedInstance>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckedKind {
    Managed,
    Data,
    Ephemeral,
    Output,
    Check,
    Variable,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckedInstance {
    pub module: ModuleAddress,
    pub key: InstanceKey,
    pub verdict: CheckVerdict,
    /// Of the conditions that are false.
    pub messages: Vec<String>,
}

/// The worst counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckVerdict {
    #[default]
    Pass,
    Unknown,
    Fail,
}

impl CheckedKind {
    pub fn of(resource: &ResourceName) -> Self {
        match resource.mode {
            trueform_address::Mode::Managed => Self::Managed,
            trueform_address::Mode::Data => Self::Data,
            trueform_address::Mode::Ephemeral => Self::Ephemeral,
        }
    }
}

impl Checked {
    pub fn verdict(&self) -> CheckVerdict {
        let Some(instances) = &self.instances else { return CheckVerdict::Unknown };
        instances.iter().map(|instance| instance.verdict).max().unwrap_or_default()
    }
}
