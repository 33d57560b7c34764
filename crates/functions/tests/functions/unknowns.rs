use trueform_value::{Refinements, Type, Value};

use crate::{call, literal, try_call};

fn unknown() -> Value {
    Value::unknown(Type::String)
}

fn not_null(ty: Type) -> Value {
    Value::refined(ty, Refinements::not_null())
}

fn starting(prefix: &str) -> Value {
    Value::refined(Type::String, Refinements { prefix: Some(prefix.into()), ..Refinements::not_null() })
}

#[test]
fn an_unknown_result_has_its_type_and_is_not_null() {
    assert_eq!(call("split", &[Value::string(","), Value::dynamic()]), not_null(Type::list(Type::String)));
    assert_eq!(call("regex", &[Value::string("(a)"), unknown()]), not_null(Type::tuple([Type::String])));
    assert_eq!(call("keys", &[Value::dynamic()]), Value::dynamic());
}

#[test]
fn an_unknown_of_the_wrong_type_is_refused() {
    assert_eq!(try_call("keys", &[unknown()]).unwrap_err().argument, Some(0));
}

#[test]
fn unknown_elements_leave_the_shape_known() {
    let object = Value::object([("a", unknown()), ("b", Value::number(1))]);
    let pair = Value::tuple(vec![unknown(), Value::number(1)]);
    assert_eq!(call("merge", &[literal(r#"{"b": 2}"#), object.clone()]), object);
    assert_eq!(call("lookup", &[object, Value::string("b")]), Value::number(1));
    assert_eq!(call("concat", &[Value::tuple(vec![unknown()]), literal("[1]")]), pair);
    assert_eq!(call("flatten", &[Value::tuple(vec![unknown(), literal("[[1]]")])]), pair);
    assert_eq!(call("contains", &[pair.clone(), Value::number(1)]), Value::bool(true));
    assert_eq!(call("length", &[pair]), Value::number(2));
}

#[test]
fn unknown_elements_can_hide_the_length() {
    assert_eq!(call("flatten", &[Value::tuple(vec![Value::dynamic()])]), Value::dynamic());
    let length = call("length", &[Value::set(Type::String, vec![unknown(), Value::string("a")])]);
    assert_eq!([0, 1, 2, 3].map(|n| length.equals(&Value::number(n)).is_known()), [true, false, false, true]);
}

#[test]
fn prefixes_are_made_and_used() {
    assert_eq!(call("format", &[Value::string("arn:%s"), unknown()]), starting("arn:"));
    assert_eq!(call("format", &[Value::string("ab%s"), unknown()]), starting("a"));
    assert_eq!(call("jsonencode", &[Value::object([("a", unknown())])]), starting("{"));
    assert_eq!(call("startswith", &[starting("arn:"), Value::string("ar")]), Value::bool(true));
}

#[test]
fn formatlist_is_unknown_row_by_row() {
    let rows = call("formatlist", &[Value::string("%s!"), Value::tuple(vec![Value::string("a"), unknown()])]);
    assert_eq!(rows, Value::list(Type::String, vec![Value::string("a!"), not_null(Type::String)]));
}

/// The peers answer with an empty list here, which the apply then contradicts.
#[test]
fn matchkeys_waits_for_its_search_set() {
    let result =
        call("matchkeys", &[literal(r#"["v"]"#), literal(r#"["k"]"#), Value::tuple(vec![unknown()])]);
    assert_eq!(result, not_null(Type::list(Type::String)));
}
