#![allow(clippy::unwrap_used)]

mod checks;
mod propose;
mod shapes;

use serde_json::Value as Json;
use trueform_schema::{Attribute, Block, NestedBlock, NestedType, Nesting};
use trueform_value::{Type, Value};

/// Attributes of type string. In `options`: `o`ptional, `c`omputed, `s`ensitive, `w`rite-only.
fn attribute(options: &str) -> Attribute {
    Attribute {
        optional: options.contains('o'),
        computed: options.contains('c'),
        sensitive: options.contains('s'),
        write_only: options.contains('w'),
        ..Attribute::new(Type::String)
    }
}

fn flat(attributes: &[(&str, &str)]) -> Block {
    let attributes = attributes.iter().map(|(name, options)| ((*name).into(), attribute(options)));
    Block::new(attributes.collect(), Default::default())
}

/// A configured `name`, a computed `id`, and a `zone` that is either.
fn item() -> Block {
    flat(&[("name", "o"), ("id", "c"), ("zone", "oc")])
}

/// A schema whose one member is the blocks `inner`.
fn in_blocks(nesting: Nesting, block: Block) -> Block {
    Block::new(
        Default::default(),
        [("inner".into(), NestedBlock { nesting, block, min_items: 0, max_items: 0 })].into(),
    )
}

/// A schema whose one member is the nested attribute `inner`.
fn in_attribute(options: &str, nesting: Nesting, block: Block) -> Block {
    let ty = nesting.of(block.ty.clone());
    only(Attribute { ty, nested: Some(NestedType { nesting, block }), ..attribute(options) })
}

fn only(inner: Attribute) -> Block {
    Block::new([("inner".into(), inner)].into(), Default::default())
}

/// A value of the schema's type. `"?"` is unknown, and what is left out is null.
fn value(block: &Block, json: Json) -> Value {
    typed(&block.ty, &json)
}

fn typed(ty: &Type, json: &Json) -> Value {
    let items = |ty: &Type| json.as_array().unwrap().iter().map(|item| typed(ty, item)).collect();
    match (ty, json) {
        (_, Json::Null) => Value::null(ty.clone()),
        (_, Json::String(text)) if text == "?" => Value::unknown(ty.clone()),
        (_, Json::String(text)) => Value::string(text.as_str()),
        (Type::List(element), _) => Value::list((**element).clone(), items(element)),
        (Type::Set(element), _) => Value::set((**element).clone(), items(element)),
        (Type::Map(element), Json::Object(entries)) => Value::map(
            (**element).clone(),
            entries.iter().map(|(key, item)| (key.as_str(), typed(element, item))),
        ),
        (Type::Object(object), _) => Value::object(
            object.attributes().iter().map(|(name, ty)| (name.clone(), typed(ty, &json[&**name]))),
        ),
        _ => panic!("{json} is not a {ty}"),
    }
}
