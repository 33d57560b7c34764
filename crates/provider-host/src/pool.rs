//! The provider processes that several root modules share.
//!
//! A shared process works in an empty directory, so that it can never take one root's file for another's.
//! `shared` sends the calls that name a file of their root to a process of that root's own.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::sync::{Arc, Mutex, OnceLock};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use tempfile::TempDir;
use trueform_os::runtime::block_on;
use trueform_os::{Env, locked};
use trueform_provider::{Factory, Provider, ProviderDiagnostic};
use trueform_value::Value;

use crate::shared::SharedPlugin;
use crate::{Plugin, PluginSpec};

/// How many configured processes of one provider are kept for roots that have yet to start.
const MOST_IDLE: usize = 4;

/// Any thread that polls it drives it, so none waits for a walk that is blocked.
pub(crate) type Once<T> = Shared<BoxFuture<'static, T>>;
pub(crate) type Started = Result<Arc<dyn Provider>, ProviderDiagnostic>;
/// `None` if the configuration was refused. Otherwise with the warnings about it.
pub(crate) type Configured = Option<(Arc<dyn Provider>, Vec<ProviderDiagnostic>)>;
/// A package, and the variables that it is started with.
type Key = (String, BTreeMap<OsString, OsString>);

/// Dropping it ends the processes.
#[derive(Default)]
pub struct Pool {
    groups: Mutex<HashMap<Key, Arc<Group>>>,
    dir: OnceLock<Option<TempDir>>,
}

/// The processes of one package in one environment.
pub(crate) struct Group {
    pub plugin: Arc<Plugin>,
    /// It answers what needs no configuration, and takes the first one that is asked for.
    pub first: Once<Started>,
    /// The least recently asked for comes first. Each root that uses one has a reference.
    configured: Mutex<Vec<(Value, Arc<Once<Configured>>)>>,
    first_config: OnceLock<Value>,
}

impl Pool {
    /// `package` is the same for executables that are. `is_interrupted` says whether all the roots are to stop.
    pub fn plugin(
        &self,
        package: String,
        spec: PluginSpec,
        is_interrupted: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Arc<dyn Factory> {
        let names_file = spec.env.texts().any(|(_, value)| crate::shared::is_file_in(&spec.env.dir, value));
        let Some(dir) = self.dir.get_or_init(|| TempDir::new().ok()).as_ref().filter(|_| !names_file) else {
            return Arc::new(Plugin::new(spec));
        };
        let mut env = Env { dir: dir.path().into(), ..spec.env.clone() };
        // One empty home is like any other.
        let is_empty = |home| std::fs::read_dir(home).is_ok_and(|mut entries| entries.next().is_none());
        if env.var_os("HOME").is_some_and(is_empty) {
            env.set("HOME", dir.path());
        }
        let key = (package, env.vars.clone());
        let group = locked(&self.groups)
            .entry(key)
            .or_insert_with(|| Group::new(PluginSpec { env, ..spec.clone() }))
            .clone();
        Arc::new(SharedPlugin::new(group, spec, Box::new(is_interrupted)))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let mut running = Vec::new();
        for group in locked(&self.groups).values() {
            running.extend(group.first.peek().cloned().and_then(Result::ok));
            running
                .extend(locked(&group.configured).iter().filter_map(|(_, it)| Some(it.peek()?.clone()?.0)));
        }
        block_on(join_all(running.iter().map(|provider| provider.close())));
    }
}

impl Group {
    fn new(spec: PluginSpec) -> Arc<Self> {
        let plugin = Arc::new(Plugin::new(spec));
        let first = Self::start(&plugin);
        Arc::new(Self { plugin, first, configured: Mutex::default(), first_config: OnceLock::new() })
    }

    fn start(plugin: &Arc<Plugin>) -> Once<Started> {
        let plugin = plugin.clone();
        async move { plugin.start().await }.boxed().shared()
    }

    /// The process with this configuration. It stays for as long as the result is held.
    pub async fn configured(&self, config: &Value) -> Arc<Once<Configured>> {
        let (wanted, surplus) = {
            let all = &mut *locked(&self.configured);
            let known = all.iter().position(|(own, _)| own == config).map(|at| all.remove(at).1);
            let wanted = known.unwrap_or_else(|| Arc::new(self.configure(config.clone())));
            all.push((config.clone(), wanted.clone()));
            let is_idle = |(config, it): &(Value, Arc<_>)| {
                Arc::strong_count(it) == 1 && self.first_config.get() != Some(config)
            };
            let is_crowded = all.iter().filter(|it| is_idle(it)).count() > MOST_IDLE;
            (wanted, all.iter().position(is_idle).filter(|_| is_crowded).map(|at| all.remove(at).1))
        };
        if let Some((provider, _)) = surplus.and_then(|it| it.peek()?.clone()) {
            provider.close().await;
        }
        wanted
    }

    fn configure(&self, config: Value) -> Once<Configured> {
        let is_first = self.first_config.set(config.clone()).is_ok();
        let started = if is_first { self.first.clone() } else { Self::start(&self.plugin) };
        let configure = async move {
            let provider = started.await.ok()?;
            let answer = provider.configure(&config).await;
            (!answer.has_errors()).then_some((provider, answer.diagnostics))
        };
        configure.boxed().shared()
    }
}
