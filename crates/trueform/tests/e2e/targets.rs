//! Bindings, witnesses and look-ups: the same state, pointed at the wrong place or at nothing.

use crate::support::Engine::Trueform;
use crate::support::{Namespace, Project};

const PARAMETER: &str = r#"
variable "account" { default = "111111111111" }
variable "region" { default = "us-east-1" }
variable "value" { default = "a" }
provider "aws" {
  region = var.region
  assume_role { role_arn = "arn:aws:iam::${var.account}:role/deploy" }
}
resource "aws_ssm_parameter" "p" {
  name  = "/targets/p"
  type  = "String"
  value = var.value
}
"#;

#[test]
fn another_account_is_a_hole_for_apply_and_destroy_until_it_is_accepted() {
    let project = Project::new(PARAMETER);
    project.init_and_apply(Trueform);
    let record = project.record("aws_ssm_parameter.p");
    for verb in ["apply", "destroy"] {
        let refused = project.trueform(&format!("{verb} -auto-approve -var account=222222222222"));
        refused.exits(3).says("111111111111").says("222222222222").says("-rebind");
        assert_eq!(project.record("aws_ssm_parameter.p"), record);
    }
    project.trueform("apply -auto-approve -rebind -var account=222222222222").exits(0).says("1 added");
    project.trueform("plan").exits(3);
}

const CONFIG_MAP: &str = r#"
variable "colour" { default = "blue" }
resource "kubernetes_config_map_v1" "old" {
  metadata {
    name      = "settings"
    namespace = var.namespace
  }
  data = { colour = var.colour }
}
"#;

#[test]
fn a_saved_plan_is_not_applied_to_another_target() {
    let namespace = Namespace::new(CONFIG_MAP);
    namespace.project.init_and_apply(Trueform);
    namespace.project.trueform("plan -out=saved -var colour=green").exits(0);
    let _elsewhere = namespace.cut_off();
    namespace.project.trueform("apply saved").exits(3).says("no binding");
}

#[test]
fn a_renamed_block_is_a_move() {
    let namespace = Namespace::new(CONFIG_MAP);
    let uid =
        || namespace.kubectl("get configmap settings --output=jsonpath={.metadata.uid}").exits(0).stdout;
    namespace.project.init_and_apply(Trueform);
    let before = uid();
    namespace.project.write("main.tf", &CONFIG_MAP.replace("\"old\"", "\"new\""));
    namespace
        .project
        .trueform("apply -auto-approve")
        .exits(0)
        .says("old has moved to kubernetes_config_map_v1.new");
    assert_eq!(
        (uid(), namespace.project.recorded()),
        (before, vec!["kubernetes_config_map_v1.new".to_owned()])
    );
}

#[test]
fn with_the_state_lost_a_named_object_comes_back_only_on_request() {
    let namespace = Namespace::new(CONFIG_MAP);
    let project = &namespace.project;
    project.init_and_apply(Trueform);
    std::fs::remove_file(project.path("terraform.tfstate")).unwrap();
    assert_eq!(project.plan_json("", 3)["unobserved"]["kubernetes_config_map_v1.old"]["reason"], "filtered");
    project.trueform("apply -auto-approve -adopt").exits(0).says("1 imported, 0 added");
    project.trueform("plan -detailed-exitcode").exits(0);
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

#[test]
fn a_partial_run_creates_nothing_at_another_address() {
    let project = Project::new(&PARAMETER.replace("/targets/p", "/targets/partial"));
    project.init_and_apply(Trueform);
    project.write("new.tf", "resource \"aws_ssm_parameter\" \"new\" {\n name = \"/targets/new\"\n type = \"String\"\n value = \"x\"\n}\n");
    let refused = project.trueform("apply -auto-approve -target=aws_ssm_parameter.new -var region=eu-west-1");
    refused.exits(3).says("eu-west-1").says("us-east-1");
    assert_eq!(project.recorded(), ["aws_ssm_parameter.p"]);
}
