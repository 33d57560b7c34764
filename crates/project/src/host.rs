//! The engine's host on this machine.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use trueform_address::InstanceAddress;
use trueform_engine::{Command, Connection, Host, Interruption, RemoteStep};
use trueform_functions::Environment;
use trueform_os::runtime::unblock;
use trueform_plan::{Event, Progress, RootOutputs, Stage};
use trueform_state::{Entry, State};
use trueform_state_store::{OpenState, StoreError};
use trueform_syntax::Diagnostic;
use trueform_value::Value;

use crate::machine::Machine;
use crate::storage::{StateId, explain};
use crate::terraform::remote_state;
use crate::{Project, command, ssh};

/// Whoever follows a run.
pub trait Listener {
    /// Events cost something to make, so they are made only on demand.
    fn event(&self, event: &dyn Fn() -> Event);

    fn progress(&self, progress: &Progress);
}

/// Follows nothing.
pub struct Silence;

impl Listener for Silence {
    fn event(&self, _event: &dyn Fn() -> Event) {}

    fn progress(&self, _progress: &Progress) {}
}

/// Counts the requests to stop. Clones share the count.
#[derive(Clone, Debug, Default)]
pub struct Interrupts {
    count: Arc<AtomicUsize>,
    ignored: usize,
    is_draining: Arc<AtomicBool>,
}

impl Interrupts {
    /// For the work that follows a request to stop: only a second request counts.
    #[must_use]
    pub fn after_first(&self) -> Self {
        Self { ignored: 1, ..self.clone() }
    }

    pub fn raise(&self) -> Interruption {
        self.count.fetch_add(1, Ordering::SeqCst);
        self.level()
    }

    /// Unless it is there already.
    pub fn raise_to(&self, level: Interruption) {
        let count = match level {
            Interruption::None => 0,
            Interruption::Drain => return self.is_draining.store(true, Ordering::SeqCst),
            Interruption::Stop => 1,
            Interruption::Abandon => 2,
        };
        self.count.fetch_max(count + self.ignored, Ordering::SeqCst);
    }

    pub fn is_raised(&self) -> bool {
        self.level() != Interruption::None
    }

    /// Returns `false` as soon as there is a request.
    pub fn sleep(&self, length: Duration) -> bool {
        let _ = trueform_os::runtime::block_on_within(length, self.raised());
        !self.is_raised()
    }

    /// Ends at the first request to stop, with the words for a program that is stopped because of it.
    pub(crate) async fn raised(&self) -> String {
        while self.level() < Interruption::Stop {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        "it was interrupted".to_owned()
    }

    pub fn level(&self) -> Interruption {
        match self.count.load(Ordering::SeqCst).saturating_sub(self.ignored) {
            0 if self.ignored == 0 && self.is_draining.load(Ordering::SeqCst) => Interruption::Drain,
            0 => Interruption::None,
            1 => Interruption::Stop,
            _ => Interruption::Abandon,
        }
    }
}

pub(crate) struct LocalHost<'l> {
    pub project: Project,
    pub working_dir: String,
    pub root_dir: String,
    /// The listener hears nothing meanwhile.
    pub is_quiet: Cell<bool>,
    /// Validation has no state.
    pub opened: RefCell<Option<OpenState>>,
    /// A test's state, in place of one that is stored.
    pub in_memory: RefCell<Option<State>>,
    pub listener: &'l dyn Listener,
    pub interrupts: Interrupts,
}

impl LocalHost<'_> {
    pub fn check_lock(&self) -> Result<(), StoreError> {
        self.opened.borrow().iter().try_for_each(OpenState::check_lock)
    }

    /// Whether a change could be recorded: the lock is held, and the key to encrypt with is at hand.
    pub fn check_writable(&self) -> Result<(), Diagnostic> {
        self.check_lock()
            .and_then(|()| self.opened.borrow().iter().try_for_each(OpenState::prepare_key))
            .map_err(explain)
    }

    /// Stores the state that a command ends with.
    pub fn finish(&self, state: &State) -> Result<(), Diagnostic> {
        self.in_memory.borrow_mut().iter_mut().for_each(|own| own.clone_from(state));
        self.write(|opened| opened.save(state))
    }

    fn write(&self, write: impl FnOnce(&mut OpenState) -> Result<(), StoreError>) -> Result<(), Diagnostic> {
        if self.in_memory.borrow().is_some() {
            return Ok(());
        }
        let mut opened = self.opened.borrow_mut();
        let opened = opened.as_mut().ok_or_else(|| Diagnostic::error("Cannot save", "No state is open."))?;
        write(opened).map(|()| self.project.settings.seen_states.note(opened)).map_err(explain)
    }
}

