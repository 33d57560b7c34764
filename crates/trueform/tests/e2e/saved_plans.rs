//! A saved plan does what it showed, or nothing.

use crate::support::Engine::{OpenTofu, Trueform};
use crate::support::Project;

const VALUE: &str = r#"
variable "text" { default = "first" }
resource "terraform_data" "a" { input = var.text }
output "text" { value = terraform_data.a.output }
"#;

#[track_caller]
fn assert_stale(project: &Project) {
    let state = project.read("terraform.tfstate");
    project.trueform("apply saved").exits(1).says("stale");
    assert_eq!(project.read("terraform.tfstate"), state);
}

#[test]
fn a_plan_is_stale_once_anyone_changes_the_state() {
    for engine in [Trueform, OpenTofu] {
        let project = Project::new(VALUE);
        project.init_and_apply(Trueform);
        project.trueform("plan -out=saved -var text=saved").exits(0);
        project.run(engine, "apply -auto-approve -var text=other").exits(0);
        assert_stale(&project);
    }
}

#[test]
fn a_plan_applies_once_and_ignores_later_edits() {
    let project = Project::new(VALUE);
    project.trueform("plan -out=saved -var text=saved").exits(0);
    project.write("main.tf", &VALUE.replace("input = var.text", r#"input = "edited""#));
    project.trueform("apply saved").exits(0);
    assert_eq!(project.trueform("output -raw text").exits(0).stdout, "saved");
    assert_stale(&project);
}

#[test]
fn a_plan_for_another_state_is_refused() {
    let [planned, other] = [VALUE; 2].map(Project::new);
    planned.init_and_apply(Trueform);
    other.init_and_apply(Trueform);
    planned.trueform(&format!("plan -out={:?} -var text=saved", other.path("saved"))).exits(0);
    let state = other.read("terraform.tfstate");
    other.trueform("apply saved").exits(1);
    assert_eq!(other.read("terraform.tfstate"), state);
}
