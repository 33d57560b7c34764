//! Encoding, decoding and semantic equality.

use trueform_sdk::{Attribute, Block, NestedBlock, Nesting, Type};

use crate::*;

const MODES: [Nesting; 5] = [Nesting::Single, Nesting::List, Nesting::Set, Nesting::Map, Nesting::Group];

fn with(name: &str, ty: Type) -> Block {
    Block::new().attribute(Attribute::new(name, ty).optional())
}

fn in_blocks(nesting: Nesting, block: Block) -> Type {
    Type::object(Block::new().block(NestedBlock::new("b", nesting, block)))
}

fn round_trip(ty: &Type, value: &Value) -> Value {
    ty.decode(&ty.encode(value).unwrap()).unwrap()
}

fn equal(ty: &Type, a: &str, b: &str) -> bool {
    ty.equal(&value(a), &value(b)).unwrap()
}

#[test]
fn null_and_unknown_survive_in_every_place() {
    let mut types = vec![Type::string(), Type::number(), Type::bool(), Type::json(), Type::dynamic()];
    types.extend([Type::list, Type::set, Type::map].map(|of| of(Type::json())));
    types.extend([Type::tuple([Type::bool()]), Type::object(with("a", Type::bool()))]);
    for (ty, absent) in types.iter().flat_map(|ty| [(ty, "null"), (ty, "\"?\"")]) {
        let survives = |ty: &Type, shape: &str| {
            let given = value(&shape.replace('_', absent));
            assert_eq!(round_trip(ty, &given), given, "{ty:?}");
        };
        survives(ty, "_");
        survives(&Type::list(ty.clone()), "[_]");
        survives(&Type::set(ty.clone()), "[_]");
        survives(&Type::map(ty.clone()), r#"{"k":_}"#);
        for (nesting, shape) in MODES.into_iter().zip(["*", "[*]", "[*]", r#"{"k":*}"#, "*"]) {
            let nested = Block::new().attribute(Attribute::nested("b", nesting, with("a", ty.clone())));
            for holder in [in_blocks(nesting, with("a", ty.clone())), Type::object(nested)] {
                for inner in ["_".into(), shape.replace('*', "_"), shape.replace('*', r#"{"a":_}"#)] {
                    survives(&holder, &format!(r#"{{"b":{inner}}}"#));
                }
            }
        }
        assert!(equal(ty, absent, absent) && !equal(ty, "null", "\"?\""));
    }
}

#[test]
fn json_is_compared_by_structure_and_written_sorted() {
    let (ty, document) = (Type::json(), |text| Value::parse_json(text).unwrap());
    let given = document(r#"{"b":{"z":1},"a":[2,1]}"#);
    assert_eq!(
        Type::string().decode(&ty.encode(&given).unwrap()).unwrap(),
        r#"{"a":[2,1],"b":{"z":1}}"#.into()
    );
    assert!(ty.equal(&given, &r#"{ "a": [2, 1.0], "b": {"z": 1} }"#.into()).unwrap());
    for other in [r#"{"b":{"z":1},"a":[1,2]}"#, r#"{"b":{},"a":[2,1]}"#] {
        assert!(!ty.equal(&given, &document(other)).unwrap());
    }
    assert!(!ty.equal(&document("null"), &Value::Null).unwrap());
    assert!(!ty.equal(&document("9007199254740993"), &document("9007199254740992")).unwrap());
}

#[test]
fn sets_and_maps_are_compared_by_their_elements() {
    let objects =
        Type::set(Type::object(with("a", Type::number()).attribute(Attribute::new("j", Type::json()))));
    let given = r#"[{"a":1,"j":"[ 2]"},{"a":1,"j":"[1]"}]"#;
    assert!(equal(&objects, given, r#"[{"a":1.0,"j":"[ 1]"},{"a":1,"j":"[2]"}]"#));
    assert!(!equal(&objects, given, r#"[{"a":1,"j":"[1]"},{"a":2,"j":"[2]"}]"#));
    assert!(!equal(&Type::set(Type::string()), r#"["a,b"]"#, r#"["a","b"]"#));
    assert!(!equal(&Type::map(Type::bool()), r#"{"a,b":true}"#, r#"{"a":true,"b":true}"#));
    assert!(!equal(&Type::list(Type::number()), "[1,2]", "[2,1]"));
    assert!(equal(&Type::list(Type::normalized(str::to_lowercase)), r#"["A"]"#, r#"["a"]"#));
}

#[test]
fn empty_is_not_null_but_missing_is() {
    for (of, empty) in [(Type::list as fn(Type) -> Type, "[]"), (Type::set, "[]"), (Type::map, "{}")] {
        assert!(!equal(&of(Type::string()), empty, "null"));
    }
    assert!(equal(&Type::object(with("a", Type::bool())), "{}", r#"{"a":null}"#));
}

#[test]
fn missing_keys_are_filled_in_and_strange_ones_dropped() {
    let inner = with("a", Type::bool()).block(NestedBlock::new("c", Nesting::List, Block::new()));
    for (nesting, none) in MODES.into_iter().zip(["null", "[]", "[]", "{}", r#"{"a":null,"c":[]}"#]) {
        assert_eq!(
            round_trip(&in_blocks(nesting, inner.clone()), &value(r#"{"x":1}"#)),
            value(&format!(r#"{{"b":{none}}}"#))
        );
    }
    let narrow = in_blocks(Nesting::List, with("a", Type::bool()));
    let wide = in_blocks(
        Nesting::List,
        with("a", Type::bool()).attribute(Attribute::new("x", Type::list(Type::number()))),
    );
    let (text, kept) = (r#"{"b":[{"a":true,"x":[1]}]}"#, value(r#"{"b":[{"a":true}]}"#));
    assert_eq!(narrow.decode(&wide.encode(&value(text)).unwrap()).unwrap(), kept);
    assert_eq!(narrow.decode_json(text).unwrap(), kept);
}

#[test]
fn encode_preserving_keeps_the_users_spelling_of_what_has_not_changed() {
    let (ty, as_text) = (Type::object(with("j", Type::json())), Type::object(with("j", Type::string())));
    let spelled = as_text.encode(&value(r#"{"j":"{ \"b\": 1, \"a\": 2 }"}"#)).unwrap();
    let written = |document: &str, prior: Option<&[u8]>| {
        let new = Value::Map([("j".into(), Value::parse_json(document).unwrap())].into());
        as_text.decode(&ty.encode_preserving(&new, prior).unwrap()).unwrap().to_json().unwrap()
    };
    assert_eq!(written(r#"{"a":2,"b":1}"#, Some(&spelled)), r#"{"j":"{ \"b\": 1, \"a\": 2 }"}"#);
    assert_eq!(written(r#"{"b":1,"a":3}"#, Some(&spelled)), r#"{"j":"{\"a\":3,\"b\":1}"}"#);
    let lacks_the_key = [0x80];
    for prior in [Some(&lacks_the_key[..]), None] {
        assert_eq!(written(r#"{"b":1,"a":2}"#, prior), r#"{"j":"{\"a\":2,\"b\":1}"}"#);
    }
}

#[test]
fn json_in_a_single_or_map_block_is_json() {
    for (nesting, shape) in [(Nesting::Single, r#"{"b":{"j":_}}"#), (Nesting::Map, r#"{"b":{"k":{"j":_}}}"#)]
    {
        let ty = in_blocks(nesting, with("j", Type::json()));
        let decoded = ty.decode_json(&shape.replace('_', r#""[ 1 ]""#)).unwrap();
        assert_eq!(decoded.to_json().unwrap(), shape.replace('_', "[1]"));
        assert!(ty.equal(&decoded, &value(&shape.replace('_', r#""[1]""#))).unwrap());
    }
}

#[test]
fn numbers_keep_all_their_digits() {
    for digits in
        ["9007199254740993", "340282366920938463463374607431768211455", "0.1", "-0.12345678901234567890123"]
    {
        assert_eq!(round_trip(&Type::number(), &value(digits)).to_json().unwrap(), digits);
    }
    let through = |number: u128| u128::from_value(round_trip(&Type::number(), &number.to_value())).unwrap();
    assert_eq!([(1 << 53) + 1, u128::MAX].map(through), [(1 << 53) + 1, u128::MAX]);
    assert!(["256", "-1", "1.5"].iter().all(|bad| u8::from_value(value(bad)).is_err()));
    assert!(Type::number().encode(&f64::NAN.to_value()).is_err());
}

#[test]
fn unknown_is_written_as_extension_0_and_read_from_any() {
    assert_eq!(Type::string().encode(&Value::Unknown).unwrap(), [0xd4, 0, 0]);
    for bytes in [&[0xc7, 3, 12, 0x81, 1, 0xc2][..], &[0xd4, 7, 0]] {
        assert_eq!(Type::string().decode(bytes).unwrap(), Value::Unknown);
    }
}

#[test]
fn a_wrong_value_is_reported_with_its_path() {
    let ty = in_blocks(Nesting::List, with("m", Type::map(Type::json())));
    let place = Some(Path::from("b").index(1).attribute("m").key("k"));
    assert_eq!(ty.encode(&value(r#"{"b":[{},{"m":{"k":1}}]}"#)).unwrap_err().path(), place);
    let error = ty.decode_json(r#"{"b":[{},{"m":{"k":"{secret"}}]}"#).unwrap_err();
    assert!(error.path() == place && !error.to_string().contains("secret"), "{error}");
    assert!(Type::string().decode(&Type::number().encode(&1.into()).unwrap()).is_err());
}
