//! The host for provider plugins, in protocols 5 and 6.
//!
//! Wire types and the protocol's version stop here. All I/O runs on one background thread, so the futures
//! work under any executor. No plugin outlives its owner or, on Linux, this process.
//!
//! Internal to trueform: no stable API.

mod background;
mod cache;
mod catalog;
mod decode;
mod instance;
mod launch;
mod output;
mod process;
mod protocol;
#[cfg(test)]
mod tests;
mod wire;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{Mutex, OnceCell};
use trueform_provider::{Catalog, Factory, Problem, Provider};

use crate::cache::CacheEntry;
use crate::catalog::Schemas;
use crate::instance::Instance;
use crate::process::Process;
use crate::protocol::Method;

#[derive(Clone, Debug)]
pub struct PluginSpec {
    /// What messages call the provider.
    pub name: String,
    pub executable: PathBuf,
    pub working_dir: PathBuf,
    /// Where schemas may be kept between runs.
    pub cache_dir: Option<PathBuf>,
    /// The child's whole environment, before the host's own variables.
    pub env: Vec<(OsString, OsString)>,
}

/// One provider executable. Nothing starts until it is needed.
pub struct Plugin {
    spec: Arc<PluginSpec>,
    schemas: OnceCell<Arc<Schemas>>,
    /// The process that served the schemas, until `start` takes it.
    spare: Mutex<Option<Process>>,
}

impl Plugin {
    pub fn new(spec: PluginSpec) -> Self {
        Self { spec: Arc::new(spec), schemas: OnceCell::new(), spare: Mutex::new(None) }
    }

    async fn schemas(&self) -> Result<Arc<Schemas>, Problem> {
        self.schemas.get_or_try_init(|| async { self.load_schemas().await.map(Arc::new) }).await.cloned()
    }

    async fn load_schemas(&self) -> Result<Schemas, Problem> {
        let entry = self.spec.cache_dir.as_ref().and_then(|dir| CacheEntry::new(dir, &self.spec.executable));
        let cached = entry.as_ref().and_then(CacheEntry::read);
        if let Some(schemas) = cached.and_then(|(protocol, reply)| Schemas::new(protocol, &reply).ok()) {
            return Ok(schemas);
        }
        let process = Process::start(self.spec.clone()).await?;
        let reply = fetch_schemas(&process).await?;
        let schemas = Schemas::new(process.protocol, &reply).map_err(|error| process.nonsense(error))?;
        // Any other provider must be asked on each start, and has not promised to answer the same.
        if let Some(entry) = entry.filter(|_| schemas.capabilities.get_provider_schema_optional) {
            entry.write(process.protocol, &reply);
        }
        *self.spare.lock().await = Some(process);
        Ok(schemas)
    }
}

async fn fetch_schemas(process: &Process) -> Result<wire::SchemaReply, Problem> {
    let mut reply: wire::SchemaReply = process.call(Method::Schema, ()).await?;
    let problems = decode::problems(std::mem::take(&mut reply.diagnostics));
    problems.into_iter().find(|problem| problem.is_error).map_or(Ok(reply), Err)
}

#[async_trait]
impl Factory for Plugin {
    async fn catalog(&self) -> Result<Arc<dyn Catalog>, Problem> {
        Ok(self.schemas().await?)
    }

    async fn start(&self) -> Result<Arc<dyn Provider>, Problem> {
        let schemas = self.schemas().await?;
        let spare = self.spare.lock().await.take().filter(Process::is_running);
        let process = match spare {
            Some(process) => process,
            None => {
                let process = Process::start(self.spec.clone()).await?;
                if !schemas.capabilities.get_provider_schema_optional {
                    fetch_schemas(&process).await?;
                }
                process
            }
        };
        Ok(Arc::new(Instance { process, schemas }))
    }
}
