//! The simulated user, who edits, applies under faults, and takes the ways out once the faults stop.

use std::collections::BTreeMap;

use trueform_address::InstanceAddress;
use trueform_engine::{PlanOptions, Session, WaysOut};
use trueform_observe::Reason;
use trueform_plan::Goal;
use trueform_syntax::Diagnostic;

use crate::audit::{check_accounted_for, check_converged, recorded_ids};
use crate::blueprint::{Blueprint, lasting};
use crate::cloud::Place;
use crate::hcl;
use crate::machine::Machine;
use crate::process::{Ending, Process};
use crate::provider::NAME_TAKEN;
use crate::world::{Defect, Faults, Invariant, Shared};

const FAULTY_RUNS: usize = 4;
/// Each of them but the last must name a way out.
const MAX_CALM_RUNS: usize = 12;
const DEFERRAL_REFUSAL: &str = "Cannot replace what a deferred object depends on";

struct User {
    world: Shared,
    machine: Machine,
    blueprint: Blueprint,
    files: BTreeMap<String, String>,
}

/// Plays a scenario to its end, or to its first violation.
pub async fn play(seed: u64, defect: Option<Defect>) -> Shared {
    let world = Shared::new(seed, defect);
    let machine = Machine::new(world.clone());
    let mut user = User { world, machine, blueprint: Blueprint::default(), files: BTreeMap::new() };
    user.work().await;
    user.world
}

impl User {
    async fn work(&mut self) -> Option<()> {
        self.blueprint.populate(&mut self.world.lock().dice);
        let mut goal = Goal::Match;
        for run in 0..FAULTY_RUNS {
            if run > 0 {
                self.edit();
                self.drift();
                goal = if self.chance(8) { Goal::Destroy } else { Goal::Match };
            }
            let faults = self.random_faults();
            let ending = self.run(goal, faults, WaysOut::default()).await?;
            if !matches!(ending, Ending::Complete) && self.chance(15) {
                self.converge(goal).await?;
            }
        }
        self.converge(goal).await
    }

    fn chance(&self, percent: usize) -> bool {
        self.world.lock().dice.percent(percent)
    }

    fn edit(&mut self) {
        let world = &mut *self.world.lock();
        for _ in 0..world.dice.below(4) {
            let kind = self.blueprint.edit(&mut world.dice);
            world.count(kind);
            world.note(kind);
        }
    }

