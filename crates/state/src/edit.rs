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

    /// Forgets an instance, and notes that its objects are no orphans.
    pub fn release(&mut self, instance: &InstanceAddress) {
        let records =
            self.objects_at(instance).into_iter().filter_map(|address| self.objects.remove(&address));
        let attributes =
            records.filter_map(|record| serde_json::from_str::<serde_json::Value>(&record.attributes).ok());
        let ids = attributes.filter_map(|attributes| Some(attributes["id"].as_str()?.to_owned()));
        // A stamp names the address, whatever the object is called.
        for id in ids.chain([instance.to_string()]).filter(|_| instance.is_managed()) {
            self.extension.released.insert(Released { type_name: instance.resource.type_name.clone(), id });
        }
        self.extension.protected.remove(instance);
        self.extension.pending_gates.remove(instance);
    }
}
