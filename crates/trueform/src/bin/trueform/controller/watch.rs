//! The watches of one namespace, and which resources each change wakes.

use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::Arc;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use kube::runtime::controller::Action;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::{Controller, WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::namespace::{Namespace, STATE_LABEL};
use super::reconcile::Reconciler;
use super::replica::{Replica, log};
use super::resource::RootModule;

/// Each object that changes or goes, once `writer`'s store has the change.
fn changes<K>(
    api: Api<K>,
    config: watcher::Config,
    writer: Writer<K>,
) -> impl Stream<Item = Result<K, watcher::Error>> + Send
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
{
    let namespace = api.namespace().map(String::from);
    let trim = |object: &mut K| {
        object.meta_mut().managed_fields = None;
        // It is a copy of the whole object, a Secret's data included.
        object.annotations_mut().remove("kubectl.kubernetes.io/last-applied-configuration");
    };
    let report = move |error: &watcher::Error| {
        let message = format!("The {} cannot be watched: {error}", K::plural(&()));
        log(json!({ "level": "warning", "namespace": namespace, "message": message }));
    };
    watcher(api, config).default_backoff().modify(trim).reflect(writer).touched_objects().inspect_err(report)
}

fn those(modules: &Store<RootModule>, is_woken: impl Fn(&RootModule) -> bool) -> Vec<ObjectRef<RootModule>> {
    modules.state_filter(is_woken).iter().map(|it| ObjectRef::from_obj(&**it)).collect()
}

/// The future ends once the replica has been told to stop, and its runs in this namespace have ended.
pub fn serve(
    replica: Arc<Replica>,
    client: Client,
    name: &str,
) -> (Arc<Namespace>, impl Future<Output = ()> + use<>) {
    let (modules, secrets, config_maps) = (Writer::default(), Writer::default(), Writer::default());
    let namespace = Arc::new(Namespace {
        name: name.to_owned(),
        client,
        modules: modules.as_reader(),
        secrets: secrets.as_reader(),
        config_maps: config_maps.as_reader(),
    });
    let [of_modules, of_secrets, of_config_maps] = [(); 3].map(|()| namespace.modules.clone());
    let (all, own) = (watcher::Config::default, namespace.clone());
    let modules = changes(namespace.api::<RootModule>(), all(), modules).map_ok(move |changed| {
        // Not only by `reconcile`, which may be busy with this resource for an hour.
        if changed.wants_finalizer() && !changed.has_finalizer() {
            let (namespace, changed) = (own.clone(), changed.clone());
            tokio::spawn(async move { namespace.set_finalizer(&changed, true).await });
        }
        let is_related = |it: &RootModule| {
            it.depends_on(changed.name()) || (it.is_deleted() && changed.depends_on(it.name()))
        };
        [vec![ObjectRef::from_obj(&changed)], those(&of_modules, is_related)].concat()
    });
    let secrets =
        changes(namespace.api(), all().labels(&format!("!{STATE_LABEL}")), secrets).map_ok(move |changed| {
            let name = changed.name_any();
            those(&of_secrets, |it| {
                it.spec.secret_names().contains(&*name) || it.written_secret() == Some(&name)
            })
        });
    let config_maps = changes(namespace.api(), all(), config_maps).map_ok(move |changed| {
        those(&of_config_maps, |it| it.spec.config_map_name() == changed.meta().name.as_deref())
    });
    let woken = stream::select(modules, stream::select(secrets, config_maps))
        .flat_map(|it| stream::iter(it.unwrap_or_default()));

    let reconciler = Arc::new(Reconciler {
        replica: replica.clone(),
        namespace: namespace.clone(),
        errors: Default::default(),
    });
    let reconcile = |module: Arc<RootModule>, reconciler: Arc<Reconciler>| async move {
        Ok::<_, Infallible>(Action::requeue(reconciler.reconcile(module.name()).await))
    };
    let stopping = replica.clone();
    let controller = Controller::for_stream(stream::pending(), namespace.modules.clone())
        .reconcile_on(woken)
        .graceful_shutdown_on(async move { stopping.stopping().await })
        .run(reconcile, |_, never, _| match *never {}, reconciler);
    (namespace, controller.for_each(|_| async {}))
}
