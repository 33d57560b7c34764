//! The host for provider plugins, in protocols 5 and 6.
//!
//! Wire types and the protocol's version stop here. All I/O runs on the runtime's own thread, so the futures
//! work under any executor. No plugin outlives its owner or, on Linux, this process.
//!
//! Internal to trueform: no stable API.

mod attach;
mod cache;
mod call_timeout;
mod catalog;
#[cfg(test)]
mod e2e;
mod grpc;
mod instance;
mod launch;
mod output;
mod pool;
mod process;
mod shared;
mod validated;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::OptionFuture;
use tokio::sync::{Mutex, OnceCell, oneshot};
use tokio::task::JoinHandle;
use trueform_provider::{Catalog, Factory, Provider, ProviderDiagnostic};
use trueform_provider_protocol::{self as wire, Method, decode};
use trueform_schema::Schema;

use crate::attach::Attachment;
use crate::cache::CacheEntry;
use crate::catalog::{Replies, Schemas};
use crate::instance::Instance;
pub use crate::pool::Pool;
use crate::process::Process;

#[derive(Clone, Debug)]
pub struct PluginSpec {
    /// What messages call the provider.
    pub name: String,
    pub executable: PathBuf,
    /// Where schemas may be kept between runs.
    pub cache_dir: Option<PathBuf>,
    /// The child's directory and whole environment, before the host's own variables.
    pub env: trueform_os::Env,
    pub mask: Mask,
}

/// Takes the secrets out of a line that a plugin has printed. The default knows none.
#[derive(Clone, Default)]
pub struct Mask(pub Option<Arc<MaskFn>>);

type MaskFn = dyn Fn(&str) -> String + Send + Sync;

impl std::fmt::Debug for Mask {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Mask")
    }
}

enum Source {
    Executable(Arc<PluginSpec>),
    Attached(Attachment),
}

/// One provider. Unless it is made by [`Plugin::started`], nothing starts or connects until it is needed.
pub struct Plugin {
    source: Source,
    schemas: OnceCell<Arc<Schemas>>,
    /// The process that served the schemas, until `start` takes it.
    spare: Mutex<Option<Process>>,
    /// The first process, if it was started before it was needed.
    early: Mutex<Option<JoinHandle<Result<Process, ProviderDiagnostic>>>>,
}

impl Plugin {
    pub fn new(spec: PluginSpec) -> Self {
        Self::of(Source::Executable(Arc::new(spec)))
    }

    /// Begins to start its first process now. That ends with the plugin, if nothing has come to use it.
    pub fn started(spec: PluginSpec) -> Self {
        let spec = Arc::new(spec);
        let early = trueform_os::runtime::spawn(Process::start(spec.clone()));
        Self { early: Mutex::new(Some(early)), ..Self::of(Source::Executable(spec)) }
    }

    /// A provider that is running already, from the value of its entry in `TF_REATTACH_PROVIDERS`. All
    /// instances share that process, and none ends it. The error is a clause that says what is wrong.
    pub fn attached(name: &str, reattach_json: &str) -> Result<Self, String> {
        Attachment::parse(name, reattach_json).map(Source::Attached).map(Self::of)
    }

    /// The resource types that can be listed, each with the arguments of its listing.
    pub async fn listings(&self) -> Result<Vec<(String, Arc<Schema>)>, ProviderDiagnostic> {
        let schemas = self.schemas().await?;
        let types = schemas.names(trueform_provider::TypeKind::Resource).into_iter();
        Ok(types
            .filter_map(|name| {
                Some((name.clone(), schemas.find(trueform_provider::TypeKind::List, &name)?.ok()?))
            })
            .collect())
    }

    fn of(source: Source) -> Self {
        Self { source, schemas: OnceCell::new(), spare: Mutex::new(None), early: Mutex::new(None) }
    }

