use trueform_value::convert::{convert, unify};
use trueform_value::{Marks, Refinements, Type, Value};

use crate::{literal, plain, ty};

#[test]
fn any_takes_the_common_type() {
    let cases = [
        (r#"[1, "a", null]"#, r#"["list","string"]"#),
        (r#"[{"a":1}, {"b":2}]"#, r#"["list",["map","number"]]"#),
        (r#"[[], [true]]"#, r#"["list",["list","bool"]]"#),
    ];
    for (value, expected) in cases {
        assert_eq!(convert(&literal(value), &Type::list(Type::Dynamic)).unwrap().ty(), ty(expected));
    }
    assert_eq!(unify(&[Type::Number, Type::Bool]), None);
    assert_eq!(unify(&[Type::set(Type::Number), Type::list(Type::String)]), Some(Type::list(Type::String)));
}

#[test]
fn objects_gain_optional_attributes_and_lose_extra_ones() {
    let constraint = ty(r#"["object",{"a":"string","b":"number"},["b"]]"#);
    let converted = convert(&literal(r#"{"a":1,"c":2}"#), &constraint).unwrap();
    assert_eq!(plain(&converted), r#"{"a":"1","b":null}"#);
    assert_eq!(converted.ty(), constraint.without_optional());
    assert!(convert(&literal("{}"), &constraint).is_err());
}

#[test]
fn errors_name_the_place_but_not_the_value() {
    let error = convert(&literal(r#"{"k":["hunter2"]}"#), &Type::map(Type::list(Type::Number))).unwrap_err();
    assert_eq!(error.path.to_string(), r#"["k"][0]"#);
    assert!(!error.message.contains("hunter2"));
}

#[test]
fn marks_stay_on_elements_except_in_sets() {
    let tuple = Value::tuple(vec![Value::number(1).marked(Marks::SENSITIVE)]);
    let list = convert(&tuple, &Type::list(Type::String)).unwrap();
    assert_eq!(list, Value::list(Type::String, vec![Value::string("1").marked(Marks::SENSITIVE)]));
    assert_eq!(convert(&tuple, &Type::set(Type::String)).unwrap().marks(), Marks::SENSITIVE);
}

#[test]
fn an_unknown_tuple_gives_its_length_to_a_collection() {
    let pair = Value::refined(Type::tuple([Type::Number, Type::String]), Refinements::not_null());
    let list = convert(&pair, &Type::list(Type::Dynamic)).unwrap();
    assert_eq!(list, Value::list(Type::String, vec![Value::unknown(Type::String); 2]));
    let one_or_two = Refinements { min_length: 1, max_length: Some(2), ..Refinements::not_null() };
    assert_eq!(
        convert(&pair, &Type::set(Type::String)),
        Ok(Value::refined(Type::set(Type::String), one_or_two))
    );
}

#[test]
fn a_set_with_unknowns_becomes_an_unknown_list() {
    let set = Value::set(Type::String, vec![Value::string("a"), Value::unknown(Type::String)]);
    assert_eq!(convert(&set, &Type::list(Type::String)), Ok(Value::unknown(Type::list(Type::String))));
}
