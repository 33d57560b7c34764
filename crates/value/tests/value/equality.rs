use trueform_value::convert::convert;
use trueform_value::{Marks, Refinements, Type, Value};

use crate::{literal, plain};

fn set(text: &str) -> Value {
    convert(&literal(text), &Type::set(Type::Dynamic)).unwrap()
}

#[test]
fn sets_keep_the_peers_order() {
    assert_eq!(plain(&set("[10, null, 9, 9.0]")), "[9,10,null]");
    assert_eq!(plain(&set(r#"[{"n":9}, {"n":10}, {"n":100}]"#)), r#"[{"n":100},{"n":10},{"n":9}]"#);
}

#[test]
fn sets_tell_apart_numbers_that_sort_alike() {
    let (a, b) =
        (set("[[123456789012], [123456789011], [123456789012]]"), set("[[123456789011], [123456789012]]"));
    assert_eq!(plain(&a), "[[123456789012],[123456789011]]");
    assert!(a.same(&b));
    assert!(!a.same(&set("[[123456789011], [123456789013]]")));
}

#[test]
fn sets_keep_every_unknown() {
    let unknown = Value::unknown(Type::String);
    let set = Value::set(Type::String, vec![unknown.clone(), Value::string("a"), unknown.clone()]);
    assert_eq!(set.items().unwrap(), [Value::string("a"), unknown.clone(), unknown]);
}

#[test]
fn equality_never_converts() {
    assert!(!literal("1").same(&literal(r#""1""#)));
    assert!(!set("[1]").same(&literal("[1]")));
    assert!(Value::null(Type::String).same(&Value::null(Type::Number)));
    assert!(!Value::tuple(vec![Value::null(Type::String)]).same(&literal("[null]")));
}

#[test]
fn refinements_can_rule_equality_out() {
    let arn =
        Value::refined(Type::String, Refinements { prefix: Some("arn:".into()), ..Refinements::not_null() });
    for (other, answer) in
        [("null", Some(false)), (r#""x""#, Some(false)), ("1", Some(false)), (r#""arn:x""#, None)]
    {
        assert_eq!(arn.equals(&literal(other)).as_bool(), answer, "{other}");
    }
    assert!(!arn.same(&arn));
}

#[test]
fn equality_carries_deep_marks() {
    let secret = Value::tuple(vec![Value::number(1).marked(Marks::SENSITIVE)]);
    assert_eq!(secret.equals(&literal("[1]")), Value::bool(true).marked(Marks::SENSITIVE));
}
