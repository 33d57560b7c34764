//! Resources, their instances, and the objects behind those.

use std::fmt;
use std::str::FromStr;

use trueform_value::Str;

use crate::{InstanceKey, ModuleAddress, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    Data,
    Managed,
    Ephemeral,
}

/// A resource block within its module: `data.aws_ami.base`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceName {
    pub mode: Mode,
    pub type_name: Str,
    pub name: Str,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceAddress {
    pub module: ModuleAddress,
    pub resource: ResourceName,
    pub key: InstanceKey,
}

/// An instance's current object, or one that a replacement has deposed and not yet deleted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectAddress {
    pub instance: InstanceAddress,
    pub deposed: Option<Str>,
}

impl Mode {
    /// The word that state and plan JSON use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Managed => "managed",
            Self::Ephemeral => "ephemeral",
        }
    }
}

impl fmt::Display for ResourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.mode != Mode::Managed {
            write!(f, "{}.", self.mode.as_str())?;
        }
        write!(f, "{}.{}", self.type_name, self.name)
    }
}

impl InstanceAddress {
    pub fn is_managed(&self) -> bool {
        self.resource.mode == Mode::Managed
    }

    /// The address of its block, without any key. The state lists dependencies in this form.
    pub fn declaration(&self) -> String {
        self.module.path().qualify(&self.resource)
    }

    pub fn current(&self) -> ObjectAddress {
        ObjectAddress { instance: self.clone(), deposed: None }
    }
}

impl fmt::Display for InstanceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.module.is_root() { "" } else { "." };
        write!(f, "{}{dot}{}{}", self.module, self.resource, self.key)
    }
}

impl FromStr for InstanceAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let target: Target = text.parse()?;
        target.instance().ok_or_else(|| format!("{text:?} is a module, not a resource instance"))
    }
}

impl fmt::Display for ObjectAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.deposed {
            None => self.instance.fmt(f),
            Some(key) => write!(f, "{} (deposed object {key})", self.instance),
        }
    }
}
