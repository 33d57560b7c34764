//! What a run prints, for people and for programs.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use serde_json::Value;

use crate::support::Engine::Trueform;
use crate::support::Project;

const ESCAPE: char = '\x1b';

const CHAIN: &str = r#"
variable "secret" {
  default   = "correct horse"
  sensitive = true
}
resource "terraform_data" "first" { triggers_replace = var.secret }
resource "terraform_data" "second" { input = terraform_data.first.id }
"#;

/// What trueform writes when its standard output is a terminal.
fn on_a_terminal(project: &Project, args: &[&str]) -> String {
    let screen = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&screen).and_then(|()| pty::unlockpt(&screen)).unwrap();
    let name = pty::ptsname(&screen, Vec::new()).unwrap();
    let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(OsStr::from_bytes(name.as_bytes()), flags, Mode::empty()).unwrap();
    let mut child =
        project.command(Trueform.program()).args(args).stdin(Stdio::null()).stdout(terminal).spawn().unwrap();
    let mut shown = Vec::new();
    // The end of a terminal's output is reported as an error.
    let _ = File::from(screen).read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    String::from_utf8(shown).unwrap()
}

#[test]
fn there_is_no_colour_off_a_terminal() {
    let project = Project::new(CHAIN);
    let succeeded =
        ["init", "validate", "plan", "apply -auto-approve", "show", "observe", "destroy -auto-approve"]
            .map(|line| project.trueform(line).exits(0));
    project.write("broken.tf", "output \"a\" { value = var.missing }\n");
    let failed = project.trueform("plan").exits(1).says("broken.tf").says("value = var.missing");
    for ended in succeeded.into_iter().chain([failed]) {
        assert!(!ended.stdout.contains(ESCAPE) && !ended.stderr.contains(ESCAPE), "{ended}");
    }
}

#[test]
fn a_terminal_gets_colour_unless_that_is_declined() {
    let project = Project::new(CHAIN);
    assert!(on_a_terminal(&project, &["plan"]).contains(ESCAPE));
    let plain = on_a_terminal(&project, &["plan", "-no-color"]);
    assert!(
        plain.contains("Plan: 2 to add, 0 to change, 0 to destroy.") && !plain.contains(ESCAPE),
        "{plain}"
    );
}

fn events(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
        .collect()
}

#[test]
fn events_follow_each_node_and_end_with_the_result() {
    let project = Project::new(CHAIN);
    let apply = project.trueform("apply -auto-approve -events=events.jsonl").exits(0).says("Apply complete!");
    let text = project.read("events.jsonl");
    assert!(!text.contains("correct horse") && !apply.mentions("correct horse"));

    let events = events(&text);
    assert!(events.iter().all(|event| event["t"].is_u64()), "{text}");
    let nodes = events.iter().filter(|event| event["kind"] == "node");
    let nodes = nodes.map(|event| ["phase", "state", "id"].map(|key| event[key].as_str().unwrap()).join(" "));
    assert_eq!(
        Vec::from_iter(nodes),
        [
            "plan start terraform_data.first",
            "plan done terraform_data.first",
            "plan start terraform_data.second",
            "plan done terraform_data.second",
            "apply start terraform_data.first",
            "apply done terraform_data.first",
            "apply start terraform_data.second",
            "apply done terraform_data.second",
        ]
    );
    assert!(events.iter().filter(|event| event["state"] == "done").all(|event| event["action"] == "create"));
    let result = events.last().unwrap();
    assert_eq!(result["kind"], "result");
    assert_eq!(result["converged"], true);
}

#[test]
fn events_on_standard_output_have_it_to_themselves() {
    let plan = Project::new(CHAIN).trueform("plan -events=-").exits(0).says("Plan: 2 to add");
    assert_eq!(events(&plan.stdout).last().unwrap()["steps"].as_array().unwrap().len(), 2);
}
