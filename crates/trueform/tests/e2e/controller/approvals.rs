//! Only what was shown is applied.

use serde_json::json;

use super::site::{Site, condition, from_secret, plan_id};
use super::{live, objects, paint};
use crate::backends::cloud::Cloud;
use crate::support::Ended;

#[test]
fn in_auto_a_destroy_or_a_replacement_waits_unless_it_is_allowed() {
    let (site, cloud) = (Site::new(), Cloud::start());
    site.declare("shop", &objects(&cloud, &["a", "b"]), json!({ "mode": "Auto" }));
    site.reaches("shop", "True", "Applied");
    site.files("shop", json!({ "main.tf": objects(&cloud, &["a", "c"]) }));
    let module = site.reaches("shop", "False", "AwaitingApproval");
    assert_eq!(module["status"]["plan"]["changes"][0], "delete restapi_object.b");
    assert_eq!(live(&cloud), ["a blue", "b blue"]);
    site.edit("shop", json!({ "approvedPlan": plan_id(&module) }));
    site.reaches("shop", "True", "Applied");
    assert_eq!(live(&cloud), ["a blue", "c blue"]);

    let replaced = |by| format!("resource \"terraform_data\" \"a\" {{ triggers_replace = {by} }}");
    site.declare("data", &replaced(1), json!({ "mode": "Auto" }));
    site.reaches("data", "True", "Applied");
    site.files("data", json!({ "main.tf": replaced(2) }));
    site.reaches("data", "False", "AwaitingApproval");
    site.edit("data", json!({ "allowDestroy": true }));
    site.reaches("data", "True", "Applied");
    assert!(!site.kubectl("get secrets").stdout.contains("trueform-plan-"));

    let moved = replaced(2).replace("\"a\"", "\"b\"")
        + "\nmoved {\nfrom = terraform_data.a\nto = terraform_data.b\n}";
    site.edit("data", json!({ "mode": "Approve" }));
    site.files("data", json!({ "main.tf": moved }));
    let module = site.reaches("data", "False", "AwaitingApproval");
    assert_eq!(module["status"]["plan"]["changes"], json!(["move terraform_data.a to terraform_data.b"]));
}

#[test]
fn a_plan_keeps_its_id_until_it_would_do_something_else() {
    let (site, cloud) = (Site::new(), Cloud::start());
    let main =
        objects(&cloud, &["a", "b"]) + "variable \"pins\" {\ntype = list(number)\nsensitive = true\n}\n";
    site.commit(&[("shop/main.tf", &main), ("shop/script", "1")]);
    site.secret("pins", json!({ "all": "[1, 2]" }));
    let with = |colour| json!([from_secret("pins", "pins", "all"), { "name": "colour", "value": colour }]);
    site.create(
        "shop",
        json!({ "source": site.git_source("shop"), "mode": "Auto", "variables": with("blue") }),
    );
    site.reaches("shop", "True", "Applied");
    site.edit("shop", json!({ "mode": "Approve", "variables": with("green") }));
    let module = site.reaches("shop", "False", "AwaitingApproval");
    let waiting = || plan_id(&site.run("shop", "False", "AwaitingApproval")).to_owned();

    // Its Secret is a plan file like any other.
    let name = module["status"]["plan"]["secretName"].as_str().unwrap();
    let project = &site.namespace.project;
    project.write(
        "packed",
        &site.kubectl(&format!("get secret {name} --output=jsonpath={{.data.plan}}")).stdout,
    );
    Ended::run(project.command("sh").args(["-c", "base64 -d packed | gunzip > plan"])).exits(0);
    project.trueform("show plan").exits(0).says("Plan: 0 to add, 2 to change");

    // Neither a commit elsewhere nor a passing failure voids it.
    site.commit(&[("README", "hello")]);
    cloud.contents().token = Some("another".into());
    assert_eq!(plan_id(&site.run("shop", "Unknown", "NoCredentials")), plan_id(&module));
    cloud.contents().token = None;
    assert_eq!(waiting(), plan_id(&module));
    // A provisioner may run this file.
    site.commit(&[("shop/script", "2")]);
    let mut second = waiting();
    assert_ne!(second, plan_id(&module));
    for target in ["../one", "../other"] {
        let _ = std::fs::remove_file(project.path("repository/shop/link"));
        std::os::unix::fs::symlink(target, project.path("repository/shop/link")).unwrap();
        site.commit(&[]);
        assert_ne!(std::mem::replace(&mut second, waiting()), second);
    }

    // The update would undo a change that nobody has seen.
    paint(&cloud, "a", "red");
    site.edit("shop", json!({ "approvedPlan": second }));
    let module = site.reaches("shop", "False", "AwaitingApproval");
    assert_eq!(condition(&module, "AwaitingApproval")[1], "StaleApproval");
    assert_eq!(live(&cloud), ["a red", "b blue"]);

    // Doing less is allowed.
    paint(&cloud, "b", "green");
    site.edit("shop", json!({ "approvedPlan": plan_id(&module) }));
    site.reaches("shop", "True", "Applied");

    // The approval is used up, though the same drift comes again.
    paint(&cloud, "a", "red");
    assert_ne!(waiting(), plan_id(&module));
    assert_eq!(live(&cloud), ["a red", "b green"]);
}

#[test]
fn what_was_deferred_needs_an_approval_of_its_own_or_none_in_auto() {
    let site = Site::new();
    let main = r#"
        resource "terraform_data" "first" {}
        resource "terraform_data" "second" { for_each = toset([terraform_data.first.id]) }"#;
    site.declare("auto", main, json!({ "mode": "Auto" }));
    site.declare("asks", main, json!({ "mode": "Approve" }));
    assert!(condition(&site.reaches("auto", "True", "Applied"), "Ready")[2].contains("; then 1 to add"));
    site.edit("asks", json!({ "approvedPlan": plan_id(&site.reaches("asks", "False", "AwaitingApproval")) }));
    let module = site.reaches("asks", "False", "AwaitingApproval");
    assert_eq!(condition(&module, "AwaitingApproval")[1], "PlanReady");
    assert!(
        module["status"]["plan"]["changes"][0].as_str().unwrap().starts_with("create terraform_data.second[")
    );
    site.edit("asks", json!({ "approvedPlan": plan_id(&module) }));
    site.reaches("asks", "True", "Applied");
}

#[test]
fn an_edit_during_the_plan_keeps_it_from_being_applied() {
    let site = Site::new();
    let (begun, gate) = (site.namespace.project.path("begun"), site.namespace.project.path("gate"));
    let script =
        format!("touch {}; until [ -e {} ]; do sleep 0.1; done; echo {{}}", begun.display(), gate.display());
    let main = format!(
        "data \"external\" \"wait\" {{ program = [\"sh\", \"-c\", {script:?}] }}\nresource \"terraform_data\" \"a\" {{}}"
    );
    site.declare("shop", &main, json!({ "mode": "Auto" }));
    site.until("the plan", || begun.exists());
    site.edit("shop", json!({ "mode": "Observe" }));
    std::fs::write(gate, "").unwrap();
    site.reaches("shop", "False", "ChangesPending");
}
