//! One call of an [`Engine`]: its settings turned into a run, and the run's result into an outcome.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use trueform_address::ProviderSource;
use trueform_engine::PlanOptions;
use trueform_install::InstallOptions;
use trueform_plan::Plan;
use trueform_project::storage::{BackendOptions, Conversation};
use trueform_project::{
    APPLY_OPERATION, Assignment, Locking, ModuleOptions, Outcome, PLAN_OPERATION, Project, Rounds, Run,
    Settings, Verdict,
};
use trueform_render::Style;
use trueform_syntax::{Cause, Diagnostic, Diagnostics, Sources};
use trueform_value::{Str, Value};

use crate::engine::Given;
use crate::error::Done;
use crate::outcome::PlannedSteps;
use crate::provider::RunContext;
use crate::provider::adapter::Adapter;
use crate::reporter::Reporter;
use crate::{ApplyOutcome, Engine, Error, ErrorKind, Mode, Orphan, PlanOutcome, Scan, convert};

pub(crate) struct Job<'e> {
    engine: &'e Engine,
    pub reporter: Reporter<'e>,
    planned_steps: RefCell<PlannedSteps>,
}

/// Does `work` on a thread of its own, so that the caller may have a small stack or an async runtime.
pub(crate) fn run<T: Send>(
    engine: &Engine,
    work: impl FnOnce(&Job) -> Result<T, Error> + Send,
) -> Result<T, Error> {
    if engine.cancel.is_cancelled() {
        return Err(cancelled("Nothing was changed."));
    }
    let work = || {
        let job = Job { engine, reporter: Reporter::new(engine), planned_steps: RefCell::default() };
        work(&job).map_err(|mut error| {
            error.diagnostics.extend(job.reporter.warnings());
            error
        })
    };
    std::thread::scope(|scope| match trueform_os::runtime::spawn_run(scope, work) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => Err(Error::new(
            ErrorKind::Failed,
            "Cannot start",
            format!("The engine's thread cannot start: {error}."),
        )),
    })
}

/// Moving a state is for a person to approve, with the command.
impl Conversation for Reporter<'_> {
    fn say(&self, line: &str) {
        self.log(line);
    }

    fn confirm(&self, _question: &str) -> Option<bool> {
        None
    }
}

