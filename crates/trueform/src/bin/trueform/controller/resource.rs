//! The `RootModule` resource. `rootmodules.yaml` is its schema, and lets nothing through that these types refuse.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use kube::ResourceExt;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

pub const DEFINITION: &str = include_str!("rootmodules.yaml");
pub const FINALIZER: &str = "trueform.dev/destroy";
const REQUEST_ANNOTATION: &str = "trueform.dev/request";

#[derive(Clone, Debug, Deserialize)]
pub struct RootModule {
    pub metadata: ObjectMeta,
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub source: Source,
    pub mode: Mode,
    pub approved_plan: String,
    pub allow_destroy: bool,
    pub deletion_policy: DeletionPolicy,
    pub suspend: bool,
    #[serde(deserialize_with = "duration")]
    pub interval: Duration,
    #[serde(deserialize_with = "duration")]
    pub timeout: Duration,
    pub workspace: String,
    pub variables: Vec<Assignment>,
    pub backend_config: Vec<Assignment>,
    pub env: Vec<Assignment>,
    pub env_from: Vec<EnvFrom>,
    pub depends_on: Vec<Reference>,
    pub outputs_secret: Option<Reference>,
    pub accept_state: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    pub git: Option<GitSource>,
    pub config_map: Option<Reference>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GitSource {
    pub url: String,
    pub r#ref: Option<String>,
    #[serde(default)]
    pub path: String,
    pub secret_ref: Option<Reference>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Mode {
    #[default]
    Observe,
    Approve,
    Auto,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum DeletionPolicy {
    #[default]
    Orphan,
    Destroy,
}

/// To an object in the resource's own namespace.
#[derive(Clone, Debug, Deserialize)]
pub struct Reference {
    pub name: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub name: String,
    pub value: Option<Json>,
    pub value_from: Option<ValueFrom>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ValueFrom {
    pub secret_key_ref: SecretKey,
}

#[derive(Clone, Debug, Deserialize)]
pub struct SecretKey {
    pub name: String,
    pub key: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EnvFrom {
    pub secret_ref: Reference,
    #[serde(default)]
    pub prefix: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
    pub revision: Option<String>,
    pub plan: Option<PendingPlan>,
    pub last_applied_plan: Option<String>,
    pub state: Option<KnownState>,
    pub outputs_digest: Option<String>,
    pub installed_digest: Option<String>,
    pub last_run: Option<LastRun>,
    pub next_run_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PendingPlan {
    pub id: Option<String>,
    pub summary: String,
    pub changes: Vec<String>,
    pub secret_name: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KnownState {
    pub location: String,
    pub secret_suffix: Option<String>,
    pub id: String,
    pub serial: u64,
    pub empty: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LastRun {
    pub time: Timestamp,
    pub replica: String,
    pub request: Option<String>,
    pub inputs: String,
    pub failures: u32,
}

fn duration<'d, D: Deserializer<'d>>(text: D) -> Result<Duration, D::Error> {
    SignedDuration::deserialize(text).map(SignedDuration::unsigned_abs)
}

/// Sixteen hexadecimal digits.
pub fn digest(of: impl Serialize) -> String {
    format!("{:.16x}", Sha256::digest(serde_json::to_vec(&of).unwrap_or_default()))
}

impl RootModule {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// For the names of its state, its Lease and its plan. It fits a label, cannot be taken for another workspace's
    /// or a part's name, and does not end in a number, which Terraform refuses in a `secret_suffix`.
    pub fn suffix(&self) -> String {
        format!("{}-tf{:.8}", format!("{:.50}", self.name()).trim_end_matches('.'), digest(self.name()))
    }

    pub fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or_default()
    }

    pub fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self) -> bool {
        self.finalizers().iter().any(|it| it == FINALIZER)
    }

    /// None can be added to what is being deleted.
    pub fn wants_finalizer(&self) -> bool {
        self.spec.deletion_policy == DeletionPolicy::Destroy && (self.has_finalizer() || !self.is_deleted())
    }

    pub fn request(&self) -> Option<&String> {
        self.annotations().get(REQUEST_ANNOTATION)
    }

    /// The Secret that has its outputs, by its status.
    pub fn written_secret(&self) -> Option<&str> {
        let is_written = self.status.is_ready() && self.status.outputs_digest.is_some();
        self.spec.outputs_secret.as_ref().map(|it| &*it.name).filter(|_| is_written)
    }

    pub fn depends_on(&self, name: &str) -> bool {
        self.spec.depends_on.iter().any(|it| it.name == name)
    }
}

impl Spec {
    /// The Secrets that it reads, each once.
    pub fn secret_names(&self) -> std::collections::BTreeSet<&str> {
        let assignments = self.variables.iter().chain(&self.backend_config).chain(&self.env);
        let keys = assignments.filter_map(|it| Some(&*it.value_from.as_ref()?.secret_key_ref.name));
        let of_git = self.source.git.iter().filter_map(|git| git.secret_ref.as_ref());
        keys.chain(self.env_from.iter().map(|it| &it.secret_ref).chain(of_git).map(|it| &*it.name)).collect()
    }

    pub fn config_map_name(&self) -> Option<&str> {
        self.source.config_map.as_ref().map(|it| &*it.name)
    }
}

impl Status {
    pub fn ready(&self) -> Option<&Condition> {
        self.conditions.iter().find(|it| it.type_ == "Ready")
    }

    pub fn is_ready(&self) -> bool {
        self.ready().is_some_and(|it| it.status == "True")
    }

    pub fn plan_id(&self) -> Option<&str> {
        self.plan.as_ref()?.id.as_deref()
    }
}

impl k8s_openapi::Resource for RootModule {
    const API_VERSION: &str = "trueform.dev/v1alpha1";
    const GROUP: &str = "trueform.dev";
    const KIND: &str = "RootModule";
    const VERSION: &str = "v1alpha1";
    const URL_PATH_SEGMENT: &str = "rootmodules";
    type Scope = NamespaceResourceScope;
}

impl k8s_openapi::Metadata for RootModule {
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
