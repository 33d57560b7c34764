//! The lock on a local state is the one that OpenTofu takes.

use crate::support::Engine::{self, OpenTofu, Trueform};
use crate::support::Project;

/// `holder` keeps the lock while it waits for approval.
fn blocks(holder: Engine, other: Engine) {
    let project = Project::new(r#"resource "terraform_data" "a" {}"#);
    // First with no state file, and then with one.
    for verb in ["apply", "destroy"] {
        let mut waiting = project.start(holder, verb);
        waiting.wait_for_output("Enter a value:");
        project.run(other, &format!("{verb} -auto-approve")).exits(1).says("state lock");
        let patient = project.start(other, "plan -detailed-exitcode -lock-timeout=10m");

        waiting.answer("yes");
        waiting.finish().exits(0).says("complete! Resources: 1");
        patient.finish().exits(if verb == "apply" { 0 } else { 2 });
    }
}

#[test]
fn our_lock_blocks_opentofu() {
    blocks(Trueform, OpenTofu);
}

#[test]
fn the_lock_of_opentofu_blocks_us() {
    blocks(OpenTofu, Trueform);
}

#[test]
fn our_lock_blocks_us() {
    blocks(Trueform, Trueform);
}

#[test]
fn a_killed_run_leaves_no_lock() {
    let project = Project::new(r#"resource "terraform_data" "a" {}"#);
    for next in [OpenTofu, Trueform] {
        let mut killed = project.start(Trueform, "apply");
        killed.wait_for_output("Enter a value:");
        drop(killed);
        project.run(next, "plan -detailed-exitcode").exits(2);
    }
}