impl Job<'_> {
    pub fn settings(&self) -> Result<Settings, Diagnostic> {
        let engine = self.engine;
        // The project's default name is its directory, so that must read the same however it is reached.
        let dir = engine.dir.canonicalize().map_err(|error| {
            Diagnostic::error("Cannot find the directory", format!("{}: {error}.", engine.dir.display()))
        })?;
        let mut settings = Settings::new(dir);
        let assignments = engine.variables.iter().map(|(name, value)| {
            let invalid =
                |cause| Diagnostic::error("Invalid value for input variable", format!("{name:?}: {cause}."));
            Ok(match value {
                Given::Json(value) => {
                    Assignment::Value(name.clone(), convert::from_json(value).map_err(invalid)?)
                }
                Given::Text(text) => Assignment::Text(name.clone(), text.clone()),
            })
        });
        let files = engine.var_files.iter().map(|path| Ok(Assignment::File(path.clone())));
        settings.assignments = files.chain(assignments).collect::<Result<_, _>>()?;
        settings.env.vars = engine.env.clone().unwrap_or(settings.env.vars);
        if let Some(name) = &engine.workspace {
            settings.use_workspace(name)?;
        }
        settings.default_backend =
            engine.default_backend.as_ref().map(|backend| backend.internal(&settings.env.dir)).transpose()?;
        settings.together = engine.shared_providers.as_ref().map(|it| it.0.clone());
        settings.probe = engine.probe.clone();
        for provider in &engine.sdk_providers {
            let (address, factory) =
                provider.clone().map_err(|it| Diagnostic::error(it.summary, it.detail))?;
            let source = address
                .parse()
                .map_err(|cause| Diagnostic::error("Invalid provider address", format!("{cause}.")))?;
            settings.run_in_process(&source, factory);
        }
        Ok(settings)
    }

    pub fn project(
        &self,
        open: impl FnOnce(Settings, &mut Sources) -> Result<Project, Diagnostics>,
    ) -> Result<Project, Diagnostics> {
        let mut project = open(self.settings()?, &mut self.reporter.sources.borrow_mut())?;
        self.add_providers(&mut project);
        Ok(project)
    }

    fn add_providers(&self, project: &mut Project) {
        let (secrets, log) = (project.settings.secrets.clone(), self.engine.log.clone());
        let log = Box::new(move |text: &str| secrets.mask(text).lines().for_each(&*log));
        let run_context = Arc::new(RunContext { env: project.settings.env.vars.clone(), log });
        let mut adapters = BTreeMap::new();
        for (type_name, kind) in &self.engine.types {
            let local_name = type_name.split_once('_').map_or(&**type_name, |(prefix, _)| prefix);
            let empty = || Adapter { types: BTreeMap::new(), run_context: run_context.clone() };
            let adapter = adapters.entry(ProviderSource::implied(local_name)).or_insert_with(empty);
            adapter.types.insert(type_name.clone(), kind.clone());
        }
        project
            .settings
            .in_process
            .extend(adapters.into_iter().map(|(source, it)| (source, Arc::new(it) as _)));
    }

    pub fn install(&self) -> Result<(), Diagnostics> {
        let on_installed = &|_: &_, package: &str| self.reporter.log(&format!("Downloaded {package}"));
        let options = ModuleOptions {
            test_dir: None,
            upgrade: false,
            on_progress: &|_, _, _| {},
            interrupts: self.engine.cancel.0.clone(),
            on_installed,
        };
        let mut project =
            self.project(|settings, sources| Project::open_installing(settings, &options, sources))?;
        let backend = BackendOptions {
            overrides: &self.engine.backend_config,
            reconfigure: false,
            migrate: false,
            lock: self.engine.lock_wait(),
        };
        let state =
            project.init_backend(&backend, &mut self.reporter.sources.borrow_mut(), &self.reporter)?;
        for installed in project.install(&state, &InstallOptions::default(), options.on_progress)? {
            self.reporter.log(&format!("Using {} v{}", installed.provider, installed.version));
        }
        self.reporter.warn(&project.warnings);
        Ok(())
    }

    /// For a verb that changes no object, and whose errors do not tell that it was stopped.
    pub fn failure_unless_cancelled(&self, errors: Diagnostics) -> Error {
        if self.engine.cancel.is_cancelled() {
            cancelled("Nothing was changed.")
        } else {
            self.reporter.error(errors)
        }
    }

    /// Locks the state, in the name of `operation`. It also returns the root module's variables.
    pub fn open(
        &self,
        mut project: Project,
        operation: &'static str,
    ) -> Result<(Run<'_>, BTreeMap<Str, Value>), Diagnostics> {
        let engine = self.engine;
        let variables = project.variables(&mut self.reporter.sources.borrow_mut(), &mut |_| None)?;
        let locking = engine.lock_wait().map_or(Locking::Unlocked, |wait| Locking::of(operation, wait));
        let mut run = Run::start(project, locking, &self.reporter, engine.cancel.0.clone())?;
        run.parallelism = engine.parallelism;
        self.reporter.warn(&run.take_warnings());
        Ok((run, variables))
    }

    /// The same for the directory's configuration, with the options for a plan in `mode`.
    pub fn start(&self, operation: &'static str, mode: Mode) -> Result<(Run<'_>, PlanOptions), Error> {
        let start = || -> Result<_, Diagnostics> {
            let project = self.project(Project::open)?;
            if mode == Mode::Normal && !project.has_files() {
                let detail =
                    "The directory has no .tf file. Name the right one, or use destroy to delete everything.";
                return Err(Diagnostic::error("No configuration files", detail).into());
            }
            let options = self.engine.plan_options(mode)?;
            let (run, variables) = self.open(project, operation)?;
            Ok((run, PlanOptions { variables, ..options }))
        };
        start().map_err(|errors| self.reporter.error(errors))
    }

    /// For `reconcile` and `prune`.
    pub fn start_converging(&self) -> Result<(Run<'_>, PlanOptions), Error> {
        self.engine.check_plans_plainly().map_err(|error| self.reporter.error(error))?;
        self.start(APPLY_OPERATION, Mode::Normal)
    }

    pub fn plan(&self, mode: Mode, adjust: fn(PlanOptions) -> PlanOptions) -> Result<(Run<'_>, Plan), Error> {
        let (run, options) = self.start(PLAN_OPERATION, mode)?;
        match run.plan(&adjust(options)) {
            (Some(plan), warnings) => {
                self.reporter.warn(&warnings);
                Ok((run, plan))
            }
            (None, errors) => Err(self.reporter.error(errors)),
        }
    }

    pub fn planned(&self, plan: &Plan) -> PlanOutcome {
        PlanOutcome::from_internal(plan, self.reporter.warnings())
    }

    /// Keeps the values of a plan that is about to be applied, for the outcome.
    pub fn note(&self, plan: &Plan) -> PlanOutcome {
        let planned = self.planned(plan);
        self.planned_steps.borrow_mut().add(&planned);
        planned
    }

    /// Gives `work` the engine's rules for up to `limit` rounds.
    pub fn in_rounds(&self, limit: usize, work: impl FnOnce(Rounds) -> Outcome) -> Outcome {
        let mut approve = |plan: &Plan, warnings: Diagnostics| {
            self.reporter.warn(&warnings);
            let planned = self.note(plan);
            let needs_asking = plan.has_changes() && !plan.is_refused();
            self.engine.approve.as_ref().filter(|_| needs_asking).is_none_or(|approve| approve(&planned))
        };
        work(Rounds { limit, verify: true, approve: &mut approve })
    }

    /// Logs a scan, and asks `confirm` if there is anything to delete.
    pub fn confirm(&self, scan: &trueform_plan::Scan, confirm: &mut impl FnMut(&[Orphan]) -> bool) -> bool {
        self.reporter.log(&trueform_render::orphans(scan, Style::PLAIN));
        scan.orphans.iter().any(|it| it.skip_reason.is_none())
            && confirm(&Scan::from_internal(scan, self.engine).orphans)
    }

    /// `bound` is that of the reconcile loop, if it ran.
    pub fn conclude(&self, run: &Run, outcome: Outcome, bound: Option<usize>) -> Result<ApplyOutcome, Error> {
        let failure = self.failure(&outcome, bound);
        let outcome = run.with_state(|state| {
            ApplyOutcome::from_internal(
                outcome,
                self.planned_steps.take(),
                &state.outputs,
                self.reporter.warnings(),
            )
        });
        match failure {
            None => Ok(outcome),
            Some(error) => Err(Error { outcome: Some(Box::new(Done::Apply(Box::new(outcome)))), ..error }),
        }
    }

    /// Logs the holes and the warnings, and says why the run has failed, if it has.
    fn failure(&self, outcome: &Outcome, bound: Option<usize>) -> Option<Error> {
        let Outcome { observation, diagnostics, .. } = outcome;
        let holes = Vec::from_iter(observation.unobserved().keys().filter_map(|id| observation.render(id)))
            .join("\n");
        self.reporter.log(&holes);
        let error = self.reporter.error(diagnostics.clone());
        let is_unconverged = diagnostics.iter().any(|it| it.cause == Some(Cause::NotConverged));
        Some(match (outcome.verdict, bound.filter(|_| is_unconverged)) {
            (Verdict::Incomplete, _) if self.engine.cancel.is_cancelled() => {
                cancelled("What was done is recorded. Apply again to do the rest.")
            }
            (Verdict::Complete | Verdict::Incomplete, _) => return None,
            (Verdict::Declined, _) => {
                Error::new(ErrorKind::Declined, "Apply declined", "The plan was not approved.".to_owned())
            }
            (Verdict::Refused, _) => {
                let message = format!("A strict run changes nothing while these are not observed:\n{holes}");
                Error::new(ErrorKind::Unobserved, "Not observed", message)
            }
            (Verdict::Failed, Some(bound)) => Error { kind: ErrorKind::NotConverged { bound }, ..error },
            (Verdict::Failed, None) => {
                Error { kind: self.reporter.first_timeout.get().cloned().unwrap_or(error.kind), ..error }
            }
        })
    }
}

pub(crate) fn cancelled(consequence: &str) -> Error {
    Error::new(ErrorKind::Cancelled, "Interrupted", format!("The run was cancelled. {consequence}"))
}
