//! One root module among several: the one mechanism under `-all` and under the `reconcile` step of components.
//!
//! Its plan may rest on other roots' planned outputs, so that plan is only ever shown. An apply plans again with
//! the real values, under the lock, and goes on only while that stays within what was shown.

use std::collections::BTreeSet;
use std::time::Duration;

use trueform_engine::outline::Block;
use trueform_engine::{PlanOptions, Refresh, Replan};
use trueform_install::InstallOptions;
use trueform_os::runtime::block_on;
use trueform_plan::{Format, Plan, PlanMode, RootOutputs, SavedPlan, Scan};
use trueform_state::State;
use trueform_syntax::{Diagnostics, Sources};

use crate::storage::{BackendOptions, Conversation, StateId};
use crate::{
    APPLY_OPERATION, Interrupts, Listener, Locking, ModuleOptions, Outcome, PLAN_OPERATION, Project, Rounds,
    Run, Settings, Verdict,
};

/// Its calls block. What `init` would install, they install.
pub struct RootModule<'m> {
    /// What messages call it.
    pub name: &'m str,
    pub settings: Settings,
    pub options: RunOptions,
    pub listener: &'m dyn Listener,
    pub interrupts: Interrupts,
    /// What the spans of its errors point into.
    pub sources: &'m mut Sources,
}

#[derive(Clone, Debug)]
pub struct RunOptions {
    /// Without variables, which each root has its own of.
    pub planning: PlanOptions,
    /// How long to wait for the state's lock. With `None` it is not heeded.
    pub lock: Option<Duration>,
    pub parallelism: Option<usize>,
    pub max_rounds: usize,
    /// A plan is also wanted as a file's text.
    pub seals: bool,
}

/// How an apply ends.
#[derive(Clone, Copy, Debug)]
pub enum Converge {
    /// As `apply` does, with or without a last look at what it changed.
    Apply { verifies: bool },
    /// As `reconcile` does. It deletes stamped orphans only if it `prunes`.
    Reconcile { prunes: bool },
}

pub struct RootPlan {
    pub saved: SavedPlan,
    pub sealed: Option<String>,
    /// Only for a plan that describes its objects.
    pub outline: Vec<Block>,
    pub warnings: Diagnostics,
    pub state: Option<StateId>,
}

pub struct RootApplied {
    pub outcome: Outcome,
    pub state: State,
    /// What it stopped short of, since that was neither shown nor approved.
    pub unapproved: Vec<String>,
    /// For the roots that read its state. `None` if they cannot go on.
    pub outputs: Option<RootOutputs>,
}

impl RunOptions {
    pub fn new(goal: PlanMode) -> Self {
        let planning = PlanOptions::new(goal, Default::default());
        Self { planning, lock: None, parallelism: None, max_rounds: 5, seals: false }
    }
}

struct Nobody;

impl Conversation for Nobody {
    fn say(&self, _line: &str) {}

    fn confirm(&self, _question: &str) -> Option<bool> {
        None
    }
}

impl Run<'_> {
    pub fn outline(&self) -> Result<Vec<Block>, Diagnostics> {
        block_on(self.engine().outline())
    }

    /// Plans, taking what changes by intent, as `timestamp()` does, for converged: that is no drift.
    pub fn plan_drift(&self, options: PlanOptions) -> (Option<Plan>, Diagnostics) {
        let changed =
            self.with_state(|state| state.objects.keys().map(|address| address.instance.clone()).collect());
        self.plan(&PlanOptions { changed, again: Replan::Replan, ..options })
    }

    /// Marks what comes from other states' sensitive outputs. Real marks would make the plan differ from the peers':
    /// they would be changes, and errors, by themselves. So they are taken from a second plan.
    fn mark_remote_secrets(&self, plan: &mut Plan, options: &PlanOptions) {
        // A destroy reads no data source, so only the second plan can tell.
        let may_have_any = plan.goal == PlanMode::Destroy
            && plan.prior.objects.keys().any(|address| address.instance.resource.is_remote_state());
        if (plan.remote_secrets.is_empty() && !may_have_any) || !plan.has_changes() {
            return;
        }
        let marking = PlanOptions {
            goal: PlanMode::Normal,
            keeps_remote_marks: true,
            refresh: Refresh::Nothing,
            ..options.clone()
        };
        let (marked, _) = self.quietly(|| block_on(self.engine().plan(&plan.prior, &marking)));
        marked.iter().for_each(|marked| plan.mark_like(marked));
    }
}

impl<'m> RootModule<'m> {
    /// The states that its own has a record of reading, in its workspace or else in all.
    pub fn states_recorded(&mut self, in_all_workspaces: bool) -> Result<BTreeSet<StateId>, Diagnostics> {
        let mut project = self.open(None)?;
        let workspaces =
            if in_all_workspaces { project.workspaces()? } else { vec![project.workspace.clone()] };
        let mut states = BTreeSet::new();
        for workspace in workspaces {
            project.workspace = workspace;
            states.extend(StateId::recorded_in(&project.read_state()?, &project.settings));
        }
        Ok(states)
    }

    /// Read without a lock.
    pub fn state(&mut self) -> Result<State, Diagnostics> {
        Ok(self.open(None)?.read_state()?)
    }

