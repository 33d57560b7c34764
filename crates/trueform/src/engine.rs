//! An engine, and its settings.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trueform_engine::Refresh;
use trueform_project::Probe;
use trueform_project::storage::LockWait;
use trueform_provider::{Factory, ProviderDiagnostic};

use crate::provider::adapter::ResourceType;
use crate::provider::{Failure, Provider};
use crate::{Backend, Cancel, Event, PlanOutcome, SharedProviders, blocking};

type Callback<Argument, Response = ()> = Arc<dyn Fn(&Argument) -> Response + Send + Sync>;

/// A provider with its address, or else why its schema was refused.
type SdkProvider = Result<(String, Arc<dyn Factory>), ProviderDiagnostic>;

/// The value of an input variable.
#[derive(Clone)]
pub(crate) enum Given {
    Json(Value),
    Text(String),
}

/// What a plan aims at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Make the objects match the configuration.
    #[default]
    Normal,
    /// Delete every recorded object, as `-destroy` does.
    Destroy,
    /// Make the state match the objects, and change none of them, as `-refresh-only` does.
    RefreshOnly,
}

/// The engine for one root module.
///
/// It holds only settings, and is cheap to clone. Each verb reads the configuration afresh, locks the
/// state, and blocks until it is done. An address or value that is invalid fails the verb before anything
/// is changed. Callbacks run on the engine's threads; a panic in `on_event`, `approve`, a confirmation
/// or the engine's own use of `log` ends the run and reaches the caller.
#[derive(Clone)]
pub struct Engine {
    pub(crate) dir: PathBuf,
    pub(crate) types: BTreeMap<String, ResourceType>,
    pub(crate) sdk_providers: Vec<SdkProvider>,
    pub(crate) env: Option<BTreeMap<OsString, OsString>>,
    pub(crate) probe: Option<Probe>,
    pub(crate) log: Callback<str>,
    pub(crate) on_event: Callback<Event>,
    pub(crate) approve: Option<Callback<PlanOutcome, bool>>,
    pub(crate) variables: BTreeMap<String, Given>,
    pub(crate) var_files: Vec<PathBuf>,
    pub(crate) workspace: Option<String>,
    /// Each is `NAME=VALUE` or a file.
    pub(crate) backend_config: Vec<String>,
    pub(crate) default_backend: Option<Backend>,
    pub(crate) shared_providers: Option<SharedProviders>,
    pub(crate) cancel: Cancel,
    pub(crate) lock: bool,
    pub(crate) lock_timeout: Duration,
    pub(crate) mode: Mode,
    pub(crate) refresh: Refresh,
    pub(crate) replace: Vec<String>,
    pub(crate) strict: bool,
    pub(crate) targets: Vec<String>,
    pub(crate) excludes: Vec<String>,
    pub(crate) parallelism: Option<usize>,
    pub(crate) adopt: Vec<String>,
    pub(crate) adopt_all: bool,
    pub(crate) rebind: bool,
    pub(crate) accept_absent: Vec<String>,
    pub(crate) accept_all_absent: bool,
    pub(crate) unprotect: Vec<String>,
}

