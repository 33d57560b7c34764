//! Modules, as written and as instantiated.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use trueform_value::{Data, Str, Value};

use crate::Target;

/// What tells the instances of one block apart.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(untagged)]
pub enum InstanceKey {
    #[default]
    None,
    Index(usize),
    Name(Str),
}

/// The calls that lead from the root to a module. Empty for the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModulePath(pub Arc<[Str]>);

/// One instance of a module. Empty for the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleAddress(pub Arc<[ModuleStep]>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleStep {
    pub call: Str,
    pub key: InstanceKey,
}

impl InstanceKey {
    pub fn from_value(value: &Value) -> Option<Self> {
        match value.data() {
            Data::String(name) => Some(Self::Name(name.clone())),
            Data::Number(index) => index.to_usize().map(Self::Index),
            _ => None,
        }
    }

    pub fn to_value(&self) -> Option<Value> {
        match self {
            Self::None => None,
            Self::Index(index) => Some(Value::number(*index)),
            Self::Name(name) => Some(Value::string(name.clone())),
        }
    }

    pub fn is_none(&self) -> bool {
        *self == Self::None
    }
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Name(name) => {
                ["[", &trueform_syntax::quote(name), "]"].into_iter().try_for_each(|part| f.write_str(part))
            }
        }
    }
}

impl ModulePath {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    #[must_use]
    pub fn child(&self, call: Str) -> Self {
        Self(self.0.iter().cloned().chain([call]).collect())
    }

    /// The address that has no key at any step: the module's only one, if no call is repeated.
    pub fn without_keys(&self) -> ModuleAddress {
        ModuleAddress(
            self.0.iter().map(|call| ModuleStep { call: call.clone(), key: InstanceKey::None }).collect(),
        )
    }

    /// The text of `name` as seen from the root: `module.net.aws_vpc.main`.
    pub fn qualify(&self, name: impl fmt::Display) -> String {
        if self.is_root() { name.to_string() } else { format!("{self}.{name}") }
    }
}

impl fmt::Display for ModulePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, call) in self.0.iter().enumerate() {
            write!(f, "{}module.{call}", if position == 0 { "" } else { "." })?;
        }
        Ok(())
    }
}

impl ModuleAddress {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    #[must_use]
    pub fn child(&self, call: Str, key: InstanceKey) -> Self {
        Self(self.0.iter().cloned().chain([ModuleStep { call, key }]).collect())
    }

    pub fn path(&self) -> ModulePath {
        ModulePath(self.0.iter().map(|step| step.call.clone()).collect())
    }

    /// The text of `name` as seen from the root: `module.net[0].aws_vpc.main`.
    pub fn qualify(&self, name: impl fmt::Display) -> String {
        if self.is_root() { name.to_string() } else { format!("{self}.{name}") }
    }
}

impl fmt::Display for ModuleAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            f.write_str(if position == 0 { "module." } else { ".module." })?;
            f.write_str(&step.call)?;
            step.key.fmt(f)?;
        }
        Ok(())
    }
}

impl FromStr for ModuleAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        match text.parse()? {
            Target { module, resource: None } => Ok(module),
            _ => Err(format!("{text:?} is not the address of a module")),
        }
    }
}
