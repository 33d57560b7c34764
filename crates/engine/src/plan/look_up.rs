//! Objects that the state does not record: those about to be created, and those whose create was interrupted.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use trueform_address::{InstanceAddress, ObjectAddress};
use trueform_observe::{Reason, Unobserved};
use trueform_plan::Action;
use trueform_state::{Intent, Record};
use trueform_value::Value;

use super::Planner;
use crate::resource::{Client, Seen};
use crate::stored;
use crate::walk::Outcome;

/// What one pass over the configuration found out, for the next.
#[derive(Default)]
pub(super) struct Hints {
    /// From a dropped address to the declared one that names the same object.
    pub renames: Vec<(InstanceAddress, InstanceAddress)>,
    /// Their name is taken by an object that the plan replaces first.
    pub vacated: Vec<InstanceAddress>,
}

/// Recorded instances by the name that a look-up would find them under.
pub(super) type Named = HashMap<String, Vec<ObjectAddress>>;

/// A type without its API version, since `kubernetes_secret` and `kubernetes_secret_v1` name the same objects.
fn family(type_name: &str) -> &str {
    let versioned =
        type_name.rsplit_once("_v").filter(|(_, version)| version.starts_with(|c: char| c.is_ascii_digit()));
    versioned.map_or(type_name, |(family, _)| family)
}

impl Planner<'_, '_> {
    /// Looks for the object that a create is about to make. `Present` means that it is to be adopted.
    pub(super) async fn look_up(&self, client: &Client<'_>, id: &str) -> Outcome<Seen> {
        let address = &client.address.instance;
        self.claimed.borrow_mut().insert(id.to_owned());
        let seen = if self.hints.vacated.contains(address) { Seen::Absent } else { client.look_up(id).await };
        let Seen::Present(found) = &seen else {
            self.observed(client, &seen, Some(id));
            return Ok(seen);
        };
        let detail = match self.recorded_as(client, id).or_else(|| self.interrupted_as(client, id)) {
            Some(other) => {
                self.collisions.borrow_mut().push((other.instance.clone(), address.clone()));
                format!(
                    "{id:?} is recorded as {other}; give one of them another name, or use removed and import blocks"
                )
            }
            None if self.options.ways_out.adopt.covers(address)
                || found.stamp.as_ref().is_some_and(|it| self.walk.is_ours(it)) =>
            {
                self.keep(client, found, client.record(found)?);
                return Ok(seen);
            }
            None => format!("{id:?} exists, and the state does not record it"),
        };
        Ok(Seen::Hole(Unobserved::new(Reason::Filtered).detail(self.walk.engine.mask(&detail))))
    }

    fn recorded_as(&self, client: &Client, id: &str) -> Option<ObjectAddress> {
        let (source, wanted) = (&client.provider_address.source, family(client.type_name()));
        let index = || {
            let mut named = Named::new();
            for (address, record) in self
                .base
                .objects
                .iter()
                .filter(|(at, it)| at.instance.is_managed() && it.provider.source == *source)
            {
                let type_name = &address.instance.resource.type_name;
                let name = (family(type_name) == wanted)
                    .then(|| client.provider.lookup_id(type_name, &self.last_known(address, record)));
                name.flatten()
                    .into_iter()
                    .for_each(|name| named.entry(name).or_default().push(address.clone()));
            }
            Rc::new(named)
        };
        let named =
            self.named.borrow_mut().entry((source.clone(), wanted.to_owned())).or_insert_with(index).clone();
        let is_here = |at: &&ObjectAddress| {
            self.walk.bindings.is_same_target(&self.base.objects[*at].provider, client.provider_address)
        };
        named.get(id)?.iter().find(is_here).cloned()
    }

    /// The other instance whose interrupted create made the object of this name.
    fn interrupted_as(&self, client: &Client, id: &str) -> Option<ObjectAddress> {
        let made_it = |(address, intent): &(&InstanceAddress, &Intent)| {
            intent.lookup_id.as_deref() == Some(id)
                && **address != client.address.instance
                && family(&address.resource.type_name) == family(client.type_name())
                && self.walk.bindings.is_same_target(&intent.provider, client.provider_address)
        };
        self.base.extension.interrupted.iter().find(made_it).map(|(address, _)| address.current())
    }

