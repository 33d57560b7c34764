//! An apply that is cut short keeps what it did, and leaves no process.

use std::fs::{self, File};
use std::io::Read;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Signal, kill_process};

use crate::support::Engine::Trueform;
use crate::support::{Ended, Project, WatchedProvider};

fn watch(project: &Project, name: &str) -> WatchedProvider {
    let provider = WatchedProvider::new(project, name);
    project.trueform(&format!("init -plugin-dir={:?}", provider.mirror)).exits(0);
    provider
}

#[test]
fn ctrl_c_keeps_what_was_done_and_starts_nothing_more() {
    let project = Project::new(
        r#"
        variable "pause" { default = "10m" }
        resource "time_static" "done" {}
        resource "time_sleep" "slow" {
          create_duration = var.pause
          depends_on      = [time_static.done]
        }
        resource "terraform_data" "later" { depends_on = [time_sleep.slow] }
        "#,
    );
    let provider = watch(&project, "time");
    let mut apply = project.start(Trueform, "apply -auto-approve");
    apply.wait_for_output("time_sleep.slow: Creating...");
    apply.press_ctrl_c();
    apply.finish().exits(1);
    assert_eq!(provider.running(), []);
    assert_eq!(project.recorded(), ["time_static.done"]);

    project.trueform("apply -auto-approve -var pause=1ms").exits(0).says("2 added, 0 changed, 0 destroyed");
}

#[test]
fn a_provider_that_is_killed_in_a_call_is_reported_and_nothing_is_lost() {
    let project = Project::new(
        r#"
        resource "local_file" "done" {
          filename = "done"
          content  = "text"
        }
        resource "local_file" "stuck" {
          filename   = "pipe"
          source     = "large"
          depends_on = [local_file.done]
        }
        resource "terraform_data" "later" { depends_on = [local_file.stuck] }
        resource "terraform_data" "unrelated" {}
        "#,
    );
    // The provider writes more than a pipe holds, so once a byte arrives it is in the call for good.
    project.write("large", &"x".repeat(4 << 20));
    Ended::run(project.command("mkfifo").arg("pipe")).exits(0);
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut pipe = File::from(rustix::fs::open(project.path("pipe"), flags, Mode::empty()).unwrap());

    let provider = watch(&project, "local");
    let mut apply = project.start(Trueform, "apply -auto-approve");
    apply.wait_for("the provider to write", |_| matches!(pipe.read(&mut [0]), Ok(1)));
    kill_process(provider.running()[0], Signal::KILL).unwrap();
    apply.finish().exits(1).says("local_file.stuck").says("SIGKILL");
    assert_eq!(provider.running(), []);
    assert_eq!(project.recorded(), ["local_file.done", "terraform_data.unrelated"]);

    fs::remove_file(project.path("pipe")).unwrap();
    project.trueform("apply -auto-approve").exits(0).says("2 added, 0 changed, 0 destroyed");
}

#[test]
fn a_provider_that_freezes_is_ended_and_a_slow_change_is_not() {
    let mut project = Project::new(
        r#"
        variable "pause" { default = "10m" }
        resource "time_static" "done" {}
        resource "time_sleep" "slow" {
          create_duration = var.pause
          depends_on      = [time_static.done]
        }
        "#,
    );
    project.set_env("TRUEFORM_PROVIDER_TIMEOUT_SECONDS", "12");
    let provider = watch(&project, "time");
    let mut apply = project.start(Trueform, "apply -auto-approve");
    apply.wait_for_output("time_sleep.slow: Creating...");
    kill_process(provider.running()[0], Signal::STOP).unwrap();
    apply.finish().exits(1).says("hangs").says("time_sleep.slow");
    assert_eq!(provider.running(), []);
    assert_eq!(project.recorded(), ["time_static.done"]);

    project.trueform("apply -auto-approve -var pause=13s").exits(0).says("1 added, 0 changed, 0 destroyed");
}

#[test]
fn a_read_that_never_ends_is_a_hole() {
    let mut project = Project::new(
        r#"
        data "external" "stuck" { program = ["sleep", "600"] }
        resource "terraform_data" "later" { input = data.external.stuck.result }
        resource "terraform_data" "unrelated" {}
        "#,
    );
    project.set_env("TRUEFORM_PROVIDER_TIMEOUT_SECONDS", "12");
    project.trueform("init").exits(0);
    project
        .trueform("apply -auto-approve")
        .exits(3)
        .says("data.external.stuck — read failed")
        .says("limit of 12s");
    assert_eq!(project.recorded(), ["terraform_data.unrelated"]);
}
