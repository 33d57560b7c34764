//! What runs come to.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Serialize, Serializer};
use trueform_plan as internal;
use trueform_project::{Outcome, Verdict};

use crate::observe::Observation;
use crate::provider::Values;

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
    const ALL: [Self; 10] = {
        use Action::*;
        [Create, Update, Noop, Replace, Delete, Read, Import, Forget, Deferred, Unobserved]
    };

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

    /// Whatever else the engine might call a change must not pass for none.
    pub(crate) fn from_code(code: &str) -> Self {
        Self::ALL.into_iter().find(|action| action.code() == code).unwrap_or(Self::Update)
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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
}

/// A live object that is ours, and in neither configuration nor state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Orphan {
    /// The id on its stamp. For one that is known only by the project's `owned_by` tags, its name.
    pub id: String,
    /// Its resource type.
    #[serde(rename = "type")]
    pub type_name: String,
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
        Self { id, type_name: type_name.to_string(), action: Action::from_code(action), reason }
    }
}

impl PlanOutcome {
    pub(crate) fn from_internal(plan: &internal::Plan) -> Self {
        Self {
            steps: plan.steps().into_iter().map(Step::from_internal).collect(),
            observation: plan.observation.clone(),
        }
    }
}

impl ApplyOutcome {
    pub(crate) fn from_internal(outcome: Outcome) -> Self {
        let attributes =
            |(id, value)| (id, if let serde_json::Value::Object(all) = value { all } else { Values::new() });
        let candidates = |all: &[(String, trueform_value::Str)]| {
            all.iter()
                .map(|(id, type_name)| Candidate { id: id.clone(), type_name: type_name.to_string() })
                .collect()
        };
        Self {
            converged: outcome.verdict == Verdict::Complete,
            iterations: outcome.rounds,
            outputs: outcome.outputs().into_iter().map(attributes).collect(),
            pruned: PruneOutcome {
                deleted: candidates(&outcome.pruned.deleted),
                skipped: candidates(&outcome.pruned.skipped),
            },
            steps: outcome.steps.into_iter().map(Step::from_internal).collect(),
            observation: outcome.observation,
        }
    }
}

impl Scan {
    pub(crate) fn from_internal(scan: &internal::Scan) -> Self {
        let orphan =
            |it: &internal::Orphan| Orphan { id: it.id.clone(), type_name: it.type_name.to_string() };
        Self {
            orphans: scan.orphans.iter().map(orphan).collect(),
            unscanned: scan.unscanned.iter().map(|(name, cause)| (name.to_string(), cause.clone())).collect(),
        }
    }
}
