use serde_json::json;
use trueform_schema::{planned_data, proposed_new};

use crate::*;

#[track_caller]
fn proposes(block: &Block, prior: Json, config: Json, expected: Json) {
    let [prior, config, expected] =
        [prior, config, expected].map(|inner| value(block, json!({"inner": inner})));
    assert_eq!(proposed_new(block, &prior, &config), expected);
}

fn both_forms(nesting: Nesting) -> [Block; 2] {
    [in_blocks(nesting, item()), in_attribute("o", nesting, item())]
}

#[test]
fn only_unset_computed_attributes_come_from_the_prior() {
    for block in both_forms(Nesting::Single) {
        let prior = || json!({"name": "a", "id": "1", "zone": "z"});
        proposes(&block, prior(), json!({}), json!({"id": "1", "zone": "z"}));
        proposes(&block, prior(), json!({"zone": "?"}), json!({"id": "1", "zone": "?"}));
        proposes(&block, prior(), json!(null), json!(null));
        proposes(&block, prior(), json!("?"), json!("?"));
        proposes(&block, json!(null), json!({"name": "?"}), json!({"name": "?"}));
    }
}

#[test]
fn lists_pair_by_index_and_maps_by_key() {
    for block in both_forms(Nesting::List) {
        let expected = json!([{"name": "b", "id": "1"}, {"name": "a"}]);
        proposes(&block, json!([{"name": "a", "id": "1"}]), json!([{"name": "b"}, {"name": "a"}]), expected);
    }
    for block in both_forms(Nesting::Map) {
        let prior = json!({"a": {"id": "1"}, "b": {"id": "2"}});
        proposes(&block, prior, json!({"b": {}, "c": {}}), json!({"b": {"id": "2"}, "c": {}}));
    }
}

#[test]
fn sets_pair_by_what_is_configured() {
    for block in both_forms(Nesting::Set) {
        proposes(
            &block,
            json!([{"name": "a", "id": "1", "zone": "x"}, {"name": "b", "id": "2", "zone": "x"}]),
            json!([{"name": "a"}, {"name": "b", "zone": "y"}, {"name": "?"}]),
            json!([{"name": "a", "id": "1", "zone": "x"}, {"name": "b", "zone": "y"}, {"name": "?"}]),
        );
    }
}

#[test]
fn a_large_set_pairs_elements_that_differ_only_deep_down() {
    let block = in_blocks(Nesting::Set, in_blocks(Nesting::List, item()));
    let set = |with_id: bool| -> Json {
        (0..3000)
            .map(|n| json!({"inner": [{"name": format!("n{n}"), "id": with_id.then(|| n.to_string())}]}))
            .collect()
    };
    proposes(&block, set(true), set(false), set(true));
}

#[test]
fn a_computed_nested_attribute_that_was_configured_is_removed() {
    let block = in_attribute("oc", Nesting::List, item());
    proposes(&block, json!([{"id": "1"}]), json!(null), json!([{"id": "1"}]));
    proposes(&block, json!([{"id": "1", "name": "a"}]), json!(null), json!(null));
}

#[test]
fn a_deferred_read_leaves_unset_computed_attributes_unknown() {
    let block = in_blocks(Nesting::List, item());
    let planned = planned_data(&block, &value(&block, json!({"inner": [{"zone": "z"}, {}]})));
    assert_eq!(
        planned,
        value(&block, json!({"inner": [{"id": "?", "zone": "z"}, {"id": "?", "zone": "?"}]}))
    );
}