    async fn process(&self) -> Result<Process, ProviderDiagnostic> {
        let early = self.early.lock().await.take();
        if let Some(early) = early
            && let Ok(started) = early.await
            // The run may have waited a long time for its lock.
            && !started.as_ref().is_ok_and(|process| !process.is_running())
        {
            return started;
        }
        match &self.source {
            Source::Executable(spec) => Process::start(spec.clone()).await,
            Source::Attached(attachment) => Process::attach(attachment.clone()).await,
        }
    }

    async fn schemas(&self) -> Result<Arc<Schemas>, ProviderDiagnostic> {
        self.schemas.get_or_try_init(|| async { self.load_schemas().await.map(Arc::new) }).await.cloned()
    }

    async fn load_schemas(&self) -> Result<Schemas, ProviderDiagnostic> {
        let entry = match &self.source {
            Source::Executable(spec) => {
                spec.cache_dir.as_ref().and_then(|dir| CacheEntry::new(dir, &spec.executable))
            }
            Source::Attached(_) => None,
        };
        if let Some(schemas) = entry.as_ref().and_then(cached) {
            return Ok(schemas);
        }
        let process = self.process().await?;
        let load = async move {
            let turn = OptionFuture::from(entry.as_ref().map(CacheEntry::take_turn)).await.flatten();
            let schemas = match entry.as_ref().and_then(cached) {
                Some(schemas) => schemas,
                None => fetch_and_cache(&process, entry).await?,
            };
            turn.into_iter().for_each(|mut it| *it = !schemas.capabilities.get_provider_schema_optional);
            Ok((schemas, process))
        };
        // On the runtime's thread, so that no run waits for its turn behind one whose walk is blocked.
        let (_wanted, abandoned) = oneshot::channel::<()>();
        let (schemas, process) = process::on_runtime(async move {
            tokio::select! {
                _ = abandoned => Err(ProviderDiagnostic::error("Interrupted", "")),
                loaded = load => loaded,
            }
        })
        .await?;
        *self.spare.lock().await = Some(process);
        Ok(schemas)
    }
}

fn cached(entry: &CacheEntry) -> Option<Schemas> {
    entry.read().and_then(|(protocol, reply)| Schemas::new(protocol, &reply).ok())
}

async fn fetch_and_cache(
    process: &Process,
    entry: Option<CacheEntry>,
) -> Result<Schemas, ProviderDiagnostic> {
    let reply = Replies {
        schemas: fetch_schemas(process).await?,
        identities: process.call_if_served(Method::IdentitySchemas, ()).await?.unwrap_or_default(),
    };
    let schemas = Schemas::new(process.protocol, &reply).map_err(|error| process.nonsense(error))?;
    // Any other provider must be asked on each start, and has not promised to answer the same.
    if let Some(entry) = entry.filter(|_| schemas.capabilities.get_provider_schema_optional) {
        entry.write(process.protocol, &reply);
    }
    Ok(schemas)
}

async fn fetch_schemas(process: &Process) -> Result<wire::SchemaReply, ProviderDiagnostic> {
    let mut reply: wire::SchemaReply = process.call(Method::Schema, ()).await?;
    let diagnostics = decode::diagnostics(std::mem::take(&mut reply.diagnostics));
    diagnostics.into_iter().find(|problem| problem.is_error).map_or(Ok(reply), Err)
}

#[async_trait]
impl Factory for Plugin {
    async fn catalog(&self) -> Result<Arc<dyn Catalog>, ProviderDiagnostic> {
        Ok(self.schemas().await?)
    }

    async fn start(&self) -> Result<Arc<dyn Provider>, ProviderDiagnostic> {
        let schemas = self.schemas().await?;
        let spare = self.spare.lock().await.take().filter(Process::is_running);
        let process = match spare {
            Some(process) => process,
            None => {
                let process = self.process().await?;
                if !schemas.capabilities.get_provider_schema_optional {
                    fetch_schemas(&process).await?;
                }
                process
            }
        };
        Ok(Arc::new(Instance {
            process,
            schemas,
            validated: Default::default(),
            functions: Default::default(),
        }))
    }
}
