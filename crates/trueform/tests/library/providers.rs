//! Providers with only what is required, and with other keys than one name.

use std::sync::Mutex;

use serde_json::{Value, json};
use trueform::Engine;
use trueform::observe::{Reason, Unobserved};
use trueform::provider::{Failure, Found, Live, Node, Provider, Schema, Stamp, Values};

use crate::site::{Site, actions, thing};

/// Has room for one object, which it cannot read back.
struct Slot {
    schema: Schema,
    is_filled: Mutex<bool>,
}

impl Provider for Slot {
    fn schema(&self) -> Schema {
        self.schema.clone().optional_input("value").output("serial")
    }

    fn read(&self, node: &Node) -> Result<Found, Failure> {
        node.log(&format!("read {}", Value::from(node.inputs().clone())));
        Ok(match (node.env("EXPIRED"), *self.is_filled.lock().unwrap()) {
            (Some(_), _) => Found::Unobserved(Unobserved::new(Reason::NoCredentials).detail("log in again")),
            (None, true) => Found::Present(Live::new()),
            (None, false) => Found::Absent,
        })
    }

    fn apply(&self, node: &Node, _: &Stamp) -> Result<Values, Failure> {
        assert!(node.env("CRASH").is_none(), "crashed");
        *self.is_filled.lock().unwrap() = true;
        let serial = node.outputs().get("serial").and_then(Value::as_u64).unwrap_or(0) + 1;
        Ok(Values::from_iter([("serial".to_owned(), serial.into())]))
    }
}

fn slot(arguments: &str) -> String {
    format!("resource \"acme_slot\" \"a\" {{\n{arguments}\n}}\n")
}

fn engine(site: &Site, schema: Schema) -> Engine {
    site.engine().provider("acme_slot", Slot { schema, is_filled: Mutex::new(false) })
}

#[test]
fn the_default_diff_compares_with_the_recorded_inputs() {
    let site = Site::new(&[slot("value = { set = toset([1.5, 2]), map = tomap({ a = null }) }")]);
    let engine = engine(&site, Schema::new());
    engine.apply().unwrap();
    assert_eq!(actions(&engine.plan().unwrap().steps), ["noop acme_slot.a"]);
    site.declare(&[slot("")]);
    let outcome = engine.apply().unwrap();
    assert_eq!(outcome.steps[0].reason.as_deref(), Some("changes to value"));
    assert_eq!(json!(outcome.outputs), json!({ "acme_slot.a": { "value": null, "serial": 2 } }));
}

#[test]
fn an_unrecorded_object_is_read_by_its_keys_alone() {
    for name in ["plain", "[odd"] {
        let site = Site::new(&[slot(&format!("name = \"{name}\"\n value = 1"))]);
        engine(&site, Schema::new().key("name")).plan().unwrap();
        assert!(site.take_log().contains(&format!(r#"read {{"name":"{name}"}}"#)));
    }
    let site = Site::new(&[slot("host = \"h\"\n port = 80\n value = 1")]);
    engine(&site, Schema::new().key("host").key("port")).plan().unwrap();
    assert!(site.take_log().contains(r#"read {"host":"h","port":80}"#));
}

#[test]
fn a_provider_chooses_the_reason_of_its_hole() {
    let site = Site::new(&[slot("name = \"a\"")]);
    let plan = engine(&site, Schema::new().key("name")).env([("EXPIRED", "1")]).plan().unwrap();
    let hole = &plan.observation.unobserved()["acme_slot.a"];
    assert!(
        hole.reason == Reason::NoCredentials && hole.detail.as_ref().unwrap().contains("log in again"),
        "{hole:?}"
    );
}

#[test]
fn without_keys_an_interrupted_create_is_a_hole_until_it_is_accepted_as_absent() {
    let site = Site::new(&[slot("")]);
    assert!(engine(&site, Schema::new()).env([("CRASH", "1")]).apply().is_err());
    let engine = engine(&site, Schema::new());
    assert_eq!(
        engine.plan().unwrap().observation.unobserved()["acme_slot.a"].reason,
        Reason::UnsupportedKind
    );
    assert_eq!(actions(&engine.accept_absent("acme_slot.a").apply().unwrap().steps), ["create acme_slot.a"]);
}

#[test]
fn a_value_too_deep_for_json_is_an_error() {
    let site = Site::new(&["variable \"deep\" {}\n".into(), slot("value = var.deep")]);
    let deep = (0..200).fold(json!(1), |inner, _| Value::Array(vec![inner]));
    let error = engine(&site, Schema::new()).variable("deep", deep).plan().unwrap_err();
    assert!(error.to_string().contains("no JSON value"), "{error}");
}

#[test]
fn an_import_block_names_an_object_by_its_key() {
    let site = Site::applied(&[thing("a", "")]);
    site.lose_state();
    site.cloud.edit("a", |thing| thing.tags.clear());
    site.declare(&[thing("a", ""), "import {\n to = acme_thing.a\n id = \"a\"\n}\n".into()]);
    assert_eq!(actions(&site.engine().apply().unwrap().steps), ["import a"]);
    assert!(site.cloud.take_changes().is_empty());
}

#[test]
fn init_has_nothing_to_install_for_them_but_fails_for_a_plugin_that_is_nowhere() {
    let site = Site::new(&[thing("a", "")]);
    let (mirror, settings) = (site.dir.path().join("mirror"), site.dir.path().join("settings"));
    std::fs::create_dir(&mirror).unwrap();
    let only_mirror =
        format!("provider_installation {{\n filesystem_mirror {{\n path = {mirror:?}\n }}\n}}\n");
    std::fs::write(&settings, only_mirror).unwrap();
    let engine = site.engine().env([("TF_CLI_CONFIG_FILE", settings)]);
    engine.init().unwrap();
    site.declare(&["resource \"elsewhere_thing\" \"a\" {}\n".into()]);
    let error = engine.init().unwrap_err().to_string();
    assert!(error.contains("elsewhere"), "{error}");
}

#[test]
fn a_schema_may_gain_and_lose_names() {
    let site = Site::new(&[slot("old = 1")]);
    engine(&site, Schema::new().input("old")).apply().unwrap();
    site.declare(&[slot("")]);
    let later = Slot { schema: Schema::new().optional_input("new"), is_filled: Mutex::new(true) };
    let plan = site.engine().provider("acme_slot", later).plan().unwrap();
    assert_eq!(actions(&plan.steps), ["noop acme_slot.a"]);
}
