//! What others do between two runs: to the objects, to the target, and to the state.

use crate::blueprint::Blueprint;
use crate::cloud::{Owner, Thing};
use crate::machine::Machine;
use crate::world::{Shared, World};

pub fn act(world: &Shared, machine: &Machine) {
    let (mut state, world) = (machine.recover(), &mut *world.lock());
    drift(world);
    // The peers read no journal and drop our intents, so nothing can save a create that they overlook.
    let is_settled = machine.has_empty_journal() && state.extension.interrupted.is_empty();
    let event = match world.dice.below(50) {
        0..=2 => {
            world.home.host += 1;
            "target at a new address"
        }
        3 | 4 => {
            world.cloud.things.clear();
            migrate(world);
            "target replaced by an empty one"
        }
        5 => {
            world.cloud.things.clear();
            "drift: all deleted"
        }
        roll @ 6..=17 if is_settled && !state.objects.is_empty() => {
            if roll % 3 == 0 {
                let former = world.owner();
                migrate(world);
                for record in state.objects.values_mut() {
                    record.attributes = record.attributes.replace(&former, &world.owner()).into();
                }
                world.event("peer moves everything to another target");
            }
            let has_side_files = world.dice.percent(60);
            machine.write_as_peer(state, has_side_files);
            world.is_written_by_peer = true;
            world.may_lack_binding |= !has_side_files;
            if has_side_files { "peer's write with a side file" } else { "peer's write without a side file" }
        }
        _ => return,
    };
    world.event(event);
}

/// The former target is shut down, so no later run leads there.
fn migrate(world: &mut World) {
    world.home.number += 1;
    world.home.host += 1;
}

fn drift(world: &mut World) {
    let Some(id) = world.dice.pick(&Vec::from_iter(world.cloud.things.keys())).cloned() else { return };
    let kind = match world.dice.below(10) {
        0 => {
            world.cloud.things.remove(&id);
            "drift: deleted"
        }
        1 => {
            world.cloud.things.entry(id.clone()).and_modify(|thing| thing.settings.size.push('!'));
            "drift: changed"
        }
        _ => return,
    };
    world.count(kind);
    world.note(format!("{kind} {id}"));
}

/// A stranger makes an object with a name that the blueprint is about to use.
pub fn take_a_name(world: &Shared, machine: &Machine, blueprint: &Blueprint) {
    let (state, world) = (machine.recover(), &mut *world.lock());
    // What appears under a name that the state already has cannot be told from our own object.
    let is_in_state = |name: &str| {
        state.objects.values().any(|record| record.attributes.contains(&format!("{name:?}")))
            || state.extension.interrupted.values().any(|intent| intent.lookup_id.as_deref() == Some(name))
    };
    let is_live =
        |name: &str| world.cloud.things.values().any(|it| it.settings.name.as_deref() == Some(name));
    let mut free = blueprint.foreseeable();
    free.retain(|(_, it)| it.name.as_deref().is_some_and(|name| !is_in_state(name) && !is_live(name)));
    let Some((type_name, settings)) = world.dice.pick(&free) else { return };
    let id = world.cloud.next_id();
    world.count("stranger's object");
    world.note(format!("a stranger creates {id}: {settings:?}"));
    let thing =
        Thing { type_name: type_name.to_owned(), owner: Owner::Stranger, origin: String::new(), settings };
    world.cloud.things.insert(id, thing);
}
