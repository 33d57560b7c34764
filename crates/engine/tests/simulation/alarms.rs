//! No false alarm: with the right target and working reads, a run has only the holes that the design demands.
//!
//! Each is checked against what is really in the cloud, and never by asking the engine's own rule.

use trueform_observe::{Observation, Reason, Unobserved};
use trueform_plan::{HoleKind, Plan};
use trueform_state::State;

use crate::audit::{Recorded, recorded_ids};
use crate::blueprint::{Configuration, lasting};
use crate::cloud::{OVERWRITING, Owner};
use crate::target::{HOST, IdentityRead};
use crate::world::{Invariant, World};

const RECORDED_AS: &str = " is recorded as ";

/// The holes of a plan or an apply, and what it started from.
pub struct Looked<'l> {
    pub state: &'l State,
    pub plan: &'l Plan,
    pub observation: &'l Observation,
}

/// Whether a look-up found an object that the state does not record.
pub fn is_unrecorded(hole: &Unobserved) -> bool {
    hole.reason == Reason::Filtered && !hole.detail.iter().any(|detail| detail.contains(RECORDED_AS))
}

/// The name that a look-up found to be taken.
pub fn taken_name(hole: &Unobserved) -> &str {
    hole.detail.as_deref().and_then(|detail| detail.split('"').nth(1)).expect("a quoted name")
}

pub fn check(world: &mut World, looked: &Looked) {
    let (faults, credentials) = (world.faults, world.credentials.clone());
    // Throttling passes, and a refused look-up or a cluster's 403 is a matter of rights that a peer never needs.
    let reads_work =
        faults.failed_reads + faults.lies == 0 && credentials.identity_read != IdentityRead::Fails;
    if !world.is_at_home() || !reads_work || world.has_crashed {
        return;
    }
    let holes = looked.observation.unobserved();
    for (address, hole) in holes {
        match demand(world, looked, address, hole) {
            Some(demand) => world.count(demand),
            None => world.violate(Invariant::NoFalseAlarm, format!("{address} is a hole: {hole:?}")),
        }
    }
    if holes.is_empty() && world.is_planning && !recorded_ids(looked.state).is_empty() {
        let has_moved = |it: &Recorded| it.binding.address.is_some() && !it.is_at(&world.host());
        let has_moved = has_moved(&Recorded::under(looked.state, Configuration::Default));
        world.count_those([
            ("no hole at a new address", has_moved),
            ("no hole with another login", credentials.has_other_login),
            ("no hole with another timeout", credentials.has_other_timeout),
            ("no hole with a forbidden identity", credentials.identity_read == IdentityRead::Forbidden),
            ("no hole with throttled reads", !world.throttled.is_empty()),
            ("no hole after a peer's write", world.is_written_by_peer),
        ]);
    }
}

/// Why the design demands this hole, if it does.
fn demand(world: &World, looked: &Looked, address: &str, hole: &Unobserved) -> Option<&'static str> {
    let (state, plan, refuses) = (looked.state, looked.plan, world.faults.refuses_look_ups);
    let intents = &state.extension.interrupted;
    match HoleKind::of(hole)? {
        HoleKind::Interrupted => {
            let mut own = intents.iter().filter(|(at, _)| lasting(&at.to_string()) == lasting(address));
            own.any(|(_, intent)| intent.lookup_id.is_none() || refuses)
                .then_some("hole: interrupted create that cannot be looked up")
        }
        HoleKind::LookUpFailed => (refuses && hole.type_name.as_deref() == Some(OVERWRITING))
            .then_some("hole: refused look-up before a create that would overwrite"),
        HoleKind::Exists | HoleKind::NameTaken if is_unrecorded(hole) => {
            let name = taken_name(hole);
            let (id, thing) = world.find_named(hole.type_name.as_deref()?, name)?;
            if thing.owner != Owner::Us {
                return Some("hole: a stranger's object has the name");
            }
            // The plan did not know the name, so it could not see the rename. The next one does.
            if !world.is_planning && recorded_ids(state).contains(id) {
                return Some("hole: the name proves at apply to be a recorded object's");
            }
            let is_unchecked =
                intents.values().any(|it| it.is_unchecked && it.lookup_id.as_deref() == Some(name));
            is_unchecked.then_some("hole: interrupted create that had no look-up of its own")
        }
        // A peer's create would fail on that object, or overwrite it.
        HoleKind::NameTaken => {
            let holder = hole.detail.as_deref()?.rsplit_once(RECORDED_AS)?.1;
            let stays = plan.changes.iter().all(|it| it.address.to_string() != holder || it.hold.is_some());
            stays.then_some("hole: the name is recorded for an object that stays")
        }
        kind => {
            let change = plan.changes.iter().find(|change| change.address.to_string() == address)?;
            doubt(world, &Recorded::under(state, Configuration::of(&change.provider)), kind)
        }
    }
}

/// Why the right target cannot be told from a wrong one, if it cannot.
fn doubt(world: &World, recorded: &Recorded, kind: HoleKind) -> Option<&'static str> {
    let (Recorded { ids, intents, binding }, home) = (recorded, &world.home);
    let left = ids.iter().filter(|id| world.find(id).is_some()).count();
    let is_identified = home.has_server_ids && left > 0;
    let is_readable = world.credentials.identity_read == IdentityRead::Works;
    let has_identity = is_readable && home.identity().is_some() && binding.identity.name == home.identity();
    let is_of_former_home = home.number > 0
        && (binding.identity.name != home.identity() || binding.authorities != home.authorities());
    match kind {
        HoleKind::WrongTarget | HoleKind::UnidentifiedTarget => {
            // If any object is left, a peer has moved it there, and that outranks the binding.
            (is_of_former_home && left == 0).then_some("hole: the target was replaced")
        }
        _ if has_identity || is_identified => None,
        HoleKind::MovedTarget => {
            let is_planned_only = ids.is_empty() && !world.is_planning;
            let has_moved = is_of_former_home || !recorded.is_at(&world.host());
            (has_moved && (left < ids.len() || *intents > 0 || is_planned_only))
                .then_some("hole: a new address, and an object that is not there")
        }
        HoleKind::EmptyTarget => {
            (ids.len() >= 2 && left == 0).then_some("hole: every recorded object is gone")
        }
        _ => None,
    }
}

impl Recorded {
    fn is_at(&self, host: &str) -> bool {
        self.binding.address.as_ref().is_none_or(|address| address[HOST].as_deref() == Some(host))
    }
}
