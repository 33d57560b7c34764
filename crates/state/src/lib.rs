//! What is recorded about the objects that a configuration owns, and its file format: tfstate version 4.
//!
//! Internal to trueform: no stable API.

mod edit;
mod entry;
mod entry_format;
mod extension;
mod paths;
mod read;
mod rename;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use trueform_address::{
    InstanceAddress, InstanceKey, Mode, ModuleAddress, ObjectAddress, ProviderAddress, ResourceName,
};
use trueform_value::{Path, Str, Value};

pub use entry::Entry;
pub use extension::{Extension, Intent, Released};
pub use paths::StoredPath;
pub use read::{FormatError, decode};
pub use write::encode;

/// The language version that trueform implements, in a form that both peers accept.
pub const TERRAFORM_VERSION: &str = "1.11.0+trueform.0.1";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// Names the series of snapshots. Empty until the first is written.
    pub lineage: String,
    pub serial: u64,
    pub outputs: BTreeMap<Str, Output>,
    pub objects: BTreeMap<ObjectAddress, Record>,
    pub extension: Extension,
}

/// A root module's output. The value bears no marks.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub value: Value,
    pub sensitive: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub provider: Arc<ProviderAddress>,
    pub schema_version: u64,
    /// JSON, which only the provider's schema of that version can interpret.
    pub attributes: Str,
    pub sensitive_paths: Vec<Path>,
    pub private: Vec<u8>,
    /// The blocks that it depended on, directly or not, sorted. They order its deletion.
    pub dependencies: Arc<[Str]>,
    /// Its creation failed midway, so it is to be replaced.
    pub tainted: bool,
    pub create_before_destroy: bool,
}

impl State {
    /// The objects of one resource in one module instance.
    pub fn objects_of<'a>(
        &'a self,
        module: &'a ModuleAddress,
        resource: &'a ResourceName,
    ) -> impl Iterator<Item = (&'a ObjectAddress, &'a Record)> {
        let instance =
            InstanceAddress { module: module.clone(), resource: resource.clone(), key: InstanceKey::None };
        let from = self.objects.range(ObjectAddress { instance, deposed: None }..);
        from.take_while(move |(at, _)| at.instance.module == *module && at.instance.resource == *resource)
    }

    /// The objects in every instance of one module call, and in the modules below those.
    pub fn objects_below<'a>(
        &'a self,
        module: &'a ModuleAddress,
        call: &'a Str,
    ) -> impl Iterator<Item = (&'a ObjectAddress, &'a Record)> {
        let resource = ResourceName { mode: Mode::Data, type_name: Str::default(), name: Str::default() };
        let instance = InstanceAddress {
            module: module.child(call.clone(), InstanceKey::None),
            resource,
            key: InstanceKey::None,
        };
        self.objects.range(ObjectAddress { instance, deposed: None }..).take_while(move |(at, _)| {
            at.instance
                .module
                .0
                .strip_prefix(&*module.0)
                .and_then(<[_]>::first)
                .is_some_and(|step| step.call == *call)
        })
    }

    /// Whether the two record the same, whatever their place in a series.
    pub fn has_same_content(&self, other: &State) -> bool {
        self.objects == other.objects && self.outputs == other.outputs && self.extension == other.extension
    }
}

#[cfg(test)]
mod tests;
