//! The steps by which an apply changes a state. A log keeps them until a snapshot has them.

use trueform_address::{InstanceAddress, ObjectAddress, ProviderAddress};
use trueform_binding::Binding;

use crate::{Intent, Record, Released, State};

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// With `None`, the create has been answered.
    Creating(InstanceAddress, Option<Intent>),
    /// With `None`, the object is gone or forgotten.
    Object(ObjectAddress, Option<Record>),
    /// Whether the instance's gate has yet to pass.
    Gate(InstanceAddress, bool),
    Release(Released),
    Binding(ProviderAddress, Binding),
}

impl State {
    pub fn enter(&mut self, entry: Entry) {
        let extension = &mut self.extension;
        match entry {
            Entry::Creating(address, Some(intent)) => drop(extension.interrupted.insert(address, intent)),
            Entry::Creating(address, None) => drop(extension.interrupted.remove(&address)),
            Entry::Object(address, Some(record)) => drop(self.objects.insert(address, record)),
            Entry::Object(address, None) => drop(self.objects.remove(&address)),
            Entry::Gate(address, true) => _ = extension.pending_gates.insert(address),
            Entry::Gate(address, false) => _ = extension.pending_gates.remove(&address),
            Entry::Release(released) => _ = extension.released.insert(released),
            Entry::Binding(provider, binding) => _ = extension.bindings.insert(provider, binding),
        }
    }
}