/// # Settings
impl Engine {
    /// For the `.tf` and `.trueform.hcl` files in `dir`.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            types: BTreeMap::new(),
            sdk_providers: Vec::new(),
            env: None,
            probe: None,
            // A closed pipe is no reason to abandon an apply.
            log: Arc::new(|line| drop(writeln!(std::io::stdout(), "{line}"))),
            on_event: Arc::new(|_| ()),
            approve: None,
            variables: BTreeMap::new(),
            var_files: Vec::new(),
            workspace: None,
            backend_config: Vec::new(),
            default_backend: None,
            shared_providers: None,
            cancel: Cancel::new(),
            lock: true,
            lock_timeout: Duration::ZERO,
            mode: Mode::Normal,
            refresh: Refresh::All,
            replace: Vec::new(),
            strict: false,
            targets: Vec::new(),
            excludes: Vec::new(),
            parallelism: None,
            adopt: Vec::new(),
            adopt_all: false,
            rebind: false,
            accept_absent: Vec::new(),
            accept_all_absent: false,
            unprotect: Vec::new(),
        }
    }

    /// Adds a resource type.
    ///
    /// `acme_thing` belongs to the provider `acme`, which then has just the types given here, in the place
    /// of any plugin. It needs no installing, no `provider` block and no entry in `required_providers`.
    #[must_use]
    pub fn provider(mut self, type_name: impl Into<String>, provider: impl Provider) -> Self {
        self.types.insert(type_name.into(), ResourceType::new(provider));
        self
    }

    /// Runs a provider that was written with the [SDK](crate::sdk) in this process, in the place of its plugin.
    ///
    /// The configuration names it in `required_providers` as usual. It needs no installing.
    #[must_use]
    pub fn sdk_provider<C: Send + Sync + 'static>(mut self, provider: crate::sdk::Provider<C>) -> Self {
        self.sdk_providers.push(crate::sdk::host::factory(provider));
        self
    }

    /// Takes the place of the process's environment: for `TF_VAR_` variables, and for providers and provisioners.
    #[must_use]
    pub fn env(
        self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        Self {
            env: Some(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()),
            ..self
        }
    }

    /// Says whether a gate's URL is ready, given the expected status. It may block. A failure ends the wait.
    ///
    /// The default is a GET of at most 10 seconds that follows redirects. It passes on the expected status
    /// or on any below 400, and takes a connection error for "not yet".
    #[must_use]
    pub fn probe(self, probe: impl Fn(&str, u16) -> Result<bool, Failure> + Send + Sync + 'static) -> Self {
        let probe = move |url: &str, status| {
            let answer = blocking::guard(|| probe(url, status))
                .map_err(|panic| format!("The probe panicked: {panic}"))?;
            answer.map_err(|failure| blocking::describe(&*failure))
        };
        Self { probe: Some(Arc::new(probe)), ..self }
    }

    /// Receives progress, warnings and the providers' text, a line at a time. The default is standard output.
    #[must_use]
    pub fn log(self, log: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { log: Arc::new(log), ..self }
    }

    /// Receives each event as it happens. The run waits for it.
    #[must_use]
    pub fn on_event(self, sink: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { on_event: Arc::new(sink), ..self }
    }

    /// Says whether a round's plan may be applied, if it changes anything. By default all may.
    #[must_use]
    pub fn approve(self, approve: impl Fn(&PlanOutcome) -> bool + Send + Sync + 'static) -> Self {
        Self { approve: Some(Arc::new(approve)), ..self }
    }

    /// Sets an input variable, over any value from `env` or a `.tfvars` file.
    #[must_use]
    pub fn variable(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.variables.insert(name.into(), Given::Json(value.into()));
        self
    }

    /// The same as `-var` does it: the text is an expression if the variable's type is a collection or an object.
    #[must_use]
    pub fn variable_text(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.variables.insert(name.into(), Given::Text(text.into()));
        self
    }

    /// Reads variables from a file, as `-var-file` does. A relative path starts at the engine's directory.
    /// A later file overrides an earlier one, and [`variable`](Self::variable) overrides them all.
    #[must_use]
    pub fn var_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.var_files.push(path.into());
        self
    }

    /// Sets an argument of the `backend` block for [`init`](Self::init), as `-backend-config=NAME=VALUE` does.
    /// `init` records it in the data directory, in clear, and the other verbs find it there.
    #[must_use]
    pub fn backend_config(mut self, name: &str, value: &str) -> Self {
        self.backend_config.push(format!("{name}={value}"));
        self
    }

    /// Likewise, the arguments in a file. Of two values for one argument, the later wins.
    #[must_use]
    pub fn backend_config_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.backend_config.push(path.into().to_string_lossy().into_owned());
        self
    }

    /// Lets `cancel` stop this engine's runs.
    #[must_use]
    pub fn cancel_with(self, cancel: &Cancel) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    /// Whether to heed and take the state's lock, which is the default. Without it, two runs at once may lose
    /// each other's changes.
    #[must_use]
    pub fn lock(self, lock: bool) -> Self {
        Self { lock, ..self }
    }

    /// How long to wait while another run holds the lock. By default a run fails at once.
    #[must_use]
    pub fn lock_timeout(self, lock_timeout: Duration) -> Self {
        Self { lock_timeout, ..self }
    }

    pub(crate) fn lock_wait(&self) -> LockWait {
        self.lock.then_some(self.lock_timeout)
    }

    /// Whether to change nothing while there is any hole.
    #[must_use]
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Limits runs to the given resources and modules, and what they depend on. Such a run finds no orphans.
    #[must_use]
    pub fn target(mut self, address: impl Into<String>) -> Self {
        self.targets.push(address.into());
        self
    }

    /// Leaves out the given resources and modules, and what depends on them. It cannot be combined with
    /// [`target`](Self::target).
    #[must_use]
    pub fn exclude(mut self, address: impl Into<String>) -> Self {
        self.excludes.push(address.into());
        self
    }

    /// How many objects are read or changed at a time. The default is 10, and 0 counts as 1.
    #[must_use]
    pub fn parallelism(self, limit: usize) -> Self {
        Self { parallelism: Some(limit), ..self }
    }
}

