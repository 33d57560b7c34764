use serde_json::json;
use trueform_schema::normalize_legacy;
use trueform_value::{Path, Step};

use crate::*;

fn login() -> Block {
    flat(&[("user", "o"), ("password", "os"), ("token", "ow")])
}

#[test]
fn an_empty_body_has_no_blocks() {
    for (nesting, expected) in [
        (Nesting::Single, json!(null)),
        (Nesting::Group, json!({})),
        (Nesting::List, json!([])),
        (Nesting::Set, json!([])),
        (Nesting::Map, json!({})),
    ] {
        let block = in_blocks(nesting, item());
        assert_eq!(block.empty_value(), value(&block, json!({"inner": expected})));
    }
}

#[test]
fn legacy_blocks_are_never_null_or_unknown() {
    let block = in_blocks(Nesting::List, in_blocks(Nesting::Set, flat(&[("id", "c")])));
    let legacy = value(&block, json!({"inner": [{"inner": null}, {"inner": "?"}]}));
    let expected = json!({"inner": [{"inner": []}, {"inner": [{"id": "?"}]}]});
    assert_eq!(normalize_legacy(&block, &legacy), value(&block, expected));
}

#[test]
fn sensitive_places_include_nulls_and_stop_at_sets() {
    for (nesting, inner, expected) in [
        (Nesting::Single, json!({}), "inner.password"),
        (Nesting::Single, json!(null), ""),
        (Nesting::List, json!([{}, {"password": "x"}]), "inner[0].password inner[1].password"),
        (Nesting::List, json!("?"), ""),
        (Nesting::Map, json!({"a": {}}), "inner[\"a\"].password"),
        (Nesting::Set, json!([{"user": "a"}, {"user": "b"}]), "inner"),
        (Nesting::Set, json!([]), ""),
    ] {
        for block in [in_blocks(nesting, login()), in_attribute("o", nesting, login())] {
            let paths = block.sensitive_paths(&value(&block, json!({"inner": inner})));
            assert_eq!(paths.iter().map(Path::to_string).collect::<Vec<_>>().join(" "), expected);
        }
    }
}

#[test]
fn write_only_attributes_are_found_and_emptied() {
    let block = in_blocks(Nesting::List, login());
    let config = value(&block, json!({"inner": [{"user": "a", "token": "x"}]}));
    assert_eq!(block.without_write_only(&config), value(&block, json!({"inner": [{"user": "a"}]})));
    assert_eq!(
        block.write_only_paths(&config),
        [Path::attr("inner").join(Step::Index(0)).join(Step::Attr("token".into()))]
    );
}

#[test]
fn a_path_leads_to_its_innermost_attribute() {
    let block = in_blocks(Nesting::Map, in_attribute("c", Nesting::List, login()));
    let blocks = Path::attr("inner").join(Step::Key("password".into()));
    let element = blocks.join(Step::Attr("inner".into())).join(Step::Index(0));
    assert!(block.attribute_at(&blocks).is_none());
    assert!(block.attribute_at(&element).unwrap().computed);
    assert!(block.attribute_at(&element.join(Step::Attr("token".into()))).unwrap().write_only);
    assert!(block.attribute_at(&element.join(Step::Attr("other".into()))).is_none());
}
