//! One resource from its creation to its deletion.

use serde_json::json;

use super::site::{Site, condition, from_secret, plan_id};
use super::{chain, live, objects, paint};
use crate::backends::cloud::Cloud;
use crate::support::Engine::OpenTofu;
use crate::support::{Ended, tool};

#[test]
fn a_repository_is_observed_approved_repaired_and_left() {
    let (site, cloud) = (Site::new(), Cloud::start());
    cloud.contents().token = Some("the-right-token".into());
    site.secret("login", json!({ "token": "the-right-token" }));
    let first = site.commit(&[("live/shop/main.tf", &objects(&cloud, &["a"]))]);
    let variables = [from_secret("token", "login", "token")];
    site.create("shop", json!({ "source": site.git_source("live/shop"), "variables": variables, "outputsSecret": { "name": "shop" } }));

    // By default it only reports.
    let module = site.reaches("shop", "False", "ChangesPending");
    assert_eq!(module["status"]["revision"], first);
    let changes = ["create restapi_object.a", "create output.a"];
    assert_eq!(
        module["status"]["plan"],
        json!({ "summary": "1 to add, 0 to change, 0 to destroy", "changes": changes })
    );
    assert_eq!(
        site.kubectl("get secrets --field-selector=type=Opaque --output=name").stdout,
        "secret/login\n"
    );

    site.edit("shop", json!({ "mode": "Approve" }));
    let module = site.reaches("shop", "False", "AwaitingApproval");
    site.kubectl("wait --for=condition=AwaitingApproval rootmodule/shop").exits(0);
    site.kubectl("get rootmodules")
        .says(&format!("shop Approve False AwaitingApproval {} 1 to add", plan_id(&module)));
    assert_eq!(cloud.contents().changes, 0);
    site.edit("shop", json!({ "approvedPlan": plan_id(&module) }));
    site.kubectl("wait --for=condition=Ready rootmodule/shop --timeout=4m").exits(0);
    assert_eq!((live(&cloud), site.secret_key("shop", "a")), (vec!["a blue".into()], "o1".into()));

    // A new commit needs an approval of its own.
    let second = site.commit(&[("live/shop/main.tf", &objects(&cloud, &["a", "b"]))]);
    let module = site.run("shop", "False", "AwaitingApproval");
    assert_eq!(
        (&module["status"]["revision"], condition(&module, "AwaitingApproval")[1]),
        (&json!(second), "PlanReady")
    );
    assert_eq!(condition(&module, "Drifted")[..2], ["False", "NoDrift"]);

    // An approval that a further commit has overtaken applies nothing.
    site.commit(&[("live/shop/main.tf", &objects(&cloud, &["a", "b", "c"]))]);
    site.edit("shop", json!({ "approvedPlan": plan_id(&module) }));
    let newer = site.reaches("shop", "False", "AwaitingApproval");
    assert_eq!(condition(&newer, "AwaitingApproval")[..2], ["True", "StaleApproval"]);
    assert_eq!(live(&cloud), ["a blue"]);
    site.edit("shop", json!({ "approvedPlan": plan_id(&newer) }));
    site.reaches("shop", "True", "Applied");
    assert_eq!(live(&cloud), ["a blue", "b blue", "c blue"]);

    // The interval alone finds drift, and Auto repairs it.
    site.edit("shop", json!({ "mode": "Observe", "interval": "1s" }));
    site.reaches("shop", "True", "InSync");
    paint(&cloud, "b", "red");
    let module = site.reaches("shop", "False", "Drifted");
    assert_eq!(
        condition(&module, "Drifted"),
        ["True", "ChangedOutside", "Changed outside: restapi_object.b."]
    );
    site.edit("shop", json!({ "mode": "Auto", "interval": "1h" }));
    let module = site.reaches("shop", "True", "Applied");
    assert_eq!((live(&cloud)[1].as_str(), condition(&module, "Drifted")[0]), ("b blue", "False"));

    // A change of the Secret wakes it. What it may not read is neither there nor gone.
    let changes = cloud.contents().changes;
    site.secret("login", json!({ "token": "a-revoked-token" }));
    let module = site.reaches("shop", "Unknown", "NoCredentials");
    assert_eq!(condition(&module, "Drifted")[..2], ["Unknown", "NoCredentials"]);
    assert!(condition(&module, "Ready")[2].contains("permission denied for (sensitive value)"), "{module:#}");
    let gauge = r#"name="shop",type="Ready",status="Unknown",reason="NoCredentials"} 1"#;
    site.until("the metric", || site.endpoint("/metrics").1.contains(gauge));
    site.until("the event", || site.events().contains(&"Warning NoCredentials".into()));
    let shown = site.public_text();
    assert!(!shown.contains("a-revoked-token") && !shown.contains("the-right-token"), "{shown}");
    site.secret("login", json!({ "token": "the-right-token" }));
    site.reaches("shop", "True", "InSync");
    let events = site.events();
    for wanted in
        ["Normal AwaitingApproval", "Warning StaleApproval", "Normal Applied", "Warning ChangedOutside"]
    {
        assert!(events.contains(&wanted.into()), "{wanted} is not among {events:?}");
    }

    // Deleting it leaves the objects, and a state that OpenTofu can take over.
    let person = site.take_over(OpenTofu, "shop", &objects(&cloud, &["a", "b", "c"]));
    site.kubectl("delete rootmodule shop").exits(0);
    person.run(OpenTofu, "plan -detailed-exitcode -var token=the-right-token").exits(0);
    assert_eq!(cloud.contents().changes, changes);

    // One of the same name goes on from that state, and destroys it if it says so.
    let spec = json!({ "source": site.git_source("live/shop"), "variables": variables, "mode": "Auto", "deletionPolicy": "Destroy" });
    site.create("shop", spec);
    site.reaches("shop", "True", "InSync");
    site.kubectl("delete rootmodule shop --timeout=4m").exits(0);
    assert_eq!(live(&cloud), [""; 0]);
    assert_eq!(
        [site.endpoint("/healthz").0, site.endpoint("/readyz").0, site.endpoint("/").0],
        [200, 200, 404]
    );
}

