//! What runs come to.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use trueform_plan::{self as internal, PartDrift, PartState, Secrets};
use trueform_project::{Outcome, Verdict};
use trueform_state::Output;
use trueform_value::{Marks, Str};

use crate::observe::Observation;
use crate::provider::Values;
use crate::{Diagnostic, Engine, Value, convert};

/// What is done to a node. It displays and serialises as its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// It is absent, and is made.
    Create,
    /// It is changed in place.
    Update,
    /// It is left as it is.
    Noop,
    /// It is deleted and made anew, in either order.
    Replace,
    /// It is no longer wanted.
    Delete,
    /// A data source is read during apply.
    Read,
    /// An existing object is recorded, and not changed.
    Import,
    /// Its record is dropped, and the object stays.
    Forget,
    /// It waits for a later round, or for a hole to close.
    Deferred,
    /// It is a hole.
    Unobserved,
}

impl Action {
    /// Whether it leaves something whose value is decided.
    fn has_result(self) -> bool {
        !matches!(self, Self::Delete | Self::Forget | Self::Deferred | Self::Unobserved)
    }

    fn code(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Noop => "noop",
            Self::Replace => "replace",
            Self::Delete => "delete",
            Self::Read => "read",
            Self::Import => "import",
            Self::Forget => "forget",
            Self::Deferred => "deferred",
            Self::Unobserved => "unobserved",
        }
    }

    pub(crate) fn from_internal(action: internal::StepAction) -> Self {
        match action {
            internal::StepAction::Create => Self::Create,
            internal::StepAction::Update => Self::Update,
            internal::StepAction::Noop => Self::Noop,
            internal::StepAction::Replace => Self::Replace,
            internal::StepAction::Delete => Self::Delete,
            internal::StepAction::Read => Self::Read,
            internal::StepAction::Import => Self::Import,
            internal::StepAction::Forget => Self::Forget,
            internal::StepAction::Deferred => Self::Deferred,
            internal::StepAction::Unobserved => Self::Unobserved,
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.code())
    }
}

impl Serialize for Action {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.code())
    }
}

/// The decision for one node: an instance of a resource or data source.
///
/// `before`, `after` and `moved_from` are neither serialised nor compared with the rest.
#[derive(Clone, Debug, Eq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// Its address, such as `module.net.aws_subnet.private[0]`.
    pub id: String,
    /// Its resource type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// What is done to it.
    pub action: Action,
    /// For people: why it is updated, replaced, deferred or not deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Its attributes before the step. `None` if there is no object, or no record of one. In a refresh-only plan,
    /// this is the record and `after` is the live object.
    #[serde(skip)]
    pub before: Option<Value>,
    /// Its attributes after the step: as planned in a plan, and as they turned out in an apply. `None` if it is
    /// deleted, forgotten, deferred or a hole.
    #[serde(skip)]
    pub after: Option<Value>,
    /// In a plan, the address that it is moved from.
    #[serde(skip)]
    pub moved_from: Option<String>,
}

impl PartialEq for Step {
    fn eq(&self, other: &Self) -> bool {
        (&self.id, &self.type_name, self.action, &self.reason)
            == (&other.id, &other.type_name, other.action, &other.reason)
    }
}

/// What an apply would do to an output of the root module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OutputChange {
    /// `Create`, `Update`, `Delete` or `Noop`, or `Deferred` if it must wait.
    pub action: Action,
    /// `None` if it has no value yet.
    pub before: Option<Value>,
    /// `None` if it will have none, or is deferred.
    pub after: Option<Value>,
}

/// What an apply would do.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PlanOutcome {
    /// One for each node, [`Action::Noop`] included, and none before those that it depends on.
    pub steps: Vec<Step>,
    /// What the reads found, by id, with the reason for each hole. It is not serialised with the rest.
    #[serde(skip)]
    pub observation: Observation,
    /// The recorded objects that it did not read, by id. They are no holes, and are not serialised.
    #[serde(skip)]
    pub unread: Vec<String>,
    /// Whether an apply would change any object, address or output. It is not serialised.
    #[serde(skip)]
    pub has_changes: bool,
    /// Whether an apply would leave nothing undone: there is no hole, and nothing is deferred. It is not serialised.
    #[serde(skip)]
    pub is_complete: bool,
    /// Its counts for people, such as `1 to add, 0 to change, 0 to destroy`. It is not serialised.
    #[serde(skip)]
    pub summary: String,
    /// The actions that an apply would invoke, for people. They are not serialised.
    #[serde(skip)]
    pub invocations: Vec<String>,
    /// What has changed outside, as `trueform drift` reports it. It is not serialised.
    #[serde(skip)]
    pub drift: Drift,
    /// The root module's outputs, by name. They are not serialised.
    #[serde(skip)]
    pub root_outputs: BTreeMap<String, OutputChange>,
    /// The run's warnings so far. They are not serialised.
    #[serde(skip)]
    pub warnings: Vec<Diagnostic>,
}

