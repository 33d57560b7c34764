//! One run of the program: it recovers the state, then plans and applies in rounds until it ends or dies.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::task::Poll;

use trueform_address::ProviderSource;
use trueform_config::Config;
use trueform_engine::{Applied, Engine, Host, Outcome, PlanOptions, Providers, Rounds, Session, Verdict};
use trueform_observe::Reason;
use trueform_plan::{Action, Hold, Plan};
use trueform_provider::Factory;
use trueform_syntax::{Diagnostic, Diagnostics, Sources};
use trueform_value::{Str, Value};

use crate::audit::recorded_id;
use crate::machine::Machine;
use crate::provider::Simulated;
use crate::world::{Shared, World};

const MAX_ROUNDS: usize = 10;

pub enum Ending {
    Complete,
    /// With the holes of its last round.
    Incomplete(Vec<(String, Reason)>),
    Failed(Diagnostics),
    Crashed,
}

pub struct Process<'p> {
    world: &'p Shared,
    machine: &'p Machine,
    config: Config,
    providers: Providers,
    parallelism: usize,
}

impl<'p> Process<'p> {
    pub fn start(world: &'p Shared, machine: &'p Machine, files: &BTreeMap<String, String>) -> Self {
        let mut read = |dir: &str| Ok([("main.tf".to_owned(), files[dir].as_str().into())].into());
        let (config, _, diagnostics) = Config::load(&mut read, &mut Sources::default());
        assert!(diagnostics.is_empty(), "{diagnostics:?} in {files:?}");
        let factory: Arc<dyn Factory> = Arc::new(Simulated(world.clone()));
        let providers = Providers::new(HashMap::from([(ProviderSource::implied("sim"), factory)]));
        let parallelism = [1, 2, 10, 10][world.lock().dice.below(4)];
        Self { world, machine, config, providers, parallelism }
    }

    fn engine(&self) -> Engine<'_> {
        Engine::new(&self.config, &self.providers, self.machine, self.parallelism)
    }

    /// A crash drops the engine's future where it stands.
    pub async fn run(&self, options: PlanOptions) -> Ending {
        let mut round = 0;
        let approve = &mut |plan: &Plan, _| {
            round += 1;
            prepare_cloud(plan, round, &mut self.world.lock());
            true
        };
        let mut rounds = Box::pin(Rounds { limit: MAX_ROUNDS, verify: false, approve }.apply(self, options));
        std::future::poll_fn(|context| match rounds.as_mut().poll(context) {
            _ if self.world.lock().has_crashed => Poll::Ready(Ending::Crashed),
            progress => progress.map(Ending::from),
        })
        .await
    }
}

impl Session for Process<'_> {
    async fn plan(&self, options: &PlanOptions) -> (Option<Plan>, Diagnostics) {
        self.world.lock().is_planning = true;
        let (plan, diagnostics) = self.engine().plan(&self.machine.recover(), options).await;
        let world = &mut *self.world.lock();
        world.is_planning = false;
        (plan.inspect(|plan| describe(plan, world)), diagnostics)
    }

    async fn apply(&self, plan: &Plan, given: &BTreeMap<Str, Value>) -> Result<Applied, Diagnostics> {
        let mut applied = self.engine().apply(plan, given).await?;
        let unsaved = self.machine.save(&applied.state).err();
        applied.diagnostics.extend(unsaved.map(|it| Diagnostic::error("Failed to save state", it)));
        Ok(applied)
    }

    fn is_interrupted(&self) -> bool {
        false
    }
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        let holes = outcome.observation.unobserved().iter();
        match outcome.verdict {
            Verdict::Complete => Self::Complete,
            Verdict::Failed => Self::Failed(outcome.diagnostics),
            _ => Self::Incomplete(holes.map(|(address, hole)| (address.clone(), hole.reason)).collect()),
        }
    }
}

fn prepare_cloud(plan: &Plan, round: usize, world: &mut World) {
    if round == 2 {
        world.count("second round");
    }
    let outgoing = plan
        .changes
        .iter()
        .filter(|it| it.action == Action::CreateThenDelete || it.address.deposed.is_some());
    world.cloud.outgoing =
        outgoing.filter_map(|change| plan.prior.objects.get(&change.address)).map(recorded_id).collect();
    if let Some(place) = world.faults.place_at_apply {
        world.faults.place = place;
        world.count("target swapped after the plan");
    }
}

fn describe(plan: &Plan, world: &mut World) {
    world.note("  plan");
    for change in &plan.changes {
        let record = plan.prior.objects.get(&change.address).filter(|_| change.address.instance.is_managed());
        let record = record.map(|it| format!(" = {} after {:?}", recorded_id(it), it.dependencies));
        let hold = change.hold.as_ref().map(|hold| format!(", but {hold}")).unwrap_or_default();
        let action = format!("{}{:?}", if change.conditional { "perhaps " } else { "" }, change.action);
        world.note(format!("    | {}{}: {action}{hold}", change.address, record.unwrap_or_default()));
        let situations = [
            ("hole", change.hold == Some(Hold::Hole)),
            ("change held behind another", matches!(change.hold, Some(Hold::After(_)))),
            ("delete held for another", matches!(change.hold, Some(Hold::NeededBy(_)))),
            ("replacement that deletes first", change.action == Action::DeleteThenCreate),
            ("replacement that creates first", change.action == Action::CreateThenDelete),
            ("conditional replacement", change.conditional),
            ("deposed object", change.address.deposed.is_some()),
            ("read during apply", change.action == Action::Read),
            ("move", change.previous.is_some()),
            ("import", change.import_id.is_some()),
        ];
        situations.into_iter().filter(|(_, occurs)| *occurs).for_each(|(it, _)| world.count(it));
    }
    for deferral in &plan.deferrals {
        world.count("deferral");
        world.note(format!("    | {}: deferred, as {}", deferral.address, deferral.hold));
    }
}
