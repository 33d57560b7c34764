//! Types as JSON: `"string"`, `["list","bool"]`, `["object",{"a":"number"},["a"]]`.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};
use serde::{Serialize, Serializer};

use super::parse::{Node, parse};
use super::write_string;
use crate::{ObjectType, PathError, Str, Type};

pub fn type_to_json(ty: &Type) -> String {
    let mut out = String::new();
    write_type(&mut out, ty);
    out
}

pub fn type_from_json(text: &str) -> Result<Type, PathError> {
    type_from_node(&parse(text)?)
}

fn keyword(ty: &Type) -> &'static str {
    match ty {
        Type::Dynamic => "dynamic",
        Type::Bool => "bool",
        Type::Number => "number",
        Type::String => "string",
        Type::List(_) => "list",
        Type::Set(_) => "set",
        Type::Map(_) => "map",
        Type::Tuple(_) => "tuple",
        Type::Object(_) => "object",
    }
}

fn simple(name: &str) -> Option<Type> {
    [Type::String, Type::Number, Type::Bool, Type::Dynamic].into_iter().find(|ty| keyword(ty) == name)
}

fn collection(name: &str) -> Option<fn(Type) -> Type> {
    match name {
        "list" => Some(Type::list),
        "set" => Some(Type::set),
        "map" => Some(Type::map),
        _ => None,
    }
}

pub(super) fn write_type(out: &mut String, ty: &Type) {
    fn joined<T>(out: &mut String, open: &str, items: &[T], write: fn(&mut String, &T), close: char) {
        out.push_str(open);
        for (index, item) in items.iter().enumerate() {
            out.push_str(if index == 0 { "" } else { "," });
            write(out, item);
        }
        out.push(close);
    }
    fn attribute(out: &mut String, (name, ty): &(Str, Type)) {
        write_string(out, name);
        out.push(':');
        write_type(out, ty);
    }
    match ty {
        Type::Dynamic | Type::Bool | Type::Number | Type::String => return write_string(out, keyword(ty)),
        Type::List(element) | Type::Set(element) | Type::Map(element) => {
            out.extend(["[\"", keyword(ty), "\","]);
            write_type(out, element);
        }
        Type::Tuple(types) => joined(out, r#"["tuple",["#, types, write_type, ']'),
        Type::Object(object) => {
            joined(out, r#"["object",{"#, object.attributes(), attribute, '}');
            if !object.optional().is_empty() {
                joined(out, ",[", object.optional(), |out, name| write_string(out, name), ']');
            }
        }
    }
    out.push(']');
}

pub(super) fn type_from_node(node: &Node) -> Result<Type, PathError> {
    read_type(node).ok_or_else(|| PathError::new("the JSON does not describe a type"))
}

fn read_type(node: &Node) -> Option<Type> {
    let (name, arguments) = match node {
        Node::String(name) => return simple(name),
        Node::Array(nodes) if let [Node::String(name), arguments @ ..] = &nodes[..] => (&**name, arguments),
        _ => return None,
    };
    match (name, arguments) {
        ("tuple", [Node::Array(nodes)]) => {
            nodes.iter().map(read_type).collect::<Option<_>>().map(Type::Tuple)
        }
        ("object", [Node::Object(members), rest @ ..]) => {
            let attributes = members.iter().map(|(name, node)| Some((&**name, read_type(node)?)));
            let name =
                |node: &Node| if let Node::String(name) = node { Some(Str::from(&**name)) } else { None };
            let optional = match rest {
                [] => Vec::new(),
                [Node::Array(names)] => names.iter().map(name).collect::<Option<_>>()?,
                _ => return None,
            };
            Some(Type::object_with_optional(attributes.collect::<Option<Vec<_>>>()?, optional))
        }
        (_, [element]) => Some(collection(name)?(read_type(element)?)),
        _ => None,
    }
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = keyword(self);
        match self {
            Self::Dynamic | Self::Bool | Self::Number | Self::String => name.serialize(serializer),
            Self::List(element) | Self::Set(element) | Self::Map(element) => {
                (name, element).serialize(serializer)
            }
            Self::Tuple(types) => (name, types).serialize(serializer),
            Self::Object(object) if object.optional().is_empty() => {
                (name, Attributes(object)).serialize(serializer)
            }
            Self::Object(object) => (name, Attributes(object), object.optional()).serialize(serializer),
        }
    }
}

struct Attributes<'a>(&'a ObjectType);

impl Serialize for Attributes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.attributes().iter().map(|(name, ty)| (name, ty)))
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TypeVisitor)
    }
}

struct TypeVisitor;

impl<'de> Visitor<'de> for TypeVisitor {
    type Value = Type;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a type")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Type, E> {
        simple(name).ok_or_else(|| E::invalid_value(de::Unexpected::Str(name), &self))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Type, A::Error> {
        let short = || de::Error::custom("the type is incomplete");
        let name: String = seq.next_element()?.ok_or_else(short)?;
        match (name.as_str(), collection(&name)) {
            (_, Some(collection)) => Ok(collection(seq.next_element()?.ok_or_else(short)?)),
            ("tuple", _) => Ok(Type::Tuple(seq.next_element()?.ok_or_else(short)?)),
            ("object", _) => {
                let attributes: BTreeMap<String, Type> = seq.next_element()?.ok_or_else(short)?;
                Ok(Type::object_with_optional(attributes, seq.next_element()?.unwrap_or_default()))
            }
            _ => Err(de::Error::invalid_value(de::Unexpected::Str(&name), &self)),
        }
    }
}
