//! Which cluster a configuration of the Kubernetes or Helm provider leads to.
//!
//! Both give the same binding for the same cluster.

mod access;
mod client;

use std::time::Duration;

use trueform_provider::Binding;
use trueform_value::{Type, Value};

use self::access::Access;
use crate::target::Target;
use crate::{Surroundings, background, fields};

/// It is made with the cluster and cannot be deleted, so its uid is the cluster's.
const LANDMARK: &str = "kube-system";
/// Leaves time for a program that fetches credentials.
const IDENTITY_WAIT: Duration = Duration::from_secs(10);

pub async fn kubernetes_binding(target: &Target, config: &Value) -> Binding {
    let arguments = [("metadata.name", Value::string(LANDMARK))];
    let asked = background::within(IDENTITY_WAIT, target.ask("kubernetes_namespace_v1", &arguments)).await;
    let namespace = asked.and_then(Result::ok);
    let uid = namespace.as_ref().and_then(|namespace| fields::text(namespace, "metadata.uid"));
    binding(uid, Access::resolve(config, &target.surroundings).as_ref())
}

/// This provider has no data source that could read a namespace.
pub async fn helm_binding(target: &Target, config: &Value) -> Binding {
    let unset = Value::null(Type::Dynamic);
    let access = Access::resolve(fields::at(config, "kubernetes").unwrap_or(&unset), &target.surroundings);
    let (own_access, surroundings) = (access.clone(), target.surroundings.clone());
    let ask = async move { client::namespace_uid(own_access?, &surroundings, LANDMARK).await };
    binding(background::run(IDENTITY_WAIT, ask).await.as_deref(), access.as_ref())
}

/// A client for the cluster that `config` names with the provider's arguments. Needs tokio.
///
/// Where a provider would pass over a missing file or context and try the next source, this fails: that
/// source may lead to another cluster. An `Err` is the end of a sentence.
pub async fn cluster_client(
    config: &Value,
    surroundings: &Surroundings,
    is_in_cluster: bool,
) -> Result<kube::Client, String> {
    client::connect(Access::resolve_strictly(config, surroundings, is_in_cluster)?, surroundings).await
}

fn binding(uid: Option<&str>, access: Option<&Access>) -> Binding {
    Binding {
        identity: uid.map(|uid| format!("cluster {uid}")),
        address: access.map_or_else(|| "no known server".into(), Access::address),
    }
}
