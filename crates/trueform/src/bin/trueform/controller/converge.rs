//! The rest of a run: it plans, and then reports, asks for approval or applies.

use trueform::{ApplyOutcome, Drift, Engine, Error, ErrorKind, PlanOutcome, SavedPlan, StateVersion};
use trueform_os::runtime::block_on;

use super::directory::{Directory, Installed};
use super::finding::{Finding, Reason, listed};
use super::outputs::Outputs;
use super::plans::{Plans, describe, destroys};
use super::resource::{KnownState, Mode, PendingPlan, RootModule};
use super::run::{Run, Stop};

/// Each applies what the one before has deferred.
const MOST_ROUNDS: usize = 10;
const PLAN_FILE: &str = "new.plan";
const SHOWN_FILE: &str = "shown.plan";

pub struct Converging<'c> {
    run: &'c Run,
    module: &'c RootModule,
    engine: Engine,
    directory: &'c Directory,
    installed: Installed,
    /// The key of the providers that it may share.
    pool: String,
    plans: Plans<'c>,
    /// As the state was last seen to have them.
    outputs: Option<Outputs>,
    /// A summary for each round so far.
    applied: Vec<String>,
}

fn unrecorded(what: &str, cause: trueform_os::Error) -> Finding {
    Finding::new(Reason::RecordFailed, format!("{what}: {cause}."))
}

/// For a plan that is not applied, or not yet. Holes come before any other reason.
fn planned(plan: &PlanOutcome, reason: Reason, message: String) -> Finding {
    match Finding::of_holes(&plan.observation) {
        Some(holes) if plan.has_changes => {
            Finding::new(holes.reason, format!("{message}\n{}", holes.message))
        }
        Some(holes) => holes,
        None if !plan.drift.unread_parts.is_empty() => Finding::new(
            Reason::Hole("ReadFailed".into()),
            format!("{message}\n{}", plan.drift.unread_parts.join("\n")),
        ),
        None => Finding::observed(reason, message, plan.drift.clone()),
    }
}

/// Once nothing is left to apply. `drift` is that of the last plan.
fn settled(reason: Reason, message: String, mut drift: Drift) -> Finding {
    drift.objects.clear();
    match (&drift.unread_parts[..], &drift.parts[..]) {
        ([], []) => Finding::observed(reason, message, drift),
        ([], parts) => Finding::observed(Reason::Drifted, parts.join("\n"), drift),
        (unread, _) => Finding::new(Reason::Hole("ReadFailed".into()), unread.join("\n")),
    }
}

impl<'c> Converging<'c> {
    pub fn new(
        run: &'c Run,
        engine: Engine,
        directory: &'c Directory,
        installed: Installed,
        pool: String,
    ) -> Self {
        let module = &*run.view.module;
        let engine = if module.is_deleted() { engine.mode(trueform::Mode::Destroy) } else { engine };
        let plans = Plans { namespace: &run.namespace, module };
        Self { run, module, engine, directory, installed, pool, plans, outputs: None, applied: Vec::new() }
    }

    pub fn run(mut self) -> Result<Finding, Stop> {
        let ended = (0..MOST_ROUNDS).find_map(|_| self.round().transpose());
        let unfinished =
            || Ok(Finding::new(Reason::Deferred, "Changes are still deferred. The next run goes on."));
        let ended = ended.unwrap_or_else(unfinished);
        // They hold secrets.
        [PLAN_FILE, SHOWN_FILE].iter().for_each(|name| drop(std::fs::remove_file(self.directory.file(name))));
        match (self.publish_outputs(), ended) {
            (Err(failure), Ok(finding)) if finding.is_ready() == Some(true) => Ok(failure),
            (_, ended) => ended,
        }
    }

    /// Shared providers never get the last word on a failure, which another root module may have caused. Nor do they
    /// apply, since a run must be able to stop its own.
    fn plan(&self) -> Result<SavedPlan, Error> {
        let file = self.directory.file(PLAN_FILE);
        if self.module.status.ready().is_none_or(|it| it.status != "Unknown") {
            let pool = self.run.replica.pools.join(self.pool.clone());
            let shared = self.engine.clone().share_providers(&pool).save_plan(&file);
            if let Some(plan) = shared.ok().filter(|it| it.outcome().observation.unobserved().is_empty()) {
                return Ok(plan);
            }
        }
        self.engine.save_plan(&file)
    }

