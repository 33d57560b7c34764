use fastrand::Rng;
use trueform_functions::{lookup, names};
use trueform_value::convert::convert;
use trueform_value::{Number, Type, Value};

use crate::{arguments, literal, try_call};

#[test]
fn errors_point_at_the_argument() {
    let blamed = |name, given| try_call(name, &arguments(given)).unwrap_err().argument;
    assert_eq!(blamed("upper", ""), None);
    assert_eq!(blamed("upper", r#""a", "b""#), Some(1));
    assert_eq!(blamed("substr", r#""a", null, 1"#), Some(1));
    assert_eq!(blamed("format", r#""%s %d", "a", "b""#), Some(2));
    assert_eq!(lookup("format").unwrap().parameter_name(2), Some("args"));
}

#[test]
fn absurd_results_name_the_limit() {
    let hundred = Value::tuple((0..100).map(Value::number).collect());
    let doubling: String = (0..40).map(|n| format!("k{n}: &a{} [*a{n}, *a{n}]\n", n + 1)).collect();
    let cases = [
        ("setproduct", vec![hundred; 12]),
        ("format", arguments(r#""%99999999999999999999d", 1"#)),
        ("indent", arguments(r#"1e12, "a\nb""#)),
        ("range", arguments("1e12")),
        ("yamldecode", vec![Value::string(format!("k: &a0 x\n{doubling}"))]),
        ("yamldecode", vec![Value::string("[".repeat(10_000))]),
    ];
    for (name, given) in cases {
        assert!(try_call(name, &given).unwrap_err().message.contains("limit"), "{name}");
    }
}

/// Whether each collection's elements have the type that it claims for them.
fn is_well_typed(value: &Value) -> bool {
    let mut members = value
        .items()
        .unwrap_or_default()
        .iter()
        .chain(value.entries().unwrap_or_default().iter().map(|entry| &entry.1));
    members.all(|member| {
        is_well_typed(member) && value.ty().element().is_none_or(|element| member.has_type(element))
    })
}

#[test]
fn any_arguments_give_an_error_or_a_well_typed_value() {
    let mut pool = arguments(
        r#"null, true, 0, 1, -1, 2.5, 64, 9223372036854775807, -9223372036854775808, 1e40, "", "a", "é", "%v", "::/0",
        "0.0.0.0/0", "255.0.0.0/8", "2024-01-01T00:00:00Z", [], [null], ["a", 1], [[], [1]], [{"a": null}], {}, {"a": ["b"]}"#,
    );
    pool.extend([
        Value::dynamic(),
        Value::number(Number::infinity(true)),
        Value::tuple(vec![Value::dynamic(), literal("1")]),
    ]);
    let collections = [Type::list, Type::set, Type::map].map(|collection| collection(Type::Dynamic));
    let converted: Vec<_> =
        pool.iter().flat_map(|value| collections.iter().filter_map(|ty| convert(value, ty).ok())).collect();
    pool.extend(converted);
    pool.extend(pool.clone().iter().map(|value| Value::unknown(value.ty())).step_by(3));

    let mut rng = Rng::with_seed(1);
    for name in names() {
        for _ in 0..1500 {
            let given: Vec<Value> =
                (0..rng.usize(1..=3)).map(|_| rng.choice(&pool).unwrap().clone()).collect();
            assert!(try_call(name, &given).iter().all(is_well_typed), "{name}({given:?})");
        }
    }
}

#[test]
fn any_text_gives_an_error_or_a_well_typed_value() {
    let parts: Vec<&str> = r#"a é 0 1 9 - + . , : / \ ' " % $ * ? | > & # ( ) [ ] { } x P Q p <"#.split(' ').chain([" ", "\n"]).collect();
    let mut rng = Rng::with_seed(2);
    for name in [
        "cidrhost",
        "csvdecode",
        "fileset",
        "format",
        "formatdate",
        "jsondecode",
        "regexall",
        "timeadd",
        "yamldecode",
    ] {
        for _ in 0..3000 {
            let text =
                Value::string((0..rng.usize(..8)).map(|_| *rng.choice(&parts).unwrap()).collect::<String>());
            let time = Value::string("2024-01-01T00:00:00Z");
            for given in [vec![text.clone()], vec![text.clone(), time.clone()], vec![time, text]] {
                assert!(try_call(name, &given).iter().all(is_well_typed), "{name}({given:?})");
            }
        }
    }
}
