use serde_json::{Value, json};
use trueform_components::ledger::Release;
use trueform_components::status::{Comparison, EntityState, Evidence, Row, UnitReading, UnitState};
use trueform_observe::{Reason, Unobserved};

fn present() -> UnitState {
    UnitState::Present { status: "deployed".into(), healthy: true }
}

fn forbidden() -> Unobserved {
    Unobserved::new(Reason::NoCredentials)
}

fn evidence(units: &[UnitState], entities: &[EntityState]) -> Evidence {
    let reading = |state: &UnitState| UnitReading { state: state.clone(), queried: "here".into() };
    let names = || ["a", "b", "c"].map(String::from).into_iter();
    Evidence {
        units: names().zip(units.iter().map(reading)).collect(),
        entities: names().zip(entities.iter().cloned()).collect(),
    }
}

fn recorded(units: &[UnitState], entities: &[EntityState]) -> Value {
    json!(Row::new("web", "prod", Some(&Release::default()), Some(&evidence(units, entities))))
}

#[test]
fn without_a_look_there_is_no_verdict_on_what_is_live() {
    let [with, without] =
        [Some(&Release::default()), None].map(|release| json!(Row::new("web", "prod", release, None)));
    assert_eq!([&with["reconciliation"], &without["reconciliation"]], ["unknown", "unrecorded"]);
    assert_eq!((with.get("live"), &without["recorded"]), (None, &Value::Null));
}

#[test]
fn a_failed_look_is_unknown_and_confirmed_absence_is_stale() {
    let row = recorded(&[UnitState::Unobserved(forbidden())], &[]);
    assert_eq!((&row["reconciliation"], row.get("live")), (&json!("unknown"), None));
    assert_eq!(row["unobserved"]["reason"], "no-credentials");
    let row = recorded(&[UnitState::Absent], &[]);
    assert_eq!(
        (&row["reconciliation"], &row["live"], row.get("unobserved")),
        (&json!("stale"), &json!(false), None)
    );
}

#[test]
fn one_missing_unit_is_stale_and_one_unreadable_is_unknown() {
    let row = recorded(&[present(), present(), UnitState::Absent], &[]);
    assert_eq!(
        (&row["reconciliation"], &row["partial"]),
        (&json!("stale"), &json!({ "present": 2, "total": 3, "missing": ["c"] }))
    );
    assert_eq!(
        recorded(&[present(), present(), UnitState::Unobserved(forbidden())], &[])["reconciliation"],
        "unknown"
    );
    let row = recorded(&[UnitState::Absent, present(), UnitState::Unobserved(forbidden())], &[]);
    assert_eq!([&row["reconciliation"], &row["stack"]["name"]], ["stale", "b"]);
}

#[test]
fn health_is_shown_and_alters_no_verdict() {
    let row = recorded(&[UnitState::Present { status: "failed".into(), healthy: false }], &[]);
    assert_eq!([&row["reconciliation"], &row["detail"]], ["reconciled", "a: failed (unhealthy)"]);
}

#[test]
fn an_entity_that_differs_or_is_gone_is_drift_and_one_that_is_unread_is_no_proof() {
    let verdict = |entities: &[EntityState]| recorded(&[present()], entities)["reconciliation"].clone();
    assert_eq!(verdict(&[EntityState::Present(Vec::new())]), "reconciled");
    assert_eq!(verdict(&[EntityState::Present(vec!["data.a".into()])]), "drifted");
    assert_eq!(verdict(&[EntityState::Absent, EntityState::Unobserved(forbidden())]), "drifted");
    assert_eq!(verdict(&[EntityState::Unobserved(forbidden())]), "unknown");
}

#[test]
fn without_an_observable_unit_the_entities_decide_and_nothing_is_missing_by_default() {
    let verdict = |entities: &[EntityState]| recorded(&[], entities)["reconciliation"].clone();
    assert_eq!(verdict(&[EntityState::Present(Vec::new())]), "reconciled");
    assert_eq!(verdict(&[EntityState::Absent]), "stale");
    assert_eq!(verdict(&[EntityState::Absent, EntityState::Unobserved(forbidden())]), "unknown");
    assert_eq!(recorded(&[], &[])["unobserved"]["reason"], "unsupported-kind");
}

#[test]
fn an_unrecorded_row_says_how_much_is_live() {
    let detail = |units: &[UnitState]| Row::new("web", "prod", None, Some(&evidence(units, &[]))).detail;
    assert!(detail(&[present()]).starts_with("live"));
    assert_eq!(detail(&[present(), UnitState::Absent]), "partly live; missing: b");
    assert_eq!(detail(&[UnitState::Absent]), "nothing live");
}

#[test]
fn two_environments_without_a_release_are_not_the_same() {
    assert!(!Comparison::new("web", ["a", "b"], [None, None]).same);
    assert!(Comparison::new("web", ["a", "b"], [Some(&Release::default()); 2]).same);
}
