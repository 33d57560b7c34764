//! The changes that users make to a state by command. None touches a real object.

use std::collections::BTreeSet;

use trueform_address::{InstanceAddress, ObjectAddress, Target};

use crate::{Record, Released, State};

impl State {
    /// The recorded instances that any of `targets` contains, in order.
    pub fn instances(&self, targets: &[Target]) -> Result<Vec<InstanceAddress>, String> {
        let mut all: Vec<&InstanceAddress> = self.objects.keys().map(|address| &address.instance).collect();
        all.dedup();
        if let Some(unknown) =
            targets.iter().find(|target| !all.iter().any(|instance| target.contains(instance)))
        {
            return Err(format!(
                "The state has nothing at {unknown}. Run `trueform state list` to see what it has."
            ));
        }
        all.retain(|instance| targets.is_empty() || targets.iter().any(|target| target.contains(instance)));
        Ok(all.into_iter().cloned().collect())
    }

    /// Moves the instance's current object aside, and records `successor` in its place.
    pub fn succeed(&mut self, instance: &InstanceAddress, successor: Record) {
        if let Some(replaced) = self.objects.insert(instance.current(), successor) {
            self.objects.insert(self.free_deposed_address(instance), replaced);
        }
    }

    pub fn free_deposed_address(&self, instance: &InstanceAddress) -> ObjectAddress {
        loop {
            let key = format!("{:08x}", uuid::Uuid::new_v4().as_fields().0);
            let address = ObjectAddress { instance: instance.clone(), deposed: Some(key.into()) };
            if !self.objects.contains_key(&address) {
                return address;
            }
        }
    }

    /// The same, with the instances that have only an interrupted create.
    pub fn instances_and_intents(&self, targets: &[Target]) -> Result<Vec<InstanceAddress>, String> {
        let interrupted =
            |target| self.extension.interrupted.keys().filter(move |it| Target::contains(target, it));
        let mut all = BTreeSet::from_iter(targets.iter().flat_map(interrupted).cloned());
        for target in targets {
            match self.instances(std::slice::from_ref(target)) {
                Err(_) if interrupted(target).next().is_some() => {}
                recorded => all.extend(recorded?),
            }
        }
        Ok(Vec::from_iter(all))
    }

    /// An instance's current object and its deposed ones.
    pub fn objects_at(&self, instance: &InstanceAddress) -> Vec<ObjectAddress> {
        let from = self.objects.range(instance.current()..).map(|(address, _)| address);
        from.take_while(|address| address.instance == *instance).cloned().collect()
    }

    /// The `id` attributes of those.
    pub fn ids_at(&self, instance: &InstanceAddress) -> Vec<String> {
        self.objects_at(instance).iter().filter_map(|address| self.objects[address].id()).collect()
    }

    /// Forgets an instance, and notes that its objects are no orphans.
    pub fn release(&mut self, instance: &InstanceAddress) {
        let ids = self.ids_at(instance);
        self.objects_at(instance).iter().for_each(|address| drop(self.objects.remove(address)));
        // A stamp names the address, whatever the object is called.
        for id in ids.into_iter().chain([instance.to_string()]).filter(|_| instance.is_managed()) {
            self.extension.released.insert(Released { type_name: instance.resource.type_name.clone(), id });
        }
        self.extension.protected.remove(instance);
        self.extension.pending_gates.remove(instance);
        self.extension.interrupted.remove(instance);
    }
}