#[async_trait(?Send)]
impl Host for LocalHost<'_> {
    fn environment(&self, plan_time: Option<SystemTime>, applying: bool) -> Box<dyn Environment> {
        Box::new(Machine::new(&self.project.settings.env, plan_time, applying))
    }

    fn working_dir(&self) -> &str {
        &self.working_dir
    }

    fn root_dir(&self) -> &str {
        &self.root_dir
    }

    fn has_several_workspaces(&self) -> bool {
        self.project.has_several_workspaces()
    }

    fn workspace(&self) -> &str {
        &self.project.workspace
    }

    fn event(&self, event: &dyn Fn() -> Event) {
        if !self.is_quiet.get() {
            self.listener.event(event);
        }
    }

    fn progress(&self, progress: &Progress) {
        if !self.is_quiet.get() || matches!(progress.stage, Stage::Still(_)) {
            self.listener.progress(progress);
        }
    }

    fn save(&self, state: &State) -> Result<(), String> {
        self.write(|opened| opened.checkpoint(state)).map_err(|error| error.detail)
    }

    fn snapshot_interval(&self) -> Duration {
        self.opened.borrow().as_ref().map_or(Duration::MAX, OpenState::snapshot_interval)
    }

    fn log(&self, entries: &[Entry], is_urgent: bool) -> Result<(), String> {
        self.write(|opened| opened.log(entries, is_urgent)).map_err(|error| error.detail)
    }

    fn check_room(&self, state: &dyn Fn() -> State) -> Result<(), String> {
        self.write(|opened| opened.check_room(state)).map_err(|error| error.detail)
    }

    async fn probe(&self, url: &str, expected_status: u16) -> Result<(bool, String), String> {
        self.project.settings.probe(url, expected_status).await
    }

    async fn root_outputs(
        &self,
        address: &InstanceAddress,
        arguments: &Value,
    ) -> Result<Option<Arc<RootOutputs>>, Diagnostic> {
        let settings = &self.project.settings;
        let Some((together, state)) =
            settings.together.as_ref().zip(StateId::of_remote_state(arguments, settings))
        else {
            return Ok(None);
        };
        let planned = (together.outputs_of)(&state)?;
        if planned.as_ref().is_some_and(|outputs| !outputs.is_pending()) {
            return Ok(planned);
        }
        let (states, own, arguments) = (self.project.remote_states(), address.clone(), arguments.clone());
        let stored = unblock(move || Ok(remote_state::read_state(&states, &own, &arguments))).await;
        match (planned, stored) {
            // The apply is going to read it, after the other root has been changed.
            (Some(_), Ok(Err(problem))) => {
                Err(Diagnostic::error(problem.summary, format!("{address}: {}", problem.detail)))
            }
            (None, Ok(Ok(Some(state)))) => Ok(RootOutputs::secrets_of(&state).map(Arc::new)),
            (planned, _) => Ok(planned),
        }
    }

    /// A run without its lock stops as if it had been asked to.
    fn interruption(&self) -> Interruption {
        match self.interrupts.level() {
            Interruption::None | Interruption::Drain if self.check_lock().is_err() => Interruption::Stop,
            level => level,
        }
    }

    async fn run(&self, command: &Command, on_line: &dyn for<'l> Fn(&'l str)) -> Result<(), String> {
        command::run(command, &self.project.settings, &self.interrupts, on_line).await
    }

    async fn run_remotely(
        &self,
        connection: &Connection,
        steps: &[RemoteStep],
        on_line: &dyn for<'l> Fn(&'l str),
    ) -> Result<(), String> {
        ssh::run(connection, steps, (&self.project.settings, &self.interrupts), on_line).await
    }
}
