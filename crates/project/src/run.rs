//! One run: the state, locked, and the providers, started as needed. Dropping it ends both.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use trueform_address::ProviderSource;
use trueform_engine::{Applied, Decoded, Engine, Host, Interruption, PlanOptions, Providers};
use trueform_plan::{Event, Orphan, Plan, Pruned, SavedPlan};
use trueform_state::State;
use trueform_store::{LocalState, StoreError, write_atomically};
use trueform_syntax::{Diagnostic, Diagnostics};
use trueform_value::{Str, Value};

use crate::host::LocalHost;
use crate::{Interrupts, Listener, Project};

#[derive(Clone, Copy, Debug)]
pub enum Locking {
    /// The state is not even read.
    NoState,
    Unlocked,
    /// For an operation of this name, after waiting up to this long.
    Locked(&'static str, Duration),
}

pub struct Run<'l> {
    pub parallelism: usize,
    pub(crate) host: LocalHost<'l>,
    locking: Locking,
    pub(crate) providers: Providers,
    versions: BTreeMap<ProviderSource, String>,
    pub(crate) runtime: tokio::runtime::Runtime,
}

impl<'l> Run<'l> {
    pub fn start(
        mut project: Project,
        locking: Locking,
        listener: &'l dyn Listener,
        interrupts: Interrupts,
    ) -> Result<Self, Diagnostics> {
        let store = open_state(&project, locking, &interrupts)?;
        let found = project.find_providers(store.as_ref().map_or(&State::default(), LocalState::state))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let working_dir = project.settings.working_dir.to_string_lossy().into_owned();
        let root_dir = project.settings.dir.to_string_lossy().into_owned();
        if let Some(count) = store.as_ref().map(LocalState::recovered).filter(|count| *count > 0) {
            let detail = format!(
                "It ended before it had saved the state. {count} entries of its journal were replayed."
            );
            project.warnings.push(Diagnostic::warning("Recovered from an interrupted run", detail));
        }
        Ok(Self {
            locking,
            parallelism: 10,
            host: LocalHost {
                project,
                working_dir,
                root_dir,
                is_quiet: Cell::new(false),
                store: RefCell::new(store),
                listener,
                interrupts,
            },
            providers: Providers::new(found.factories),
            versions: found.versions,
            runtime: runtime.map_err(|error| Diagnostic::error("Cannot start", format!("{error}.")))?,
        })
    }

