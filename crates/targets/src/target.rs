//! A running plugin, together with its table.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use trueform_provider::{
    Answer, ApplyRequest, Binding, Catalog, Lease, ListRequest, Listing, MoveRequest, Nature, Object,
    PlanRequest, Planned, Problem, Provider, ReadRequest, Repetition, StoredObject, TypeKind,
};
use trueform_value::Value;

use crate::table::{Platform, Table, says};
use crate::{Surroundings, aws, cluster, fields, fingerprint};

pub struct Target {
    pub plugin: Arc<dyn Provider>,
    pub catalog: Arc<dyn Catalog>,
    pub table: &'static Table,
    pub surroundings: Arc<Surroundings>,
    pub configured: Mutex<Option<Configured>>,
}

#[derive(Clone)]
pub struct Configured {
    pub config: Value,
    /// Where objects are unless they say otherwise, on a platform that has regions.
    pub region: Option<Arc<str>>,
}

/// The value of an answer, or its first error.
pub fn outcome<T>(answer: Answer<T>) -> Result<T, Problem> {
    match answer.problems.into_iter().find(|problem| problem.is_error) {
        Some(error) => Err(error),
        None => answer.value.ok_or_else(|| Problem::error("No answer", "The provider's reply was empty.")),
    }
}

impl Target {
    pub fn configured(&self) -> Option<Configured> {
        self.configured.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Reads a data source on our own account.
    pub async fn ask(&self, source: &str, arguments: &[(&str, Value)]) -> Result<Value, Problem> {
        let schema = self.catalog.schema(TypeKind::Data, source).ok_or_else(|| {
            Problem::error("Unknown data source", format!("This version of the provider has no {source}."))
        })?;
        outcome(self.read_data(source, &fields::body(&schema.block, arguments), None).await)
    }

    /// The object as it is now, or `None` if the provider calls it missing.
    pub async fn refreshed(&self, type_name: &str, object: &Object) -> Result<Option<Object>, Problem> {
        let request = ReadRequest { type_name, current: &object.value, private: &object.private, meta: None };
        Ok(Some(outcome(self.read(request).await)?).filter(|found| !found.value.is_null()))
    }

    pub fn explained(&self, problem: Problem) -> Problem {
        Problem { reason: problem.reason.or_else(|| self.table.reason(&problem)), ..problem }
    }

    fn with_reasons<T>(&self, answer: Answer<T>) -> Answer<T> {
        let problems = answer.problems.into_iter().map(|problem| self.explained(problem)).collect();
        Answer { problems, ..answer }
    }
}

#[async_trait]
impl Provider for Target {
    async fn validate_config(&self, config: &Value) -> Answer<()> {
        self.plugin.validate_config(config).await
    }

    async fn configure(&self, config: &Value) -> Answer<()> {
        let answer = self.with_reasons(self.plugin.configure(config).await);
        if !answer.has_errors() {
            let region =
                if self.table.platform == Platform::Aws { aws::region(self, config).await } else { None };
            *self.configured.lock().unwrap_or_else(PoisonError::into_inner) =
                Some(Configured { config: config.clone(), region });
        }
        answer
    }

    async fn validate(&self, kind: TypeKind, type_name: &str, config: &Value) -> Answer<()> {
        self.plugin.validate(kind, type_name, config).await
    }

    async fn upgrade(&self, type_name: &str, stored: StoredObject<'_>) -> Answer<Value> {
        self.with_reasons(self.plugin.upgrade(type_name, stored).await)
    }

    async fn read(&self, request: ReadRequest<'_>) -> Answer<Object> {
        self.with_reasons(self.plugin.read(request).await)
    }

    async fn read_data(&self, type_name: &str, config: &Value, meta: Option<&Value>) -> Answer<Value> {
        self.with_reasons(self.plugin.read_data(type_name, config, meta).await)
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Answer<Planned> {
        let mut answer = self.with_reasons(self.plugin.plan(request).await);
        for problem in &mut answer.problems {
            if problem.is_error && problem.nature == Nature::Ordinary && says(problem, self.table.premature) {
                problem.nature = Nature::Premature;
            }
        }
        answer
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Answer<Object> {
        self.plugin.apply(request).await
    }

    async fn import(&self, type_name: &str, id: &str) -> Answer<Vec<Object>> {
        self.with_reasons(self.plugin.import(type_name, id).await)
    }

    async fn import_by_identity(&self, type_name: &str, identity: &Value) -> Answer<Vec<Object>> {
        self.with_reasons(self.plugin.import_by_identity(type_name, identity).await)
    }

    async fn move_state(&self, request: MoveRequest<'_>) -> Answer<Object> {
        self.plugin.move_state(request).await
    }

    async fn open(&self, type_name: &str, config: &Value) -> Answer<(Value, Lease)> {
        self.with_reasons(self.plugin.open(type_name, config).await)
    }

    async fn renew(&self, type_name: &str, lease: &Lease) -> Answer<Lease> {
        self.plugin.renew(type_name, lease).await
    }

    async fn release(&self, type_name: &str, lease: &Lease) -> Answer<()> {
        self.plugin.release(type_name, lease).await
    }

    async fn call(&self, function: &str, arguments: &[Value]) -> Answer<Value> {
        self.plugin.call(function, arguments).await
    }

    async fn binding(&self) -> Result<Option<Binding>, Problem> {
        let Some(configured) = self.configured() else { return Ok(None) };
        Ok(match self.table.platform {
            Platform::NoOutsideWorld => None,
            Platform::Aws => Some(aws::binding(self, &configured).await),
            Platform::Kubernetes => Some(cluster::kubernetes_binding(self, &configured.config).await),
            Platform::Helm => Some(cluster::helm_binding(self, &configured.config).await),
            Platform::Unfamiliar => {
                let block = &self.catalog.config().block;
                (!block.attributes.is_empty() || !block.blocks.is_empty()).then(|| Binding {
                    identity: None,
                    address: format!(
                        "configuration {}",
                        fingerprint::of_configuration(block, &configured.config)
                    ),
                })
            }
        })
    }

    async fn witness(&self, type_name: &str, last_known: &Value) -> Result<(), Problem> {
        if self.table.witness(type_name).is_none() {
            return Ok(());
        }
        let id = self.import_id(type_name, last_known).ok_or_else(|| {
            Problem::error("Cannot confirm that the object is gone", "Its record does not have its name.")
        })?;
        self.confirm_absence(type_name, &id).await
    }

    fn lookup_id(&self, type_name: &str, object: &Value) -> Option<String> {
        let is_ruled_out =
            self.table.look_up(type_name)?.unless.iter().any(|path| fields::is_set(object, path));
        if is_ruled_out { None } else { self.import_id(type_name, object) }
    }

    async fn look_up(&self, type_name: &str, id: &str) -> Result<Option<Object>, Problem> {
        self.find(type_name, id).await
    }

    fn repetition(&self, type_name: &str) -> Repetition {
        if self.table.is_harmless(type_name) { Repetition::Harmless } else { Repetition::Unsafe }
    }

    fn can_delete(&self, type_name: &str) -> bool {
        self.plugin.can_delete(type_name)
    }

    async fn list(&self, request: ListRequest<'_>) -> Listing {
        self.list_tagged(request).await
    }

    async fn interrupt(&self) {
        self.plugin.interrupt().await;
    }

    async fn close(&self) {
        self.plugin.close().await;
    }
}
