use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::*;

pub fn kubectl(arguments: &str) -> String {
    let mut command = Command::new(Path::new(&setting("TOOLS")).join("bin/kubectl"));
    let cache = TempDir::new().unwrap();
    command.env_clear().env("HOME", cache.path()).env("KUBECONFIG", setting("KUBECONFIG"));
    let output = command.args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn from_kubeconfig(path: &str) -> String {
    kubectl(&format!("config view --minify --flatten -o jsonpath={{{path}}}"))
}

pub fn as_user(provider: &str, context: &str) -> Driver {
    Driver::new(provider, json!({}), &[("KUBE_CONFIG_PATH", &setting("KUBECONFIG")), ("KUBE_CTX", context)])
}

fn named(name: &str) -> Json {
    let metadata = json!({ "name": name, "namespace": "default" });
    json!({ "metadata": metadata, "manifest": { "apiVersion": "v1", "kind": "Secret", "metadata": metadata } })
}

#[test]
fn every_way_to_a_cluster_gives_the_same_binding() {
    let expected = as_user("kubernetes", "admin").binding();
    let (server, token) =
        (from_kubeconfig(".clusters[0].cluster.server"), from_kubeconfig(".users[0].user.token"));
    let uid = kubectl("get namespace kube-system -o jsonpath={.metadata.uid}");
    assert_eq!(expected.identity, Some(format!("cluster {uid}")));
    assert!(expected.address.starts_with(&format!("server {server}, CA ")), "{expected:?}");

    let authority =
        BASE64_STANDARD.decode(from_kubeconfig(".clusters[0].cluster.certificate-authority-data"));
    let authority = String::from_utf8(authority.unwrap()).unwrap();
    let api_version = "client.authentication.k8s.io/v1";
    let credential =
        json!({ "apiVersion": api_version, "kind": "ExecCredential", "status": { "token": token } });
    let program = json!({
        "api_version": api_version, "command": "printenv", "args": ["REPLY"], "env": { "REPLY": credential.to_string() },
    });
    let dir = TempDir::new().unwrap();
    let flattened = dir.path().join("config");
    fs::write(&flattened, kubectl("config view --flatten")).unwrap();
    for way in [
        json!({ "config_paths": [flattened, setting("KUBECONFIG")] }),
        json!({ "host": format!("{server}/"), "cluster_ca_certificate": authority, "token": token }),
        json!({ "host": server, "cluster_ca_certificate": authority, "exec": program }),
        json!({ "config_path": flattened, "config_context": "limited", "config_context_auth_info": "admin" }),
    ] {
        assert_eq!(Driver::new("helm", json!({ "kubernetes": way }), &[]).binding(), expected, "{way}");
        assert_eq!(Driver::new("kubernetes", way.clone(), &[]).binding(), expected, "{way}");
    }
    for provider in ["kubernetes", "helm"] {
        assert_eq!(as_user(provider, "limited").binding(), Binding { identity: None, ..expected.clone() });
    }
}

#[test]
fn every_look_up_tells_absent_from_forbidden() {
    let admin = as_user("kubernetes", "admin");
    let ids = admin.ids_for(&named("nothing"));
    assert!(ids.len() > 60, "{ids:?}");
    assert_eq!(admin.surprises(&ids, is_absent), NONE);
    assert_eq!(as_user("kubernetes", "limited").surprises(&ids, is_refused), NONE);
}

#[test]
fn objects_are_found_by_their_metadata() {
    let admin = as_user("kubernetes", "admin");
    admin.create_and_find("kubernetes_namespace_v1", &named("targets-found"), "targets-found");
    let settings = json!({ "metadata": { "name": "targets-found" } });
    let created = admin.create_and_find("kubernetes_config_map", &settings, "default/targets-found");
    let refusal = as_user("kubernetes", "limited").read("kubernetes_config_map", &created).problems.remove(0);
    assert_eq!(refusal.reason, Some(Reason::NoCredentials));
    let id = "apiVersion=v1,kind=Secret,namespace=default,name=targets-found";
    admin.create_and_find("kubernetes_manifest", &named("targets-found"), id);

    let generated =
        admin.create("kubernetes_config_map_v1", &json!({ "metadata": { "generate_name": "targets-" } }));
    assert_eq!(admin.provider.lookup_id("kubernetes_config_map_v1", &generated.value), None);
    assert_eq!(admin.provider.lookup_id("kubernetes_labels", &created.value), None);
    assert_eq!(admin.provider.repetition("kubernetes_labels"), Repetition::Harmless);
    assert_eq!(admin.provider.repetition("kubernetes_config_map"), Repetition::Unsafe);
}

#[test]
fn a_name_is_not_guessed_while_a_part_of_it_is_unknown() {
    let (name, later) = (("name", Value::string("a")), Value::unknown(Type::String));
    let manifest = Value::object([
        ("apiVersion", Value::string("v1")),
        ("kind", Value::string("Secret")),
        ("metadata", Value::object([name, ("namespace", later)])),
    ]);
    let planned = Value::object([("manifest", manifest)]);
    assert_eq!(as_user("kubernetes", "admin").provider.lookup_id("kubernetes_manifest", &planned), None);
}

#[test]
fn a_kind_that_is_not_served_is_premature_and_has_no_objects() {
    let admin = as_user("kubernetes", "admin");
    for api_version in ["unserved.test/v1", "v1"] {
        let manifest = json!({ "apiVersion": api_version, "kind": "Unserved", "metadata": { "name": "a" } });
        let (_, answer) = admin.try_plan("kubernetes_manifest", &json!({ "manifest": manifest }));
        assert!(answer.value.is_none());
        assert!(matches!(&answer.problems[..], [Problem { nature: Nature::Premature, .. }]), "{answer:?}");
        let id = format!("apiVersion={api_version},kind=Unserved,name=a");
        assert!(admin.look_up("kubernetes_manifest", &id).unwrap().is_none());
    }
}