    fn drift(&self) {
        let world = &mut *self.world.lock();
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

    fn random_faults(&self) -> Faults {
        let state = self.machine.recover();
        let recorded = recorded_ids(&state).len() + state.extension.interrupted.len();
        let world = &mut *self.world.lock();
        let dice = &mut world.dice;
        let mut sometimes = |runs, calls| if dice.percent(runs) { calls } else { 0 };
        let mut faults = Faults {
            failed_reads: sometimes(25, 15),
            lies: sometimes(25, 50),
            failed_changes: sometimes(20, 25),
            failed_writes: sometimes(10, 15),
            crash_after: dice.percent(45).then(|| dice.below(2 * recorded + 40)),
            ..Faults::default()
        };
        // With nothing recorded, any target is as right as another.
        match dice.below(25) {
            0 if recorded > 0 => faults.place = Place::OtherAccount,
            1 | 2 if recorded > 0 => faults.place = Place::OtherRegion,
            3 if recorded > 0 => {
                faults.place_at_apply = dice.pick(&[Place::OtherAccount, Place::OtherRegion])
            }
            _ => {}
        }
        match faults.place {
            Place::OtherAccount => world.count("other account"),
            Place::OtherRegion => world.count("other region"),
            Place::Home => {}
        }
        faults
    }

    /// `None` after a violation.
    async fn run(&mut self, goal: Goal, faults: Faults, ways_out: WaysOut) -> Option<Ending> {
        self.write_files();
        {
            let world = &mut *self.world.lock();
            (world.faults, world.has_crashed) = (faults, false);
            world.cloud.unseen.clear();
            world.cloud.written.clear();
            world.count(if goal == Goal::Destroy { "destroy" } else { "apply" });
            world.note(format!("RUN {goal:?} with {faults:?}"));
        }
        let options = PlanOptions { ways_out, ..PlanOptions::new(goal, BTreeMap::new()) };
        let ending = Process::start(&self.world, &self.machine, &self.files).run(options).await;
        let (state, world) = (self.machine.recover(), &mut *self.world.lock());
        world.note(match &ending {
            Ending::Complete => "  complete".to_owned(),
            Ending::Incomplete(holes) => format!("  incomplete: {holes:?}"),
            Ending::Failed(errors) => {
                let texts = errors.iter().map(|it| format!("{}: {}", it.summary, it.detail));
                format!("  failed: {:?}", Vec::from_iter(texts))
            }
            Ending::Crashed => "  crashed".to_owned(),
        });
        check_accounted_for(world, &state);
        world.violation.is_none().then_some(ending)
    }

    fn write_files(&mut self) {
        let files = hcl::files(&self.blueprint);
        for (dir, text) in files.iter().filter(|(dir, text)| self.files.get(*dir) != Some(text)) {
            self.world.lock().note(format!("--- {dir}/main.tf\n{text}---"));
        }
        self.files = files;
    }

    /// Without faults, a run either does everything or names a way out.
    async fn converge(&mut self, goal: Goal) -> Option<()> {
        let mut absent = Vec::new();
        for _ in 0..MAX_CALM_RUNS {
            let mut ways_out = WaysOut::default();
            ways_out.accept_absent.named = absent.drain(..).map(|it: String| parse(&it)).collect();
            let ending = self.run(goal, Faults::default(), ways_out).await?;
            self.blueprint.imports.clear();
            match ending {
                Ending::Complete => return self.verify(goal).await,
                Ending::Incomplete(holes)
                    if !holes.is_empty() && holes.iter().all(|(_, it)| *it == Reason::UnsupportedKind) =>
                {
                    absent
                        .extend(holes.into_iter().filter_map(|(address, _)| self.investigate(address, goal)))
                }
                Ending::Failed(errors) if errors.iter().any(|it| it.summary == DEFERRAL_REFUSAL) => {
                    errors.iter().for_each(|error| self.create_first(error))
                }
                Ending::Failed(errors) if errors.iter().all(|it| it.summary == NAME_TAKEN) => {}
                _ => break,
            }
        }
        self.world.lock().violate(Invariant::Converges, "a run without faults got no further".to_owned());
        None
    }

    /// Looks in the cloud for what an interrupted create left, and imports or deletes that.
    /// Returns the address if it is then absent.
    fn investigate(&mut self, address: String, goal: Goal) -> Option<String> {
        let (recorded, world) = (recorded_ids(&self.machine.recover()), &mut *self.world.lock());
        let mut unrecorded = world.cloud.things.iter().filter(|(id, _)| !recorded.contains(id));
        let found = unrecorded.find(|(_, thing)| lasting(&thing.origin) == lasting(&address));
        if let Some((id, purpose)) = found.map(|(id, it)| (id.clone(), it.settings.purpose.clone())) {
            let is_declared = self.blueprint.declared().iter().any(|it| it.purpose == purpose);
            if goal == Goal::Match && is_declared && world.dice.percent(60) {
                self.blueprint.imports.push((address, id));
                return None;
            }
            world.note(format!("the user deletes {id}"));
            world.cloud.things.remove(&id);
        }
        world.count("accept_absent");
        world.note(format!("the user accepts that {address} is absent"));
        Some(address)
    }

    /// The refusal begins with the object that needs `create_before_destroy`.
    fn create_first(&mut self, refusal: &Diagnostic) {
        let named = refusal.detail.split(' ').next().unwrap_or_default();
        let address: InstanceAddress = parse(named);
        for block in self.blueprint.blocks.values_mut().filter(|it| named.starts_with(&it.address())) {
            block.creates_first = true;
            self.world.lock().note(format!("the user sets create_before_destroy on {address}"));
        }
        self.blueprint.repair();
    }

    async fn verify(&mut self, goal: Goal) -> Option<()> {
        self.write_files();
        let process = Process::start(&self.world, &self.machine, &self.files);
        let (plan, _) = process.plan(&PlanOptions::new(goal, BTreeMap::new())).await;
        let (state, world) = (self.machine.recover(), &mut *self.world.lock());
        check_converged(
            world,
            &state,
            if goal == Goal::Match { self.blueprint.declared() } else { Vec::new() },
        );
        if !plan.is_some_and(|plan| plan.is_complete() && !plan.has_changes()) {
            world.violate(Invariant::Converges, "the plan after a complete run is not empty".to_owned());
        }
        world.count("converged");
        world.violation.is_none().then_some(())
    }
}

fn parse<T: std::str::FromStr<Err = String>>(address: &str) -> T {
    address.parse().expect("an address")
}
