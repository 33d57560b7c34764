//! The README's first command.

use crate::support::{Ended, Engine, Project};

#[test]
fn the_quickstart_shows_an_apply_a_repair_and_a_hole() {
    let project = Project::empty();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/quickstart/run");
    Ended::run(project.command(script).env("TRUEFORM", Engine::Trueform.program()))
        .exits(0)
        .says("Apply complete! Resources: 4 added, 0 changed, 0 destroyed.")
        .says("Apply complete! Resources: 1 added, 1 changed, 0 destroyed.")
        .says("trueform_file.settings — read failed")
        .says("trueform_file.page is not updated yet")
        .says("No changes.");
}

#[test]
fn moving_the_directory_changes_nothing() {
    let project = Project::empty();
    project.write("old/main.tf", include_str!("../../../../examples/quickstart/main.tf"));
    project.trueform("-chdir=old apply -auto-approve").exits(0);
    std::fs::rename(project.path("old"), project.path("new")).unwrap();
    project.trueform("-chdir=new plan -detailed-exitcode").exits(0);
}
