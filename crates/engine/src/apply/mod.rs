//! The phase that carries a plan out.
//!
//! It is the plan's walk again, with real values in place of unknown ones, and with the deletes woven in.

mod delete;
mod order;
mod put;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use trueform_address::{InstanceAddress, ObjectAddress, Target};
use trueform_config::Output;
use trueform_observe::{Observation, Unobserved};
use trueform_plan::{Action, Change, Goal, Plan, Totals};
use trueform_state::{Record, State};
use trueform_syntax::{Diagnostic, Diagnostics};
use trueform_value::{Str, Value};

use crate::graph::{Graph, Selected};
use crate::resource::{Client, Instance, Unusable};
use crate::tasks::{TaskId, Upstream};
use crate::walk::{Outcome, Phase, Stage, Walk, changed_since_plan};
use crate::{Applied, Engine};

/// A change reaches the backend within about this long, unless snapshots are slow to write.
const SNAPSHOT_DELAY: Duration = Duration::from_millis(250);
/// Slow snapshots take at most one part in this many of the run.
const SNAPSHOT_SHARE: u32 = 10;

struct Applier<'p, 'w> {
    walk: &'p Walk<'w>,
    plan: &'p Plan,
    changes: HashMap<&'p ObjectAddress, &'p Change>,
    deferred: HashSet<&'p Target>,
    state: RefCell<State>,
    /// Where `create_before_destroy` has put each replaced object.
    deposed: RefCell<HashMap<InstanceAddress, ObjectAddress>>,
    /// The nodes whose `start` event has been sent.
    started: RefCell<HashSet<ObjectAddress>>,
    done: RefCell<HashSet<ObjectAddress>>,
    values: RefCell<BTreeMap<InstanceAddress, Value>>,
    totals: RefCell<Totals>,
    observation: RefCell<Observation>,
    unsaved: Cell<bool>,
    next_snapshot: Cell<Instant>,
}

pub(crate) async fn run(
    engine: &Engine<'_>,
    graph: &Graph<'_>,
    plan: &Plan,
    ephemeral: &BTreeMap<Str, Value>,
) -> Result<Applied, Diagnostics> {
    let variables =
        plan.variables.iter().chain(ephemeral).map(|(name, value)| (name.clone(), value.clone())).collect();
    let selected = Selected::new(graph, plan.goal, &plan.selection, &plan.prior);
    let mut walk = Walk::new(
        engine,
        graph,
        Stage::Apply,
        selected,
        engine.host.environment(Some(plan.time), true),
        variables,
    );
    walk.lenient = plan.goal != Goal::Match;
    order::arrange(&walk, plan)?;
    let mut state = plan.prior.clone();
    for output in plan.outputs.iter().filter(|output| output.action == Action::Delete) {
        state.outputs.remove(&output.name);
    }
    let imported = plan.actionable().filter(|change| change.import_id.is_some()).count();
    let applier = Applier {
        walk: &walk,
        plan,
        changes: plan.changes.iter().map(|change| (&change.address, change)).collect(),
        deferred: plan.deferrals.iter().map(|deferral| &deferral.address).collect(),
        state: RefCell::new(state),
        deposed: RefCell::default(),
        started: RefCell::default(),
        done: RefCell::default(),
        values: RefCell::default(),
        totals: RefCell::new(Totals { import: imported, ..Totals::default() }),
        observation: RefCell::default(),
        unsaved: Cell::new(false),
        next_snapshot: Cell::new(Instant::now()),
    };
    walk.run(&applier).await;
    Ok(applier.finish())
}

impl<'w> Phase<'w> for Applier<'_, 'w> {
    async fn instance(&self, instance: &Instance<'_, 'w>) -> Outcome<(Value, Upstream)> {
        let Some(change) = self.changes.get(instance.object()) else {
            let is_selected = self.walk.selected.has_instance(instance.resource.id, instance.address());
            if is_selected && self.plan.goal == Goal::Match {
                return Err(changed_since_plan(&instance.resource.block.name).into());
            }
            return Ok((instance.recorded(&self.plan.prior), Upstream::changing(true)));
        };
        if change.hold.is_some() {
            return Err(Vec::new());
        }
        if change.action == Action::Delete {
            // A destroy evaluates providers from what is about to go.
            return Ok((change.before.clone(), Upstream::default()));
        }
        self.start(change);
        let is_checked = self.plan.goal == Goal::Match;
        if is_checked {
            instance.check_preconditions()?;
        }
        let value = match change.action {
            Action::Noop if change.after.is_null() => instance.unknown(),
            Action::Noop => change.after.clone(),
            Action::Read => self.read(instance).await?,
            _ => self.put(instance, change).await?,
        };
        if change.action != Action::CreateThenDelete || change.keeps_deposed {
            self.complete(change);
        }
        self.values.borrow_mut().insert(instance.address().clone(), value.clone());
        if is_checked {
            instance.check_postconditions(&value)?;
        }
        let is_changed = !matches!(change.action, Action::Noop | Action::Read);
        Ok((value, Upstream::changing(is_changed || change.after.is_null())))
    }

