use serde_json::json;
use trueform_observe::{Exports, FormatError, Observation, Reason, State, Unobserved};

#[test]
fn a_bare_map_may_name_an_entity_observation() {
    let seen = Observation::from_json(json!({"observation": {"type": "t", "status": "ok"}})).unwrap();
    assert!(matches!(seen.state("observation"), State::Present(metadata) if metadata.status == "ok"));
}

#[test]
fn empty_parts_are_left_out() {
    let full = json!({
        "observation": "v1", "resources": {}, "unobserved": {}, "queried": {}, "notes": [], "stackExports": {},
    });
    let seen = Observation::from_json(full).unwrap();
    assert_eq!(seen, Observation::default());
    assert_eq!(seen.to_json(), json!({"observation": "v1", "resources": {}}));
    assert_eq!(Observation::from_json(json!(null)).unwrap(), seen);
}

#[test]
fn every_field_survives_a_round_trip() {
    let envelope = json!({
        "observation": "v1",
        "resources": {"pod": {
            "type": "Pod", "status": "Running", "physicalId": "uid", "lastUpdated": "2026-01-01T00:00:00Z",
            "attributes": {"node": "a"}, "ownership": "owned", "ownerChain": {"root": "declared", "entity": "web"},
            "referencedBy": ["service"], "ambient": true,
        }},
        "unobserved": {"db": {"reason": "no-binding", "type": "Db", "detail": "why", "queried": "/db"}},
        "queried": {"db": "/db", "gone": "/gone"},
        "notes": ["b", "a"],
        "stackExports": {"network": {"VpcId": "vpc-1"}},
    });
    assert_eq!(serde_json::from_value::<Observation>(envelope.clone()).unwrap().to_json(), envelope);
}

#[test]
fn what_is_not_an_observation_is_an_error_and_never_absence() {
    let newer = Observation::from_json(json!({"observation": "v2", "resources": {}}));
    assert!(matches!(newer, Err(FormatError::UnsupportedVersion(version)) if version == "v2"));
    let unknown_reason =
        json!({"observation": "v1", "resources": {}, "unobserved": {"a": {"reason": "tired"}}});
    for json in [json!([]), json!("error"), json!({"a": 1}), json!({"observation": "v1"}), unknown_reason] {
        assert!(matches!(Observation::from_json(json), Err(FormatError::Malformed(_))));
    }
}

#[test]
fn normalising_prefers_present_and_drops_repeated_notes() {
    let seen = Observation::from_json(json!({
        "observation": "v1",
        "resources": {"a": {"type": "t", "status": "ok"}},
        "unobserved": {"a": {"reason": "read-failed"}},
        "notes": ["same", "same"],
    }))
    .unwrap();
    assert!(matches!(seen.state("a"), State::Present(_)));
    assert!(seen.unobserved().is_empty());
    assert_eq!(seen.notes(), ["same"]);
}

#[test]
fn exports_are_scrubbed_by_name_at_any_depth() {
    let mut exports: Exports = serde_json::from_value(json!({
        "DbPassword": "x", "ApiKey": {"a": 1}, "VpcId": "vpc-1", "CONNECTION_STRING": "x", "connectionString": "x",
        "connection__string": "kept", "Users": [{"name": "ann", "AuthToken": "x", "credentials": "x"}],
    }))
    .unwrap();
    exports.insert_sensitive("Pin");
    exports.insert("ClientSecret", json!("x"));
    let hidden = "[REDACTED]";
    let expected = json!({
        "DbPassword": hidden, "ApiKey": hidden, "VpcId": "vpc-1", "CONNECTION_STRING": hidden,
        "connectionString": hidden, "connection__string": "kept", "Pin": hidden, "ClientSecret": hidden,
        "Users": [{"name": "ann", "AuthToken": hidden, "credentials": hidden}],
    });
    assert_eq!(json!(exports), expected);
}

#[test]
fn a_missing_part_of_the_line_takes_its_brackets_with_it() {
    let bare = Unobserved::new(Reason::ReadFailed);
    assert_eq!(bare.render("db"), "db — read failed");
    assert_eq!(bare.clone().detail("one\n  two\n").render("db"), "db — read failed (one two)");
    assert_eq!(bare.clone().queried("/db").render("db"), "db — read failed [queried /db]");
    assert_eq!(bare.detail("500").queried("/db").render("db"), "db — read failed (500) [queried /db]");
}

#[test]
fn there_are_five_reasons() {
    let expected = [
        ("read-failed", "read failed"),
        ("no-credentials", "no credentials"),
        ("no-binding", "no binding for this environment"),
        ("unsupported-kind", "no reader for this resource kind"),
        ("filtered", "withheld by the --owned filter"),
    ];
    assert_eq!(Reason::ALL.map(|reason| (reason.code(), reason.text())), expected);
    for reason in Reason::ALL {
        assert_eq!(reason.to_string().parse(), Ok(reason));
        assert_eq!(json!(reason), reason.code());
    }
    assert!("not-found".parse::<Reason>().is_err());
}
