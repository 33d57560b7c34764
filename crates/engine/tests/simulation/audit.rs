//! Compares the cloud with the state on disk, and with the blueprint.

use std::collections::BTreeSet;

use trueform_binding::Binding;
use trueform_state::{Record, State};

use crate::blueprint::{Configuration, lasting};
use crate::cloud::{Owner, Settings, Thing};
use crate::world::{Invariant, World};

pub fn recorded_id(record: &Record) -> String {
    let after_key = record.attributes.split_once("\"id\"").expect("a record with an id").1;
    after_key.split('"').nth(1).expect("a quoted id").to_owned()
}

pub fn recorded_ids(state: &State) -> Vec<String> {
    let managed = state.objects.iter().filter(|(address, _)| address.instance.is_managed());
    managed.map(|(_, record)| recorded_id(record)).collect()
}

/// What a state has under one provider configuration.
pub struct Recorded {
    pub ids: Vec<String>,
    /// The number of interrupted creates.
    pub intents: usize,
    pub binding: Binding,
}

impl Recorded {
    pub fn under(state: &State, configuration: Configuration) -> Self {
        let is_own = |provider: &_| Configuration::of(provider) == configuration;
        let records =
            state.objects.iter().filter(|(at, it)| at.instance.is_managed() && is_own(&it.provider));
        let binding = state.extension.bindings.iter().find(|(provider, _)| is_own(provider));
        Self {
            ids: records.map(|(_, record)| recorded_id(record)).collect(),
            intents: state.extension.interrupted.values().filter(|it| is_own(&it.provider)).count(),
            binding: binding.map(|(_, binding)| binding.clone()).unwrap_or_default(),
        }
    }
}

/// Every object of ours is recorded once, or named as an interrupted create. No stranger's is recorded.
pub fn check_accounted_for(world: &mut World, state: &State) {
    let mut recorded = BTreeSet::new();
    for id in recorded_ids(state) {
        if !recorded.insert(id.clone()) {
            world.violate(Invariant::NothingIsDuplicated, format!("{id} has two records"));
        }
        match world.cloud.things.get_mut(&id).map(|thing| &mut thing.owner) {
            Some(Owner::Stranger) => {
                world.violate(
                    Invariant::StrangersAreLeftAlone,
                    format!("{id} is a stranger's, and is recorded"),
                );
            }
            Some(owner @ Owner::HandedOver) => {
                *owner = Owner::Us;
                world.count("stranger's object adopted");
            }
            _ => {}
        }
    }
    let mut intents = Vec::from_iter(&state.extension.interrupted);
    let unrecorded = world.cloud.ours().filter(|(id, _)| !recorded.contains(*id));
    for (id, thing) in Vec::from_iter(unrecorded.map(|(id, thing)| (id.clone(), thing.clone()))) {
        let position = intents.iter().position(|(address, intent)| match &intent.lookup_id {
            None => lasting(&address.to_string()) == lasting(&thing.origin),
            name => *name == thing.settings.name,
        });
        match position.map(|position| intents.swap_remove(position).1.lookup_id.is_some()) {
            Some(true) => world.count("interrupted create with a look-up"),
            Some(false) => world.count("interrupted create without a look-up"),
            None => world.violate(Invariant::NothingIsForgotten, format!("nothing names {id}: {thing:?}")),
        }
    }
}

/// The cloud holds the declared objects and no others, and so does the state.
pub fn check_converged(world: &mut World, state: &State, mut declared: Vec<Settings>) {
    let things = &world.cloud.things;
    let purposes = |ids: &[String]| {
        ids.iter().map(|id| things.get(id).map_or(id, |it| &it.settings.purpose).clone()).collect()
    };
    let comparable = |Thing { settings, .. }: &Thing| Settings {
        name: None,
        parents: purposes(&settings.parents),
        peers: purposes(&settings.peers),
        ..settings.clone()
    };
    let mut live = Vec::from_iter(world.cloud.ours().map(|(_, thing)| comparable(thing)));
    [&mut live, &mut declared].into_iter().for_each(|all| all.sort_by(|a, b| a.purpose.cmp(&b.purpose)));
    if live != declared {
        world.violate(Invariant::Converges, format!("the cloud has {live:#?} in place of {declared:#?}"));
    } else if recorded_ids(state).len() != live.len() || !state.extension.interrupted.is_empty() {
        world.violate(Invariant::Converges, "the state names objects that do not exist".to_owned());
    }
}