    pub(crate) fn engine(&self) -> Engine<'_> {
        Engine::new(&self.host.project.config, &self.providers, &self.host, self.parallelism)
            .sharing(self.host.project.settings.secrets.clone())
    }

    /// Those from opening the project and finding its providers.
    pub fn take_warnings(&mut self) -> Diagnostics {
        std::mem::take(&mut self.host.project.warnings)
    }

    pub fn with_state<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(self.host.store.borrow().as_ref().map_or(&State::default(), LocalState::state))
    }

    pub fn validate(&self) -> Diagnostics {
        self.runtime.block_on(self.engine().validate())
    }

    pub fn plan(&self, options: &PlanOptions) -> (Option<Plan>, Diagnostics) {
        self.with_state(|state| self.runtime.block_on(self.engine().plan(state, options)))
    }

    pub fn decode(&self, state: &State) -> Result<Decoded, Diagnostics> {
        self.runtime.block_on(self.engine().decode(state))
    }

    pub fn to_saved(&self, plan: Plan, strict: bool) -> SavedPlan {
        SavedPlan {
            configuration: self.host.project.config.snapshot.clone(),
            providers: self.versions.clone(),
            strict,
            plan,
        }
    }

    /// A saved plan holds only for the state and the providers that it was made with.
    pub fn check_current(&self, saved: &SavedPlan) -> Result<(), Diagnostic> {
        let stale = |cause: String| {
            Err(Diagnostic::error("Saved plan is stale", format!("{cause} since it was made. Plan again.")))
        };
        if self.with_state(|state| (&state.lineage, state.serial) != (&saved.plan.base.0, saved.plan.base.1))
        {
            return stale("The state has changed".to_owned());
        }
        match saved
            .providers
            .iter()
            .find(|(source, version)| self.versions.get(source).is_some_and(|now| now != *version))
        {
            Some((source, _)) => stale(format!("The version of {source} has changed")),
            None => Ok(()),
        }
    }

    /// Applies, and stores the result whatever went wrong. An `Err` means that nothing was changed.
    pub fn apply(&self, plan: &Plan, given: &BTreeMap<Str, Value>) -> Result<Applied, Diagnostics> {
        let mut applied = self.runtime.block_on(self.engine().apply(plan, given))?;
        if let Err(problem) = self.host.save(&applied.state) {
            applied.diagnostics.push(Diagnostic::error(
                "Failed to save state",
                format!("{problem} {}", self.rescue(&applied.state)),
            ));
        }
        Ok(applied)
    }

    /// Puts a state that its backend refused wherever there is room, and says where.
    fn rescue(&self, state: &State) -> String {
        let (lineage, serial) = self.with_state(|last| (last.lineage.clone(), last.serial.saturating_add(1)));
        let text = trueform_state::encode(&State { lineage, serial, ..state.clone() });
        let project = &self.host.project;
        let places = [
            project.settings.dir.join("errored.tfstate"),
            std::env::temp_dir().join(format!("errored-{}.tfstate", std::process::id())),
        ];
        match places.iter().find(|place| text.as_ref().is_ok_and(|text| write_atomically(place, text.as_bytes()).is_ok())) {
            Some(place) => format!("What was done is recorded in {}. Move it to {} before the next run.", place.display(), project.state_path().display()),
            None => "No copy could be written either. Import the objects that were created above before the next run.".to_owned(),
        }
    }

    pub(crate) fn delete_orphans(
        &self,
        plan: &Plan,
        orphans: &[Orphan],
        given: &BTreeMap<Str, Value>,
    ) -> (Pruned, Diagnostics) {
        self.runtime.block_on(self.engine().prune(plan, orphans, given))
    }

    pub(crate) fn announce(&self, event: Event) {
        self.host.event(&|| event.clone());
    }

    pub(crate) fn quietly<T>(&self, work: impl FnOnce() -> T) -> T {
        self.host.is_quiet.set(true);
        let result = work();
        self.host.is_quiet.set(false);
        result
    }

    /// Lets go of the state for a while, then locks and reads it again. Providers keep running if they
    /// are to stay `warm`. Returns `false` once interrupted.
    pub fn pause(&self, length: Duration, warm: bool) -> Result<bool, Diagnostic> {
        self.host.store.take();
        if !warm {
            self.runtime.block_on(self.providers.close());
        }
        let began = Instant::now();
        while began.elapsed() < length && !self.is_interrupted() {
            std::thread::sleep(length.saturating_sub(began.elapsed()).min(Duration::from_millis(50)));
        }
        if !self.is_interrupted() {
            self.host.store.replace(open_state(&self.host.project, self.locking, &self.host.interrupts)?);
        }
        Ok(!self.is_interrupted())
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.host.interrupts.level() != Interruption::None
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.runtime.block_on(self.providers.close());
    }
}

impl Project {
    /// Changes the state under its lock, without any provider.
    pub fn edit_state<T>(
        &self,
        patience: Duration,
        edit: impl FnOnce(&mut State) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        let mut store =
            open_state(self, Locking::Locked("OperationTypeState", patience), &Interrupts::default())?;
        let mut state = store.as_ref().map(LocalState::state).cloned().unwrap_or_default();
        let result = edit(&mut state)?;
        let saved = store.iter_mut().try_for_each(|store| store.save(&state));
        saved.map(|()| result).map_err(|error| Diagnostic::error("Failed to save state", error.to_string()))
    }
}

fn open_state(
    project: &Project,
    locking: Locking,
    interrupts: &Interrupts,
) -> Result<Option<LocalState>, Diagnostic> {
    let (path, journal_dir) = (project.state_path(), project.settings.journal_dir());
    let opened = match locking {
        Locking::NoState => return Ok(None),
        Locking::Unlocked => project.check_backend().map(|()| LocalState::open(&path, Some(&journal_dir)))?,
        Locking::Locked(operation, patience) => {
            project.check_backend()?;
            LocalState::open_locked(&path, &journal_dir, operation, patience, &|| {
                interrupts.level() != Interruption::None
            })
        }
    };
    opened.map(Some).map_err(|error| {
        let is_lock = matches!(error, StoreError::Locked { .. } | StoreError::Unlockable { .. });
        Diagnostic::error(
            if is_lock { "Error acquiring the state lock" } else { "Cannot read the state" },
            error.to_string(),
        )
    })
}
