//! What an [`Engine`] can be asked to do.

use std::collections::BTreeMap;

use trueform_engine::{PlanOptions, Refresh, ScanWhen};
use trueform_project::APPLY_OPERATION;

use crate::observe::Observation;
use crate::{
    ApplyOutcome, Engine, Error, Mode, Orphan, PlanOutcome, PruneOutcome, Scan, Value, job, outcome,
};

/// An apply ends by itself once a round changes nothing, and changes no object twice.
pub(crate) const UNBOUNDED: usize = usize::MAX;

/// # Verbs
impl Engine {
    /// Installs the modules and provider plugins that the configuration and state need, and sets up the backend.
    /// It never moves a state: a change of backend is an error.
    pub fn init(&self) -> Result<(), Error> {
        job::run(self, |job| job.install().map_err(|errors| job.failure_unless_cancelled(errors)))
    }

    /// Reads every object, and decides what an apply would do. It changes nothing, and probes no gate.
    pub fn plan(&self) -> Result<PlanOutcome, Error> {
        job::run(self, |job| Ok(job.planned(&job.plan(self.mode, |options| options)?.1)))
    }

    /// Tells of each recorded or declared object whether it is present, absent or not observed. It changes nothing.
    pub fn observe(&self) -> Result<Observation, Error> {
        let describe = |options| PlanOptions { describe: true, ..options };
        job::run(&self.looking(), |job| Ok(job.plan(Mode::RefreshOnly, describe)?.1.observation))
    }

    /// The root module's outputs, as the state has them. It takes no lock, and starts no provider.
    /// So it knows only which outputs are marked as sensitive, and not whether another holds a copy of a secret.
    pub fn root_outputs(&self) -> Result<BTreeMap<String, Value>, Error> {
        self.with_root(|project| {
            Ok(outcome::root_outputs(&project.read_state()?.outputs, &Default::default()))
        })
    }

    /// Makes the objects match the configuration, and deletes those that it has dropped. It plans and
    /// applies in rounds until nothing is deferred, then logs a warning for whatever will not converge.
    pub fn apply(&self) -> Result<ApplyOutcome, Error> {
        self.apply_towards(self.mode)
    }

    /// Deletes every recorded object, dependents first.
    pub fn destroy(&self) -> Result<ApplyOutcome, Error> {
        self.apply_towards(Mode::Destroy)
    }

    fn apply_towards(&self, mode: Mode) -> Result<ApplyOutcome, Error> {
        job::run(self, |job| {
            let (run, options) = job.start(APPLY_OPERATION, mode)?;
            job.conclude(&run, job.in_rounds(UNBOUNDED, |rounds| run.apply_in_rounds(options, rounds)), None)
        })
    }

    /// Applies and plans until nothing differs, at most `max_iterations` times, which must be at least 1.
    /// Then it deletes the stamped orphans, if there are any to delete and `confirm` says so.
    pub fn reconcile(
        &self,
        max_iterations: usize,
        mut confirm: impl FnMut(&[Orphan]) -> bool + Send,
    ) -> Result<ApplyOutcome, Error> {
        job::run(self, |job| {
            let (run, options) = job.start_converging()?;
            let confirm = &mut |scan: &_| job.confirm(scan, &mut confirm);
            let outcome = job.in_rounds(max_iterations, |rounds| run.reconcile(options, rounds, confirm));
            job.conclude(&run, outcome, Some(max_iterations))
        })
    }

    /// Finds the objects that bear our stamp or the project's `owned_by` tags, and are in neither
    /// configuration nor state. It changes nothing.
    pub fn orphans(&self) -> Result<Scan, Error> {
        let scan = |options| PlanOptions { scan: ScanWhen::Always, ..options };
        job::run(&self.looking(), |job| {
            let (_, plan) = job.plan(Mode::Normal, scan)?;
            Ok(plan.scan.map(|scan| Scan::from_internal(&scan, self)).unwrap_or_default())
        })
    }

    /// Deletes those orphans, if there are any to delete and `confirm` says so. It changes nothing else.
    pub fn prune(&self, mut confirm: impl FnMut(&[Orphan]) -> bool + Send) -> Result<PruneOutcome, Error> {
        job::run(self, |job| {
            let (run, options) = job.start_converging()?;
            let outcome = run.prune(options, &mut |scan| job.confirm(scan, &mut confirm));
            Ok(job.conclude(&run, outcome, None)?.pruned)
        })
    }

    /// Without the settings that shape a plan, for the verbs that only look.
    fn looking(&self) -> Self {
        Self { mode: Mode::Normal, refresh: Refresh::All, replace: Vec::new(), ..self.clone() }
    }
}
