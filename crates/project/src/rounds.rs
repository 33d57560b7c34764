//! An apply: plan and apply again until nothing is deferred.

use std::collections::BTreeMap;

use trueform_address::InstanceAddress;
use trueform_engine::PlanOptions;
use trueform_observe::Observation;
use trueform_plan::{Plan, Secrets, Step, Totals};
use trueform_syntax::{Diagnostic, Diagnostics};
use trueform_value::{Str, Value, json};

use crate::Run;

pub struct Rounds<'r> {
    /// Change nothing while there is any hole.
    pub strict: bool,
    pub limit: usize,
    /// Sees each round's plan and warnings, and says whether to apply it.
    pub approve: &'r mut dyn FnMut(&Plan, Diagnostics) -> bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    Complete,
    /// Holes or deferrals remain. Everything else was applied.
    Incomplete,
    /// There are holes, and `strict` kept the plan from being applied.
    Refused,
    Declined,
    #[default]
    Failed,
}

/// What all the rounds did.
#[derive(Debug, Default)]
pub struct Outcome {
    pub verdict: Verdict,
    /// How many were applied.
    pub rounds: usize,
    /// For each node, the step that changed it, or else its last.
    pub steps: Vec<Step>,
    pub values: BTreeMap<InstanceAddress, Value>,
    pub totals: Totals,
    /// The reads of the last round.
    pub observation: Observation,
    /// What is still deferred or held.
    pub remaining: Vec<Step>,
    pub diagnostics: Diagnostics,
}

impl Run<'_> {
    pub fn apply_in_rounds(&self, mut options: PlanOptions, rounds: Rounds) -> Outcome {
        let mut outcome = Outcome::default();
        for _ in 0..rounds.limit {
            let (plan, diagnostics) = self.plan(&options);
            let Some(plan) = plan else { return outcome.failed(diagnostics) };
            if !(rounds.approve)(&plan, diagnostics) && !(rounds.strict && plan.has_holes()) {
                return Outcome { verdict: Verdict::Declined, ..outcome };
            }
            let changed = self.apply_round(&plan, &options.variables, rounds.strict, &mut outcome);
            if outcome.verdict != Verdict::Incomplete
                || !plan.has_deferrals()
                || changed.is_empty()
                || self.is_interrupted()
            {
                break;
            }
            options.settled.extend(changed);
        }
        outcome
    }

    /// A saved plan does only what it shows. `given` supplies its ephemeral variables.
    pub fn apply_saved(&self, plan: &Plan, given: &BTreeMap<Str, Value>, strict: bool) -> Outcome {
        let mut outcome = Outcome::default();
        self.apply_round(plan, given, strict, &mut outcome);
        outcome
    }

    /// Returns the instances that it changed.
    fn apply_round(
        &self,
        plan: &Plan,
        given: &BTreeMap<Str, Value>,
        strict: bool,
        outcome: &mut Outcome,
    ) -> Vec<InstanceAddress> {
        outcome.observation = plan.observation.clone();
        if strict && plan.has_holes() {
            outcome.verdict = Verdict::Refused;
            return Vec::new();
        }
        let ephemeral = given.iter().filter(|(name, _)| !plan.variables.contains_key(*name));
        let applied =
            match self.apply(plan, &ephemeral.map(|(name, value)| (name.clone(), value.clone())).collect()) {
                Ok(applied) => applied,
                Err(errors) => {
                    *outcome = std::mem::take(outcome).failed(errors);
                    return Vec::new();
                }
            };
        outcome.rounds += 1;
        outcome.totals += applied.totals;
        outcome.values.extend(applied.values);
        // What the plan saw does not outrank a later failure to look.
        for (name, entry) in applied.observation.unobserved() {
            outcome.observation.record(
                name,
                entry.type_name.as_deref().unwrap_or_default(),
                entry.clone().into(),
            );
        }
        outcome.add_steps(applied.steps);
        outcome.diagnostics.extend(applied.diagnostics);
        outcome.verdict = match outcome.diagnostics.iter().any(Diagnostic::is_error) {
            true => Verdict::Failed,
            false if plan.has_deferrals() || !outcome.observation.unobserved().is_empty() => {
                Verdict::Incomplete
            }
            false => Verdict::Complete,
        };
        applied
            .changed
            .into_iter()
            .filter(|address| address.deposed.is_none())
            .map(|address| address.instance)
            .collect()
    }
}

impl Outcome {
    /// Each node's attributes, with every sensitive value masked.
    pub fn outputs(&self) -> BTreeMap<String, serde_json::Value> {
        let secrets = Secrets::default();
        self.values.values().for_each(|value| secrets.learn(value));
        let as_json = |value: &Value| {
            serde_json::from_str(&json::encode_plain(&secrets.redact(&value.unknown_as_null())).ok()?).ok()
        };
        self.values
            .iter()
            .map(|(address, value)| (address.to_string(), as_json(value).unwrap_or_default()))
            .collect()
    }

    fn failed(mut self, diagnostics: Diagnostics) -> Self {
        self.diagnostics.extend(diagnostics);
        Self { verdict: Verdict::Failed, ..self }
    }

    fn add_steps(&mut self, steps: Vec<Step>) {
        let is_change = |step: &Step| !["noop", "deferred", "unobserved"].contains(&step.action);
        self.remaining = steps.iter().filter(|step| step.action == "deferred").cloned().collect();
        let mut earlier: BTreeMap<_, _> = std::mem::take(&mut self.steps)
            .into_iter()
            .filter(is_change)
            .map(|step| (step.id.clone(), step))
            .collect();
        self.steps = steps.into_iter().map(|step| earlier.remove(&step.id).unwrap_or(step)).collect();
        self.steps.extend(earlier.into_values());
    }
}