#[test]
fn a_destroy_that_cannot_look_keeps_the_resource_until_it_is_told_to_let_go() {
    let (site, cloud) = (Site::new(), Cloud::start());
    site.declare("shop", &objects(&cloud, &["a"]), json!({ "mode": "Auto", "deletionPolicy": "Destroy" }));
    site.reaches("shop", "True", "Applied");
    cloud.contents().token = Some("another".into());
    site.kubectl("delete rootmodule shop --wait=false").exits(0);
    site.reaches("shop", "Unknown", "NoCredentials");
    site.edit("shop", json!({ "deletionPolicy": "Orphan" }));
    site.until("its deletion", || !site.exists("shop"));
    assert_eq!(live(&cloud), ["a blue"]);
}

#[test]
fn a_suspended_resource_is_left_to_a_person() {
    let (site, cloud) = (Site::new(), Cloud::start());
    site.declare("shop", &objects(&cloud, &["a"]), json!({ "mode": "Auto" }));
    site.reaches("shop", "True", "Applied");
    site.edit("shop", json!({ "suspend": true, "interval": "1s" }));
    assert!(site.reaches("shop", "Unknown", "Suspended")["status"]["nextRunTime"].is_null());
    site.take_over(OpenTofu, "shop", &objects(&cloud, &["a"]))
        .run(OpenTofu, "apply -auto-approve -var colour=red")
        .exits(0);
    site.run("shop", "Unknown", "Suspended");
    assert_eq!(live(&cloud), ["a red"]);
    site.edit("shop", json!({ "suspend": false, "interval": "1h" }));
    site.reaches("shop", "True", "Applied");
    assert_eq!(live(&cloud), ["a blue"]);
}

#[test]
fn the_manual_leads_to_a_repaired_drift() {
    let site = Site::new();
    let cluster = &site.kubectl("config view --minify --output=json").json()["clusters"][0]["cluster"];
    // A real cluster's controllers put this in every namespace.
    site.kubectl(&format!(
        "create configmap kube-root-ca.crt --from-file=ca.crt={}",
        cluster["certificate-authority"]
    ))
    .exits(0);
    let (_, page) =
        include_str!("../../../../../docs/controller.md").split_once("## A first root module").unwrap();
    let script = String::from_iter(page.split("```").filter_map(|block| block.strip_prefix("sh\n")));
    let script = script
        .replace("infra", &site.namespace.name)
        .replace("https://kubernetes.default.svc", cluster["server"].as_str().unwrap());
    let mut shell = site.namespace.project.command("sh");
    shell.env("PATH", format!("{}:/usr/bin:/bin", tool("").display())).args(["-ec", &script]);
    Ended::run(&mut shell)
        .exits(0)
        .says("hello Approve False AwaitingApproval")
        .says("condition met hellorolebinding");
    site.reaches("hello", "Unknown", "NoCredentials");
}

#[test]
fn a_policy_that_is_set_during_an_apply_holds_for_a_deletion_during_it() {
    let (site, cloud) = (Site::new(), Cloud::start());
    cloud.contents().holds_answers = true;
    site.declare("shop", &objects(&cloud, &["a"]), json!({ "mode": "Auto" }));
    site.until("the create", || cloud.contents().held == 1);
    site.edit("shop", json!({ "deletionPolicy": "Destroy" }));
    site.until("the finalizer", || site.get("shop")["metadata"]["finalizers"].is_array());
    site.kubectl("delete rootmodule shop --wait=false").exits(0);
    cloud.contents().holds_answers = false;
    site.until("its deletion", || !site.exists("shop"));
    assert_eq!((live(&cloud).len(), cloud.contents().changes), (0, 2));
}

#[test]
fn a_destroy_that_is_called_off_starts_nothing_more() {
    let (site, cloud) = (Site::new(), Cloud::start());
    site.declare("shop", &chain(&cloud), json!({ "mode": "Auto", "deletionPolicy": "Destroy" }));
    site.reaches("shop", "True", "Applied");
    cloud.contents().holds_answers = true;
    site.kubectl("delete rootmodule shop --wait=false").exits(0);
    site.until("the first delete", || cloud.contents().held == 1);
    site.edit("shop", json!({ "deletionPolicy": "Orphan" }));
    site.until("the replica to notice", || site.logs().contains("called off"));
    cloud.contents().holds_answers = false;
    site.until("its deletion", || !site.exists("shop"));
    assert_eq!(live(&cloud), ["a blue"]);
}
