//! Steps, their order, references and stamps.

use serde_json::json;
use trueform::Engine;

use crate::cloud::{Thing, Things};
use crate::site::{Site, actions, needing, thing};

#[test]
fn everything_is_created_once_and_is_noop_from_then_on() {
    let site = Site::new(&[thing("a", ""), needing("b", "a")]);
    let engine = site.engine();
    assert_eq!(actions(&engine.plan().unwrap().steps), ["create a", "create b"]);
    assert!(site.cloud.take_changes().is_empty());

    let first = engine.apply().unwrap();
    assert_eq!(site.cloud.take_changes(), ["apply a", "apply b"]);
    assert_eq!(first.outputs["acme_thing.b"]["value"], "http://a.test");

    assert_eq!(actions(&engine.plan().unwrap().steps), ["noop a", "noop b"]);
    let second = engine.apply().unwrap();
    assert_eq!(actions(&second.steps), ["noop a", "noop b"]);
    assert_eq!(second.outputs, first.outputs);
    assert!(site.cloud.take_changes().is_empty());
}

#[test]
fn steps_and_node_events_have_exactly_the_specified_fields() {
    let site = Site::applied(&[thing("a", "value = 1")]);
    site.cloud.edit("a", |thing| thing.inputs["value"] = json!(2));
    let (id, reason) = ("acme_thing.a", "it has drifted");
    assert_eq!(
        json!(site.engine().plan().unwrap().steps),
        json!([{ "id": id, "type": "acme_thing", "action": "update", "reason": reason }])
    );
    assert_eq!(
        site.take_all_events(),
        [
            json!({ "kind": "node", "phase": "plan", "state": "start", "id": id, "type": "acme_thing" }),
            json!({ "kind": "node", "phase": "plan", "state": "done", "id": id, "type": "acme_thing",
                    "action": "update", "reason": reason }),
        ]
    );
}

#[test]
fn steps_come_in_the_order_of_a_queue() {
    let site = Site::new(&[thing("a", ""), needing("b", "a"), thing("c", "")]);
    assert_eq!(actions(&site.engine().plan().unwrap().steps), ["create a", "create c", "create b"]);
    assert_eq!(actions(&site.engine().apply().unwrap().steps), ["create a", "create c", "create b"]);
}

#[test]
fn pending_outputs_plan_as_creates_and_updates() {
    let site = Site::applied(&[thing("old", "")]);
    site.declare(&[thing("a", ""), needing("b", "a"), needing("c", "b"), needing("old", "c")]);
    assert_eq!(
        actions(&site.engine().plan().unwrap().steps),
        ["create a", "create b", "create c", "update old"]
    );
    site.engine().apply().unwrap();
    assert_eq!(site.cloud.thing("old").inputs["value"], "http://c.test");
}

