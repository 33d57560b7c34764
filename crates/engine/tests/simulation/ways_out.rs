//! What a truthful user does about holes and refusals: checks the cloud, and then gives the flag that is true.

use trueform_address::InstanceAddress;
use trueform_engine::WaysOut;
use trueform_observe::Unobserved;
use trueform_plan::{Goal, HoleKind};
use trueform_syntax::Diagnostic;

use crate::alarms::{is_unrecorded, taken_name};
use crate::audit::recorded_ids;
use crate::blueprint::lasting;
use crate::cloud::Owner;
use crate::scenario::{User, parse};

impl User {
    /// For the holes of a run in the right target. `None` if there is nothing to be done about any.
    pub fn ways_out(&mut self, holes: &[(String, Unobserved)], goal: Goal) -> Option<WaysOut> {
        let (mut ways_out, mut has_acted) = (WaysOut::default(), false);
        for (address, hole) in holes {
            match HoleKind::of(hole) {
                Some(HoleKind::WrongTarget | HoleKind::MovedTarget | HoleKind::EmptyTarget) => {
                    ways_out.rebind = true;
                }
                Some(HoleKind::Interrupted) => {
                    let is_absent = self.investigate(address, goal);
                    ways_out.accept_absent.named.extend(is_absent.then(|| parse(address)));
                }
                Some(HoleKind::Exists | HoleKind::NameTaken) if is_unrecorded(hole) => {
                    ways_out.adopt.named.extend(self.claim(hole).then(|| parse(address)))
                }
                _ => continue,
            }
            has_acted = true;
        }
        if ways_out.rebind {
            let world = &mut *self.world.lock();
            world.may_lack_binding = true;
            world.event("rebind");
        }
        has_acted.then_some(ways_out)
    }

    /// Looks in the cloud for what an interrupted create left, and imports or deletes that.
    /// Returns whether it is then absent.
    fn investigate(&mut self, address: &str, goal: Goal) -> bool {
        let (recorded, world) = (recorded_ids(&self.machine.recover()), &mut *self.world.lock());
        let mut unrecorded = world.cloud.ours().filter(|(id, _)| !recorded.contains(id));
        let found = unrecorded.find(|(_, thing)| lasting(&thing.origin) == lasting(address));
        let found = found.map(|(id, it)| (id.clone(), it.settings.purpose.clone()));
        drop(unrecorded);
        if let Some((id, purpose)) = found {
            let is_declared = self.blueprint.declared().iter().any(|it| it.purpose == purpose);
            if goal == Goal::Match && is_declared && world.dice.percent(60) {
                self.blueprint.imports.push((address.to_owned(), id));
                return false;
            }
            world.note(format!("the user deletes {id}"));
            world.cloud.things.remove(&id);
        }
        world.count("accept_absent");
        world.note(format!("the user accepts that {address} is absent"));
        true
    }

    /// Asks whose object has the name. A stranger hands it over or deletes it. Returns whether to adopt it.
    fn claim(&self, hole: &Unobserved) -> bool {
        let world = &mut *self.world.lock();
        let found = world.find_named(hole.type_name.as_deref().unwrap_or_default(), taken_name(hole));
        let Some((id, owner)) = found.map(|(id, thing)| (id.clone(), thing.owner)) else { return false };
        let can_adopt = HoleKind::of(hole) == Some(HoleKind::Exists);
        if owner != Owner::Us && (!can_adopt || world.dice.percent(40)) {
            world.note(format!("the stranger deletes {id}"));
            world.cloud.things.remove(&id);
            return false;
        }
        if owner == Owner::Stranger {
            world.cloud.things.entry(id).and_modify(|thing| thing.owner = Owner::HandedOver);
        }
        world.event("adopt");
        true
    }

    /// The refusal begins with the object that needs `create_before_destroy`.
    pub fn create_first(&mut self, refusal: &Diagnostic) {
        let named = refusal.detail.split(' ').next().unwrap_or_default();
        let address: InstanceAddress = parse(named);
        for block in self.blueprint.blocks.values_mut().filter(|it| named.starts_with(&it.address())) {
            block.creates_first = true;
            self.world.lock().note(format!("the user sets create_before_destroy on {address}"));
        }
        self.blueprint.repair();
    }
}
