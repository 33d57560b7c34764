//! A directory with a configuration, and all that its engines have told.

use std::fs;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;
use trueform::{Engine, Event, Step};

use crate::cloud::{Cloud, Things};

pub struct Site {
    pub dir: TempDir,
    pub cloud: Cloud,
    events: Arc<Mutex<Vec<Event>>>,
    log: Arc<Mutex<Vec<String>>>,
}

/// The block of the `acme_thing` that has this name in both the configuration and the cloud.
pub fn thing(name: &str, arguments: &str) -> String {
    format!("resource \"acme_thing\" \"{name}\" {{\n  name = \"{name}\"\n  {arguments}\n}}\n")
}

/// The same, with a reference to another.
pub fn needing(name: &str, other: &str) -> String {
    thing(name, &format!("value = acme_thing.{other}.url"))
}

pub const PROTECTED: &str = "lifecycle { prevent_destroy = true }";

/// Each step as "ACTION NAME".
pub fn actions(steps: &[Step]) -> Vec<String> {
    steps
        .iter()
        .map(|step| format!("{} {}", step.action, step.id.trim_start_matches("acme_thing.")))
        .collect()
}

impl Site {
    pub fn new(blocks: &[String]) -> Self {
        let (cloud, events, log) = Default::default();
        let site = Self { dir: tempfile::tempdir().unwrap(), cloud, events, log };
        site.declare(blocks);
        site.add("");
        site
    }

    /// With the configuration applied, and no record of the calls and events that this took.
    pub fn applied(blocks: &[String]) -> Self {
        let site = Self::new(blocks);
        assert!(site.engine().apply().unwrap().converged);
        site.cloud.take_changes();
        site.take_events("node");
        site
    }

    pub fn declare(&self, blocks: &[String]) {
        fs::write(self.dir.path().join("main.tf"), blocks.concat()).unwrap();
    }

    /// Sets the blocks that only trueform has.
    pub fn add(&self, blocks: &str) {
        let text = format!("project \"shop\" {{\n  scan = [\"acme_thing\"]\n}}\n{blocks}");
        fs::write(self.dir.path().join("main.trueform.hcl"), text).unwrap();
    }

    pub fn lose_state(&self) {
        fs::remove_file(self.dir.path().join("terraform.tfstate")).unwrap();
    }

    pub fn things(&self) -> Things {
        Things::of(&self.cloud)
    }

    pub fn engine(&self) -> Engine {
        self.engine_with(self.things())
    }

    pub fn engine_with(&self, things: Things) -> Engine {
        let (events, log) = (self.events.clone(), self.log.clone());
        Engine::new(self.dir.path())
            .provider("acme_thing", things)
            .env([("PATH", std::env::var_os("PATH").unwrap_or_default())])
            .probe(|url, _| Err(format!("no test should probe {url} unawares").into()))
            .on_event(move |event| events.lock().unwrap().push(event.clone()))
            .log(move |line| log.lock().unwrap().push(line.to_owned()))
    }

    /// Takes the events so far, as JSON.
    pub fn take_all_events(&self) -> Vec<Value> {
        self.events.lock().unwrap().drain(..).map(|event| json!(event)).collect()
    }

    /// Takes the events so far, and returns those of one kind.
    pub fn take_events(&self, kind: &str) -> Vec<Value> {
        self.take_all_events().into_iter().filter(|event| event["kind"] == kind).collect()
    }

    pub fn take_log(&self) -> String {
        std::mem::take(&mut *self.log.lock().unwrap()).join("\n")
    }
}
