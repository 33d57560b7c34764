//! One evaluator for every phase.
//!
//! Each declaration is evaluated once per module instance, as soon as what it needs is done. A
//! [`Phase`] says what becomes of resource instances and root outputs; only those steps are async.

mod activity;
mod addresses;
mod conditions;
mod configurations;
mod declarations;
mod expansion;
mod imports;
mod instances;
mod scope;
mod slots;
mod stop;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use addresses::{resolve_address, static_address};
pub(crate) use conditions::{Guard, check_conditions};
pub(crate) use configurations::provider_hold;
pub(crate) use declarations::{changed_since_plan, stale_plan};
pub(crate) use expansion::{Each, Shape};
use futures_util::StreamExt;
use futures_util::future::{Either, select};
use futures_util::stream::FuturesUnordered;
pub(crate) use imports::{ImportRequest, no_import_target};
pub(crate) use instances::{Member, ModuleInstance};
pub(crate) use scope::{Frame, misplaced};
pub(crate) use stop::{Stop, TaskResult};
use tokio::time::Instant;
use trueform_address::{InstanceAddress, ProviderAddress, Target};
use trueform_config::Output;
use trueform_functions::Environment;
use trueform_plan::Hold;
use trueform_syntax::{Cause, Diagnostic, Diagnostics};
use trueform_value::{Str, Value};

use crate::graph::{Graph, NodeId, ResourceNode, Selected};
use crate::resource::{Instance, Leases, Outages, Paces};
use crate::targets::Targets;
use crate::tasks::{TaskId, Tasks, Upstream};
use crate::{Engine, Interruption};

const TICK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Variables and resources are unknown, and every block has one instance.
    Validate,
    Plan,
    Apply,
    /// Resources are as the state has them, and nothing is checked.
    Inspect,
}

#[derive(Clone)]
pub(crate) enum Task {
    /// Evaluates a declaration in a module instance. For a resource, works out its instances.
    Enter(usize, NodeId),
    Member(usize, NodeId, Rc<Member>),
    /// Gathers a resource's instances into one value.
    Exit(usize, NodeId),
    /// Work that the phase added, under its own number.
    Extra(usize),
    /// Stands between N tasks and M that wait for them.
    Join,
}

pub(crate) trait Phase {
    /// Returns the value that references to the instance get.
    async fn instance(&self, instance: &Instance<'_>) -> TaskResult<(Value, Upstream)>;

    async fn extra(&self, _number: usize, _upstream: Upstream) -> TaskResult {
        Ok(Upstream::default())
    }

    /// The instances of a resource or call are known, and exist as members.
    fn expanded(&self, _module: &ModuleInstance, _node: NodeId) {}

    /// They are not known yet.
    fn deferred(&self, _address: Target, _resource: Option<&ResourceNode>, _hold: &Hold) {}

    /// Whether the plan being applied left them open.
    fn is_deferred(&self, _address: &Target) -> bool {
        false
    }

    /// All that the `action_trigger` blocks of a resource need is done.
    fn triggers(&self, _module: &ModuleInstance, _resource: NodeId, _upstream: &Upstream) {}

    fn root_output(&self, _task: TaskId, _output: &Output, _value: Value, _upstream: &Upstream) {}

    /// Returns the value that references to a child module's output get.
    fn module_output(&self, _module: &ModuleInstance, _node: NodeId, _name: &Str, value: Value) -> Value {
        value
    }

    fn import(&self, _node: NodeId, _to: InstanceAddress, _wanted: ImportRequest) -> TaskResult<()> {
        Ok(())
    }

    /// Called several times a second. `false` keeps new work from starting.
    fn tick(&self) -> bool {
        true
    }
}

pub(crate) struct Walk<'w> {
    pub engine: &'w Engine<'w>,
    pub graph: &'w Graph<'w>,
    pub stage: Stage,
    pub selected: Selected,
    pub tasks: RefCell<Tasks<Task>>,
    /// Failed conditions only warn, where nothing is going to be changed because of them.
    pub lenient: bool,
    /// It gives a verdict on every declared instance, and its plan is never applied.
    pub is_observing: bool,
    /// See [`crate::PlanOptions::keeps_remote_marks`].
    pub keeps_remote_marks: bool,
    pub targets: Targets<'w>,
    pub outages: Outages,
    pub paces: Paces,
    pub leases: Leases,
    pub slots: slots::Permits,
    /// The arguments of each provider configuration, or why they are not known yet.
    configurations: RefCell<HashMap<Arc<ProviderAddress>, Result<Value, Hold>>>,
    findings: conditions::Findings,
    environment: Box<dyn Environment>,
    variables: BTreeMap<Str, Value>,
    modules: RefCell<Vec<Rc<ModuleInstance>>>,
    activities: activity::Activities,
    diagnostics: RefCell<Diagnostics>,
    reported: RefCell<HashSet<Diagnostic>>,
    stopping: Cell<bool>,
    has_asked_providers_to_stop: Cell<bool>,
    counter: expansion::InstanceCounter,
    /// It has passed a limit, so not even an evaluation is begun.
    is_abandoned: Cell<bool>,
}