    /// A record's attributes without asking its provider, or null.
    pub(super) fn last_known(&self, address: &ObjectAddress, record: &Record) -> Value {
        let (resource, catalog) =
            (&address.instance.resource, self.walk.graph.catalogs.get(&record.provider.source));
        let schema =
            catalog.and_then(|catalog| catalog.schema(stored::type_kind(resource.mode), &resource.type_name));
        schema
            .and_then(|schema| stored::value_of(record, &schema))
            .unwrap_or_else(|| Value::null(trueform_value::Type::Dynamic))
    }

    /// What the look-ups that met a recorded object mean, now that its fate is known, added to the hints
    /// so far. `None` if nothing is new.
    pub(super) fn new_hints(&self) -> Option<Hints> {
        let (mut hints, entries) = (Hints::default(), self.entries.borrow());
        for (recorded, declared) in self.collisions.take() {
            match entries.get(&recorded.current()).map(|entry| entry.change.action) {
                Some(Action::Delete) if recorded.resource.type_name == declared.resource.type_name => {
                    hints.renames.push((recorded, declared))
                }
                Some(Action::DeleteThenCreate) => hints.vacated.push(declared),
                _ => {}
            }
        }
        let tried: HashSet<_> = self.hints.renames.iter().map(|(_, declared)| declared).collect();
        hints.renames.retain(|(_, declared)| !tried.contains(declared));
        hints.renames.sort();
        (!hints.renames.is_empty() || !hints.vacated.is_empty()).then(|| Hints {
            renames: [&self.hints.renames[..], &hints.renames].concat(),
            vacated: [&self.hints.vacated[..], &hints.vacated].concat(),
        })
    }

    /// Finds out how an interrupted create ended, and records its object if it has one. Returns the hole, if it cannot tell.
    pub(super) async fn settle_interruption(&self, client: &Client<'_>) -> Outcome<Option<Unobserved>> {
        let address = &client.address.instance;
        let Some(intent) =
            self.base.extension.interrupted.get(address).filter(|_| client.address.deposed.is_none())
        else {
            return Ok(None);
        };
        // The import will say what it left. One for a recorded instance is ignored, and says nothing.
        if self.imports.borrow().contains_key(address) && !self.base.objects.contains_key(client.address) {
            return Ok(None);
        }
        let seen = match &intent.lookup_id {
            Some(id) => match client.look_up(id).await {
                Seen::Absent => self
                    .walk
                    .bindings
                    .check_address(&intent.provider, client.provider_address)
                    .map_or_else(Seen::Hole, |()| Seen::Absent),
                // It was there before this create began.
                Seen::Present(_) if self.recorded_as(client, id).is_some() => Seen::Absent,
                seen => seen,
            },
            None => Seen::Hole(
                Unobserved::new(Reason::UnsupportedKind)
                    .detail("its create was interrupted, and it cannot be looked up"),
            ),
        };
        let consent = &self.options.ways_out.accept_absent;
        let prior = &mut *self.prior.borrow_mut();
        match seen {
            Seen::Hole(_) if consent.names(address) || (consent.all && intent.lookup_id.is_none()) => {}
            Seen::Hole(entry) => return Ok(Some(entry)),
            Seen::Absent => {}
            Seen::Present(found) => {
                let block = client.resource.map(|resource| resource.block);
                let tainted = block.is_some_and(|block| {
                    block.provisioners.iter().any(|provisioner| !provisioner.on_destroy)
                });
                let record =
                    Record { dependencies: intent.dependencies.clone(), tainted, ..client.record(&found)? };
                if let Some(replaced) = prior.objects.insert(client.address.clone(), record) {
                    prior.objects.insert(stored::free_deposed_address(prior, address), replaced);
                }
                if block.is_some_and(|block| block.gate.is_some()) {
                    prior.extension.pending_gates.insert(address.clone());
                }
            }
        }
        prior.extension.interrupted.remove(address);
        Ok(None)
    }
}