/// What a plan found changed outside. Edits that have yet to be applied are no drift.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Drift {
    /// The objects that an apply would change back, by id.
    pub objects: Vec<String>,
    /// The parts of objects that differ, such as those of a Helm release. No apply puts them right by itself, so
    /// each is a sentence with its way out.
    pub parts: Vec<String>,
    /// Likewise, the parts whose read failed.
    pub unread_parts: Vec<String>,
}

impl Drift {
    fn of(plan: &internal::Plan) -> Self {
        let parts = |is_wanted: fn(&PartDrift) -> bool| {
            let wanted = plan.part_drift.iter().filter(|it| is_wanted(it));
            wanted.map(|it| format!("{} of {} {}. {}", it.part, it.object, it.detail, it.way_out)).collect()
        };
        Self {
            objects: plan.drifted().iter().map(|it| it.change.address.to_string()).collect(),
            parts: parts(PartDrift::differs),
            unread_parts: parts(|it| it.state == PartState::Unread),
        }
    }
}

/// What the rounds of a run did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ApplyOutcome {
    /// Whether nothing was left undone: there is no hole, and nothing is still deferred.
    pub converged: bool,
    /// How many rounds were applied.
    pub iterations: usize,
    /// For each node, the step that changed it, or else its last.
    pub steps: Vec<Step>,
    /// The attributes of every node that was reached, by id. Sensitive values are masked.
    pub outputs: BTreeMap<String, Values>,
    /// What the configuration has dropped, then orphans.
    pub pruned: PruneOutcome,
    /// What the last round's reads found. It is not serialised with the rest.
    #[serde(skip)]
    pub observation: Observation,
    /// The root module's outputs as the state has them now, by name. They are not serialised.
    #[serde(skip)]
    pub root_outputs: BTreeMap<String, Value>,
    /// The run's warnings. They are not serialised.
    #[serde(skip)]
    pub warnings: Vec<Diagnostic>,
}

/// A live object that is ours, and in neither configuration nor state.
#[derive(Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Orphan {
    /// The id on its stamp. For one that is known only by the project's `owned_by` tags, its name.
    pub id: String,
    /// Its resource type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// What deleting it needs: its inputs, or for a plugin's type all its attributes, without the null ones.
    /// They may hold credentials, so they are neither serialised nor shown by `Debug`.
    #[serde(skip)]
    pub inputs: Values,
    /// Whether a prune will leave it, because its stamp says that it had `prevent_destroy` and
    /// [`Engine::unprotect`] does not name it. It is not serialised.
    #[serde(skip)]
    pub protected: bool,
}

impl fmt::Debug for Orphan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Orphan")
            .field("id", &self.id)
            .field("type_name", &self.type_name)
            .field("protected", &self.protected)
            .finish_non_exhaustive()
    }
}

/// What a scan for orphans found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Scan {
    /// In the order found.
    pub orphans: Vec<Orphan>,
    /// The types that may have more, each with the reason why that could not be told.
    pub unscanned: BTreeMap<String, String>,
}

/// An object that was up for deletion.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// Its address, or an orphan's id.
    pub id: String,
    /// Its resource type.
    #[serde(rename = "type")]
    pub type_name: String,
}

/// What became of the candidates for deletion, in the order handled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PruneOutcome {
    /// These are gone.
    pub deleted: Vec<Candidate>,
    /// These were left. [`Event::Prune`](crate::Event::Prune) tells why.
    pub skipped: Vec<Candidate>,
}

impl Step {
    fn from_internal(step: internal::Step) -> Self {
        let internal::Step { id, type_name, action, reason } = step;
        let action = Action::from_internal(action);
        Self {
            id,
            type_name: type_name.to_string(),
            action,
            reason,
            before: None,
            after: None,
            moved_from: None,
        }
    }

    fn of_change(change: &internal::Change, secrets: &Arc<Secrets>) -> Self {
        let step = Self::from_internal(change.step());
        let before = Value::if_any(&change.before, secrets);
        let after = match step.action {
            _ if change.skip_reason().is_some() => before.clone(),
            action if action.has_result() => Value::if_any(&change.after, secrets),
            _ => None,
        };
        Self { before, after, moved_from: change.previous.as_ref().map(ToString::to_string), ..step }
    }
}

impl OutputChange {
    fn from_internal(output: &internal::OutputChange, secrets: &Arc<Secrets>) -> Self {
        let action = match output.action {
            _ if output.hold.is_some() => Action::Deferred,
            internal::Action::Noop => Action::Noop,
            internal::Action::Create => Action::Create,
            internal::Action::Delete => Action::Delete,
            _ => Action::Update,
        };
        let after = Value::if_any(&output.after, secrets).filter(|_| action.has_result());
        Self { action, before: Value::if_any(&output.before, secrets), after }
    }
}

