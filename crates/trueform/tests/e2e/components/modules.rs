//! `reconcile`: a root module as a deploy unit.

use super::{Components, UP, component, shell, step};
use crate::support::Project;

const MODULE: &str = r#"
variable "text" {}
resource "trueform_file" "a" {
  path    = "a.txt"
  content = var.text
}
resource "random_password" "word" {
  length  = 12
  special = false
}
resource "terraform_data" "time" { input = timestamp() }
output "path" { value = trueform_file.a.path }
output "word" {
  value     = random_password.word.result
  sensitive = true
}
"#;

fn project(more: &str) -> Project {
    let project = Project::empty();
    project.write("infra/main.tf", MODULE);
    let module = step("reconcile", "dir = \"infra\"; variables = { text = \"in ${env.name}\" }");
    project.declare(&(component("infra", &[module]) + more));
    project
}

#[test]
fn variables_go_in_and_outputs_come_out_and_a_secret_stays_hidden() {
    let project = project(&component(
        "user",
        &[shell("echo ${component.infra.outputs.path} ${component.infra.outputs.word} | tee seen")],
    ));
    project.trueform("components plan").exits(0).says("trueform_file.a will be created");
    let first = project
        .trueform(&format!("{UP} -json -events=events -save-outputs=saved"))
        .exits(0)
        .says("a.txt (sensitive value)");
    let word = project.read("seen").trim().strip_prefix("a.txt ").unwrap().to_owned();
    let later = project.trueform(&format!("{UP} user -load-outputs=saved")).exits(0);
    let observed = project.trueform("observe -json").exits(0);
    for text in [
        first.to_string(),
        later.to_string(),
        observed.to_string(),
        project.read("events"),
        project.read("terraform.tfstate.trueform"),
    ] {
        assert!(!text.contains(&word), "{text}");
    }

    assert_eq!(project.judged("infra", "reconciled")["stack"]["status"], "3 objects present");
    project.write("infra/a.txt", "edited");
    assert!(
        project.judged("infra", "drifted")["detail"]
            .as_str()
            .unwrap()
            .starts_with("infra:trueform_file.a differs in content")
    );
    project.up();
    assert_eq!(project.read("infra/a.txt"), "in default");
    project.trueform("-chdir=infra destroy -auto-approve -var text=a").exits(0);
    project.judged("infra", "stale");
}

#[test]
fn a_lost_state_or_another_environments_is_not_deployed_over() {
    let project = project("");
    project.trueform(&format!("{UP} -env=prod")).exits(0);
    project
        .trueform(&format!("{UP} -env=dev"))
        .exits(3)
        .says("is that of the environment prod")
        .says("workspace = env.name");
    std::fs::remove_file(project.path("infra/terraform.tfstate")).unwrap();
    assert_eq!(project.judged("infra", "unknown")["unobserved"]["reason"], "no-binding");
    project.trueform(&format!("{UP} -env=prod")).exits(3).says("this is no state");
    assert_eq!(project.read("infra/a.txt"), "in prod");
}

#[test]
fn an_error_in_the_module_names_its_file() {
    let project = project("");
    project.write("infra/more.tf", "\noutput \"bad\" { value = var.missing }\n");
    project.trueform(UP).exits(1).says("infra/more.tf, line 2");
    assert_eq!(project.judged("infra", "unknown")["unobserved"]["reason"], "read-failed");
}
