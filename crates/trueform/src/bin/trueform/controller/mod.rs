//! `trueform controller`: it keeps the `RootModule` resources of some namespaces as declared.
//!
//! `watch` wakes a resource, `reconcile` takes its Lease, `run` lays out its source, `converge` plans and applies,
//! and `report` writes its status. A replica knows nothing that another could not read from the API server.

mod converge;
mod directory;
mod finding;
mod inputs;
mod known_state;
mod lease;
mod metrics;
mod namespace;
mod outputs;
mod plans;
mod pools;
mod reconcile;
mod replica;
mod report;
mod repositories;
mod resource;
mod run;
mod schedule;
mod server;
mod tree;
mod watch;
mod workers;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use kube::config::KubeConfigOptions;
use kube::{Client, Config};
use serde_json::json;
use tokio::net::TcpListener;
use trueform_cli::ControllerFlags;
use trueform_os::runtime::{block_on, spawn, unblock};
use trueform_os::{Env, causes};

use self::namespace::Namespace;
use self::replica::{Replica, log};

const SHORTEST_LEASE: Duration = Duration::from_secs(3);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

pub fn run(flags: ControllerFlags) -> Result<(), String> {
    if flags.print_crd {
        return std::io::stdout()
            .write_all(resource::DEFINITION.as_bytes())
            .map_err(|error| format!("{error}."));
    }
    check(&flags)?;
    trueform_os::process::show_no_errors();
    let env = Env::inherited(std::env::current_dir().map_err(|error| format!("{error}."))?);
    let kubeconfigs =
        Vec::from_iter(trueform_clouds::kube::kubectl_paths(&env).into_iter().filter(|it| it.exists()));
    let client = block_on(connect(kubeconfigs.is_empty()))?;
    let temporary = flags
        .work_dir
        .is_none()
        .then(tempfile::tempdir)
        .transpose()
        .map_err(|it| format!("{it}. Give -work-dir."))?;
    let dir =
        flags.work_dir.as_deref().or(temporary.as_ref().map(|it| it.path())).unwrap_or(&env.dir).to_owned();
    let unusable = |error| {
        format!("The work directory {} cannot be used: {error}. Give another with -work-dir.", dir.display())
    };
    let (claimed, _lock) = claim(&dir).map_err(unusable)?;
    let replica = Arc::new(Replica::new(&flags, env, kubeconfigs, &claimed).map_err(unusable)?);
    block_on(serve(&flags, replica, client))
}

fn check(flags: &ControllerFlags) -> Result<(), String> {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    if let Some(name) = flags.namespaces.iter().find(|name| !is_name(name)) {
        return Err(format!("{name:?} is not the name of a namespace. Give -namespace once for each."));
    } else if let Some(name) = flags.pass_env.iter().find(|name| name.contains(['=', ','])) {
        let name = name.split('=').next().unwrap_or_default();
        return Err(format!(
            "-pass-env takes one name and no value. Set {name} in the controller's environment."
        ));
    } else if !(SHORTEST_LEASE..=Duration::from_secs(3600)).contains(&flags.lease_duration) {
        return Err("-lease-duration must be from 3s to 1h.".to_owned());
    }
    Ok(())
}

async fn connect(is_in_cluster: bool) -> Result<Client, String> {
    let config = match is_in_cluster {
        true => Config::incluster().map_err(|_| "There is no kubeconfig, and this is not a pod with a service account. Set KUBECONFIG."),
        // The parser's message may quote a token.
        false => (Config::from_kubeconfig(&KubeConfigOptions::default()).await)
            .map_err(|_| "The kubeconfig cannot be used. Check it, and its current context, with `kubectl config view --minify`."),
    };
    Client::try_from(config?)
        .map_err(|error| format!("The cluster's credentials cannot be used: {}.", causes(&error)))
}

/// Its real path, and the lock that keeps a second replica out of it.
fn claim(dir: &Path) -> std::io::Result<(PathBuf, File)> {
    trueform_os::files::create_private_dir(dir)?;
    let lock = File::create(dir.join("lock"))?;
    lock.try_lock().map_err(|_| std::io::Error::other("another replica has it"))?;
    Ok((dir.canonicalize()?, lock))
}

async fn serve(flags: &ControllerFlags, replica: Arc<Replica>, client: Client) -> Result<(), String> {
    let stopping = replica.clone();
    let stop = move || {
        if stopping.is_stopping.send_replace(true) {
            // As safe as a kill: the backends know of all that is under way.
            std::process::exit(1);
        }
        log(
            json!({ "level": "info", "message": "Shutting down. The changes under way are finished first." }),
        );
    };
    trueform_os::terminal::on_stop_request(stop)
        .map_err(|error| format!("Signals cannot be handled: {error}."))?;
    let names = BTreeSet::from_iter(&flags.namespaces);
    let (namespaces, served): (Vec<_>, Vec<_>) =
        names.iter().map(|name| watch::serve(replica.clone(), client.clone(), name)).unzip();
    let namespaces = Arc::<[_]>::from(namespaces);
    let mut listens = None;
    if let Some(address) = flags.listen {
        let listener = TcpListener::bind(address)
            .await
            .map_err(|error| format!("{address} cannot be listened on: {error}. Change -listen."))?;
        listens = listener.local_addr().ok();
        spawn(server::serve(listener, replica.clone(), namespaces.clone()));
    }
    log(
        json!({ "level": "info", "message": "Started.", "replica": replica.name, "namespaces": names, "listen": listens }),
    );
    spawn(sweep(replica.clone(), namespaces.clone()));
    // A controller that has yet to list its resources does not notice a request to stop.
    let unlisted = |namespace: Arc<Namespace>| async {
        replica.stopping().await;
        if { namespace }.modules.wait_until_ready().now_or_never().is_some() {
            std::future::pending::<()>().await;
        }
    };
    let until_stopped = |(served, namespace): (_, &Arc<Namespace>)| {
        futures_util::future::select(spawn(served), Box::pin(unlisted(namespace.clone())))
    };
    join_all(served.into_iter().zip(&*namespaces).map(until_stopped)).await;
    log(json!({ "level": "info", "message": "Stopped." }));
    Ok(())
}

/// Frees what belongs to resources that are gone.
async fn sweep(replica: Arc<Replica>, namespaces: Arc<[Arc<Namespace>]>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let (replica, namespaces) = (replica.clone(), namespaces.clone());
        let _ = unblock(move || {
            for namespace in namespaces.iter().filter(|it| it.listed().now_or_never().is_some()) {
                let names = namespace.modules.state().iter().map(|it| it.name().to_owned()).collect();
                replica.directories.sweep(&namespace.name, &names);
            }
            replica.repositories.sweep();
            replica.leases.sweep();
            Ok(())
        })
        .await;
    }
}