    /// `None` if another round is needed.
    fn round(&mut self) -> Result<Option<Finding>, Stop> {
        let saved = self.plan().map_err(|error| Finding::of_error(Reason::PlanFailed, &error))?;
        // A plan that is stopped near its end leaves out its last checks.
        if self.run.cancel.is_cancelled() {
            return Err(Finding::new(Reason::Interrupted, "Nothing more was applied.").into());
        }
        let (plan, spec, version) = (saved.outcome(), &self.module.spec, saved.state_version());
        self.note_state(&version)?;
        let recorded = plan.root_outputs.iter().filter_map(|(name, it)| Some((name, it.before.as_ref()?)));
        self.outputs = Some(Outputs::new(&version.lineage, recorded));

        if self.module.is_deleted() {
            return self.apply(plan, |engine| engine.apply_saved(&saved));
        } else if !plan.has_changes {
            return Ok(Some(self.without_changes(plan)?));
        } else if spec.mode == Mode::Observe {
            self.set_pending(Some(describe(plan, |text| self.run.mask(text))))?;
            let reason = if plan.drift.objects.is_empty() { Reason::ChangesPending } else { Reason::Drifted };
            return Ok(Some(planned(
                plan,
                reason,
                format!("The mode is Observe, so this is not applied: {}.", plan.summary),
            )));
        } else if let Some(hold) = self.run.hold() {
            self.set_pending_unless_shown(plan);
            return Ok(Some(planned(
                plan,
                Reason::DependencyNotReady,
                format!("{hold} Pending: {}.", plan.summary),
            )));
        } else if spec.mode == Mode::Auto
            && (spec.allow_destroy || !plan.steps.iter().any(|it| destroys(it.action)))
        {
            self.set_pending(Some(describe(plan, |text| self.run.mask(text))))?;
            return self.apply(plan, |engine| engine.apply_saved(&saved));
        }
        match self.shown(&saved)? {
            Some((id, shown)) if id == spec.approved_plan => {
                self.apply(plan, |engine| engine.apply_replanned(&shown))
            }
            // What is behind a hole may well be as it was shown.
            Some((id, shown))
                if saved.beyond(&shown).is_empty()
                    && (!plan.observation.unobserved().is_empty() || shown.beyond(&saved).is_empty()) =>
            {
                Ok(Some(self.awaiting(plan, &id)))
            }
            _ => Ok(Some(self.propose(plan)?)),
        }
    }

    fn without_changes(&self, plan: &PlanOutcome) -> Result<Finding, Finding> {
        // A passing failure to look must not void the plan that someone is reviewing.
        if let Some(holes) = Finding::of_holes(&plan.observation) {
            return Ok(holes);
        }
        self.set_pending(None)?;
        Ok(match (plan.is_complete, &self.applied[..]) {
            (true, []) => settled(
                Reason::InSync,
                "The infrastructure matches the configuration.".into(),
                plan.drift.clone(),
            ),
            (true, _) => settled(Reason::Applied, self.applied_text(), plan.drift.clone()),
            (false, _) => {
                let deferred = plan
                    .steps
                    .iter()
                    .filter(|it| it.action == trueform::Action::Deferred)
                    .map(|it| it.id.clone());
                Finding::new(
                    Reason::Deferred,
                    format!("These cannot be planned: {}.", listed(&Vec::from_iter(deferred))),
                )
            }
        })
    }

    fn note_state(&self, version: &StateVersion) -> Result<(), Finding> {
        let suffix = (!self.installed.has_backend).then(|| self.module.suffix());
        let state = KnownState::of(version, self.run.mask(&version.location), suffix);
        let mut status = self.run.status.borrow_mut();
        state.check_follows(status.state.as_ref(), &self.module.spec.accept_state)?;
        status.state = Some(state);
        Ok(())
    }

    /// The plan that waits, with its id, if it was made from what `new` was made from.
    fn shown(&self, new: &SavedPlan) -> Result<Option<(String, SavedPlan)>, Finding> {
        let Some(id) = self.run.status.borrow().plan_id().map(String::from) else { return Ok(None) };
        let shown =
            self.plans.load(&id, &self.installed.digest, &self.engine, &self.directory.file(SHOWN_FILE));
        let shown = shown.map_err(|cause| unrecorded("The plan that waits cannot be read", cause))?;
        Ok(shown.filter(|shown| shown.has_same_inputs(new)).map(|shown| (id, shown)))
    }

    fn propose(&self, plan: &PlanOutcome) -> Result<Finding, Finding> {
        let pending = describe(plan, |text| self.run.mask(text));
        let stored = self.plans.store(&self.directory.file(PLAN_FILE), &self.installed.digest);
        let (id, secret_name) = (stored.clone().ok(), stored.is_ok().then(|| self.plans.secret_name()));
        self.run.status.borrow_mut().plan = Some(PendingPlan { id, secret_name, ..pending });
        Ok(self.awaiting(
            plan,
            &stored.map_err(|cause| unrecorded("The plan cannot be kept for approval", cause))?,
        ))
    }

