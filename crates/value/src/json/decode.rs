//! JSON to values.

use super::parse::{Node, parse, parse_until};
use super::types::type_from_node;
use crate::codec::{self, ObjectBuilder, member_type};
use crate::convert::convert;
use crate::{Number, PathError, Step, Str, Type, Value};

/// Reads what [`encode`](super::encode) writes. Missing attributes become null, and primitives convert.
pub fn decode(text: &str, ty: &Type) -> Result<Value, PathError> {
    typed(&parse(text)?, ty)
}

/// Reads any JSON: arrays become tuples, and objects become objects.
pub fn decode_implied(text: &str) -> Result<Value, PathError> {
    implied(&parse(text)?)
}

/// As [`decode_implied`], but like the peers' `jsondecode` it stops at a stray closing bracket.
pub fn decode_forgiving(text: &str) -> Result<Value, PathError> {
    implied(&parse_until(text, &[']', '}'])?)
}

fn number(text: &str) -> Result<Value, PathError> {
    Number::parse(text).map(Value::number).ok_or_else(|| PathError::new("the number is out of range"))
}

fn implied(node: &Node) -> Result<Value, PathError> {
    Ok(match node {
        Node::Null => Value::null(Type::Dynamic),
        Node::Bool(value) => Value::bool(*value),
        Node::Number(text) => number(text)?,
        Node::String(text) => Value::string(&**text),
        Node::Array(nodes) => Value::tuple(nodes.iter().map(implied).collect::<Result<_, _>>()?),
        Node::Object(members) => {
            let entries = members.iter().map(|(key, node)| Ok((Str::from(&**key), implied(node)?)));
            let entries = entries.collect::<Result<Vec<_>, PathError>>()?;
            let object = Value::object(entries.iter().cloned());
            let has_repeats = object.entries().is_some_and(|kept| kept.len() < entries.len());
            let is_retyped =
                |(key, value): &(Str, Value)| object.get(key).is_some_and(|kept| kept.ty() != value.ty());
            if has_repeats && entries.iter().any(is_retyped) {
                return Err(PathError::new("an object repeats a key with values of different types"));
            }
            object
        }
    })
}

fn typed(node: &Node, ty: &Type) -> Result<Value, PathError> {
    match (node, ty) {
        (Node::Null, _) => Ok(Value::null(ty.without_optional())),
        (Node::Object(members), Type::Dynamic) => {
            let member = |name: &str| members.iter().find(|(key, _)| key == name).map(|(_, node)| node);
            match (member("value"), member("type"), members.len()) {
                (Some(value), Some(ty), 2) => typed(value, &type_from_node(ty)?),
                _ => Err(untagged()),
            }
        }
        (_, Type::Dynamic) => Err(untagged()),
        (Node::Number(text), Type::String) => Ok(Value::string(*text)),
        (Node::Bool(_) | Node::Number(_) | Node::String(_), _) => convert(&implied(node)?, ty),
        (Node::Array(nodes), Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
            let items = nodes.iter().enumerate().map(|(index, node)| {
                typed(node, member_type(ty, index)).map_err(|error| error.within(Step::Index(index)))
            });
            codec::sequence(ty, items.collect::<Result<_, _>>()?)
        }
        (Node::Object(members), Type::Map(element)) => {
            let items = members.iter().map(|(key, node)| {
                typed(node, element).map_err(|error| error.within(Step::Key((**key).into())))
            });
            let keys = members.iter().map(|(key, _)| (**key).into()).collect();
            codec::map(element, keys, items.collect::<Result<_, _>>()?)
        }
        (Node::Object(members), Type::Object(object)) => {
            let mut builder = ObjectBuilder::new(object);
            members.iter().try_for_each(|(name, node)| builder.set(name, |ty| typed(node, ty)))?;
            Ok(builder.finish())
        }
        (Node::Array(_), _) => Err(PathError::new(format!("{ty} is required, not an array"))),
        (Node::Object(_), _) => Err(PathError::new(format!("{ty} is required, not an object"))),
    }
}

fn untagged() -> PathError {
    PathError::new(r#"a value of any type must be an object with just "value" and "type""#)
}
