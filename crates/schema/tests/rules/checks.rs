use serde_json::json;
use trueform_schema::{check_compatible, check_plan};
use trueform_value::{PathError, Refinements};

use crate::*;

fn places(faults: Vec<PathError>) -> String {
    assert!(faults.iter().all(|fault| !fault.to_string().contains("secret")), "{faults:?}");
    faults.iter().map(|fault| fault.path.to_string()).collect::<Vec<_>>().join(" ")
}

fn plan_faults(block: &Block, versions: Json) -> String {
    let [prior, config, planned] = [0, 1, 2].map(|at| value(block, json!({"inner": versions[at]})));
    places(check_plan(block, &prior, &config, &planned))
}

fn later_faults(block: &Block, versions: Json) -> String {
    let [planned, actual] = [0, 1].map(|at| value(block, json!({"inner": versions[at]})));
    places(check_compatible(block, &planned, &actual))
}

#[test]
fn an_attribute_is_planned_as_configured_as_before_or_as_computed() {
    for (options, versions, valid) in [
        ("o", json!([null, "a", "a"]), true),
        ("o", json!(["A", "a", "A"]), true),
        ("o", json!([null, "?", "?"]), true),
        ("oc", json!([null, null, "?"]), true),
        ("c", json!(["a", "a", "b"]), true),
        ("ow", json!([null, "secret", null]), true),
        ("o", json!([null, "secret", "secret2"]), false),
        ("o", json!([null, "secret", null]), false),
        ("o", json!(["secret", null, "secret"]), false),
        ("oc", json!([null, "secret", "?"]), false),
    ] {
        assert_eq!(plan_faults(&only(attribute(options)), versions.clone()).is_empty(), valid, "{versions}");
    }
}

#[test]
fn a_plan_keeps_the_configured_objects() {
    for block in [in_blocks(Nesting::List, item()), in_attribute("o", Nesting::List, item())] {
        assert_eq!(plan_faults(&block, json!([null, [{}], [{"id": "?"}]])), "");
        assert_eq!(plan_faults(&block, json!([null, "?", "?"])), "");
        assert_eq!(plan_faults(&block, json!([null, [{}], [{"name": "secret"}]])), "inner[0].name");
        for planned in [json!([]), json!([{}, {}]), json!(null), json!("?")] {
            assert_eq!(plan_faults(&block, json!([null, [{}], planned])), "inner");
        }
        assert_eq!(plan_faults(&block, json!([null, "?", []])), "inner");
    }
    assert_eq!(
        plan_faults(&in_blocks(Nesting::Map, item()), json!([null, {"a": {}}, {"b": {}}])),
        "inner[\"a\"]"
    );
}

#[test]
fn the_contents_of_planned_sets_are_trusted() {
    let versions = || json!([null, [{"name": "a"}, {"name": "b"}], [{"name": "c"}]]);
    assert_eq!(plan_faults(&in_blocks(Nesting::Set, item()), versions()), "");
    assert_eq!(plan_faults(&in_attribute("o", Nesting::Set, item()), versions()), "inner");
}

#[test]
fn only_unknowns_may_change_after_the_plan() {
    for block in [in_blocks(Nesting::List, item()), in_attribute("o", Nesting::List, item())] {
        assert_eq!(later_faults(&block, json!([[{"id": "?", "zone": "?"}], [{"id": "1"}]])), "");
        assert_eq!(later_faults(&block, json!(["?", [{}, {}]])), "");
        assert_eq!(later_faults(&block, json!([[{}], [{}, {}]])), "inner[1]");
        for (planned, actual) in
            [(json!("a"), json!("secret")), (json!(null), json!("a")), (json!("a"), json!("?"))]
        {
            assert_eq!(later_faults(&block, json!([[{"id": planned}], [{"id": actual}]])), "inner[0].id");
        }
    }
}

#[test]
fn a_set_may_shrink_as_its_unknowns_coincide() {
    let block = only(Attribute::new(Type::set(Type::String)));
    assert_eq!(later_faults(&block, json!([["a", "?", "?"], ["a"]])), "");
    for actual in [json!(["b", "c"]), json!(["a", "b", "c"])] {
        assert_eq!(later_faults(&block, json!([["a", "?"], actual])), "inner");
    }
}

#[test]
fn a_large_set_is_compared_element_by_element() {
    let block = in_blocks(Nesting::Set, item());
    let set = |from: usize, id: &str| -> Json {
        (from..from + 2000).map(|n| json!({"name": n.to_string(), "id": id})).collect()
    };
    assert_eq!(later_faults(&block, json!([set(0, "?"), set(0, "1")])), "");
    assert_eq!(later_faults(&block, json!([set(0, "?"), set(1, "1")])), "inner");
}

#[test]
fn the_keys_of_a_sensitive_map_stay_out_of_faults() {
    let block = only(Attribute { ty: Type::map(Type::String), ..attribute("s") });
    assert_eq!(later_faults(&block, json!([{"secret": "a"}, {"secret": "b"}])), "inner");
}

#[test]
fn an_unknown_keeps_its_type_and_promises() {
    let block = only(Attribute::new(Type::Dynamic));
    let promises = Refinements { prefix: Some("arn:".into()), ..Refinements::not_null() };
    let planned = Value::object([("inner", Value::refined(Type::String, promises))]);
    let holds = |actual| check_compatible(&block, &planned, &Value::object([("inner", actual)])).is_empty();
    assert!(holds(Value::string("arn:aws")) && holds(Value::unknown(Type::String)));
    assert!(!holds(Value::string("id")) && !holds(Value::null(Type::String)) && !holds(Value::bool(true)));
}
