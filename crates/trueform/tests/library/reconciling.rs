//! The reconcile loop, and orphans.

use serde_json::json;
use trueform::ErrorKind;

use crate::cloud::Things;
use crate::site::{PROTECTED, Site, actions, needing, thing};

/// `a` is declared, and `stray` is live, stamped, and in neither configuration nor state.
fn with_orphan(arguments: &str) -> Site {
    let site = Site::applied(&[thing("stray", arguments)]);
    site.lose_state();
    site.declare(&[thing("a", "")]);
    site
}

#[test]
fn it_converges_then_prunes_and_scans_once() {
    let site = with_orphan("");
    let outcome = site.engine().reconcile(5, |_| true).unwrap();
    assert_eq!((outcome.converged, outcome.iterations), (true, 1));
    assert_eq!(actions(&outcome.steps), ["create a"]);
    assert_eq!(
        json!(outcome.pruned),
        json!({ "deleted": [{ "id": "acme_thing.stray", "type": "acme_thing" }], "skipped": [] })
    );
    assert_eq!(
        site.cloud.take_calls(&["apply", "list", "delete"]),
        ["apply a", "list acme_thing", "delete stray"]
    );
    assert_eq!(
        Vec::from_iter(site.take_all_events().into_iter().filter(|event| event["kind"] != "node")),
        [
            json!({ "kind": "orphan", "id": "acme_thing.stray", "type": "acme_thing" }),
            json!({ "kind": "iteration", "n": 1, "converged": true }),
            json!({ "kind": "prune", "state": "deleted", "id": "acme_thing.stray", "type": "acme_thing" }),
        ]
    );
}

#[test]
fn a_diff_that_never_settles_reaches_the_bound_and_prunes_nothing() {
    let site = with_orphan("");
    let error =
        site.engine_with(Things { settles: false, ..site.things() }).reconcile(3, |_| true).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::NotConverged { bound: 3, .. }), "{error}");
    assert!(error.to_string().contains('3') && error.to_string().contains("acme_thing.a"), "{error}");
    assert_eq!(
        site.take_events("iteration"),
        [1, 2, 3].map(|n| json!({ "kind": "iteration", "n": n, "converged": false }))
    );
    assert_eq!(site.cloud.take_changes(), ["apply a"; 3]);
}

#[test]
fn a_bound_of_zero_is_refused() {
    let site = with_orphan("");
    assert!(site.engine().reconcile(0, |_| true).unwrap_err().to_string().contains("at least one"));
    assert_eq!(site.cloud.names(), ["stray"]);
}

#[test]
fn an_orphan_is_deleted_only_once_that_is_confirmed() {
    let site = with_orphan("");
    assert!(site.engine().reconcile(1, |_| false).unwrap().pruned.deleted.is_empty());
    assert!(site.engine().prune(|_| false).unwrap().deleted.is_empty());
    assert_eq!(site.cloud.names(), ["a", "stray"]);
    assert_eq!(
        json!(site.engine().orphans().unwrap().orphans),
        json!([{ "id": "acme_thing.stray", "type": "acme_thing" }])
    );
    assert_eq!(site.engine().prune(|orphans| orphans.len() == 1).unwrap().deleted.len(), 1);
    assert_eq!(site.cloud.names(), ["a"]);
}

#[test]
fn a_targeted_run_keeps_dependencies_and_reports_no_orphans() {
    let site = with_orphan("");
    site.declare(&[thing("a", ""), needing("b", "a"), thing("c", "")]);
    let engine = site.engine().target("acme_thing.b");
    assert_eq!(actions(&engine.reconcile(1, |_| true).unwrap().steps), ["create a", "create b"]);
    assert!(site.take_events("orphan").is_empty());
    assert_eq!(site.cloud.names(), ["a", "b", "stray"]);
}

#[test]
fn a_protected_orphan_is_skipped_without_asking() {
    let site = with_orphan(PROTECTED);
    let pruned = site.engine().prune(|_| panic!("there is nothing to confirm")).unwrap();
    assert_eq!((pruned.deleted.len(), &*pruned.skipped[0].id), (0, "acme_thing.stray"));
    assert_eq!(site.take_events("prune")[0]["reason"], "protected");
}

#[test]
fn the_stamp_of_another_project_or_environment_makes_no_orphan() {
    for tag in ["trueform.project", "trueform.environment"] {
        let site = with_orphan("");
        site.cloud.edit("stray", |thing| drop(thing.tags.insert(tag.into(), "other".into())));
        assert!(site.engine().orphans().unwrap().orphans.is_empty());
    }
}

#[test]
fn a_type_that_cannot_be_listed_is_named_and_fails_nothing() {
    let site = with_orphan("");
    let things = site
        .things()
        .hooked(|operation, _| if operation == "list" { Err("too busy".into()) } else { Ok(()) });
    let engine = site.engine_with(things);
    assert!(engine.orphans().unwrap().unscanned["acme_thing"].contains("too busy"));
    assert!(engine.reconcile(1, |_| true).unwrap().converged);
    assert!(site.take_log().contains("too busy"));
}
