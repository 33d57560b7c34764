//! Deletes, protection and renames.

use serde_json::json;
use trueform::ErrorKind;

use crate::cloud::Things;
use crate::site::{PROTECTED, Site, actions, needing, thing};

/// Each prune event as "STATE NAME REASON", sorted.
fn pruned(site: &Site) -> Vec<String> {
    let text = |it: &serde_json::Value| format!("{} {} {}", it["state"], it["id"], it["reason"]);
    let mut all: Vec<_> = site
        .take_events("prune")
        .iter()
        .map(|it| text(it).replace('"', "").replace("acme_thing.", ""))
        .collect();
    all.sort();
    all
}

#[test]
fn dependents_are_deleted_first_and_with_their_references_resolved() {
    for by_destroy in [true, false] {
        let site = Site::applied(&[thing("a", ""), needing("b", "a"), needing("c", "b")]);
        let things = site.things().hooked(|operation, node| {
            if operation == "delete" && node.text("name")? == "b" {
                assert_eq!(
                    (node.text("value")?, &node.outputs()["url"]),
                    ("http://a.test", &json!("http://b.test"))
                );
            }
            Ok(())
        });
        let engine = site.engine_with(things);
        let outcome = if by_destroy {
            engine.destroy()
        } else {
            site.declare(&[]);
            engine.apply()
        };
        assert_eq!(site.cloud.take_changes(), ["delete c", "delete b", "delete a"]);
        let deleted: Vec<_> = outcome.unwrap().pruned.deleted.into_iter().map(|it| it.id).collect();
        assert_eq!(deleted, ["acme_thing.c", "acme_thing.b", "acme_thing.a"]);
    }
}

#[test]
fn each_skip_has_its_true_reason_and_protection_comes_first() {
    let site = Site::applied(&[thing("guarded", PROTECTED), thing("plain", "")]);
    site.declare(&[]);
    let outcome = site.engine_with(Things { deletes: false, ..site.things() }).apply().unwrap();
    assert_eq!(pruned(&site), ["skipped guarded protected", "skipped plain no-delete"]);
    assert_eq!(outcome.pruned.skipped.len(), 2);
    let reasons: Vec<_> = outcome.steps.iter().map(|step| step.reason.as_deref().unwrap()).collect();
    assert!(reasons[0].contains("protected") && reasons[1].contains("cannot delete"), "{reasons:?}");
    assert!(site.cloud.take_changes().is_empty());
}

#[test]
fn deleting_a_block_with_its_protection_still_protects_it_and_what_it_needs() {
    let site =
        Site::applied(&[thing("a", ""), thing("b", &format!("value = acme_thing.a.url\n{PROTECTED}"))]);
    site.declare(&[]);
    for _ in 0..2 {
        site.engine().apply().unwrap();
        assert_eq!(pruned(&site), ["skipped a protected", "skipped b protected"]);
    }
    site.engine().unprotect("acme_thing.b").apply().unwrap();
    assert_eq!(site.cloud.take_changes(), ["delete b", "delete a"]);
}

#[test]
fn a_removal_that_is_not_approved_is_offered_again() {
    let site = Site::applied(&[thing("a", "")]);
    site.declare(&[]);
    let error = site.engine().approve(|plan| actions(&plan.steps) != ["delete a"]).apply().unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::Declined);
    assert_eq!(site.cloud.names(), ["a"]);
    assert_eq!(actions(&site.engine().plan().unwrap().steps), ["delete a"]);
}

#[test]
fn a_renamed_node_is_neither_created_nor_deleted() {
    for moved in ["moved {\n from = acme_thing.a\n to = acme_thing.b\n}\n", ""] {
        let site = Site::applied(&[thing("a", "")]);
        site.declare(&["resource \"acme_thing\" \"b\" { name = \"a\" }\n".into(), moved.into()]);
        let outcome = site.engine().reconcile(2, |_| true).unwrap();
        assert!(matches!(&*actions(&outcome.steps).concat(), "noop b" | "update b"), "{:?}", outcome.steps);
        assert!(site.cloud.take_calls(&["delete"]).is_empty());
        assert_eq!(site.cloud.thing("a").tags["trueform.id"], "acme_thing.b");
    }
}

#[test]
fn a_new_address_with_a_new_key_is_a_delete_and_a_create() {
    let site = Site::applied(&[thing("a", "")]);
    site.declare(&[thing("b", "")]);
    site.engine().apply().unwrap();
    assert_eq!(site.cloud.take_changes(), ["delete a", "apply b"]);
}

#[test]
fn a_new_key_replaces_the_object() {
    let site = Site::applied(&[thing("a", "")]);
    site.declare(&["resource \"acme_thing\" \"a\" { name = \"b\" }\n".into()]);
    assert_eq!(actions(&site.engine().apply().unwrap().steps), ["replace a"]);
    assert_eq!(site.cloud.take_changes(), ["delete a", "apply b"]);
}

#[test]
fn a_type_that_cannot_be_deleted_cannot_be_replaced() {
    let site = Site::applied(&[thing("a", "")]);
    site.declare(&["resource \"acme_thing\" \"a\" { name = \"b\" }\n".into()]);
    let error = site.engine_with(Things { deletes: false, ..site.things() }).apply().unwrap_err();
    assert!(error.to_string().contains("cannot delete"), "{error}");
    assert_eq!(site.cloud.names(), ["a"]);
}

#[test]
fn a_node_that_changes_its_type_has_the_old_object_deleted() {
    let site = Site::applied(&[thing("a", "")]);
    site.declare(&[thing("a", "").replace("acme_thing", "acme_other")]);
    site.engine()
        .provider("acme_other", Things { type_name: "acme_other", ..site.things() })
        .apply()
        .unwrap();
    assert_eq!(site.cloud.names(), ["acme_other/a"]);
}
