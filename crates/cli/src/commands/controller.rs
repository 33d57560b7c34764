//! The flags of `controller`. The controller itself is built on the public library, which this crate cannot use.

use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use trueform_syntax::Diagnostic;

use super::CommandResult;
use crate::Status;
use crate::flags::duration;

/// Runs until it is told to stop. An `Err` is whole sentences.
pub type Controller = fn(ControllerFlags) -> Result<(), String>;

#[derive(Args)]
pub struct ControllerFlags {
    /// Print the definition of the RootModule resource, and exit
    #[arg(long)]
    pub print_crd: bool,
    /// A namespace to serve; give it once for each
    #[arg(long = "namespace", value_name = "NAME", required_unless_present = "print_crd")]
    pub namespaces: Vec<String>,
    /// How many root modules to run at once
    #[arg(long, default_value = "10", value_name = "N")]
    pub concurrency: NonZeroU16,
    /// One of the controller's environment variables that every run gets; give it once for each
    #[arg(long, value_name = "NAME")]
    pub pass_env: Vec<String>,
    /// Serve /metrics, /healthz and /readyz here, such as 0.0.0.0:8080
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<SocketAddr>,
    /// Where checkouts and providers are kept; by default a temporary directory
    #[arg(long, value_name = "DIR")]
    pub work_dir: Option<PathBuf>,
    /// How long after a replica has died another takes over its runs
    #[arg(long, default_value = "60s", value_parser = duration, value_name = "DURATION")]
    pub lease_duration: Duration,
    /// How long the changes under way may take after SIGTERM, before their providers are asked to stop
    #[arg(long, default_value = "4m", value_parser = duration, value_name = "DURATION")]
    pub shutdown_timeout: Duration,
}

pub(super) fn run(controller: Option<Controller>, flags: ControllerFlags) -> CommandResult {
    let missing = || "This trueform was built without it. Build it with the feature `controller`.".to_owned();
    let ended = controller.ok_or_else(missing).and_then(|run| run(flags));
    ended
        .map(|()| Status::Done)
        .map_err(|detail| Diagnostic::error("Cannot run the controller", detail).into())
}