#[test]
fn an_id_with_a_dot_resolves_whole_and_by_output() {
    let hosts = "resource \"acme_thing\" \"host\" {\n for_each = toset([\"x.y\"])\n name = each.key\n}\n";
    let user = thing(
        "user",
        r#"value = { whole = [acme_thing.host["x.y"]][0].name, urls = [acme_thing.host["x.y"].url] }"#,
    );
    let site = Site::applied(&[hosts.into(), user]);
    assert_eq!(site.cloud.thing("x.y").tags["trueform.id"], r#"acme_thing.host["x.y"]"#);
    assert_eq!(
        site.cloud.thing("user").inputs["value"],
        json!({ "whole": "x.y", "urls": ["http://x.y.test"] })
    );
}

#[test]
fn an_output_that_was_not_produced_fails_what_needs_it() {
    let site =
        Site::new(&[thing("a", ""), "resource \"acme_thing\" \"b\" { name = acme_thing.a.extra }".into()]);
    assert!(site.engine().plan().is_ok());
    let error = site.engine().apply().unwrap_err().to_string();
    assert!(error.contains("acme_thing.b") && error.contains("null"), "{error}");
    assert_eq!(site.cloud.names(), ["a"]);
}

#[test]
fn an_undeclared_output_fails_an_apply_and_is_ignored_by_a_plan() {
    let site = Site::applied(&[thing("a", "")]);
    let outputs = |name: &str| json!({ "url": format!("http://{name}.test"), "stray": 1 });
    let engine = site.engine_with(Things { outputs, ..site.things() });
    assert_eq!(actions(&engine.plan().unwrap().steps), ["noop a"]);
    site.declare(&[thing("a", "value = 1")]);
    let error = engine.apply().unwrap_err().to_string();
    assert!(error.contains("\"stray\""), "{error}");
}

#[test]
fn a_stamp_with_another_hash_is_an_update_without_a_diff() {
    let site = Site::applied(&[thing("a", "value = 2")]);
    site.declare(&[thing("a", "value = 1 + 1")]);
    let steps = site.engine().plan().unwrap().steps;
    assert_eq!(actions(&steps), ["update a"]);
    assert_eq!(steps[0].reason.as_deref(), Some("the written inputs changed"));
    assert!(site.cloud.take_calls(&["diff"]).is_empty());

    site.engine().apply().unwrap();
    assert_eq!(site.cloud.take_changes(), ["apply a"]);
    assert_eq!(actions(&site.engine().plan().unwrap().steps), ["noop a"]);
}

#[test]
fn without_a_stamped_hash_the_diff_decides() {
    let forget: [fn(&mut Thing); 2] = [|it| it.tags.clear(), |it| drop(it.tags.remove("trueform.hash"))];
    for forget in forget {
        let site = Site::applied(&[thing("a", "value = 2")]);
        site.cloud.edit("a", forget);
        site.declare(&[thing("a", "value = 1 + 1")]);
        assert_eq!(actions(&site.engine().plan().unwrap().steps), ["noop a"]);
        assert_eq!(site.cloud.take_calls(&["diff"]), ["diff a"]);
    }
}

#[test]
fn reordering_inputs_keeps_the_hash() {
    let hash = |arguments: &str| {
        Site::applied(&[thing("a", arguments)]).cloud.thing("a").tags["trueform.hash"].clone()
    };
    let first = hash("token = \"t\"\n value = { x = 1, y = { p = 2, q = 3 } }");
    assert_eq!(first, hash("value = { y = { q = 3, p = 2 }, x = 1 }\n token = \"t\""));
    assert_ne!(first, hash("token = \"t\"\n value = { x = 1, y = { p = 3, q = 2 } }"));
    assert!(first.len() == 16 && first.chars().all(|digit| digit.is_ascii_hexdigit()), "{first}");
}

#[test]
fn a_failure_stops_only_what_depends_on_it() {
    let site = Site::new(&[thing("a", ""), needing("b", "a"), thing("c", "")]);
    let things = site.things().hooked(|operation, node| match (operation, node.text("name")?) {
        ("apply", "a") => Err("out of stock".into()),
        _ => Ok(()),
    });
    let error = site.engine_with(things).apply().unwrap_err();
    assert!(error.to_string().contains("out of stock"), "{error}");
    assert_eq!(actions(&error.outcome().unwrap().steps), ["create c"]);
    let is_applied = |event: &serde_json::Value| event["phase"] == "apply" && event["state"] == "done";
    let done: Vec<_> =
        site.take_events("node").into_iter().filter(is_applied).map(|it| it["id"].clone()).collect();
    assert_eq!(done, ["acme_thing.c"]);
    assert_eq!(actions(&site.engine().apply().unwrap().steps), ["create a", "noop c", "create b"]);
}

#[test]
fn what_cannot_work_is_an_error_before_anything_is_changed() {
    type Setting = fn(Engine) -> Engine;
    let cases: [(String, Setting, &str); 7] = [
        (needing("b", "c") + &needing("c", "b"), |engine| engine, "ycle"),
        (needing("b", "nowhere"), |engine| engine, "nowhere"),
        (thing("a", ""), |engine| engine, "Duplicate"),
        ("resource \"acme_other\" \"b\" {}".into(), |engine| engine, "acme_other"),
        (thing("b", "url = \"mine\""), |engine| engine, "can set \"url\""),
        (String::new(), |engine| engine.target("not an address"), "not an address"),
        (String::new(), |engine| engine.variable("undeclared", 1), "undeclared"),
    ];
    for (blocks, setting, phrase) in cases {
        let site = Site::new(&[thing("a", ""), blocks]);
        let error = setting(site.engine()).apply().unwrap_err().to_string();
        assert!(error.contains(phrase), "{error}");
        assert!(site.cloud.names().is_empty());
    }
}

#[test]
fn a_directory_without_configuration_does_not_mean_delete_everything() {
    let site = Site::applied(&[thing("a", "")]);
    for name in ["main.tf", "main.trueform.hcl"] {
        std::fs::remove_file(site.dir.path().join(name)).unwrap();
    }
    assert!(site.engine().apply().unwrap_err().to_string().contains("No configuration files"));
    assert_eq!(site.cloud.names(), ["a"]);
}