    async fn extra(&self, number: usize, _: Upstream) -> Outcome {
        let change = &self.plan.changes[number];
        self.start(change);
        self.delete(change).await?;
        if change.action != Action::DeleteThenCreate {
            self.complete(change);
        }
        Ok(Upstream::default())
    }

    fn is_deferred(&self, address: &Target) -> bool {
        self.deferred.contains(address)
    }

    fn root_output(&self, _: TaskId, output: &Output, value: Value, _: &Upstream) {
        let outputs = &mut self.state.borrow_mut().outputs;
        if value.is_null() {
            outputs.remove(&output.name);
        } else if value.is_wholly_known() {
            let recorded =
                trueform_state::Output { value: value.unmarked_deep(), sensitive: output.sensitive };
            outputs.insert(output.name.clone(), recorded);
        }
    }

    fn tick(&self) -> bool {
        let began = Instant::now();
        if began < self.next_snapshot.get() || !self.unsaved.replace(false) {
            return true;
        }
        let saved = self.walk.engine.host.save(&self.state.borrow());
        self.next_snapshot.set(Instant::now() + SNAPSHOT_DELAY.max(began.elapsed() * (SNAPSHOT_SHARE - 1)));
        saved
            .map_err(|problem| {
                self.walk.report(Diagnostic::error(
                    "Failed to save state",
                    format!("{problem} No further change was started."),
                ))
            })
            .is_ok()
    }
}

impl Applier<'_, '_> {
    /// A replacement is two tasks and one node.
    fn start(&self, change: &Change) {
        if !change.action.is_replace() || self.started.borrow_mut().insert(change.address.clone()) {
            self.walk.node_started(&change.address);
        }
    }

    fn complete(&self, change: &Change) {
        self.done.borrow_mut().insert(change.address.clone());
        self.walk.node_done(&|| change.step());
    }

    fn store(&self, address: &ObjectAddress, record: Option<Record>) {
        let objects = &mut self.state.borrow_mut().objects;
        match record {
            Some(record) => objects.insert(address.clone(), record),
            None => objects.remove(address),
        };
        self.unsaved.set(true);
    }

    /// A provider that could be configured for the plan and cannot be now leaves holes.
    fn usable<'c>(&self, change: &Change, client: Result<Client<'c>, Unusable>) -> Outcome<Client<'c>> {
        client.map_err(|cause| match cause {
            Unusable::Hole(entry) => self.hole(change, entry),
            Unusable::Held(hold) => {
                Diagnostic::error("The plan no longer fits", format!("Now {hold}. Plan again."))
                    .about(&change.address)
                    .into()
            }
            Unusable::Invalid => Vec::new(),
        })
    }

    fn hole(&self, change: &Change, entry: Unobserved) -> Diagnostics {
        let entry = entry.queried(self.walk.queried(&change.provider, Some(&change.before)));
        self.observation.borrow_mut().record(
            change.address.to_string(),
            &change.address.instance.resource.type_name,
            entry.into(),
        );
        Vec::new()
    }

    fn finish(self) -> Applied {
        let (mut state, done) = (self.state.take(), self.done.take());
        let is_gone = |change: &&Change| done.contains(&change.address) || change.action == Action::Noop;
        if self.plan.goal == Goal::Destroy
            && self.plan.selection.is_everything()
            && self.plan.changes.iter().all(|it| is_gone(&it))
        {
            state.objects.retain(|address, _| address.instance.is_managed());
        }
        let reached = self.plan.changes.iter().filter(|change| is_gone(change) || change.hold.is_some());
        let changed = self
            .plan
            .actionable()
            .filter(|change| change.action != Action::Noop && done.contains(&change.address));
        Applied {
            state,
            steps: reached.map(Change::step).chain(self.plan.deferrals.iter().map(|it| it.step())).collect(),
            changed: changed.map(|change| change.address.clone()).collect(),
            values: self.values.take(),
            totals: self.totals.take(),
            observation: self.observation.take(),
            diagnostics: self.walk.take_diagnostics(),
        }
    }
}
