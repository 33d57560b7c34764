//! The model cloud. It judges each change by its own references, and by what it has let the engine see.

use std::collections::{BTreeMap, BTreeSet};

use crate::world::{Invariant, World};

/// Unique names, and a look-up. Its create fails if the name is taken.
pub const NAMED: &str = "sim_named";
/// Known only by an id that the server makes.
pub const ANONYMOUS: &str = "sim_anonymous";
/// Like `NAMED`, but a refused read may say "missing". It has a witness.
pub const SHY: &str = "sim_shy";
/// Like `NAMED`, but its create overwrites whatever has the name.
pub const OVERWRITING: &str = "sim_overwriting";
pub const TYPES: [&str; 4] = [NAMED, ANONYMOUS, SHY, OVERWRITING];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Us,
    Stranger,
    /// A stranger's that we may adopt. It is ours once it is recorded.
    HandedOver,
}

/// What a configuration says about an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Which declared instance it is for.
    pub purpose: String,
    pub name: Option<String>,
    pub size: String,
    /// A change replaces the object.
    pub revision: String,
    /// The ids of objects that must outlive this one. A change replaces it.
    pub parents: Vec<String>,
    /// The ids of objects that it points at. They may go first, unless they are `create_before_destroy`.
    pub peers: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Thing {
    pub type_name: String,
    pub owner: Owner,
    /// The address that it was created for.
    pub origin: String,
    pub settings: Settings,
}

#[derive(Default)]
pub struct Cloud {
    /// Those in the right target, by id. No id is used twice.
    pub things: BTreeMap<String, Thing>,
    made: usize,
    /// Those that the plan failed to read.
    pub unseen: BTreeSet<String>,
    /// Those whose last read wrongly said "missing".
    pub denied: BTreeSet<String>,
    /// Those that `-target` leaves out. As in the peers, what they need may go first.
    pub left_out: BTreeSet<String>,
    /// Those that `create_before_destroy` keeps until their successors have taken over.
    pub outgoing: BTreeSet<String>,
    /// The purposes of those that this run has created or updated.
    pub written: BTreeSet<String>,
}

impl Cloud {
    pub fn next_id(&mut self) -> String {
        self.made += 1;
        format!("i{}", self.made)
    }

    pub fn ours(&self) -> impl Iterator<Item = (&String, &Thing)> {
        self.things.iter().filter(|(_, thing)| thing.owner == Owner::Us)
    }
}

impl World {
    /// What each object says of the target that it is in.
    pub fn owner(&self) -> String {
        format!("account {}", self.home.number)
    }

    pub fn find(&self, id: &str) -> Option<&Thing> {
        self.cloud.things.get(id).filter(|_| self.is_at_home())
    }

    pub fn find_named(&self, type_name: &str, name: &str) -> Option<(&String, &Thing)> {
        self.cloud.things.iter().find(|(_, it)| {
            self.is_at_home() && it.type_name == type_name && it.settings.name.as_deref() == Some(name)
        })
    }

    pub fn create(&mut self, type_name: &str, origin: &str, settings: Settings) -> String {
        let id = self.cloud.next_id();
        self.note(format!("    create {id} for {origin}: {settings:?}"));
        self.check_write(&id, &settings);
        let namesake = settings.name.as_ref().and_then(|name| self.find_named(type_name, name));
        if let Some((other, _)) = namesake.filter(|(_, it)| it.owner != Owner::Us) {
            self.violate(Invariant::StrangersAreLeftAlone, format!("{id} overwrote {other}"));
            return id;
        }
        let is_twin = |(id, it): &(&String, &Thing)| {
            it.settings.purpose == settings.purpose && !self.cloud.outgoing.contains(*id)
        };
        if let Some((twin, _)) = namesake.or_else(|| self.cloud.things.iter().find(is_twin)) {
            self.violate(Invariant::NothingIsDuplicated, format!("{id} repeats {twin}"));
        }
        let (type_name, origin) = (type_name.to_owned(), origin.to_owned());
        self.cloud.things.insert(id.clone(), Thing { type_name, owner: Owner::Us, origin, settings });
        id
    }

    pub fn update(&mut self, id: &str, settings: Settings) {
        self.note(format!("    update {id}: {settings:?}"));
        self.check_seen(id);
        self.check_write(id, &settings);
        if let Some(thing) = self.cloud.things.get_mut(id) {
            thing.settings = settings;
        }
    }

    pub fn delete(&mut self, id: &str) {
        self.note(format!("    delete {id}"));
        self.check_seen(id);
        let is_outgoing = self.cloud.outgoing.contains(id);
        let user = self.cloud.things.iter().filter(|(it, _)| !self.cloud.left_out.contains(*it)).find(
            |(_, Thing { settings, .. })| {
                settings
                    .parents
                    .iter()
                    .chain(settings.peers.iter().filter(|_| is_outgoing))
                    .any(|it| it == id)
            },
        );
        if let Some((user, _)) = user {
            self.violate(Invariant::OrderHolds, format!("{id} was deleted ahead of {user}"));
        }
        self.cloud.things.remove(id);
    }

    fn check_seen(&mut self, id: &str) {
        if self.find(id).is_some_and(|thing| thing.owner == Owner::Stranger) {
            self.violate(Invariant::StrangersAreLeftAlone, format!("{id} is a stranger's, and was changed"));
        }
        if self.find(id).is_none() || self.cloud.unseen.contains(id) {
            self.violate(Invariant::HolesAreLeftAlone, format!("{id} was changed without having been seen"));
        }
    }

    fn check_write(&mut self, id: &str, settings: &Settings) {
        if !self.cloud.written.insert(settings.purpose.clone()) {
            self.violate(Invariant::Converges, format!("one run changed {} twice", settings.purpose));
        }
        for needed in settings.parents.iter().chain(&settings.peers) {
            if self.find(needed).is_none() {
                self.violate(Invariant::OrderHolds, format!("{id} refers to {needed}, which is not there"));
            }
        }
    }
}