    /// With `only_drift`, see [`Run::plan_drift`]. `None` for a destroy that has nothing to destroy, since the
    /// outputs that its configuration needs may be long gone.
    pub fn plan(mut self, only_drift: bool) -> Result<Option<RootPlan>, Diagnostics> {
        let (mut run, options) = self.start(PLAN_OPERATION, None)?;
        if options.goal == PlanMode::Destroy && run.with_state(crate::storage::is_empty) {
            return Ok(None);
        }
        let (plan, diagnostics) =
            if only_drift { run.plan_drift(options.clone()) } else { run.plan(&options) };
        let Some(mut plan) = plan else { return Err(diagnostics) };
        run.mark_remote_secrets(&mut plan, &options);
        let saved = run.to_saved(plan)?;
        Ok(Some(RootPlan {
            sealed: self.options.seals.then(|| run.project().sealed(Format::Root, &saved)).transpose()?,
            saved,
            state: run.project().state_id(),
            outline: if options.describe { run.outline()? } else { Vec::new() },
            warnings: [run.take_warnings(), diagnostics].concat(),
        }))
    }

    /// `ask` says whether a plan may be applied though it does these things that `saved` did not show. If it
    /// `carries`, the configuration and the variables are those of `saved`.
    pub fn apply(
        mut self,
        saved: Option<&SavedPlan>,
        carries: bool,
        converge: Converge,
        ask: &dyn Fn(Option<&Plan>, &[String]) -> bool,
    ) -> Result<RootApplied, Diagnostics> {
        let (run, mut options) = self.start(APPLY_OPERATION, saved.filter(|_| carries))?;
        saved.iter().try_for_each(|saved| run.check_same_state(saved))?;
        let shown = saved.map(|saved| &saved.plan);
        if let Some(shown) = shown.filter(|_| carries) {
            options = PlanOptions {
                strict: options.strict || shown.is_strict,
                ..PlanOptions::like(shown, options.variables)
            };
        }
        options.time = shown.map_or(options.time, |shown| shown.time);
        let unapproved = std::cell::RefCell::new(Vec::new());
        let marking = options.clone();
        let allows = |plan: Option<&Plan>, excess: Vec<String>| {
            let marked = |plan: &Plan| {
                let mut plan = plan.clone();
                run.mark_remote_secrets(&mut plan, &marking);
                plan
            };
            let is_allowed = excess.is_empty() || ask(plan.map(marked).as_ref(), &excess);
            unapproved.replace(if is_allowed { Vec::new() } else { excess });
            is_allowed
        };
        // No plan shows a provisioner or a provider's settings, so an edit may do more than the changes tell.
        let mut is_edited =
            !carries && saved.is_some_and(|saved| saved.configuration != run.project().config.snapshot);
        let mut last = (RootOutputs::default(), 0);
        let approve = &mut |plan: &Plan, _| {
            last = (RootOutputs::planned(self.name, plan), plan.observation.unobserved().len());
            let mut excess = plan.beyond(shown);
            if plan.has_changes() && std::mem::take(&mut is_edited) {
                excess.push("its configuration has been edited since the plan".to_owned());
            }
            !plan.is_refused() && allows(Some(plan), excess)
        };
        let limit = self.options.max_rounds;
        let outcome = match converge {
            Converge::Apply { verifies } => {
                run.apply_in_rounds(options, Rounds { limit, verify: verifies, approve })
            }
            Converge::Reconcile { prunes } => {
                let confirm = &mut |scan: &Scan| {
                    let going = scan.orphans.iter().filter(|orphan| orphan.skip_reason.is_none());
                    prunes
                        && allows(
                            None,
                            going.map(|it| format!("the orphan {} would be destroyed", it.id)).collect(),
                        )
                };
                run.reconcile(options, Rounds { limit, verify: false, approve }, confirm)
            }
        };
        let state = run.with_state(State::clone);
        // The last plan says which outputs its holes hold, but not what a later hole or a deferral does.
        let (planned, holes) = last;
        let is_foreseen = outcome.observation.unobserved().len() == holes && !outcome.may_progress;
        let goes_on =
            outcome.verdict == Verdict::Complete || (outcome.verdict == Verdict::Incomplete && is_foreseen);
        let outputs = goes_on.then(|| planned.applied(&state.outputs));
        Ok(RootApplied { outcome, state, unapproved: unapproved.take(), outputs })
    }

    /// A backend that was never set up is set up. No state is ever moved.
    fn open(&mut self, carried: Option<&SavedPlan>) -> Result<Project, Diagnostics> {
        let quietly = ModuleOptions {
            interrupts: Default::default(),
            test_dir: None,
            upgrade: false,
            on_progress: &|_, _, _| {},
            on_installed: &|_, _| {},
        };
        let settings = || self.settings.clone();
        let mut project = match carried {
            Some(saved) => Project::from_saved(settings(), saved, self.sources)?,
            None => Project::open(settings(), self.sources)
                .or_else(|_| Project::open_installing(settings(), &quietly, self.sources))?,
        };
        project.require_files()?;
        if project.state_location().is_err() {
            let options = BackendOptions {
                overrides: &[],
                reconfigure: false,
                migrate: false,
                lock: self.options.lock,
            };
            project.init_backend(&options, self.sources, &Nobody)?;
        }
        Ok(project)
    }

    fn start(
        &mut self,
        operation: &'static str,
        carried: Option<&SavedPlan>,
    ) -> Result<(Run<'m>, PlanOptions), Diagnostics> {
        let mut start = |installs: bool| {
            let mut project = self.open(carried)?;
            let variables = project.variables(self.sources, &mut |_| None)?;
            if installs {
                project.install(&project.read_state()?, &InstallOptions::default(), &|_, _, _| {})?;
            }
            let locking = self.options.lock.map_or(Locking::Unlocked, |wait| Locking::of(operation, wait));
            let mut run = Run::start(project, locking, self.listener, self.interrupts.clone())?;
            run.parallelism = self.options.parallelism;
            Ok((run, PlanOptions { variables, ..self.options.planning.clone() }))
        };
        // Installing checks every package again, which takes long for a large one.
        start(false).or_else(|errors: Diagnostics| {
            if errors.iter().any(|it| it.cause.is_some()) { Err(errors) } else { start(true) }
        })
    }
}
