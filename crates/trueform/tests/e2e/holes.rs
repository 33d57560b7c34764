//! A read that fails is a hole, and never an absence. The refusals come from a real API server.

use serde_json::{Value, json};

use crate::support::Engine::Trueform;
use crate::support::{Namespace, Project};

const SETTINGS: &str = "kubernetes_config_map_v1.settings";

const CONFIG_MAP: &str = r#"
resource "kubernetes_config_map_v1" "settings" {
  metadata {
    name      = "settings"
    namespace = var.namespace
  }
  data       = { colour = "blue" }
  depends_on = [terraform_data.base]
}
"#;

const BASE: &str = r#"
variable "generation" { default = 1 }
resource "terraform_data" "base" { triggers_replace = var.generation }
"#;

const NEIGHBOURS: &str = r#"
variable "note" { default = "old" }
resource "local_file" "unrelated" {
  filename = "unrelated"
  content  = var.note
}
resource "local_file" "dependent" {
  filename = "dependent"
  content  = "${var.note} ${kubernetes_config_map_v1.settings.data.colour}"
}
"#;

/// A config map between what it depends on and a dependent, beside an unrelated file.
fn applied() -> Namespace {
    let namespace = Namespace::new(CONFIG_MAP);
    namespace.project.write("base.tf", BASE);
    namespace.project.write("neighbours.tf", NEIGHBOURS);
    namespace.project.init_and_apply(Trueform);
    namespace
}

fn refused() -> Namespace {
    let namespace = applied();
    namespace.act_as("limited");
    namespace
}

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect()
}

#[test]
fn a_refused_read_keeps_its_record_holds_its_dependents_and_stops_nothing_else() {
    let namespace = refused();
    let project = &namespace.project;
    let record = project.record(SETTINGS);

    let apply = project.trueform("apply -auto-approve -var note=new").exits(3);
    // Wrappers drop everything up to the last of these lines.
    let (_, tail) = apply.stdout.rsplit_once("Refreshing state...").unwrap();
    assert!(tail.contains(&format!("{SETTINGS} — no credentials")), "{apply}");
    assert_eq!(project.read("unrelated"), "new");
    assert_eq!(project.read("dependent"), "old blue");
    assert_eq!(project.record(SETTINGS), record);
    project.trueform("plan -detailed-exitcode -var note=new").exits(3);

    namespace.act_as("admin");
    project.trueform("apply -auto-approve -var note=new").exits(0);
    assert_eq!(project.read("dependent"), "new blue");
    project.trueform("plan -detailed-exitcode -var note=new").exits(0);
}

#[test]
fn what_a_hole_depends_on_is_neither_replaced_nor_deleted() {
    let namespace = refused();
    let project = &namespace.project;
    let records = || ["terraform_data.base", SETTINGS].map(|address| project.record(address));
    let before = records();

    project.trueform("apply -auto-approve -var generation=2").exits(3);
    assert_eq!(records(), before);

    // Now only the state knows of the dependency.
    project.write("base.tf", "");
    project.write("main.tf", &CONFIG_MAP.replace("depends_on = [terraform_data.base]", ""));
    project.trueform("apply -auto-approve").exits(3);
    assert_eq!(records(), before);

    project.trueform("destroy -auto-approve").exits(3);
    assert_eq!(records(), before);
    assert!(!project.has("unrelated"));
    assert_eq!(namespace.config_value("settings", "colour"), "blue");
}

#[test]
fn strict_changes_nothing_while_there_is_a_hole() {
    let project = refused().project;
    let state = project.read("terraform.tfstate");
    project.trueform("apply -auto-approve -strict -var note=new").exits(3).says(SETTINGS);
    project.trueform("plan -strict -out=saved -var note=new").exits(3);
    project.trueform("apply saved").exits(3);
    assert_eq!(project.read("unrelated"), "old");
    assert_eq!(project.read("terraform.tfstate"), state);
}

