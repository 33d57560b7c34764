//! What the JSON and MessagePack codecs share.

use std::borrow::Cow;

use crate::convert::{convert, harmonize};
use crate::{ObjectType, PathError, Str, Type, Value};

/// How deep a value may nest. Every operation on one recurses, so this protects the stack.
pub const MAX_DEPTH: usize = 200;
/// The largest [`Value::size`] that an expression may build.
pub const MAX_SIZE: usize = 256 << 20;
/// Whatever can be built must be readable once stored, where a type takes two levels for each of a value's.
pub(crate) const MAX_ENCODED_DEPTH: usize = 2 * MAX_DEPTH + 100;

pub(crate) fn too_deep() -> PathError {
    PathError::new(format!("the value is nested more than the limit of {MAX_DEPTH} levels deep"))
}

/// `value`, converted if it does not have the shape of `ty`.
pub(crate) fn conforming<'a>(value: &'a Value, ty: &Type) -> Result<Cow<'a, Value>, PathError> {
    if value.has_type(ty) || value.ty().conforms_to(ty) {
        Ok(Cow::Borrowed(value))
    } else {
        convert(value, ty).map(Cow::Owned)
    }
}

/// The constraint on the member at `index` of a container that conforms to `ty`.
pub(crate) fn member_type(ty: &Type, index: usize) -> &Type {
    let member = match ty {
        Type::Tuple(types) => types.get(index),
        Type::Object(object) => object.attributes().get(index).map(|(_, ty)| ty),
        _ => ty.element(),
    };
    member.unwrap_or(&Type::Dynamic)
}

/// Builds a list, set or tuple from decoded items.
pub(crate) fn sequence(ty: &Type, items: Vec<Value>) -> Result<Value, PathError> {
    match ty {
        Type::List(element) => harmonize(element, items, false).map(|(ty, items)| Value::list(ty, items)),
        Type::Set(element) => harmonize(element, items, false).map(|(ty, items)| Value::set(ty, items)),
        Type::Tuple(types) if types.len() == items.len() => Ok(Value::tuple(items)),
        _ => Err(PathError::new("the tuple has the wrong number of elements")),
    }
}

pub(crate) fn map(element: &Type, keys: Vec<Str>, items: Vec<Value>) -> Result<Value, PathError> {
    let (element, items) = harmonize(element, items, false)?;
    Ok(Value::map(element, keys.into_iter().zip(items)))
}

/// Collects an object's attributes in any order. Those never given are null.
pub(crate) struct ObjectBuilder<'a> {
    object: &'a ObjectType,
    values: Vec<Option<Value>>,
}

impl<'a> ObjectBuilder<'a> {
    pub fn new(object: &'a ObjectType) -> Self {
        Self { object, values: vec![None; object.attributes().len()] }
    }

    pub fn set(
        &mut self,
        name: &str,
        decode: impl FnOnce(&Type) -> Result<Value, PathError>,
    ) -> Result<(), PathError> {
        let attributes = self.object.attributes();
        let Ok(index) = attributes.binary_search_by(|(key, _)| (**key).cmp(name)) else {
            return Err(PathError::new(format!("there is no attribute {name:?}")));
        };
        let (name, ty) = &attributes[index];
        self.values[index] = Some(decode(ty).map_err(|error| error.within(crate::Step::Attr(name.clone())))?);
        Ok(())
    }

    pub fn finish(self) -> Value {
        Value::object(self.object.attributes().iter().zip(self.values).map(|((name, ty), value)| {
            (name.clone(), value.unwrap_or_else(|| Value::null(ty.without_optional())))
        }))
    }
}
