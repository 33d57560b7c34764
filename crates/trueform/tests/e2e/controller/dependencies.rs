//! `dependsOn`, and the Secret for outputs.

use serde_json::json;

use super::site::{Site, condition, from_secret, plan_id};

const UPSTREAM: &str = r#"
    variable "size" { default = 1 }
    output "network" {
      value     = { size = var.size, text = "$${kept} %%{kept}" }
      sensitive = true
    }"#;
const DOWNSTREAM: &str = r#"
    variable "network" { type = object({ size = number, text = string }) }
    output "seen" { value = "${var.network.size} ${var.network.text}" }"#;

#[test]
fn a_dependent_waits_for_its_upstream_is_woken_by_its_outputs_and_is_destroyed_first() {
    let site = Site::new();
    let spec =
        |name| json!({ "mode": "Auto", "deletionPolicy": "Destroy", "outputsSecret": { "name": name } });
    let mut app = spec("app");
    (app["dependsOn"], app["variables"]) =
        (json!([{ "name": "net" }]), json!([from_secret("network", "net", "network")]));
    site.declare("app", DOWNSTREAM, app);
    let module = site.reaches("app", "Unknown", "DependencyNotReady");
    assert!(condition(&module, "Ready")[2].starts_with("It waits for net, which does not exist."));
    site.declare("net", UPSTREAM, spec("net"));
    site.reaches("app", "True", "Applied");
    assert_eq!(site.secret_key("app", "seen"), "1 ${kept} %{kept}");
    site.edit("net", json!({ "variables": [{ "name": "size", "value": 2 }] }));
    site.until("the new output", || site.secret_key("app", "seen").starts_with('2'));

    site.reaches("app", "True", "Applied");
    site.kubectl("delete secret app").exits(0);
    site.until("the Secret to be made again", || site.kubectl("get secret app").status.success());

    // While the upstream waits, the dependent is still observed, and is not applied.
    site.edit("net", json!({ "mode": "Approve", "variables": [{ "name": "size", "value": 3 }] }));
    let net = site.reaches("net", "False", "AwaitingApproval");
    site.run("app", "True", "InSync");
    site.files("app", json!({ "main.tf": DOWNSTREAM.replace("seen", "shown") }));
    site.reaches("app", "False", "DependencyNotReady");
    site.edit("net", json!({ "approvedPlan": plan_id(&net) }));
    site.reaches("app", "True", "Applied");
    assert!(site.secret_key("app", "shown").starts_with('3'));

    // Kubernetes would collect it at once in a foreground deletion.
    site.kubectl("get secret net --output=yaml").exits(0).never_says("ownerReferences");
    site.kubectl("delete rootmodule net --wait=false").exits(0);
    site.reaches("net", "Unknown", "DependentsRemain");
    site.kubectl("delete rootmodule app --timeout=4m").exits(0);
    site.until("its deletion", || !site.exists("net"));
    site.kubectl("get secrets net app").exits(1).says("\"net\" not found").says("\"app\" not found");
}

#[test]
fn outputs_wake_a_dependent_that_reads_them_by_its_own_means() {
    let site = Site::new();
    site.declare("net", UPSTREAM, json!({ "mode": "Auto" }));
    site.declare("app", "locals {}", json!({ "dependsOn": [{ "name": "net" }] }));
    site.reaches("net", "True", "Applied");
    let inputs = |module: serde_json::Value| module["status"]["lastRun"]["inputs"].clone();
    let before = inputs(site.run("app", "True", "InSync"));
    site.edit("net", json!({ "variables": [{ "name": "size", "value": 2 }] }));
    site.until("its run", || inputs(site.get("app")) != before);
}

#[test]
fn a_dependent_in_the_same_repository_is_not_applied_ahead_of_its_upstream() {
    let site = Site::new();
    site.commit(&[
        ("net/main.tf", "output \"a\" { value = 1 }"),
        ("app/main.tf", "output \"a\" { value = 1 }"),
    ]);
    site.create("net", json!({ "source": site.git_source("net"), "mode": "Auto" }));
    site.create(
        "app",
        json!({ "source": site.git_source("app"), "mode": "Auto", "dependsOn": [{ "name": "net" }] }),
    );
    site.reaches("app", "True", "Applied");
    site.commit(&[("app/main.tf", "output \"a\" { value = 2 }")]);
    assert!(
        condition(&site.run("app", "False", "DependencyNotReady"), "Ready")[2].contains("the same commit")
    );
    site.run("net", "True", "InSync");
    site.reaches("app", "True", "Applied");
}

#[test]
fn a_cycle_is_named_and_no_secret_of_another_is_overwritten() {
    let site = Site::new();
    site.secret("theirs", json!({ "a": "their value" }));
    site.declare("b", "locals {}", json!({ "dependsOn": [{ "name": "a" }] }));
    let spec =
        json!({ "mode": "Auto", "dependsOn": [{ "name": "b" }], "outputsSecret": { "name": "theirs" } });
    site.declare("a", "output \"a\" { value = 1 }", spec);
    assert!(condition(&site.reaches("a", "False", "InvalidSpec"), "Ready")[2].contains("a -> b -> a"));
    site.edit("a", json!({ "dependsOn": null }));
    assert!(condition(&site.reaches("a", "Unknown", "RecordFailed"), "Ready")[2].contains("does not belong"));
    assert_eq!(site.secret_key("theirs", "a"), "their value");
}
