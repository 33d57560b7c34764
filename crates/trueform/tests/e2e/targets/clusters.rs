//! Kubernetes clusters.

use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::CONFIG_MAP;
use crate::support::Engine::{OpenTofu, Trueform};
use crate::support::Namespace;
use crate::support::mock::Server;

#[test]
fn a_saved_plan_is_not_applied_to_another_target() {
    let namespace = Namespace::new(CONFIG_MAP);
    namespace.project.init_and_apply(Trueform);
    namespace.project.trueform("plan -out=saved -var colour=green").exits(0);
    let _elsewhere = namespace.cut_off();
    namespace.project.trueform("apply saved").exits(3).says("target not identified").never_says("-rebind");
}

#[test]
fn a_release_that_may_not_be_read_is_neither_absent_nor_deleted() {
    let namespace = Namespace::new(
        "resource \"helm_release\" \"shop\" {\n name = \"shop\"\n namespace = var.namespace\n chart = \"./chart\"\n}\n",
    );
    let project = &namespace.project;
    project.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    project.init_and_apply(Trueform);
    project.trueform("plan -destroy -out=saved").exits(0);
    namespace.act_as("limited");
    project.trueform("apply saved").exits(1).says("The delete could not be confirmed");
    for verb in ["apply", "destroy"] {
        project
            .trueform(&format!("{verb} -auto-approve"))
            .exits(3)
            .says("helm_release.shop — no credentials");
        assert_eq!(project.recorded(), ["helm_release.shop"]);
    }
    namespace.act_as("admin");
    namespace.helm("uninstall shop").exits(0);
    project.trueform("plan -detailed-exitcode").exits(2).says("helm_release.shop will be created");
}

/// Points the kubeconfig at a server that has nothing, but for a `kube-system` with this uid.
fn redirect(namespace: &Namespace, uid: Option<&'static str>) -> Server {
    let server = Server::start(move |request| {
        match uid.filter(|_| request.path.ends_with("/kube-system")) {
        Some(uid) => (200, json!({ "kind": "Namespace", "apiVersion": "v1", "metadata": { "name": "kube-system", "uid": uid } }).to_string()),
        None => (404, json!({ "kind": "Status", "apiVersion": "v1", "reason": "NotFound", "code": 404 }).to_string()),
    }
    });
    namespace.kubectl(&format!("config set-cluster test --server={}", server.url)).exits(0);
    server
}

#[test]
fn behind_a_gateway_that_answers_404_nothing_is_forgotten() {
    let namespace = Namespace::new(CONFIG_MAP);
    let project = &namespace.project;
    project.init_and_apply(Trueform);
    project.trueform("plan -destroy -out=saved").exits(0);
    let gateway = redirect(&namespace, None);
    for line in [
        "apply saved",
        "destroy -auto-approve",
        "destroy -auto-approve -refresh=false",
        "refresh",
        "apply -auto-approve",
    ] {
        project.trueform(line).exits(3).says("identity cannot be read");
        assert_eq!(project.recorded(), ["kubernetes_config_map_v1.old"]);
    }
    assert!(gateway.requests().iter().all(|request| request.method == "GET"));
}

#[test]
fn a_gateway_that_begins_to_answer_404_at_the_delete_confirms_none() {
    let namespace = Namespace::new(CONFIG_MAP);
    let project = &namespace.project;
    project.init_and_apply(Trueform);
    let map = namespace.kubectl("get configmap settings --output=json").exits(0).stdout;
    let landmark = namespace.kubectl("get namespace kube-system --output=json").exits(0).stdout;
    let is_down = AtomicBool::new(false);
    let gateway = Server::start(move |request| {
        is_down.fetch_or(request.method == "DELETE", Ordering::SeqCst);
        match request.path.ends_with("/kube-system") {
            _ if is_down.load(Ordering::SeqCst) => (404, "404 page not found".to_owned()),
            true => (200, landmark.clone()),
            false => (200, map.clone()),
        }
    });
    namespace.kubectl(&format!("config set-cluster test --server={}", gateway.url)).exits(0);
    project.trueform("destroy -auto-approve").exits(1).says("The delete could not be confirmed");
    assert_eq!(project.recorded(), ["kubernetes_config_map_v1.old"]);
}

