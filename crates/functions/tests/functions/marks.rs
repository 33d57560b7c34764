use trueform_functions::names;
use trueform_value::{Marks, Type, Value};

use crate::{call, literal, try_call};

fn secret(text: &str) -> Value {
    Value::string(text).marked(Marks::SENSITIVE)
}

#[test]
fn most_functions_mark_their_whole_result() {
    assert_eq!(call("join", &[Value::string(""), Value::tuple(vec![secret("a")])]), secret("a"));
    assert!(call("upper", &[Value::dynamic().marked(Marks::SENSITIVE)]).marks().is_sensitive());
}

#[test]
fn functions_that_rearrange_keep_marks_on_elements() {
    let object = Value::object([("a", secret("x")), ("b", Value::number(1))]);
    let pair = Value::tuple(vec![secret("x"), Value::number(1)]);
    assert_eq!(call("merge", &[object.clone(), literal("{}")]), object);
    assert_eq!(call("values", std::slice::from_ref(&object)), pair);
    assert_eq!(call("zipmap", &[literal(r#"["a", "b"]"#), pair.clone()]), object);
    assert_eq!(call("lookup", &[object, Value::string("b")]), Value::number(1));
    assert_eq!(call("concat", &[pair.clone(), literal("[]")]), pair);
    assert_eq!(call("length", &[pair]), Value::number(2));
}

#[test]
fn a_marked_container_marks_what_is_taken_from_it() {
    let list = literal(r#"["x"]"#).marked(Marks::SENSITIVE);
    assert_eq!(call("element", &[list.clone(), Value::number(0)]), secret("x"));
    assert_eq!(call("flatten", &[Value::tuple(vec![list.clone()])]), list);
}

#[test]
fn each_mark_has_its_own_way_out() {
    let both = secret("x").marked(Marks::EPHEMERAL);
    assert_eq!(call("nonsensitive", std::slice::from_ref(&both)).marks(), Marks::EPHEMERAL);
    let nulled = call("ephemeralasnull", &[Value::tuple(vec![both])]);
    assert_eq!(nulled, Value::tuple(vec![Value::null(Type::String).marked(Marks::SENSITIVE)]));
}

#[test]
fn no_error_quotes_a_secret() {
    let secrets = [
        secret("hunter2"),
        secret("%(hunter2\""),
        literal(r#"{"hunter2": "hunter2"}"#).marked(Marks::SENSITIVE),
    ];
    for (name, secret) in names().flat_map(|name| secrets.iter().map(move |secret| (name, secret))) {
        for error in (1..=3).filter_map(|count| try_call(name, &vec![secret.clone(); count]).err()) {
            assert!(!error.message.contains("hunter2"), "{name}: {error}");
        }
    }
}