#[test]
fn observe_tells_present_absent_and_not_observed_apart() {
    let project = refused().project;
    std::fs::remove_file(project.path("unrelated")).unwrap();
    let state = project.read("terraform.tfstate");

    let envelope = project.trueform("observe -json").exits(3).json();
    assert_eq!(envelope["observation"], "v1");
    assert_eq!(keys(&envelope["resources"]), ["local_file.dependent", "terraform_data.base"]);
    assert_eq!(keys(&envelope["unobserved"]), [SETTINGS]);
    let hole = &envelope["unobserved"][SETTINGS];
    assert_eq!(hole["reason"], "no-credentials");
    assert_eq!(hole["type"], "kubernetes_config_map_v1");
    assert!(hole["detail"].as_str().unwrap().contains("forbidden"), "{hole}");
    assert!(envelope["queried"]["local_file.unrelated"].is_string(), "{envelope}");
    assert_eq!(project.read("terraform.tfstate"), state);
}

#[test]
fn the_json_of_a_plan_says_what_was_not_observed_and_what_is_held() {
    let namespace = applied();
    let project = &namespace.project;
    let whole = project.plan_json("-var note=new", 0);
    assert_eq!([&whole["complete"], &whole["deferred_changes"]], [&json!(true), &json!([])]);
    assert!(keys(&whole["unobserved"]).is_empty());

    namespace.act_as("limited");
    let plan = project.plan_json("-var note=new", 3);
    assert_eq!(plan["complete"], false);
    assert_eq!(keys(&plan["unobserved"]), [SETTINGS]);
    assert_eq!(plan["unobserved"][SETTINGS]["reason"], "no-credentials");
    let held =
        plan["deferred_changes"].as_array().unwrap().iter().map(|it| &it["resource_change"]["address"]);
    assert_eq!(Vec::from_iter(held), ["local_file.dependent"]);
    let changes = plan["resource_changes"].as_array().unwrap().iter();
    let changed = changes.filter(|it| it["change"]["actions"] != json!(["no-op"])).map(|it| &it["address"]);
    assert_eq!(Vec::from_iter(changed), ["local_file.unrelated"]);

    project.trueform("apply shown.plan").exits(3);
    assert_eq!([project.read("unrelated"), project.read("dependent")], ["new", "old blue"]);
}

#[test]
fn an_unreachable_server_is_no_binding() {
    let namespace = applied();
    let project = &namespace.project;
    let record = project.record(SETTINGS);
    let _closed_port = namespace.cut_off();
    assert_eq!(project.plan_json("", 3)["unobserved"][SETTINGS]["reason"], "no-binding");
    project.trueform("apply -auto-approve -var note=new").exits(3);
    assert_eq!(project.read("unrelated"), "new");
    assert_eq!(project.record(SETTINGS), record);
}

#[test]
fn an_object_that_the_server_says_is_gone_is_made_again() {
    let namespace = applied();
    namespace.kubectl("delete configmap settings").exits(0);
    namespace.project.trueform("apply -auto-approve").exits(0);
    assert_eq!(namespace.config_value("settings", "colour"), "blue");
}

#[test]
fn a_data_source_that_could_not_look_holds_only_what_uses_it() {
    let project = Project::new(
        r#"
        data "external" "input" { program = ["sh", "input.sh"] }
        resource "terraform_data" "user" { input = data.external.input.result }
        resource "terraform_data" "unrelated" {}
        "#,
    );
    let fail = |cause| project.write("input.sh", &format!("echo {cause} >&2; exit 1"));
    project.trueform("init").exits(0);
    fail("no such group");
    project.trueform("plan").exits(1).says("no such group");
    fail("Access denied");
    assert_eq!(project.plan_json("", 3)["unobserved"]["data.external.input"]["reason"], "no-credentials");
    project.trueform("apply -auto-approve").exits(3);
    assert_eq!(project.recorded(), ["terraform_data.unrelated"]);

    project.write("input.sh", "echo {}");
    project.trueform("apply -auto-approve").exits(0);
    let records = || ["external.input", "terraform_data.user"].map(|address| project.record(address));
    let before = records();
    fail("Access denied");
    project.trueform("apply -auto-approve").exits(3);
    assert_eq!(records(), before);
}
