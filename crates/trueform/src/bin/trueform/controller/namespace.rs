//! One namespace of the API server. Nothing here can name an object in another.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::{ByteString, NamespaceResourceScope};
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::PartialObjectMeta;
use kube::runtime::events::{Event, EventType, Recorder, Reporter};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;
use trueform_os::{Error, ErrorKind, Result};

use super::finding::shortened;
use super::resource::{FINALIZER, RootModule, Status};
use super::schedule::View;

/// Every Secret of the `kubernetes` backend has it. They change with each apply, and are not watched.
pub const STATE_LABEL: &str = "tfstateSecretSuffix";
const OWNER_LABEL: &str = "trueform.dev/root-module";
const REQUEST_LIMIT: Duration = Duration::from_secs(30);
const LONGEST_NOTE: usize = 1024;

pub struct Namespace {
    pub name: String,
    pub client: Client,
    pub modules: Store<RootModule>,
    pub secrets: Store<PartialObjectMeta<Secret>>,
    pub config_maps: Store<PartialObjectMeta<ConfigMap>>,
}

/// The objects that a spec names, as far as they exist.
#[derive(Default)]
pub struct Referenced {
    pub secrets: BTreeMap<String, BTreeMap<String, ByteString>>,
    pub config_map: Option<ConfigMap>,
}

/// Waits for the API server's answer, though not for ever.
pub async fn answer<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    match tokio::time::timeout(REQUEST_LIMIT, request).await {
        Ok(Ok(value)) => Ok(value),
        // A patch whose test fails is "invalid".
        Ok(Err(kube::Error::Api(status))) => Err(match status.code {
            404 | 409 | 422 => Error::new(ErrorKind::Conflict, status.message),
            _ => status.message.into(),
        }),
        Ok(Err(error)) => Err(trueform_os::causes(&error).into()),
        Err(_) => Err("the API server gave no answer".into()),
    }
}

/// `None` if someone else has changed the object first.
pub fn unless_beaten<T>(answer: Result<T>) -> Result<Option<T>> {
    answer.map(Some).or_else(|error| if error.kind == ErrorKind::Conflict { Ok(None) } else { Err(error) })
}

/// For a delete that must not meet a successor of the same name.
pub fn only(uid: Option<String>, resource_version: Option<String>) -> DeleteParams {
    DeleteParams::default().preconditions(Preconditions { uid, resource_version })
}

/// By its name, since a resource that is made again goes on where it left off.
fn belongs_to(secret: &Secret, module: &RootModule) -> bool {
    secret.labels().get(OWNER_LABEL) == Some(&module.suffix())
}

