//! The changes that users make to a state by command. None touches a real object.

use trueform_address::{InstanceAddress, ObjectAddress, Target};

use crate::{Released, State};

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

    /// An instance's current object and its deposed ones.
    pub fn objects_at(&self, instance: &InstanceAddress) -> Vec<ObjectAddress> {
        let from = self.objects.range(instance.current()..).map(|(address, _)| address);
        from.take_while(|address| address.instance == *instance).cloned().collect()
    }

    /// The `id` attributes of those.
    pub fn ids_at(&self, instance: &InstanceAddress) -> Vec<String> {
        let id = |address: &ObjectAddress| {
            let attributes: serde_json::Value =
                serde_json::from_str(&self.objects[address].attributes).ok()?;
            Some(attributes["id"].as_str()?.to_owned())
        };
        self.objects_at(instance).iter().filter_map(id).collect()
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
    }
}
