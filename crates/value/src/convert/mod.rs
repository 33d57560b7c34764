//! Conversions between types, and the common type of several.
//!
//! Marks stay where they are, and an unknown keeps the promises that still hold for its new type.

mod rules;
mod unify;

pub use rules::is_convertible;
use rules::{check, element_target, resolve};
pub use unify::unify;

use crate::{Data, Dict, Number, ObjectType, PathError, Refinements, Step, Str, Type, Unknown, Value};

/// Converts `value` to a type that satisfies the constraint `to`.
pub fn convert(value: &Value, to: &Type) -> Result<Value, PathError> {
    if *to == Type::Dynamic || value.has_type(to) {
        return Ok(value.clone());
    }
    check(&value.ty(), to)?;
    apply(value, to)
}

/// Converts a value whose type has passed [`check`].
fn apply(value: &Value, to: &Type) -> Result<Value, PathError> {
    let converted = match (value.data(), to) {
        _ if *to == Type::Dynamic || value.has_type(to) => return Ok(value.clone()),
        (Data::Null(from), _) => Value::null(resolve(from, to)),
        (Data::Unknown(unknown), _) => convert_unknown(unknown, resolve(&unknown.ty, to)),
        (Data::Bool(value), Type::String) => Value::string(value.to_string()),
        (Data::Number(number), Type::String) => Value::string(number.to_string()),
        (Data::String(text), Type::Number) => Value::number(
            Number::parse(text)
                .ok_or_else(|| PathError::new("a number is required, and this string is not one"))?,
        ),
        (Data::String(text), Type::Bool) => match &**text {
            "true" | "1" => Value::bool(true),
            "false" | "0" => Value::bool(false),
            _ => {
                return Err(PathError::new(
                    r#"a bool is required, and this string is not "true" or "false""#,
                ));
            }
        },
        // Its unknown elements may turn out equal, so not even the length is known.
        (Data::Set(seq), Type::List(_)) if seq.len() > 1 && !value.is_wholly_known() => {
            Value::unknown(resolve(&value.ty(), to))
        }
        (Data::List(seq) | Data::Set(seq) | Data::Tuple(seq), Type::List(element) | Type::Set(element)) => {
            let element = element_target(&value.ty(), element)?;
            let items = convert_items(seq.iter().map(|item| (item, &element)))?;
            let is_list = matches!(to, Type::List(_));
            let (element, items) = harmonize(&element, items, is_list)?;
            if is_list { Value::list(element, items) } else { Value::set(element, items) }
        }
        (Data::Tuple(seq), Type::Tuple(types)) => Value::tuple(convert_items(seq.iter().zip(types.iter()))?),
        (Data::Map(dict) | Data::Object(dict), Type::Map(element)) => {
            let element = element_target(&value.ty(), element)?;
            let items = dict.iter().map(|(key, item)| {
                apply(item, &element).map_err(|error| error.within(Step::Key(key.clone())))
            });
            let (element, items) =
                harmonize(&element, items.collect::<Result<_, _>>()?, element != Type::Dynamic)?;
            Value::map(element, dict.iter().map(|(key, _)| key.clone()).zip(items))
        }
        (Data::Map(dict), Type::Object(object)) => convert_attributes(dict, object, convert)?,
        (Data::Object(dict), Type::Object(object)) => convert_attributes(dict, object, apply)?,
        _ => return Err(rules::mismatch(&value.ty(), to)),
    };
    Ok(converted.marked(value.marks()))
}

fn convert_items<'a>(items: impl Iterator<Item = (&'a Value, &'a Type)>) -> Result<Vec<Value>, PathError> {
    let one = |(index, (item, to))| apply(item, to).map_err(|error| error.within(Step::Index(index)));
    items.enumerate().map(one).collect()
}

fn convert_attributes(
    dict: &Dict,
    object: &ObjectType,
    convert: fn(&Value, &Type) -> Result<Value, PathError>,
) -> Result<Value, PathError> {
    let attribute = |(name, ty): &(Str, Type)| {
        let value = match dict.get(name) {
            Some(value) => convert(value, ty).map_err(|error| error.within(Step::Attr(name.clone())))?,
            None if object.is_optional(name) => Value::null(ty.without_optional()),
            None => return Err(rules::missing_attribute(name)),
        };
        Ok((name.clone(), value))
    };
    Ok(Value::object(object.attributes().iter().map(attribute).collect::<Result<Vec<_>, _>>()?))
}

/// Gives one type to items that each satisfy `element`, converting them further if `may_unify`.
pub fn harmonize(
    element: &Type,
    items: Vec<Value>,
    may_unify: bool,
) -> Result<(Type, Vec<Value>), PathError> {
    if items.is_empty() || !element.has_dynamic() {
        return Ok((element.without_optional(), items));
    }
    let items = if may_unify {
        let common =
            unify(&items.iter().map(Value::ty).collect::<Vec<_>>()).ok_or_else(rules::mixed_elements)?;
        convert_items(items.iter().map(|item| (item, &common)))?
    } else {
        items
    };
    let element = items.iter().map(Value::ty).find(|ty| *ty != Type::Dynamic).unwrap_or(Type::Dynamic);
    let adopt = |item: Value| match item.ty() {
        ty if ty == element => Ok(item),
        Type::Dynamic => apply(&item, &element),
        _ => Err(rules::mixed_elements()),
    };
    let items = items.into_iter().map(adopt).collect::<Result<_, _>>()?;
    Ok((element, items))
}

fn convert_unknown(unknown: &Unknown, to: Type) -> Value {
    let promised = &unknown.refinements;
    if unknown.ty == to {
        return Value::refined(to, promised.clone());
    }
    let (min_length, max_length) = match (&unknown.ty, to.element()) {
        (_, None) => (0, None),
        (Type::Tuple(types), _) => (types.len(), Some(types.len())),
        (Type::Object(object), _) => (object.attributes().len(), Some(object.attributes().len())),
        _ => (promised.min_length, promised.max_length),
    };
    let min_length = if matches!(to, Type::Set(_)) { min_length.min(1) } else { min_length };
    Value::refined(
        to,
        Refinements { not_null: promised.not_null, min_length, max_length, ..Refinements::default() },
    )
}
