use fastrand::Rng;
use trueform_value::{Bound, Number, Refinements, Type, Value, json, msgpack};

use crate::{literal, plain, ty};

fn random_text(rng: &mut Rng) -> String {
    (0..rng.usize(..5))
        .map(|_| rng.choice(['a', 'b', '"', '\\', '\n', '\0', '<', 'é', '😀']).unwrap())
        .collect()
}

fn random_number(rng: &mut Rng) -> Number {
    match rng.u8(..4) {
        0 => (rng.i64(..) >> rng.u32(..64)).into(),
        1 => rng.u64(..).into(),
        2 => Number::from_f64(rng.f64()).unwrap(),
        _ => Number::parse(&format!("{}e{}", rng.i32(..), rng.i32(-40..40))).unwrap(),
    }
}

fn random_type(rng: &mut Rng, depth: u32) -> Type {
    match rng.u8(..if depth == 0 { 3 } else { 8 }) {
        0 => Type::Bool,
        1 => Type::Number,
        2 => Type::String,
        3 => Type::list(random_type(rng, depth - 1)),
        4 => Type::set(random_type(rng, depth - 1)),
        5 => Type::map(random_type(rng, depth - 1)),
        6 => Type::tuple((0..rng.usize(..3)).map(|_| random_type(rng, depth - 1))),
        _ => Type::object((0..rng.usize(..3)).map(|_| (random_text(rng), random_type(rng, depth - 1)))),
    }
}

fn random_unknown(rng: &mut Rng, ty: &Type) -> Value {
    let mut promised = Refinements { not_null: rng.bool(), ..Refinements::default() };
    match ty {
        _ if rng.bool() => {}
        Type::String => promised.prefix = Some(random_text(rng).into()),
        Type::Number => promised.upper = Some(Bound { value: random_number(rng), inclusive: rng.bool() }),
        Type::List(_) | Type::Map(_) => {
            (promised.min_length, promised.max_length) = (rng.usize(..3), Some(2))
        }
        _ => {}
    }
    Value::refined(ty.clone(), promised)
}

fn random_value(rng: &mut Rng, ty: &Type, unknowns: bool) -> Value {
    let (roll, count) = (rng.u8(..10), rng.usize(..4));
    let mut member = |ty: &Type| random_value(rng, ty, unknowns);
    match ty {
        _ if roll == 0 => Value::null(ty.clone()),
        _ if roll == 1 && unknowns => random_unknown(rng, ty),
        Type::Dynamic | Type::Bool => Value::bool(rng.bool()),
        Type::Number => Value::number(random_number(rng)),
        Type::String => Value::string(random_text(rng)),
        Type::List(element) => {
            Value::list(Type::clone(element), (0..count).map(|_| member(element)).collect())
        }
        Type::Set(element) => Value::set(Type::clone(element), (0..count).map(|_| member(element)).collect()),
        Type::Map(element) => {
            Value::map(Type::clone(element), (0..count).map(|key| (key.to_string(), member(element))))
        }
        Type::Tuple(types) => Value::tuple(types.iter().map(member).collect()),
        Type::Object(object) => {
            Value::object(object.attributes().iter().map(|(name, ty)| (name.clone(), member(ty))))
        }
    }
}

/// Values, each with its own type and then with `Dynamic`.
fn samples(unknowns: bool) -> impl Iterator<Item = (Value, Type)> {
    (0..500).flat_map(move |seed| {
        let rng = &mut Rng::with_seed(seed);
        let ty = random_type(rng, 3);
        let value = random_value(rng, &ty, unknowns);
        [(value.clone(), ty), (value, Type::Dynamic)]
    })
}

#[test]
fn json_round_trips() {
    for (value, ty) in samples(false) {
        assert_eq!(json::decode(&json::encode(&value, &ty).unwrap(), &ty), Ok(value));
    }
}

#[test]
fn msgpack_round_trips() {
    for (value, ty) in samples(true) {
        assert_eq!(msgpack::decode(&msgpack::encode(&value, &ty).unwrap(), &ty), Ok(value));
    }
}

#[test]
fn types_round_trip_alike_with_and_without_serde() {
    let optional = ty(r#"["object",{"a":"dynamic","b":["tuple",[]]},["a"]]"#);
    for original in samples(false).map(|(_, ty)| ty).chain([optional]) {
        assert_eq!(serde_json::from_str::<Type>(&json::type_to_json(&original)).unwrap(), original);
        assert_eq!(ty(&serde_json::to_string(&original).unwrap()), original);
    }
}

#[test]
fn damaged_input_is_refused_or_conforms() {
    let mut rng = Rng::with_seed(7);
    for (value, ty) in samples(false) {
        let (mut packed, mut text) =
            (msgpack::encode(&value, &ty).unwrap(), json::encode(&value, &ty).unwrap().into_bytes());
        assert!(msgpack::decode(&packed[..packed.len() - 1], &ty).is_err());
        for bytes in [&mut packed, &mut text] {
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
        }
        let decoded = [msgpack::decode(&packed, &ty), json::decode(&String::from_utf8_lossy(&text), &ty)];
        assert!(decoded.iter().flatten().all(|value| value.ty().conforms_to(&ty)));
    }
}

#[test]
fn nesting_and_lengths_are_not_trusted() {
    assert!(json::decode_implied(&"[".repeat(100_000)).unwrap_err().message.contains("nested"));
    let wrappers = b"\x92\xc4\x09\"dynamic\"".repeat(100_000);
    assert!(msgpack::decode(&wrappers, &Type::Dynamic).unwrap_err().message.contains("nested"));
    assert!(msgpack::decode(b"\xdd\xff\xff\xff\xff", &Type::list(Type::Bool)).is_err());
}

#[test]
fn json_has_the_form_of_state_files() {
    let schema = ty(r#"["object",{"any":"dynamic","n":"number","unset":"dynamic"}]"#);
    let text = json::encode(&literal(r#"{"any":["<"],"n":"1e30","unset":null}"#), &schema).unwrap();
    let expected = r#"{"any":{"value":["\u003c"],"type":["tuple",["string"]]},"n":1000000000000000000000000000000,"unset":null}"#;
    assert_eq!(text, expected);
    assert_eq!(plain(&json::decode("{}", &schema).unwrap()), r#"{"any":null,"n":null,"unset":null}"#);
    assert!(json::decode(r#"{"other":1}"#, &schema).is_err());
    assert!(json::encode_plain(&Value::dynamic()).is_err());
}

#[test]
fn msgpack_has_the_form_of_the_protocol() {
    let cases: [(Value, &[u8]); 5] = [
        (Value::unknown(Type::String), b"\xd4\0\0"),
        (Value::refined(Type::String, Refinements::not_null()), b"\xc7\x03\x0c\x81\x01\xc2"),
        (literal("0.5"), b"\xcb\x3f\xe0\0\0\0\0\0\0"),
        (literal("0.1"), b"\xa30.1"),
        (literal("-200"), b"\xd1\xff\x38"),
    ];
    for (value, bytes) in cases {
        assert_eq!(msgpack::encode(&value, &value.ty()).unwrap(), bytes);
    }
}
