//! One engine at work in a directory of its own.

use std::fmt;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Map, Value};

use super::facts;
use crate::support::{Ended, Engine, Project};

pub const PLAN_FILE: &str = "conformance.plan";

pub struct Side {
    pub engine: Engine,
    pub project: Project,
    pub env: Vec<(String, String)>,
}

/// A command that did not succeed.
pub struct Failure(pub Ended);

impl Failure {
    /// An error, or something that could not be observed. Any other status is a crash.
    pub fn is_refusal(&self) -> bool {
        matches!(self.0.status.code(), Some(1 | 3))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3000}", self.0.to_string())
    }
}

impl Side {
    pub fn new(engine: Engine) -> Self {
        Self { engine, project: Project::empty(), env: Vec::new() }
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = self.project.command(program);
        command.env("TF", self.engine.program()).env("TF_INPUT", "0");
        // Saves OpenTofu a key exchange each time it starts a provider.
        command.env("TF_DISABLE_PLUGIN_TLS", "1").envs(self.env.iter().cloned());
        command
    }

    pub fn shell(&self, options: &str, script: &str) -> Ended {
        Ended::run(self.command(Path::new("/bin/sh")).args([options, script]))
    }

    /// `line` is a verb and simple words.
    pub fn run(&self, line: &str, more: &[String]) -> Result<Ended, Failure> {
        let mut words = line.split(' ');
        let mut command = self.command(&self.engine.program());
        let ended = Ended::run(command.args(words.next()).arg("-no-color").args(words).args(more));
        if ended.status.success() { Ok(ended) } else { Err(Failure(ended)) }
    }

    pub fn json(&self, line: &str) -> Result<Value, Failure> {
        let ended = self.run(line, &[])?;
        Ok(facts::parse(&ended.stdout).unwrap_or_else(|error| panic!("expected JSON ({error}) from {ended}")))
    }

    /// Leaves the plan in `PLAN_FILE`, and returns its changes.
    pub fn plan(&self, args: &[String]) -> Result<Map<String, Value>, Failure> {
        self.run("init", &[])?;
        self.run(&format!("plan -out={PLAN_FILE}"), args)?;
        Ok(facts::changes(&self.json(&format!("show -json {PLAN_FILE}"))?))
    }

    /// The objects of all workspaces. Those of a named one have `NAME:` before their address.
    pub fn state(&self) -> Map<String, Value> {
        let named = fs::read_dir(self.project.path("terraform.tfstate.d")).into_iter().flatten();
        let named = named
            .map(Result::unwrap)
            .map(|entry| (format!("{}:", entry.file_name().display()), entry.path()));
        let mut objects = Map::new();
        for (prefix, dir) in named.chain([(String::new(), self.project.dir())]) {
            let text = fs::read_to_string(dir.join("terraform.tfstate")).unwrap_or_default();
            if !text.is_empty() {
                let state =
                    facts::parse(&text).unwrap_or_else(|error| panic!("{}'s state: {error}", self.engine));
                facts::add_objects(&state, &prefix, &mut objects);
            }
        }
        objects
    }

    /// What `state` puts before the addresses of the selected workspace.
    pub fn workspace_prefix(&self) -> String {
        let selected = self.env.iter().find(|(name, _)| name == "TF_WORKSPACE");
        selected.map(|(_, workspace)| format!("{workspace}:")).unwrap_or_default()
    }

    /// `engine` in a copy of this directory.
    pub fn hand_to(&self, engine: Engine) -> Self {
        let copy = Self { env: self.env.clone(), ..Self::new(engine) };
        copy.project.copy_in(&self.project.dir(), "", &[".terraform"]);
        copy
    }
}