    fn awaiting(&self, plan: &PlanOutcome, id: &str) -> Finding {
        let why = if self.module.spec.mode == Mode::Auto { ", since it destroys or replaces" } else { "" };
        planned(
            plan,
            Reason::AwaitingApproval,
            format!("The plan {id} waits for approval{why}: {}.", plan.summary),
        )
    }

    /// In place of any that could be approved.
    fn set_pending(&self, pending: Option<PendingPlan>) -> Result<(), Finding> {
        let mut status = self.run.status.borrow_mut();
        let had_secret = std::mem::replace(&mut status.plan, pending).is_some_and(|it| it.id.is_some());
        if had_secret {
            self.plans.delete().map_err(|cause| unrecorded("The last plan's Secret cannot be deleted", cause))
        } else {
            Ok(())
        }
    }

    fn set_pending_unless_shown(&self, plan: &PlanOutcome) {
        let mut status = self.run.status.borrow_mut();
        if status.plan_id().is_none() {
            status.plan = Some(describe(plan, |text| self.run.mask(text)));
        }
    }

    fn applied_text(&self) -> String {
        format!("Applied: {}.", self.applied.join("; then "))
    }

    fn apply(
        &mut self,
        plan: &PlanOutcome,
        apply: impl FnOnce(&Engine) -> Result<ApplyOutcome, Error>,
    ) -> Result<Option<Finding>, Stop> {
        self.run.announce(&planned(plan, Reason::Applying, format!("Applying: {}.", plan.summary)))?;
        let result = apply(&self.engine);
        // Also after a failure, since it may have made objects.
        let version = self.engine.clone().cancel_with(&trueform::Cancel::new()).state_version();
        version.iter().try_for_each(|version| self.note_state(version))?;
        let outcome = match &result {
            Ok(outcome) => Some(outcome),
            Err(error) => error.outcome(),
        };
        self.outputs = version
            .as_ref()
            .ok()
            .zip(outcome)
            .map(|(version, it)| Outputs::new(&version.lineage, it.root_outputs.iter()));
        if outcome.is_some_and(|it| it.iterations > 0) {
            self.applied.push(plan.summary.clone());
            let mut status = self.run.status.borrow_mut();
            status.last_applied_plan = status.plan_id().map(String::from).or(status.last_applied_plan.take());
        }
        let outcome = match result {
            Ok(outcome) => outcome,
            // It has met more than was approved, so the next round asks anew.
            Err(error) if *error.kind() == ErrorKind::Declined => {
                return Ok(self.set_pending(None).map(|()| None)?);
            }
            Err(error) => return Err(Finding::of_error(Reason::ApplyFailed, &error).into()),
        };
        if self.run.status.borrow().plan_id().is_none() || outcome.converged {
            self.set_pending(None)?;
        }
        let version = version.map_err(|error| Finding::of_error(Reason::RecordFailed, &error))?;
        Ok(match Finding::of_holes(&outcome.observation) {
            Some(holes) => Some(holes),
            None if !outcome.converged => None,
            None if self.module.is_deleted() => Some(destroyed(&version, &outcome)),
            None => {
                let warnings =
                    outcome.warnings.iter().map(|it| format!("\nWarning: {}. {}", it.summary, it.detail));
                Some(settled(
                    Reason::Applied,
                    self.applied_text() + &String::from_iter(warnings),
                    plan.drift.clone(),
                ))
            }
        })
    }

    fn publish_outputs(&mut self) -> Result<(), Finding> {
        let Some(outputs) = self.outputs.take().filter(|_| !self.module.is_deleted()) else { return Ok(()) };
        let digest = outputs.digest();
        if let Some(secret) = self.module.spec.outputs_secret.as_ref().filter(|_| digest.is_some()) {
            // A foreground deletion would collect it while the destroys of its dependents still need it.
            let written = block_on(self.run.namespace.write_secret(
                self.module,
                &secret.name,
                outputs.into_data(),
                false,
            ));
            written.map_err(|cause| {
                unrecorded(&format!("The outputs cannot be written to the Secret {}", secret.name), cause)
            })?;
        }
        self.run.status.borrow_mut().outputs_digest = digest;
        Ok(())
    }
}

fn destroyed(state: &StateVersion, outcome: &ApplyOutcome) -> Finding {
    if state.is_empty {
        return Finding::observed(Reason::Destroyed, "Everything is destroyed.", Drift::default());
    }
    let left = listed(&Vec::from_iter(outcome.pruned.skipped.iter().map(|it| it.id.clone())));
    Finding::new(
        Reason::ApplyFailed,
        format!("These were not destroyed: {left}. To leave them, set spec.deletionPolicy to Orphan."),
    )
}