impl<'w> Walk<'w> {
    pub fn new(
        engine: &'w Engine<'w>,
        graph: &'w Graph<'w>,
        stage: Stage,
        selected: Selected,
        environment: Box<dyn Environment>,
        variables: BTreeMap<Str, Value>,
    ) -> Self {
        let walk = Self {
            engine,
            graph,
            stage,
            selected,
            tasks: RefCell::new(Tasks::new()),
            lenient: false,
            is_observing: false,
            keeps_remote_marks: false,
            targets: Targets::default(),
            outages: Outages::default(),
            paces: Paces::default(),
            leases: Leases::default(),
            slots: slots::Permits::new(engine.parallelism),
            configurations: RefCell::default(),
            findings: conditions::Findings::default(),
            environment,
            variables,
            modules: RefCell::default(),
            activities: activity::Activities::default(),
            diagnostics: RefCell::default(),
            reported: RefCell::default(),
            stopping: Cell::new(false),
            has_asked_providers_to_stop: Cell::new(false),
            counter: expansion::InstanceCounter::default(),
            is_abandoned: Cell::new(false),
        };
        walk.instantiate(0, Default::default(), None);
        walk
    }

    /// Runs every task that can run. It may be called again after more were added.
    pub async fn run(&self, phase: &impl Phase) {
        let (mut queued, mut running) = (VecDeque::new(), FuturesUnordered::new());
        let mut next_tick = Instant::now();
        loop {
            self.run_quick_tasks(phase, &mut queued);
            if Instant::now() >= next_tick {
                if !self.tick(phase).await {
                    break;
                }
                next_tick = Instant::now() + TICK;
            }
            while self.slots.has_room() && self.may_start() {
                let Some((id, task, upstream)) = queued.pop_front() else { break };
                self.slots.take();
                running.push(async move { (id, self.run_slow_task(phase, task, upstream).await) });
            }
            self.slots.is_wanted.set(!queued.is_empty());
            let (freed, next) = (pin!(self.slots.freed.notified()), running.next());
            match tokio::time::timeout_at(next_tick, select(next, freed)).await {
                Ok(Either::Left((Some((id, outcome)), _))) => {
                    self.slots.free();
                    self.finish(id, outcome);
                }
                Ok(Either::Left((None, _))) => break,
                Ok(Either::Right(_)) | Err(_) => {}
            }
        }
        if self.engine.host.interruption() != Interruption::None
            && (!queued.is_empty() || self.stopping.get())
        {
            self.report(self.interrupted());
        }
    }

    /// Whether more objects may be read at once than there are slots.
    pub fn widens(&self) -> bool {
        self.stage == Stage::Plan && self.engine.most_reads > self.engine.parallelism
    }

    /// Counts an instance's arguments towards the limit for all of them.
    pub fn count_size(&self, config: &Value) -> TaskResult<()> {
        let once =
            |error: Diagnostic| if self.is_abandoned.replace(true) { Stop::Reported } else { error.into() };
        self.counter.add_size(config.size()).map_err(once)
    }

    pub fn may_start(&self) -> bool {
        !self.stopping.get()
            && !self.is_abandoned.get()
            && self.engine.host.interruption() == Interruption::None
    }

