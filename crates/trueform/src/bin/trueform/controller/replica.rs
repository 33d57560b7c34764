//! What the runs of one process share.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value as Json, json};
use tokio::sync::watch;
use trueform::Backend;
use trueform_cli::ControllerFlags;
use trueform_os::Env;
use trueform_os::files::create_private_dir;

use super::directory::Directories;
use super::lease::Leases;
use super::metrics::Metrics;
use super::pools::Pools;
use super::repositories::Repositories;
use super::workers::Workers;

/// What every run gets of the controller's environment, beside what `-pass-env` names.
const ALWAYS_PASSED: [&str; 2] = ["PATH", "TMPDIR"];

pub struct Replica {
    /// No other process has had it.
    pub name: String,
    pub passed_env: Env,
    /// Without what could lead the backend to another cluster than the controller's.
    own_env: Env,
    /// None in a pod.
    kubeconfigs: Vec<PathBuf>,
    pub leases: Leases,
    pub workers: Workers,
    pub directories: Directories,
    pub repositories: Repositories,
    pub pools: Pools,
    pub metrics: Metrics,
    pub shutdown_timeout: Duration,
    pub is_stopping: watch::Sender<bool>,
}

/// A line of JSON on standard error.
pub fn log(mut fields: Json) {
    fields["time"] = format!("{:.3}", Timestamp::now()).into();
    // A closed pipe is no reason to abandon an apply.
    let _ = std::io::stderr().write_all(format!("{fields}\n").as_bytes());
}

impl Replica {
    pub fn new(
        flags: &ControllerFlags,
        mut own_env: Env,
        kubeconfigs: Vec<PathBuf>,
        dir: &Path,
    ) -> std::io::Result<Self> {
        let name = format!(
            "{:.63}-{:.8}",
            own_env.var("HOSTNAME").unwrap_or("trueform"),
            uuid::Uuid::new_v4().to_string()
        );
        let mut passed_env = own_env.clone();
        passed_env
            .unset(|name| !ALWAYS_PASSED.contains(&name) && !flags.pass_env.iter().any(|it| it == name));
        passed_env.set("XDG_CACHE_HOME", dir.join("cache"));
        // A pod reaches its API server without a proxy.
        let is_proxy = |name: &str| kubeconfigs.is_empty() && name.to_uppercase().ends_with("_PROXY");
        own_env.unset(|name| name.starts_with("KUBE_") || is_proxy(name));
        let checkouts = dir.join("checkouts");
        super::tree::remove(&checkouts)?;
        create_private_dir(&checkouts)?;
        Ok(Self {
            leases: Leases::new(name.clone(), flags.lease_duration),
            name,
            passed_env,
            own_env,
            kubeconfigs,
            workers: Workers::new(flags.concurrency.get().into()),
            directories: Directories::new(dir.join("modules")),
            repositories: Repositories::new(checkouts),
            pools: Pools::default(),
            metrics: Metrics::default(),
            shutdown_timeout: flags.shutdown_timeout,
            is_stopping: watch::Sender::new(false),
        })
    }

    /// For a root module that has none of its own.
    pub fn backend(&self, namespace: &str, suffix: &str) -> Backend {
        Backend::new("kubernetes")
            .argument("namespace", namespace)
            .argument("secret_suffix", suffix)
            .argument("in_cluster_config", self.kubeconfigs.is_empty())
            .argument("config_paths", json!(self.kubeconfigs))
            .env(self.own_env.vars.clone())
    }

    /// Ends once it has been told to stop.
    pub async fn stopping(&self) {
        let _ = self.is_stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    /// Logs what has no place in a status.
    pub fn note(&self, namespace: &str, name: &str, message: &str) {
        log(json!({ "level": "warning", "namespace": namespace, "name": name, "message": message }));
    }
}