/// # Settings for planning
///
/// These shape `plan`, `save_plan`, `apply` and `destroy`. `observe` and `orphans` do not heed them, and
/// `reconcile` and `prune` refuse them.
impl Engine {
    /// What to aim at.
    #[must_use]
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Whether to read the recorded objects first, which is the default. Otherwise the state is taken at its word.
    #[must_use]
    pub fn refresh(self, refresh: bool) -> Self {
        Self { refresh: if refresh { Refresh::All } else { Refresh::Nothing }, ..self }
    }

    /// Reads only the objects that a plan would change, their neighbours, and the `budget` objects that have gone
    /// unread longest. [`PlanOutcome::unread`](crate::PlanOutcome::unread) names the rest.
    #[must_use]
    pub fn refresh_changed(self, budget: usize) -> Self {
        Self { refresh: Refresh::changed(budget), ..self }
    }

    /// Replaces this instance, even if nothing calls for that. It works only in [`Mode::Normal`].
    #[must_use]
    pub fn replace(mut self, address: impl Into<String>) -> Self {
        self.replace.push(address.into());
        self
    }
}

/// # Ways out
///
/// Each is your word on something that the engine will not guess. Give it to a clone that is used once.
impl Engine {
    /// Takes over an object that exists under the name that this address declares, and has no record.
    #[must_use]
    pub fn adopt(mut self, address: impl Into<String>) -> Self {
        self.adopt.push(address.into());
        self
    }

    /// Takes over every such object.
    #[must_use]
    pub fn adopt_all(self) -> Self {
        Self { adopt_all: true, ..self }
    }

    /// Accepts the account or cluster that each provider leads to now, though another is recorded.
    #[must_use]
    pub fn rebind(self) -> Self {
        Self { rebind: true, ..self }
    }

    /// Takes the object at this address for gone, though that could not be observed.
    #[must_use]
    pub fn accept_absent(mut self, address: impl Into<String>) -> Self {
        self.accept_absent.push(address.into());
        self
    }

    /// Takes for gone every object that reads as missing, also from a target in doubt, and every interrupted
    /// create that cannot be looked up.
    #[must_use]
    pub fn accept_all_absent(self) -> Self {
        Self { accept_all_absent: true, ..self }
    }

    /// Lets this object be deleted, though it had `prevent_destroy` when its block was removed.
    #[must_use]
    pub fn unprotect(mut self, address: impl Into<String>) -> Self {
        self.unprotect.push(address.into());
        self
    }
}

/// Without `env` and the variables, which hold secrets.
impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let types = Vec::from_iter(self.types.keys());
        f.debug_struct("Engine").field("dir", &self.dir).field("types", &types).finish_non_exhaustive()
    }
}
