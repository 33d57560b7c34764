//! Embeds the engine, with a provider, `env`, probe, log and event sink of its own.
//!
//! Run it with `cargo run --example services`. The platform is a map in memory.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use trueform::provider::{Delete, Failure, Found, List, Live, Node, Provider, Schema, Stamp, Values};
use trueform::{Action, Engine};

#[derive(Clone)]
struct Service {
    settings: Value,
    stamp: Stamp,
}

#[derive(Clone, Default)]
struct Platform(Arc<Mutex<BTreeMap<String, Service>>>);

impl Platform {
    fn services(&self) -> MutexGuard<'_, BTreeMap<String, Service>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn describe(node: &Node, name: &str, service: &Service) -> Live {
    let url = format!("http://{name}.{}.test", node.env("ACME_REGION").unwrap_or("main"));
    let live = Live::new().input("name", name).input("settings", service.settings.clone());
    live.output("url", url).stamp(service.stamp.clone())
}

impl Provider for Platform {
    fn schema(&self) -> Schema {
        Schema::new().key("name").input("settings").stable_output("url")
    }

    fn read(&self, node: &Node) -> Result<Found, Failure> {
        let name = node.text("name")?;
        Ok(self
            .services()
            .get(name)
            .map_or(Found::Absent, |service| Found::Present(describe(node, name, service))))
    }

    fn apply(&self, node: &Node, stamp: &Stamp) -> Result<Values, Failure> {
        let (name, settings) = (node.text("name")?, node.inputs()["settings"].clone());
        node.log(&format!("starting {} with {settings}", stamp.id));
        let service = Service { settings, stamp: stamp.clone() };
        self.services().insert(name.to_owned(), service.clone());
        Ok(describe(node, name, &service).outputs)
    }

    fn as_delete(&self) -> Option<&dyn Delete> {
        Some(self)
    }

    fn as_list(&self) -> Option<&dyn List> {
        Some(self)
    }
}

impl Delete for Platform {
    fn delete(&self, node: &Node) -> Result<(), Failure> {
        self.services().remove(node.text("name")?);
        Ok(())
    }
}

impl List for Platform {
    fn list(&self, scan: &Node) -> Result<Vec<Live>, Failure> {
        Ok(self.services().iter().map(|(name, service)| describe(scan, name, service)).collect())
    }
}

fn main() -> Result<(), Failure> {
    let dir = tempfile::tempdir()?;
    fs::write(dir.path().join("main.tf"), include_str!("main.tf"))?;
    fs::write(dir.path().join("main.trueform.hcl"), include_str!("main.trueform.hcl"))?;

    let platform = Platform::default();
    let probed = platform.clone();
    let engine = Engine::new(dir.path())
        .provider("acme_service", platform.clone())
        .env([("ACME_REGION", "north"), ("TF_VAR_password", "correct horse")])
        .probe(move |url, _| {
            Ok(probed.services().keys().any(|name| url.starts_with(&format!("http://{name}."))))
        })
        .log(|line| eprintln!("{line}"))
        .on_event(|event| println!("{}", json!(event)));

    let outcome = engine.reconcile(5, |_| true)?;
    assert_eq!(outcome.outputs["acme_service.web"]["url"], "http://web.north.test");

    // Somebody edits one service by hand, and leaves a copy of it behind.
    let web = platform.services()["web"].clone();
    platform.services().insert("web".into(), Service { settings: json!({}), ..web.clone() });
    let mut copy = web;
    copy.stamp.id = "acme_service.trial".into();
    platform.services().insert("trial".into(), copy);

    let outcome = engine.reconcile(5, |_| true)?;
    assert_eq!(Vec::from_iter(outcome.steps.iter().map(|step| step.action)), [Action::Noop, Action::Update]);
    assert_eq!(outcome.pruned.deleted[0].id, "acme_service.trial");

    engine.destroy()?;
    assert!(platform.services().is_empty());
    Ok(())
}

#[test]
fn runs() -> Result<(), Failure> {
    main()
}