#[test]
fn an_alias_can_have_an_expected_identity() {
    let namespace = Namespace::new(&CONFIG_MAP.replace("  data =", "  provider = kubernetes.east\n  data ="));
    let project = &namespace.project;
    project.write("east.tf", "variable \"uid\" {}\nprovider \"kubernetes\" { alias = \"east\" }\n");
    project.write("main.trueform.hcl", "project {\n expect \"kubernetes.east\" { cluster = var.uid }\n}\n");
    project.trueform("init").exits(0);
    project.trueform("apply -auto-approve -var uid=another").exits(3).says("cluster another is expected");
    let uid =
        namespace.kubectl("get namespace kube-system --output=jsonpath={.metadata.uid}").exits(0).stdout;
    project.trueform(&format!("apply -auto-approve -var uid={uid}")).exits(0).says("1 added");
}

#[test]
fn the_binding_and_the_protection_outlast_a_peers_write() {
    let namespace = Namespace::new(CONFIG_MAP);
    let project = &namespace.project;
    project.write(
        "kept.tf",
        "resource \"terraform_data\" \"kept\" {\n lifecycle { prevent_destroy = true }\n}\n",
    );
    project.init_and_apply(Trueform);
    project.run(OpenTofu, "init").exits(0);
    project.run(OpenTofu, "apply -auto-approve -var colour=green").exits(0);
    assert!(!project.read("terraform.tfstate").contains("\"trueform\":"));
    project.write("kept.tf", "");
    project.trueform("plan").exits(0).says("Skipped as protected");
    let _other = redirect(&namespace, Some("another"));
    project.trueform("apply -auto-approve").exits(3).says("this is cluster another");
}

#[test]
fn a_peer_may_have_moved_everything_to_another_cluster() {
    let namespace = Namespace::new(CONFIG_MAP);
    let project = &namespace.project;
    project.init_and_apply(Trueform);
    project.edit_state(|state| _ = state.as_object_mut().unwrap().remove("trueform"));
    let side = project.read("terraform.tfstate.trueform");
    project.write("terraform.tfstate.trueform", &side.replace("cluster ", "cluster before-"));
    project.trueform("apply -auto-approve").exits(0);
    assert_eq!(project.read("terraform.tfstate.trueform"), side);
}

#[test]
fn narrow_rights_and_one_more_ca_stop_no_saved_plan() {
    let namespace = Namespace::new(CONFIG_MAP);
    let project = &namespace.project;
    project.init_and_apply(Trueform);
    namespace.kubectl("create role maps --verb=* --resource=configmaps").exits(0);
    namespace.kubectl("create rolebinding maps --role=maps --user=limited").exits(0);
    namespace.kubectl("delete configmap settings").exits(0);
    namespace.act_as("limited");
    project.trueform("plan -out=saved").exits(0).says("1 to add");

    let line = "config view --flatten --output=jsonpath={.clusters[0].cluster.certificate-authority-data}";
    let mut bundle = BASE64_STANDARD.decode(namespace.kubectl(line).exits(0).stdout).unwrap();
    bundle.extend(rcgen::generate_simple_self_signed(["other".to_owned()]).unwrap().cert.pem().bytes());
    std::fs::write(project.beside("bundle.pem"), bundle).unwrap();
    let line =
        format!("config set-cluster test --certificate-authority={}", project.beside("bundle.pem").display());
    namespace.kubectl(&line).exits(0);
    project.trueform("apply saved").exits(0).says("1 added");
    assert!(project.read("terraform.tfstate").contains("\"identity\":\"cluster "));
}
