//! Where a project is, and what surrounds it.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use trueform_address::ProviderSource;
use trueform_os::Env;
use trueform_os::runtime::unblock;
use trueform_plan::Secrets;
use trueform_provider::Factory;
use trueform_value::Value;

use crate::Assignment;
use crate::opening::SeenStates;
use crate::together::Together;
use crate::variables::ReadOnce;

/// Says whether a URL answers with the expected status. An `Err` ends the wait. It may block.
pub type Probe = Arc<dyn Fn(&str, u16) -> Result<bool, String> + Send + Sync>;

/// Files to use in place of the local backend's: `-state`, `-state-out` and `-backup`.
#[derive(Clone, Default, PartialEq)]
pub struct StateFiles {
    pub state: Option<PathBuf>,
    pub out: Option<PathBuf>,
    pub backup: Option<PathBuf>,
}

/// Where a root module without a `backend` block has its state, in place of a local file.
#[derive(Clone)]
pub struct DefaultBackend {
    pub kind: String,
    pub arguments: Value,
    /// Its own, since the run's may lead a provider of the same platform elsewhere.
    pub env: Env,
}

#[derive(Clone)]
pub struct Settings {
    /// What `path.cwd` says.
    pub working_dir: PathBuf,
    /// The root module's directory, absolute, and the variables of the run and of every process that it starts.
    pub env: Env,
    /// Values for the root module's variables. They override the environment and the automatic files.
    pub assignments: Vec<Assignment>,
    /// They are also for other modules, so one for a variable that this one lacks is no mistake.
    pub shares_assignments: bool,
    pub state_files: StateFiles,
    pub default_backend: Option<DefaultBackend>,
    /// These need no installing, and take the place of any plugin with their source.
    pub in_process: Vec<(ProviderSource, Arc<dyn Factory>)>,
    /// In place of a real request.
    pub probe: Option<Probe>,
    /// The sensitive values that runs have met, for masking text that does not pass through the engine.
    pub secrets: Arc<Secrets>,
    pub seen_states: SeenStates,
    pub read_once: Arc<Mutex<ReadOnce>>,
    /// Set where several root modules run together.
    pub together: Option<Together>,
}

impl Settings {
    /// With the process's environment and the built-in providers.
    pub fn new(dir: PathBuf) -> Self {
        let in_process = vec![
            (ProviderSource::terraform(), trueform_provider_builtin::terraform()),
            (ProviderSource::trueform(), trueform_provider_builtin::trueform(dir.clone())),
        ];
        Self {
            working_dir: dir.clone(),
            env: Env::inherited(dir),
            assignments: Vec::new(),
            shares_assignments: false,
            state_files: StateFiles::default(),
            default_backend: None,
            in_process,
            probe: None,
            secrets: Arc::default(),
            seen_states: SeenStates::default(),
            read_once: Arc::default(),
            together: None,
        }
    }

    /// For the root module in `env`'s directory, as if the command had been run there without any variable.
    pub fn of_root(&self, env: Env) -> Self {
        // The built-in providers work in the root's own directory. The others are the embedding program's.
        let mut defaults = Self::new(env.dir.clone());
        defaults.in_process.extend(self.in_process.iter().skip(defaults.in_process.len()).cloned());
        let Self { secrets, probe, read_once, together, .. } = self.clone();
        Self { env, secrets, probe, read_once, together, ..defaults }
    }

    /// An empty variable counts as unset.
    pub fn var(&self, name: &str) -> Option<&OsStr> {
        self.env.var_os(name)
    }

    /// Whether `url` answers with the expected status. An `Err` is a sentence, and ends the wait.
    pub async fn probe(&self, url: &str, status: u16) -> Result<(bool, String), String> {
        let (probe, env) = (self.probe.clone(), self.env.clone());
        let url = url.to_owned();
        let ask = move || match probe {
            Some(probe) => {
                probe(&url, status).map(|is_ready| (is_ready, format!("the probe said {is_ready}")))
            }
            None => trueform_net::probe(&url, status, &env),
        };
        unblock(|| Ok(ask())).await.unwrap_or_else(|_| Err("The probe panicked.".to_owned()))
    }

    pub fn data_dir(&self) -> PathBuf {
        self.env.dir.join(self.var("TF_DATA_DIR").unwrap_or(".terraform".as_ref()))
    }

    /// Not within the data directory, which users delete freely.
    pub(crate) fn journal_dir(&self) -> PathBuf {
        self.env.dir.join(".trueform")
    }

    pub(crate) fn cache_dir(&self) -> Option<PathBuf> {
        let in_home = || Some(PathBuf::from(self.var("HOME")?).join(".cache"));
        Some(self.var("XDG_CACHE_HOME").map(PathBuf::from).or_else(in_home)?.join("trueform"))
    }
}
