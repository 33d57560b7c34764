//! Plans, the reports of a run in progress, and the plan file.
//!
//! Internal to trueform: no stable API.

mod approval;
mod change;
mod checks;
mod drift;
mod file;
mod hole;
mod invocation;
mod module_outputs;
mod orphans;
mod overrides;
mod report;
mod root_outputs;
mod schemas;
mod secrets;
mod stored;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::SystemTime;

pub use change::{
    Action, Blocker, Cause, Change, Consequence, Deferral, Hold, OutputChange, Step, StepAction, Why,
};
pub use checks::{CheckVerdict, Checked, CheckedInstance, CheckedKind};
pub use drift::{Drifted, PartDrift, PartState};
pub use file::{FileError, Format, SavedPlan};
pub use hole::HoleKind;
pub use invocation::{Invocation, Trigger};
pub use module_outputs::ModuleOutputs;
pub use orphans::{Orphan, Pruned, Scan, SkipReason};
pub use overrides::{AddressFilter, Overrides};
pub use report::{Activity, Event, GateState, NodePhase, NodeState, Progress, PruneState, Stage};
pub use root_outputs::{RootOutput, RootOutputs};
pub use schemas::Schemas;
pub use secrets::{Insertions, MASK, Secrets, is_ordinary_key};
use serde::{Deserialize, Serialize};
pub use stored::values as stored_values;
use trueform_address::{InstanceAddress, ObjectAddress, ProviderAddress, Target};
use trueform_binding::Binding;
use trueform_observe::Observation;
use trueform_state::State;
use trueform_value::{Marks, Path, Str, Value};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub goal: PlanMode,
    pub time: SystemTime,
    /// The root module's, without the ephemeral ones.
    #[serde(with = "stored::values")]
    pub variables: BTreeMap<Str, Value>,
    /// The defaults of the ephemeral ones, which the configuration holds anyway.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", with = "stored::values")]
    pub ephemeral_defaults: BTreeMap<Str, Value>,
    pub selection: Selection,
    #[serde(default)]
    pub overrides: Overrides,
    /// The lineage and serial of the state that was planned against.
    pub base: (String, u64),
    /// That state, refreshed.
    #[serde(with = "stored::state")]
    pub prior: State,
    /// One for each object and data source, in walk order, the unchanged and the held included.
    pub changes: Vec<Change>,
    /// The ephemeral resources, without their values. They are only listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub opened: Vec<Change>,
    /// Those of one change are together, in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invocations: Vec<Invocation>,
    /// The blocks whose instances are not known yet.
    pub deferrals: Vec<Deferral>,
    /// By name.
    pub outputs: Vec<OutputChange>,
    /// A saved plan has none, as in the peers.
    #[serde(skip)]
    pub module_outputs: ModuleOutputs,
    /// What the refresh found changed or deleted.
    pub drift: Vec<Change>,
    /// What differs in the parts of an object, such as a Helm release's, where its provider does not look.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub part_drift: Vec<PartDrift>,
    /// The result of every read, by address.
    pub observation: Observation,
    /// The targets that it confirmed. An apply refuses any other.
    pub targets: BTreeMap<ProviderAddress, Binding>,
    /// In place of those, for the providers that are configured from an object which it makes anew.
    #[serde(default)]
    pub renewed_targets: BTreeMap<ProviderAddress, Binding>,
    /// A sentence on each target that is in doubt, though it may have no hole.
    #[serde(default)]
    pub doubts: Vec<String>,
    /// It is not to be applied if it has holes, and no create goes without its look-up.
    #[serde(default)]
    pub is_strict: bool,
    /// It was made with `-refresh=false`, so nothing recorded was read, and nothing is looked up.
    #[serde(default)]
    pub skips_refresh: bool,
    /// With `-refresh=changed`, the recorded objects that were not read.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "stored::optional_object_addresses")]
    pub unread: Option<BTreeSet<ObjectAddress>>,
    pub schemas: Schemas,
    /// The secrets that `nonsensitive()` has declared open.
    pub revealed: Vec<Str>,
    /// For the strings that its changes give new values, and that are sensitive only in part.
    #[serde(default, skip_serializing_if = "Insertions::is_empty")]
    pub insertions: Insertions,
    /// The sensitive outputs of other roots that it read. They bear no mark in its changes, as in the peers.
    #[serde(default, with = "stored::values")]
    pub remote_secrets: BTreeMap<Str, Value>,
    #[serde(default)]
    pub checks: Vec<Checked>,
    /// The `configuration` of plan JSON. It needs the providers' schemas, so it is made when the plan is saved.
    #[serde(default)]
    pub configuration_json: Option<Box<serde_json::value::RawValue>>,
    /// The same goes for its `relevant_attributes`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub relevant_attributes: Vec<serde_json::Value>,
    /// And for the changes that follow from others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub consequences: Vec<Consequence>,
    /// Only on request. It is never stored, since an orphan's attributes may hold credentials.
    #[serde(skip)]
    pub scan: Option<Scan>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlanMode {
    /// Make the objects match the configuration.
    #[default]
    #[serde(rename = "match")]
    Normal,
    Destroy,
    /// Make the state match the objects.
    RefreshOnly,
}

