//! The engine's way to the outside, apart from providers.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use trueform_address::InstanceAddress;
use trueform_functions::Environment;
use trueform_plan::{Event, Progress, RootOutputs};
use trueform_state::{Entry, State};
use trueform_syntax::Diagnostic;
use trueform_value::Value;

#[async_trait(?Send)]
pub trait Host {
    /// Files and clocks for functions. Validation has no plan time.
    fn environment(&self, plan_time: Option<SystemTime>, applying: bool) -> Box<dyn Environment>;

    /// The absolute path of `path.cwd`.
    fn working_dir(&self) -> &str;

    /// The root module's directory, absolute.
    fn root_dir(&self) -> &str;

    fn workspace(&self) -> &str;

    fn has_several_workspaces(&self) -> bool;

    /// Events cost something to make, so they are made only on demand.
    fn event(&self, event: &dyn Fn() -> Event);

    fn progress(&self, progress: &Progress);

    /// Stores a snapshot during an apply. After a failure no new change starts.
    fn save(&self, state: &State) -> Result<(), String>;

    /// How long an apply goes between snapshots.
    fn snapshot_interval(&self) -> Duration;

    /// Appends to the log that follows the last snapshot. If they are urgent, the backend has these entries and all
    /// before them once this returns. After a failure no new change starts.
    fn log(&self, entries: &[Entry], is_urgent: bool) -> Result<(), String>;

    /// An `Err` if the backend has no room for a state of this size. It is made only if there is a limit.
    fn check_room(&self, state: &dyn Fn() -> State) -> Result<(), String>;

    /// Whether `url` is ready, and its answer in a few words. An `Err` ends the wait.
    async fn probe(&self, url: &str, expected_status: u16) -> Result<(bool, String), String>;

    /// For a `terraform_remote_state`, where root modules are planned together: the planned outputs of the root whose
    /// state it reads, or else that state's sensitive ones.
    async fn root_outputs(
        &self,
        _address: &InstanceAddress,
        _arguments: &Value,
    ) -> Result<Option<Arc<RootOutputs>>, Diagnostic> {
        Ok(None)
    }

    fn interruption(&self) -> Interruption;

    /// Runs a provisioner's command, and hands over each line that it prints.
    async fn run(&self, command: &Command, on_line: &dyn for<'l> Fn(&'l str)) -> Result<(), String>;

    /// The same for a provisioner that works on another machine.
    async fn run_remotely(
        &self,
        _connection: &Connection,
        _steps: &[RemoteStep],
        _on_line: &dyn for<'l> Fn(&'l str),
    ) -> Result<(), String> {
        Err("No connection can be made from here".to_owned())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interruption {
    None,
    /// Start nothing new, and let what is under way finish.
    Drain,
    /// Start nothing new, ask providers to stop, and record what they answer.
    Stop,
    /// Do not wait for them.
    Abandon,
}

#[derive(Clone, Debug)]
pub struct Command {
    /// The program first.
    pub words: Vec<String>,
    /// From the root module's directory.
    pub dir: Option<String>,
    pub env: Vec<(String, String)>,
}

/// A `connection` block, with its defaults filled in.
pub struct Connection {
    pub target: Login,
    pub bastion: Option<Login>,
    /// How long to go on trying to connect.
    pub timeout: Duration,
    /// By default it is used if there is one.
    pub uses_agent: Option<bool>,
    pub agent_identity: Option<String>,
    /// Where a script is put, with `%RAND%` for a random number.
    pub script_path: String,
}

pub struct Login {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Option<String>,
    pub private_key: Option<String>,
    pub certificate: Option<String>,
    /// The server's key, or that of its authority. Without one, any server is accepted.
    pub host_key: Option<String>,
}

pub enum RemoteStep {
    Script(Content),
    Upload { content: Content, destination: String },
}

pub enum Content {
    Text(String),
    /// From the root module's directory.
    Path(String),
}
