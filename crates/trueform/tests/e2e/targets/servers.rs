//! Targets that have an address and no identity.

use serde_json::json;

use super::things::{Things, provider};
use crate::support::Project;

fn applied(size: usize) -> (Things, Project) {
    let things = Things::start();
    let project = things.project(size);
    project.trueform("apply -auto-approve").exits(0);
    (things, project)
}

#[test]
fn one_object_is_not_made_again_on_a_server_that_the_environment_names() {
    let ((home, mut project), other) = (applied(1), Things::start());
    project.trueform("plan -out=saved -var size=2").exits(0);
    project.set_env("VAULT_ADDR", &other.server.url);
    let change = format!("address is {}, but was {}", other.server.url, home.server.url);
    project.trueform("apply saved").exits(3).says(&change).never_says("-rebind");
    for line in [
        "apply",
        "destroy",
        "apply -refresh=false -var size=2",
        "apply -target=vault_kv_secret.t[1] -var size=2",
    ] {
        project.trueform(&format!("{line} -auto-approve")).exits(3).says(&change).says("-rebind");
    }
    other.contents().failure = Some((400, 1));
    project.trueform("plan").exits(3).says("read failed").says(&change);
    assert_eq!((other.ids().len(), project.recorded().len()), (0, 1));
    project.trueform("apply -auto-approve -rebind").exits(0).says("1 added");
    project.trueform("plan -detailed-exitcode").exits(0);
}

#[test]
fn an_object_that_reads_as_blank_shows_nothing_of_its_server() {
    let (home, other) = (Things::start(), Things::start());
    let mut project = home.project(0);
    project.write("policy.tf", "resource \"vault_policy\" \"p\" {\n name = \"p\"\n policy = \"#\"\n}\n");
    project.trueform("apply -auto-approve").exits(0);
    home.contents().things.clear();
    project.trueform("apply -auto-approve").exits(0).says("1 changed");
    project.set_env("VAULT_ADDR", &other.server.url);
    project.trueform("apply -auto-approve").exits(3).says("target at another address");
    assert!(other.ids().is_empty());
}

#[test]
fn a_renamed_alias_is_judged_by_the_binding_of_the_old_one() {
    let ((home, mut project), other) = (applied(1), Things::start());
    project.write("provider.tf", &provider("alias = \"x\""));
    project.write("main.tf", &project.read("main.tf").replace("count ", "provider = vault.x\ncount "));
    project.trueform("apply -auto-approve").exits(0);
    project.write("provider.tf", &provider("alias = \"y\""));
    project.write("main.tf", &project.read("main.tf").replace("vault.x", "vault.y"));
    project.set_env("VAULT_ADDR", &other.server.url);
    for line in ["", "-target=vault_kv_secret.t[1]"] {
        project.trueform(&format!("apply -auto-approve -var size=2 {line}")).exits(3);
        assert!(other.ids().is_empty());
    }
    project.set_env("VAULT_ADDR", &home.server.url);
    project.trueform("apply -auto-approve -var size=2").exits(0).says("1 added");
}

#[test]
fn a_new_address_of_the_same_server_and_a_new_timeout_stop_nothing() {
    let (things, mut project) = applied(2);
    things.contents().things.remove("t1");
    project.trueform("apply -auto-approve -var timeout=30").exits(0).says("1 added");
    project.trueform("plan -out=saved -var size=3").exits(0);
    project.set_env("VAULT_ADDR", things.server.url.replace("127.0.0.1", "localhost"));
    project.trueform("apply saved").exits(0).says("1 added").says("A provider's address has changed");
    things.contents().things.remove("t1");
    project.trueform("apply -auto-approve -var size=3").exits(0).says("1 added");
}

#[test]
fn objects_that_all_read_as_missing_are_forgotten_only_on_request() {
    let (things, project) = applied(2);
    project.trueform("plan -destroy -out=saved").exits(0);
    things.contents().failure = Some((404, usize::MAX));
    for line in ["apply saved", "destroy -auto-approve", "destroy -auto-approve -target=vault_kv_secret.t[0]"]
    {
        project.trueform(line).exits(3).says("2 recorded objects read as missing");
        assert_eq!(project.recorded().len(), 2);
    }
    *things.contents() = Default::default();
    project.trueform("plan -accept-absent").exits(0).says("2 to add");
    project.trueform("apply -auto-approve -rebind").exits(0).says("2 added");
}

#[test]
fn a_digest_of_the_first_release_is_an_address_that_is_not_known() {
    let (things, project) = applied(2);
    project.edit_state(|state| {
        let provider = state["resources"][0]["provider"].as_str().unwrap().to_owned();
        state["trueform"] =
            json!({ "version": 1, "bindings": { provider: { "address": "configuration 0123456789ab" } } });
    });
    things.contents().things.remove("t1");
    project.trueform("apply -auto-approve").exits(0).says("1 added");
}

#[test]
fn a_read_that_fails_in_passing_is_tried_again() {
    let (things, project) = applied(1);
    for status in [429, 503] {
        things.contents().failure = Some((status, 2));
        project.trueform("plan -detailed-exitcode").exits(0);
    }
    things.contents().failure = Some((503, usize::MAX));
    project.trueform("plan").exits(3).says("read failed");
}

#[test]
fn a_plan_without_a_refresh_says_what_it_did_not_read() {
    let (_things, project) = applied(2);
    let plan = project.trueform("plan -refresh=false").exits(0);
    plan.says("Not read, because of -refresh=false: 2 objects").never_says("infrastructure matches");
    assert_eq!(
        project.plan_json("-refresh=false", 0)["unread"],
        json!(["vault_kv_secret.t[0]", "vault_kv_secret.t[1]"])
    );
}