impl PlanOutcome {
    pub(crate) fn from_internal(plan: &internal::Plan, warnings: Vec<Diagnostic>) -> Self {
        let secrets = &Arc::new(plan.secrets());
        // Such a plan changes records, so its steps go from what is recorded to what is live.
        let drift = plan.drift.iter().filter(|_| plan.goal == internal::PlanMode::RefreshOnly);
        let drift: HashMap<_, _> = drift.map(|drift| (&drift.address, drift)).collect();
        let changes = plan.changes.iter().map(|change| {
            let step = Step::of_change(change, secrets);
            let Some(drift) = drift.get(&change.address) else { return step };
            Step {
                before: Value::if_any(&drift.before, secrets),
                after: Value::if_any(&drift.after, secrets),
                ..step
            }
        });
        let deferrals = plan.deferrals.iter().map(|deferral| Step::from_internal(deferral.step()));
        let outputs =
            plan.outputs.iter().map(|it| (it.name.to_string(), OutputChange::from_internal(it, secrets)));
        Self {
            steps: changes.chain(deferrals).collect(),
            observation: plan.observation.clone(),
            unread: plan.unread().map(|change| change.address.to_string()).collect(),
            has_changes: plan.has_changes(),
            is_complete: plan.is_complete(),
            summary: trueform_render::planned_counts(plan.totals()),
            invocations: plan.invocations.iter().map(ToString::to_string).collect(),
            drift: Drift::of(plan),
            root_outputs: outputs.collect(),
            warnings,
        }
    }
}

/// The step of each node that an apply's outcome takes its values from: the first that changes it, or else its last.
#[derive(Default)]
pub(crate) struct PlannedSteps(HashMap<String, Step>);

impl PlannedSteps {
    pub fn add(&mut self, round: &PlanOutcome) {
        for step in &round.steps {
            let is_idle =
                |step: &Step| matches!(step.action, Action::Noop | Action::Deferred | Action::Unobserved);
            if self.0.get(&step.id).is_none_or(is_idle) {
                self.0.insert(step.id.clone(), step.clone());
            }
        }
    }
}

impl ApplyOutcome {
    pub(crate) fn from_internal(
        outcome: Outcome,
        mut planned: PlannedSteps,
        outputs: &BTreeMap<Str, Output>,
        warnings: Vec<Diagnostic>,
    ) -> Self {
        let attributes =
            |(id, value)| (id, if let serde_json::Value::Object(all) = value { all } else { Values::new() });
        let attributes = outcome.outputs().into_iter().map(attributes).collect();
        let candidates = |all: &[(String, Str)]| {
            all.iter()
                .map(|(id, type_name)| Candidate { id: id.clone(), type_name: type_name.to_string() })
                .collect()
        };
        let secrets = &Arc::new(outcome.secrets);
        let results: HashMap<_, _> =
            outcome.values.iter().map(|(address, it)| (address.to_string(), it)).collect();
        let with_values = |step: Step| {
            let Some(Step { before, after, .. }) = planned.0.remove(&step.id) else { return step };
            let result = results.get(&step.id).and_then(|result| Value::if_any(result, secrets));
            Step { before, after: result.or(after).filter(|_| step.action.has_result()), ..step }
        };
        Self {
            converged: outcome.verdict == Verdict::Complete,
            iterations: outcome.rounds,
            outputs: attributes,
            pruned: PruneOutcome {
                deleted: candidates(&outcome.pruned.deleted),
                skipped: candidates(&outcome.pruned.skipped),
            },
            steps: outcome.steps.into_iter().map(Step::from_internal).map(with_values).collect(),
            observation: outcome.observation,
            root_outputs: root_outputs(outputs, secrets),
            warnings,
        }
    }
}

pub(crate) fn root_outputs(
    outputs: &BTreeMap<Str, Output>,
    secrets: &Arc<Secrets>,
) -> BTreeMap<String, Value> {
    let value = |output: &Output| {
        let marks = if output.sensitive { Marks::SENSITIVE } else { Marks::NONE };
        Value::new(&output.value.clone().marked(marks), secrets)
    };
    outputs.iter().map(|(name, output)| (name.to_string(), value(output))).collect()
}

impl Orphan {
    fn from_internal(orphan: &internal::Orphan, engine: &Engine) -> Self {
        let own_type = engine.types.get(&*orphan.type_name);
        let attributes = orphan.value.entries().unwrap_or_default().iter();
        let inputs = attributes
            .filter(|(name, value)| !value.is_null() && own_type.is_none_or(|it| it.has_input(name)))
            .map(|(name, value)| (name.to_string(), convert::to_open_json(value)));
        Self {
            id: orphan.id.clone(),
            type_name: orphan.type_name.to_string(),
            inputs: inputs.collect(),
            protected: orphan.skip_reason == Some(internal::SkipReason::Protected),
        }
    }
}

impl Scan {
    pub(crate) fn from_internal(scan: &internal::Scan, engine: &Engine) -> Self {
        Self {
            orphans: scan.orphans.iter().map(|orphan| Orphan::from_internal(orphan, engine)).collect(),
            unscanned: scan.unscanned.iter().map(|(name, cause)| (name.to_string(), cause.clone())).collect(),
        }
    }
}