    fn run_quick_tasks(&self, phase: &impl Phase, queued: &mut VecDeque<(TaskId, Task, Upstream)>) {
        while !self.is_abandoned.get() {
            let Some((id, task, mut upstream)) = self.tasks.borrow_mut().next() else { return };
            match task {
                Task::Enter(module, node) if self.selected.walks(node) => {
                    let module = self.module(module);
                    let from_roots = module.upstream_roots(self.graph, node);
                    upstream.absorb(&from_roots);
                    let mut result = self.enter(phase, &module, node, &upstream);
                    result.iter_mut().for_each(|own| own.absorb(&from_roots));
                    self.finish(id, result);
                }
                Task::Exit(module, node) if self.selected.walks(node) => {
                    self.module(module).gather(self.graph, node);
                    self.finish(id, Ok(Upstream::default()));
                }
                Task::Member(..) | Task::Extra(_) => queued.push_back((id, task, upstream)),
                _ => self.finish(id, Ok(Upstream::default())),
            }
        }
    }

    async fn run_slow_task(&self, phase: &impl Phase, task: Task, upstream: Upstream) -> TaskResult {
        let (module, node, member) = match task {
            Task::Member(module, node, member) => (self.module(module), node, member),
            Task::Extra(number) => return phase.extra(number, upstream).await,
            _ => return Ok(Upstream::default()),
        };
        let Some(resource) = self.graph.resource(node) else { return Ok(Upstream::default()) };
        let provider = self.provider_of(&module, resource, &member, &upstream)?;
        let instance =
            Instance { walk: self, module: &module, resource, member: &member, provider, upstream };
        let (value, own) = phase.instance(&instance).await.map_err(|stop| instance.blame(stop))?;
        let _ = member.value.set(value);
        Ok(own)
    }

    /// Returns whether to go on waiting for what is running.
    async fn tick(&self, phase: &impl Phase) -> bool {
        let interruption = self.engine.host.interruption();
        if interruption >= Interruption::Stop && !self.has_asked_providers_to_stop.replace(true) {
            self.stopping.set(true);
            // A provider that hangs must not keep a second interrupt from being seen.
            let _ = tokio::time::timeout(Duration::from_secs(1), self.engine.providers.interrupt()).await;
        }
        self.renew_leases().await;
        self.activities.report_slow(self.engine.host);
        if !phase.tick() {
            self.stopping.set(true);
        }
        interruption != Interruption::Abandon
    }

    fn interrupted(&self) -> Diagnostic {
        let detail = match (self.stage, self.activities.unfinished().join(", ")) {
            (Stage::Apply, open) if open.is_empty() => {
                "What was done is recorded. Apply again to do the rest.".to_owned()
            }
            (Stage::Apply, open) => {
                format!("These were under way and may not be recorded: {open}. Check them, then apply again.")
            }
            _ => "Nothing was changed.".to_owned(),
        };
        Diagnostic::error("Interrupted", detail).because(Cause::Interrupted)
    }

    fn finish(&self, id: TaskId, result: TaskResult) {
        self.tasks.borrow_mut().finish(id, result.as_ref().ok());
        match result {
            Err(Stop::Failed(errors)) => self.report_all(errors),
            Err(Stop::Interrupted) => self.stopping.set(true),
            _ => {}
        }
    }

    pub fn report_all(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        diagnostics.into_iter().for_each(|diagnostic| self.report(diagnostic));
    }

    /// Keeps a diagnostic, unless it repeats one. Many instances tend to share one mistake.
    pub fn report(&self, diagnostic: Diagnostic) {
        let mut identity = diagnostic.clone();
        if !diagnostic.is_error() {
            identity.address = None;
        }
        if self.reported.borrow_mut().insert(identity) {
            let summary = self.engine.mask(&diagnostic.summary);
            let detail = self.engine.mask(&diagnostic.detail);
            self.diagnostics.borrow_mut().push(Diagnostic { summary, detail, ..diagnostic });
        }
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.borrow().iter().any(Diagnostic::is_error)
    }

    /// In the order of their places, whichever task was quicker.
    pub fn take_diagnostics(&self) -> Diagnostics {
        let mut diagnostics = self.diagnostics.take();
        diagnostics.sort_by_key(|it| (it.is_error(), it.span));
        diagnostics
    }
}