/// `-target` and `-exclude`. With neither, everything is selected.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selection {
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    /// `-invoke`: the targets are actions, which are to be invoked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub invokes: bool,
}

/// The counts of a summary line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub import: usize,
    pub add: usize,
    pub change: usize,
    pub destroy: usize,
    pub forget: usize,
    pub invoke: usize,
}

impl Plan {
    /// The changes that an apply makes.
    pub fn actionable(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.hold.is_none() && !change.is_noop())
    }

    /// Whether an apply would change any object, address or output.
    pub fn has_changes(&self) -> bool {
        self.actionable().next().is_some()
            || !self.invocations.is_empty()
            || self.outputs.iter().any(|output| output.hold.is_none() && output.action != Action::Noop)
            || (self.goal == PlanMode::RefreshOnly && !self.drift.is_empty())
    }

    pub fn has_holes(&self) -> bool {
        !self.observation.unobserved().is_empty()
    }

    /// Whether its holes keep all of it from being applied.
    pub fn is_refused(&self) -> bool {
        self.is_strict && self.has_holes()
    }

    /// The recorded objects that it takes the state's word for.
    pub fn unread(&self) -> impl Iterator<Item = &Change> {
        self.changes
            .iter()
            .filter(move |it| self.skips(it) && it.is_recorded() && it.hold != Some(Hold::Hole))
    }

    /// The other objects, whether or not their read worked.
    pub fn read(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|it| it.address.instance.is_managed() && !self.skips(it))
    }

    fn skips(&self, change: &Change) -> bool {
        self.skips_refresh || self.unread.as_ref().is_some_and(|unread| unread.contains(&change.address))
    }

    /// Whether a later round, after this one is applied, has more to plan.
    pub fn has_deferrals(&self) -> bool {
        let holds = self.changes.iter().filter_map(|change| change.hold.as_ref());
        holds
            .chain(self.deferrals.iter().map(|deferral| &deferral.hold))
            .any(|hold| hold.cause() == Cause::Deferral)
    }

    /// Whether applying it leaves nothing undone. A skipped delete counts as done.
    pub fn is_complete(&self) -> bool {
        !self.has_holes()
            && self.deferrals.is_empty()
            && self.changes.iter().all(|it| it.hold.is_none() || it.skip_reason().is_some())
    }

    /// The changes to objects that keep it from being converged.
    pub fn unsettled(&self) -> impl Iterator<Item = &Change> {
        self.actionable().filter(|change| change.address.instance.is_managed())
    }

    /// Every sensitive value in it.
    pub fn secrets(&self) -> Secrets {
        let secrets = Secrets::default();
        let sides = self.changes.iter().chain(&self.drift).flat_map(|change| [&change.before, &change.after]);
        sides
            .chain(self.variables.values())
            .chain(self.remote_secrets.values())
            .chain(self.invocations.iter().map(|it| &it.config))
            .for_each(|value| secrets.learn(value));
        let inserted = self.insertions.secrets().map(|secret| Value::string(secret.clone()));
        inserted.for_each(|secret| secrets.learn(&secret.marked(Marks::SENSITIVE)));
        self.revealed.iter().for_each(|text| secrets.reveal(&Value::string(text.clone())));
        secrets
    }

    /// For `-show-sensitive`.
    #[must_use]
    pub fn unmasked(&self) -> Self {
        let mut plan =
            Self { remote_secrets: BTreeMap::new(), insertions: Insertions::default(), ..self.clone() };
        let changes =
            plan.changes.iter_mut().chain(&mut plan.drift).flat_map(|it| [&mut it.before, &mut it.after]);
        let outputs = plan.outputs.iter_mut().flat_map(|it| [&mut it.before, &mut it.after]);
        changes
            .chain(outputs)
            .chain(plan.variables.values_mut())
            .chain(plan.invocations.iter_mut().map(|it| &mut it.config))
            .for_each(|value| *value = value.unmarked_deep());
        plan
    }

    /// Adds the sensitive marks of `marked`, which is a plan of the same changes.
    pub fn mark_like(&mut self, marked: &Self) {
        let copy = |to: &mut Value, from: &Value| {
            *to = to.marked_at(&from.marked_paths(Marks::SENSITIVE), Marks::SENSITIVE)
        };
        for (name, values) in &marked.remote_secrets {
            self.remote_secrets.entry(name.clone()).or_insert_with(|| values.clone());
        }
        let changes: HashMap<_, _> = marked.changes.iter().map(|it| (&it.address, &it.after)).collect();
        for change in &mut self.changes {
            let Some(from) = changes.get(&change.address) else { continue };
            copy(&mut change.before, from);
            copy(&mut change.after, from);
        }
        for output in &mut self.outputs {
            let Some(from) = marked.outputs.iter().find(|it| it.name == output.name) else { continue };
            copy(&mut output.before, &from.after);
            copy(&mut output.after, &from.after);
        }
    }

    /// Marks each attribute and output that is to hold one of `secrets`. What it holds now is likely the last one.
    pub fn mark_rotations(&mut self, secrets: &Secrets) {
        let is_secret = |value: &Value| value.deep_marks().is_empty() && secrets.is_in(value);
        for change in self.changes.iter_mut().filter(|it| !it.before.is_null()) {
            let holding = change.after.entries().into_iter().flatten().filter(|(_, value)| is_secret(value));
            let paths =
                Vec::from_iter(holding.map(|(name, _)| Path(vec![trueform_value::Step::Attr(name.clone())])));
            change.before = change.before.marked_at(&paths, Marks::SENSITIVE);
            change.after = change.after.marked_at(&paths, Marks::SENSITIVE);
        }
        for output in self.outputs.iter_mut().filter(|it| is_secret(&it.after)) {
            output.before = output.before.clone().marked(Marks::SENSITIVE);
            output.after = output.after.clone().marked(Marks::SENSITIVE);
        }
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals { invoke: self.invocations.len(), ..Totals::default() };
        for change in self.actionable() {
            totals.import += usize::from(change.import_id.is_some());
            totals.add += usize::from(change.action == Action::Create || change.action.is_replace());
            totals.change += usize::from(change.action == Action::Update);
            totals.destroy +=
                usize::from(change.action.deletes() && !change.keeps_deposed && !change.forgets());
            totals.forget += usize::from(change.forgets() && !change.keeps_deposed);
        }
        totals
    }

    /// One step per node, in walk order.
    pub fn steps(&self) -> Vec<Step> {
        self.changes.iter().map(Change::step).chain(self.deferrals.iter().map(Deferral::step)).collect()
    }
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.targets.is_empty() && self.excludes.is_empty()
    }

    /// Whether the flags themselves cover an address, without regard to dependencies.
    pub fn names(&self, address: &InstanceAddress) -> bool {
        let has = |target: &Target| target.contains(address);
        (self.targets.is_empty() || self.targets.iter().any(has)) && !self.excludes.iter().any(has)
    }
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.import += other.import;
        self.add += other.add;
        self.change += other.change;
        self.destroy += other.destroy;
        self.forget += other.forget;
        self.invoke += other.invoke;
    }
}
