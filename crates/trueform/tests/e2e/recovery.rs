//! After `kill -9`, the next run neither forgets nor duplicates an object.

use crate::support::Engine::{OpenTofu, Trueform};
use crate::support::{Ended, Project};

const PARAMETERS: &str = r#"
provider "aws" {
  default_tags { tags = { Stack = "recovery" } }
}
resource "aws_ssm_parameter" "p" {
  count = 300
  name  = "/recovery/p${count.index}"
  type  = "String"
  value = "x"
}
"#;

const OUTSIDER: &str = r#"
variable "strays" { default = {} }
resource "aws_ssm_parameter" "stray" {
  for_each = var.strays
  name     = "/recovery/${each.key}"
  type     = "String"
  value    = "x"
  tags     = { Stack = each.value }
}
data "aws_ssm_parameters_by_path" "all" { path = "/recovery" }
output "names" { value = data.aws_ssm_parameters_by_path.all.names }
"#;

/// What the emulator has, as OpenTofu sees it.
fn live(outsider: &Project) -> Vec<String> {
    outsider.run(OpenTofu, "apply -auto-approve -refresh-only").exits(0);
    serde_json::from_value(outsider.run(OpenTofu, "output -json names").exits(0).json()).unwrap()
}

#[test]
fn a_killed_apply_ends_with_exactly_the_declared_objects_and_prune_takes_only_ours() {
    let (project, outsider) = (Project::new(PARAMETERS), Project::new(OUTSIDER));
    project
        .write("project.trueform.hcl", "project \"recovery\" {\n owned_by = { Stack = \"recovery\" }\n}\n");
    project.trueform("init").exits(0);
    let mut running = project.start(Trueform, "apply -auto-approve");
    running.wait_for_output("aws_ssm_parameter.p[100]: Creation complete");
    let acknowledged = running.kill().stdout.matches("Creation complete").count();
    assert!((acknowledged..300).contains(&project.recorded().len()));

    project.trueform("apply -auto-approve").exits(0);
    outsider.run(OpenTofu, "init").exits(0);
    assert_eq!((project.recorded().len(), live(&outsider).len()), (300, 300));

    outsider.write("terraform.tfvars", "strays = { ours = \"recovery\", theirs = \"other\" }\n");
    outsider.run(OpenTofu, "apply -auto-approve").exits(0);
    project.trueform("prune -auto-approve").exits(0).says("Orphans: 1 deleted, 0 skipped.");
    let names = live(&outsider);
    assert_eq!(names.len(), 301);
    assert!(names.contains(&"/recovery/theirs".to_owned()));
}

#[test]
fn a_kill_keeps_every_acknowledged_change_and_taints_what_was_being_provisioned() {
    let project = Project::new(
        r#"
resource "terraform_data" "quick" { count = 20 }
resource "terraform_data" "slow" {
  depends_on = [terraform_data.quick]
  provisioner "local-exec" { command = "touch started; while [ ! -e go ] && [ -e started ]; do sleep 0.05; done" }
}
"#,
    );
    let mut running = project.start(Trueform, "apply -auto-approve");
    running.wait_for("the provisioner", |_| project.has("started"));
    running.kill();
    project.write("go", "");
    project
        .trueform("apply -auto-approve")
        .exits(0)
        .says("is tainted")
        .says("Resources: 1 added, 0 changed, 1 destroyed");
    assert_eq!(project.recorded().len(), 21);
}

#[test]
fn a_command_ends_with_the_run_that_is_killed_and_a_daemon_outlasts_one_that_ends() {
    let project = Project::new(
        r#"
variable "command" {}
resource "terraform_data" "a" {
  provisioner "local-exec" { command = var.command }
}
"#,
    );
    let hold = "timeout 600 flock held sh -c 'touch started; while [ -e main.tf ]; do sleep 0.05; done'";
    let flock = |flags: &str| Ended::run(project.command("flock").args([flags, "held", "true"]));
    project.write("terraform.tfvars", &format!("command = {:?}", format!("{hold}; true")));
    let mut running = project.start(Trueform, "apply -auto-approve");
    running.wait_for("the provisioner", |_| project.has("started"));
    running.kill();
    flock("--exclusive").exits(0);

    std::fs::remove_file(project.path("started")).unwrap();
    let daemon = format!("{hold} >/dev/null 2>&1 & until [ -e started ]; do sleep 0.05; done");
    project.write("terraform.tfvars", &format!("command = {daemon:?}"));
    project.trueform("apply -auto-approve").exits(0);
    flock("--nonblock").exits(1);
}

#[test]
fn a_delete_that_fails_while_its_object_is_in_use_is_tried_again_after_the_update() {
    let project = Project::new(
        r#"
variable "groups" { type = set(string) }
resource "terraform_data" "group" {
  for_each = var.groups
  input    = each.key
  provisioner "local-exec" {
    when    = destroy
    command = "! grep -qw ${each.key} server && [ ${each.key} != stuck ]"
  }
}
resource "trueform_file" "server" {
  path    = "server"
  content = join(" ", [for group in terraform_data.group : group.output])
}
"#,
    );
    let apply = |groups: &str| project.trueform(&format!("apply -auto-approve '-var=groups=[{groups}]'"));
    apply(r#""old","web""#).exits(0);
    apply(r#""stuck","web""#).exits(0).says("1 added, 1 changed, 1 destroyed");
    assert_eq!(apply(r#""web""#).exits(1).stderr.matches("Error: ").count(), 1);
    assert_eq!((project.read("server"), project.recorded().len()), ("web".to_owned(), 3));
}