impl Namespace {
    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.name)
    }

    fn cached<K: Resource<DynamicType = ()> + Clone>(&self, store: &Store<K>, name: &str) -> Option<Arc<K>> {
        store.get(&ObjectRef::new(name).within(&self.name))
    }

    /// Ends once each kind has been listed.
    pub async fn listed(&self) {
        let _ = tokio::join!(
            self.modules.wait_until_ready(),
            self.secrets.wait_until_ready(),
            self.config_maps.wait_until_ready()
        );
    }

    fn dependents(&self, module: &RootModule) -> Vec<String> {
        let all = module.is_deleted().then(|| self.modules.state_filter(|it| it.depends_on(module.name())));
        let mut names = Vec::from_iter(all.into_iter().flatten().map(|it| it.name().to_owned()));
        names.sort();
        names
    }

    /// By the watches, which may lag.
    pub fn view(&self, name: &str) -> Option<View> {
        self.cached(&self.modules, name).map(|module| self.view_of(module))
    }

    pub fn view_of(&self, module: Arc<RootModule>) -> View {
        let spec = &module.spec;
        let secrets =
            spec.secret_names().into_iter().map(|name| self.cached(&self.secrets, name)?.resource_version());
        let config_map =
            spec.config_map_name().map(|name| self.cached(&self.config_maps, name)?.resource_version());
        View {
            upstreams: spec.depends_on.iter().map(|it| self.cached(&self.modules, &it.name)).collect(),
            versions: secrets.chain(config_map).collect(),
            dependents: self.dependents(&module),
            lacks_outputs: module
                .written_secret()
                .is_some_and(|name| self.cached(&self.secrets, name).is_none()),
            module,
        }
    }

    pub async fn module(&self, name: &str) -> Result<Option<Arc<RootModule>>> {
        Ok(answer(self.api().get_opt(name)).await?.map(Arc::new))
    }

    /// The same view by the server's word, and the objects themselves.
    pub async fn read(&self, module: &Arc<RootModule>) -> Result<(View, Referenced)> {
        let (mut versions, mut upstreams, mut referenced) = (Vec::new(), Vec::new(), Referenced::default());
        // Before the Secrets, so that an upstream that is ready has written its outputs.
        for upstream in &module.spec.depends_on {
            upstreams.push(self.module(&upstream.name).await?);
        }
        for name in module.spec.secret_names() {
            let secret = self.secret(name).await?;
            let watched = secret.as_ref().filter(|it| !it.labels().contains_key(STATE_LABEL));
            versions.push(watched.and_then(ResourceExt::resource_version));
            referenced.secrets.extend(secret.map(|it| (name.to_owned(), it.data.unwrap_or_default())));
        }
        if let Some(name) = module.spec.config_map_name() {
            referenced.config_map = answer(self.api().get_opt(name)).await?;
            versions.push(referenced.config_map.as_ref().and_then(ResourceExt::resource_version));
        }
        let mut view = View { upstreams, versions, ..self.view_of(module.clone()) };
        if let Some(name) = module.written_secret().filter(|_| view.lacks_outputs) {
            view.lacks_outputs = self.secret(name).await?.is_none();
        }
        Ok((view, referenced))
    }

    /// It never reaches a successor of the same name. With `is_strict`, it also fails if the spec has changed.
    pub async fn write_status(&self, module: &RootModule, status: &Status, is_strict: bool) -> Result<()> {
        let mut steps = vec![json!({ "op": "test", "path": "/metadata/uid", "value": module.uid() })];
        steps.extend(
            is_strict.then(
                || json!({ "op": "test", "path": "/metadata/generation", "value": module.generation() }),
            ),
        );
        steps.push(json!({ "op": "add", "path": "/status", "value": status }));
        let patch = Patch::<()>::Json(serde_json::from_value(steps.into()).map_err(|it| it.to_string())?);
        answer(self.api::<RootModule>().patch_status(module.name(), &PatchParams::default(), &patch))
            .await
            .map(drop)
    }

    /// It fails if the resource has changed since it was read.
    pub async fn set_finalizer(&self, module: &RootModule, is_set: bool) -> Result<()> {
        let others = module.finalizers().iter().map(String::as_str).filter(|it| *it != FINALIZER);
        let finalizers = Vec::from_iter(others.chain(is_set.then_some(FINALIZER)));
        let patch =
            json!({ "metadata": { "resourceVersion": module.resource_version(), "finalizers": finalizers } });
        answer(self.api::<RootModule>().patch(module.name(), &PatchParams::default(), &Patch::Merge(patch)))
            .await
            .map(drop)
    }

    pub async fn secret(&self, name: &str) -> Result<Option<Secret>> {
        answer(self.api().get_opt(name)).await
    }

    /// Writes nothing if it is as it should be, and refuses a Secret that is another's. With `is_collected`, Kubernetes
    /// deletes it with the resource.
    pub async fn write_secret(
        &self,
        module: &RootModule,
        name: &str,
        data: BTreeMap<String, ByteString>,
        is_collected: bool,
    ) -> Result<()> {
        let found = self.secret(name).await?;
        let new = || Secret {
            metadata: ObjectMeta { name: Some(name.to_owned()), ..Default::default() },
            ..Default::default()
        };
        let mut wanted =
            Secret { data: Some(data).filter(|it| !it.is_empty()), ..found.clone().unwrap_or_else(new) };
        wanted.labels_mut().insert(OWNER_LABEL.to_owned(), module.suffix());
        if is_collected {
            wanted.metadata.owner_references = Some(module.controller_owner_ref(&()).into_iter().collect());
        }
        let (api, options) = (self.api::<Secret>(), PostParams::default());
        match found {
            None => answer(api.create(&options, &wanted)).await.map(drop),
            Some(found) if !belongs_to(&found, module) => {
                Err("it exists, and does not belong to this resource".into())
            }
            Some(found) if found == wanted => Ok(()),
            Some(_) => answer(api.replace(name, &options, &wanted)).await.map(drop),
        }
    }

    /// Unless it is another's.
    pub async fn delete_secret(&self, module: &RootModule, name: &str) -> Result<()> {
        let Some(secret) = self.secret(name).await?.filter(|it| belongs_to(it, module)) else {
            return Ok(());
        };
        answer(self.api::<Secret>().delete(name, &only(secret.uid(), None))).await.map(drop)
    }

    pub async fn event(
        &self,
        module: &RootModule,
        replica: &str,
        is_warning: bool,
        reason: &str,
        note: &str,
    ) -> Result<()> {
        let event = Event {
            type_: if is_warning { EventType::Warning } else { EventType::Normal },
            reason: reason.to_owned(),
            note: Some(shortened(note, LONGEST_NOTE)),
            action: "Reconcile".to_owned(),
            secondary: None,
        };
        // One that is kept would count this as a repeat of the last with this reason, and show that one's note.
        let reporter =
            Reporter { controller: "trueform.dev/controller".to_owned(), instance: Some(replica.to_owned()) };
        answer(Recorder::new(self.client.clone(), reporter).publish(&event, &module.object_ref(&()))).await
    }
}
