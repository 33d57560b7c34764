//! Plans that are applied later, by the library or the command.

use std::fs;

use trueform::{Engine, ErrorKind, Mode};

use crate::site::{Site, actions, thing};

const FILE: &str = r#"
    variable "text" {}
    resource "trueform_file" "note" {
      path    = "note"
      content = var.text
    }
"#;

#[test]
fn a_saved_plan_does_what_it_showed_and_only_once() {
    let site = Site::new(&["variable \"x\" {}\n".into(), thing("a", "token = var.x")]);
    let saved = site.engine().variable("x", "opensesame").save_plan("plan").unwrap();
    assert!(site.cloud.names().is_empty() && !format!("{saved:?}").contains("opensesame"));

    site.declare(&[thing("other", "")]);
    let loaded = site.engine().load_plan("plan").unwrap();
    assert_eq!(loaded.outcome().steps, saved.outcome().steps);
    assert_eq!(loaded.outcome().steps[0].after, saved.outcome().steps[0].after);
    let outcome = site.engine().approve(|_| false).apply_saved(&loaded).unwrap();
    assert!(outcome.converged);
    assert_eq!(outcome.steps[0].after.as_ref().unwrap().json()["url"], "http://a.test");
    assert_eq!(site.cloud.thing("a").inputs["token"], "opensesame");

    assert_eq!(site.engine().apply_saved(&saved).unwrap_err().kind(), &ErrorKind::Stale);
    assert_eq!(site.cloud.take_changes(), ["apply a"]);
}

#[test]
fn what_is_given_again_must_be_the_plans() {
    let site = Site::new(&["variable \"x\" { type = string }\n".into(), thing("a", "value = var.x")]);
    let engine = site.engine().variable("x", 1);
    let saved = engine.save_plan("plan").unwrap();
    for other in [
        site.engine().variable("x", 2),
        site.engine().target("acme_thing.b"),
        site.engine().mode(Mode::Destroy),
        site.engine().workspace("other"),
    ] {
        other.apply_saved(&saved).unwrap_err();
    }
    assert!(site.cloud.names().is_empty());
    assert_eq!(actions(&engine.apply_saved(&saved).unwrap().steps), ["create a"]);

    let destroying = engine.mode(Mode::Destroy).target("acme_thing.a");
    destroying.apply_saved(&destroying.save_plan("plan").unwrap()).unwrap();
    assert!(site.cloud.names().is_empty());
}

#[test]
fn a_file_that_is_no_plan_is_an_error_that_names_it() {
    let site = Site::new(&[thing("a", "")]);
    for name in ["missing", "main.tf"] {
        let error = site.engine().load_plan(name).unwrap_err();
        assert!(error.to_string().contains(&format!("{name} cannot be used")), "{error}");
    }
    assert!(site.engine().save_plan("missing/plan").unwrap_err().to_string().contains("missing/plan"));
}

#[test]
fn a_plan_is_encrypted_as_the_configuration_says() {
    let encryption = r#"
        terraform {
          encryption {
            key_provider "pbkdf2" "key" {
              passphrase = "correct horse battery staple"
              iterations = 200000
            }
            method "aes_gcm" "aes" { keys = key_provider.pbkdf2.key }
            plan { method = method.aes_gcm.aes }
          }
        }
    "#;
    let site = Site::new(&[encryption.into(), thing("a", "token = \"opensesame\"")]);
    site.engine().save_plan("plan").unwrap();
    assert!(!fs::read_to_string(site.dir.path().join("plan")).unwrap().contains("opensesame"));
    site.engine().apply_saved(&site.engine().load_plan("plan").unwrap()).unwrap();
    assert_eq!(site.cloud.names(), ["a"]);
}

#[cfg(feature = "cli")]
#[test]
fn the_library_and_the_command_apply_each_others_plans() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("main.tf"), FILE).unwrap();
    let command = |line: &str| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_trueform"));
        let output = command.args(line.split(' ')).current_dir(&dir).env_clear().output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let note = || fs::read_to_string(dir.path().join("note")).unwrap();
    let engine = Engine::new(dir.path()).log(|_| ());

    engine.clone().variable("text", "one").save_plan("ours").unwrap();
    let shown: serde_json::Value = serde_json::from_str(&command("show -json ours")).unwrap();
    assert_eq!(shown["configuration"]["root_module"]["resources"][0]["address"], "trueform_file.note");
    command("apply ours");
    assert_eq!(note(), "one");

    command("plan -var text=two -out theirs");
    engine.apply_saved(&engine.load_plan("theirs").unwrap()).unwrap();
    assert_eq!(note(), "two");
}

#[test]
fn a_stale_plan_is_replanned_as_far_as_it_showed() {
    let site = Site::new(&[
        "variable \"x\" { type = list(string) }\n".into(),
        thing("a", "value = var.x[0]"),
        thing("b", ""),
    ]);
    let engine = site.engine().variable_text("x", "[\"one\"]");
    let shown = engine.save_plan("plan").unwrap();
    assert_eq!(shown.outcome().summary, "2 to add, 0 to change, 0 to destroy");
    assert!(shown.state_version().is_empty && shown.state_version().lineage.is_empty());

    engine.clone().target("acme_thing.a").apply().unwrap();
    let less = engine.save_plan("less").unwrap();
    assert!(less.has_same_inputs(&shown) && less.beyond(&shown).is_empty());
    assert_eq!(shown.beyond(&less), ["acme_thing.a would be created"]);
    assert_eq!(less.state_version(), engine.state_version().unwrap());
    assert!(!engine.clone().variable("x", ["two"]).save_plan("other").unwrap().has_same_inputs(&shown));
    assert_eq!(actions(&engine.apply_replanned(&shown).unwrap().steps), ["noop a", "create b"]);

    site.cloud.edit("b", |thing| drop(thing.inputs.insert("value".into(), "by hand".into())));
    assert_eq!(engine.plan().unwrap().drift.objects, ["acme_thing.b"]);
    let error = engine.apply_replanned(&shown).unwrap_err();
    assert_eq!(error.kind(), &ErrorKind::Declined);
    assert!(error.to_string().contains("acme_thing.b would be updated"), "{error}");
    assert_eq!(site.cloud.take_changes(), ["apply a", "apply b"]);
}
