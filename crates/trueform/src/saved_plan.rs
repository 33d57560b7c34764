//! Plans that are made now and applied later.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use trueform_engine::PlanOptions;
use trueform_plan::Change;
use trueform_project::{APPLY_OPERATION, Project, Rounds, Run, read_plan};
use trueform_syntax::{Diagnostic, Diagnostics};
use trueform_value::{Str, Value};

use crate::job::{self, Job};
use crate::verbs::UNBOUNDED;
use crate::{ApplyOutcome, Engine, Error, ErrorKind, PlanOutcome, StateVersion};

/// A plan as `trueform plan -out` writes it, with the configuration and the variables that it was made from.
#[derive(Clone)]
pub struct SavedPlan {
    saved: trueform_plan::SavedPlan,
    outcome: PlanOutcome,
}

impl SavedPlan {
    /// What applying it would do. The file keeps no warnings, so a plan that was loaded has none.
    pub fn outcome(&self) -> &PlanOutcome {
        &self.outcome
    }

    /// The state that it was made from.
    pub fn state_version(&self) -> StateVersion {
        let plan = &self.saved.plan;
        // `prior` would not tell: it has what was read or is to be imported, and lacks what is gone.
        let has_records = plan.changes.iter().chain(&plan.drift).any(Change::is_recorded)
            || plan.outputs.iter().any(|it| !it.before.is_null());
        StateVersion {
            location: self.saved.state_location.clone().unwrap_or_default(),
            lineage: plan.base.0.clone(),
            serial: plan.base.1,
            is_empty: !has_records && plan.prior.extension.interrupted.is_empty(),
        }
    }

    /// Whether both were made from the same configuration files, variables, providers' versions and mode, for a
    /// state in the same place.
    pub fn has_same_inputs(&self, other: &Self) -> bool {
        let (own, other) = (&self.saved, &other.saved);
        let same_variables = own.plan.variables.keys().eq(other.plan.variables.keys())
            && own.plan.variables.values().zip(other.plan.variables.values()).all(|(a, b)| a.same(b));
        same_variables
            && (&own.configuration, &own.providers, &own.state_location, own.plan.goal)
                == (&other.configuration, &other.providers, &other.state_location, other.plan.goal)
    }

    /// A line for each thing that it does and `shown` did not show. No line holds a value.
    pub fn beyond(&self, shown: &Self) -> Vec<String> {
        self.saved.plan.beyond(Some(&shown.saved.plan))
    }
}

/// Without the variables and the state, which hold secrets.
impl fmt::Debug for SavedPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedPlan").field("outcome", &self.outcome).finish_non_exhaustive()
    }
}

/// # Saved plans
///
/// The files are those of the command, so either can apply what the other has planned. A relative path starts at
/// the engine's directory.
impl Engine {
    /// Does what [`plan`](Self::plan) does, and writes the plan to a file. The file holds secrets, and is
    /// encrypted if the configuration encrypts plans or the state.
    pub fn save_plan(&self, path: impl AsRef<Path>) -> Result<SavedPlan, Error> {
        let path = path.as_ref();
        job::run(self, |job| {
            let (run, plan) = job.plan(self.mode, |options| options)?;
            let outcome = job.planned(&plan);
            let saved = run.save_plan(plan, path).map_err(|error| job.reporter.error(error))?;
            Ok(SavedPlan { saved, outcome })
        })
    }

    /// Reads a plan file. It does not look at the state.
    pub fn load_plan(&self, path: impl AsRef<Path>) -> Result<SavedPlan, Error> {
        let path = path.as_ref();
        job::run(self, |job| {
            let read = || read_plan(&job.settings()?, path, &mut job.reporter.sources.borrow_mut());
            let saved = read().map_err(|errors| job.reporter.error(errors))?;
            Ok(SavedPlan { outcome: job.planned(&saved.plan), saved })
        })
    }

    /// Does what the plan shows, in one round, and without asking [`approve`](Self::approve).
    ///
    /// It fails with [`ErrorKind::Stale`](crate::ErrorKind::Stale) if the state or a provider's version has
    /// changed since. Ephemeral variables must be given again. Any other variable, a target or a mode that is
    /// given again must be the plan's. The other settings for planning have no effect.
    pub fn apply_saved(&self, plan: &SavedPlan) -> Result<ApplyOutcome, Error> {
        job::run(self, |job| {
            let saved = &plan.saved;
            let (run, variables) = self.start_saved(job, saved, Run::check_current)?;
            let plan =
                trueform_plan::Plan { is_strict: saved.plan.is_strict || self.strict, ..saved.plan.clone() };
            job.note(&plan);
            job.conclude(&run, run.apply_saved(&plan, &variables, true), None)
        })
    }

    /// The same for a plan that may be stale, as `apply -replan` does: it plans again from the plan's configuration,
    /// and applies each round that does no more than was shown.
    ///
    /// At the first round that does more, it fails with [`ErrorKind::Declined`], and says what that is.
    pub fn apply_replanned(&self, plan: &SavedPlan) -> Result<ApplyOutcome, Error> {
        job::run(self, |job| {
            let shown = &plan.saved.plan;
            let (run, variables) = self.start_saved(job, &plan.saved, Run::check_same_state)?;
            let options =
                PlanOptions { strict: shown.is_strict || self.strict, ..PlanOptions::like(shown, variables) };
            let mut excess = Vec::new();
            let approve = &mut |plan: &trueform_plan::Plan, warnings: Diagnostics| {
                job.reporter.warn(&warnings);
                job.note(plan);
                excess = plan.beyond(Some(shown));
                excess.is_empty()
            };
            let outcome = run.apply_in_rounds(options, Rounds { limit: UNBOUNDED, verify: true, approve });
            job.conclude(&run, outcome, None).map_err(|error| match error.kind {
                ErrorKind::Declined => {
                    let message = format!("The plan did not show this: {}. Plan again.", excess.join("; "));
                    let summary = "Stopped short of what the plan did not show";
                    Error { outcome: error.outcome, ..Error::new(ErrorKind::Declined, summary, message) }
                }
                _ => error,
            })
        })
    }

    fn start_saved<'j>(
        &self,
        job: &'j Job,
        saved: &trueform_plan::SavedPlan,
        check: fn(&Run<'j>, &trueform_plan::SavedPlan) -> Result<(), Diagnostic>,
    ) -> Result<(Run<'j>, BTreeMap<Str, Value>), Error> {
        let start = || -> Result<_, Diagnostics> {
            let project = job.project(|settings, sources| Project::from_saved(settings, saved, sources))?;
            self.check_agreement(&saved.plan)?;
            let (run, variables) = job.open(project, APPLY_OPERATION)?;
            check(&run, saved)?;
            Ok((run, variables))
        };
        start().map_err(|errors| job.reporter.error(errors))
    }
}
