//! An apply: plan and apply again until nothing is deferred, then verify.

use std::collections::BTreeMap;

use trueform_address::InstanceAddress;
use trueform_engine::{Again, PlanOptions};
use trueform_observe::Observation;
use trueform_plan::{Goal, Plan, Pruned, Scan, Secrets, Step, Totals};
use trueform_syntax::{Diagnostic, Diagnostics};
use trueform_value::{Str, Value, json};

use crate::Run;
use crate::convergence::perpetual_diffs;

pub struct Rounds<'r> {
    /// Change nothing while there is any hole.
    pub strict: bool,
    pub limit: usize,
    /// Afterwards, plan again what was changed and its neighbours, and warn of what still differs.
    pub verify: bool,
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
    /// Dropped objects and orphans.
    pub pruned: Pruned,
    /// What a scan found, if there was one.
    pub scan: Option<Scan>,
    /// The reads of the last round.
    pub observation: Observation,
    /// What is still deferred or held.
    pub remaining: Vec<Step>,
    pub secrets: Secrets,
    pub diagnostics: Diagnostics,
}

impl Run<'_> {
    pub fn apply_in_rounds(&self, mut options: PlanOptions, mut rounds: Rounds) -> Outcome {
        let mut outcome = Outcome::default();
        while outcome.rounds < rounds.limit {
            let (plan, diagnostics) = self.plan(&options);
            let Some(plan) = plan else { return outcome.failed(diagnostics) };
            let has_progressed = self.round(&plan, diagnostics, &mut options, &mut rounds, &mut outcome);
            if outcome.verdict != Verdict::Incomplete
                || !plan.has_deferrals()
                || !has_progressed
                || self.is_interrupted()
            {
                break;
            }
        }
        if rounds.verify {
            self.verify(options, &mut outcome);
        }
        outcome
    }

    /// A saved plan does only what it shows. `given` supplies its ephemeral variables.
    pub fn apply_saved(
        &self,
        plan: &Plan,
        given: &BTreeMap<Str, Value>,
        strict: bool,
        verify: bool,
    ) -> Outcome {
        let variables =
            given.iter().chain(&plan.variables).map(|(name, value)| (name.clone(), value.clone()));
        let mut options = PlanOptions {
            selection: plan.selection.clone(),
            time: plan.time,
            ..PlanOptions::new(plan.goal, variables.collect())
        };
        let (mut outcome, mut rounds) =
            (Outcome::default(), Rounds { strict, limit: 1, verify, approve: &mut |_, _| true });
        self.round(plan, Vec::new(), &mut options, &mut rounds, &mut outcome);
        if verify {
            self.verify(options, &mut outcome);
        }
        outcome
    }

    /// Applies `plan` if it is approved. Returns whether anything was changed.
    pub(crate) fn round(
        &self,
        plan: &Plan,
        warnings: Diagnostics,
        options: &mut PlanOptions,
        rounds: &mut Rounds,
        outcome: &mut Outcome,
    ) -> bool {
        (outcome.observation, outcome.secrets) = (plan.observation.clone(), plan.secrets());
        let is_approved = (rounds.approve)(plan, warnings);
        let applied = match (rounds.strict && plan.has_holes(), is_approved) {
            (true, _) => Err((Verdict::Refused, Vec::new())),
            (_, false) => Err((Verdict::Declined, Vec::new())),
            _ => self.apply(plan, &options.variables).map_err(|errors| (Verdict::Failed, errors)),
        };
        let applied = match applied {
            Ok(applied) => applied,
            Err((verdict, errors)) => {
                outcome.verdict = verdict;
                outcome.diagnostics.extend(errors);
                return false;
            }
        };
        outcome.rounds += 1;
        outcome.totals += applied.totals;
        outcome.pruned.extend(applied.pruned);
        applied.values.values().for_each(|value| outcome.secrets.learn(value));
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
            false if plan.is_complete() && outcome.observation.unobserved().is_empty() => Verdict::Complete,
            false => Verdict::Incomplete,
        };
        // Reading a data source once more brings the next round no nearer.
        let is_news = |address: &InstanceAddress| address.is_managed() || !options.changed.contains(address);
        let has_progressed = applied.changed.iter().any(|address| is_news(&address.instance));
        options.changed.extend(
            applied
                .changed
                .into_iter()
                .filter(|address| address.deposed.is_none())
                .map(|address| address.instance),
        );
        // The user's word was about the objects as they were before this round.
        options
            .ways_out
            .accept_absent
            .named
            .retain(|target| !options.changed.iter().any(|address| target.contains(address)));
        has_progressed
    }

    fn verify(&self, options: PlanOptions, outcome: &mut Outcome) {
        if outcome.verdict != Verdict::Complete || options.goal != Goal::Match || options.changed.is_empty() {
            return;
        }
        let options = PlanOptions { again: Again::Verify, refresh: true, ..options };
        match self.quietly(|| self.plan(&options)) {
            (Some(plan), _) => outcome.diagnostics.extend(perpetual_diffs(&plan)),
            (None, errors) => {
                outcome.diagnostics.extend(errors.iter().find(|error| error.is_error()).map(|error| {
                    Diagnostic::warning(
                        "The result could not be verified",
                        format!("{}. Run a plan to see more.", error.summary),
                    )
                }))
            }
        }
    }
}

impl Outcome {
    /// Each node's attributes, with every sensitive value masked.
    pub fn outputs(&self) -> BTreeMap<String, serde_json::Value> {
        let as_json = |value: &Value| {
            serde_json::from_str(&json::encode_plain(&self.secrets.redact(&value.unknown_as_null())).ok()?)
                .ok()
        };
        self.values
            .iter()
            .map(|(address, value)| (address.to_string(), as_json(value).unwrap_or_default()))
            .collect()
    }

    pub(crate) fn failed(mut self, diagnostics: Diagnostics) -> Self {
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
