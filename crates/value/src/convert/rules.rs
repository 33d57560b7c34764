//! What the types alone say about a conversion.

use super::unify;
use crate::{PathError, Step, Type};

/// Whether some value of type `from` converts to `to`.
pub fn is_convertible(from: &Type, to: &Type) -> bool {
    check(from, to).is_ok()
}

pub(super) fn check(from: &Type, to: &Type) -> Result<(), PathError> {
    let within = |step: Step, from: &Type, to: &Type| check(from, to).map_err(|error| error.within(step));
    match (from, to) {
        _ if from == to => Ok(()),
        (Type::Dynamic, _) | (_, Type::Dynamic) => Ok(()),
        (Type::Bool | Type::Number, Type::String) | (Type::String, Type::Bool | Type::Number) => Ok(()),
        (Type::List(a) | Type::Set(a), Type::List(b) | Type::Set(b)) | (Type::Map(a), Type::Map(b)) => {
            check(a, b).map_err(|error| PathError::new(format!("each element is unsuitable: {error}")))
        }
        (Type::Tuple(types), Type::List(element) | Type::Set(element)) => {
            let element = element_target(from, element)?;
            types.iter().enumerate().try_for_each(|(index, ty)| within(Step::Index(index), ty, &element))
        }
        (Type::Tuple(a), Type::Tuple(b)) if a.len() == b.len() => a
            .iter()
            .zip(b.iter())
            .enumerate()
            .try_for_each(|(index, (a, b))| within(Step::Index(index), a, b)),
        (Type::Tuple(a), Type::Tuple(b)) => {
            Err(PathError::new(format!("a tuple of length {} is required, not {}", b.len(), a.len())))
        }
        (Type::Object(object), Type::Map(element)) => {
            let element = element_target(from, element)?;
            object
                .attributes()
                .iter()
                .try_for_each(|(name, ty)| within(Step::Key(name.clone()), ty, &element))
        }
        (Type::Object(a), Type::Object(b)) => {
            b.attributes().iter().try_for_each(|(name, ty)| match a.get(name) {
                Some(found) => within(Step::Attr(name.clone()), found, ty),
                None if b.is_optional(name) => Ok(()),
                None => Err(missing_attribute(name)),
            })
        }
        (Type::Map(element), Type::Object(object)) => (object.attributes().iter())
            .filter(|(name, _)| !object.is_optional(name))
            .try_for_each(|(name, ty)| within(Step::Attr(name.clone()), element, ty)),
        _ => Err(mismatch(from, to)),
    }
}

/// The types of a container's members.
pub(super) fn member_types(ty: &Type) -> Vec<Type> {
    match ty {
        Type::Tuple(types) => types.to_vec(),
        Type::Object(object) => object.attributes().iter().map(|(_, ty)| ty.clone()).collect(),
        _ => ty.element().cloned().into_iter().collect(),
    }
}

/// What the members of `from` convert to, in a collection of `element`: `any` asks for their common type.
pub(super) fn element_target(from: &Type, element: &Type) -> Result<Type, PathError> {
    if *element != Type::Dynamic {
        return Ok(element.clone());
    }
    let members = member_types(from);
    if members.iter().all(|ty| *ty == Type::Dynamic) {
        return Ok(Type::Dynamic);
    }
    unify(&members)
        .filter(|ty| *ty != Type::Dynamic || !matches!(from, Type::Tuple(_)))
        .ok_or_else(mixed_elements)
}

/// The type of a converted null or unknown: `to`, with each `any` filled in from `from`.
pub(super) fn resolve(from: &Type, to: &Type) -> Type {
    let element = |to: &Type| resolve(&unify(&member_types(from)).unwrap_or(Type::Dynamic), to);
    match (from, to) {
        (_, Type::Dynamic) => from.clone(),
        _ if !to.has_dynamic() => to.without_optional(),
        (_, Type::List(to)) => Type::list(element(to)),
        (_, Type::Set(to)) => Type::set(element(to)),
        (_, Type::Map(to)) => Type::map(element(to)),
        (Type::Tuple(a), Type::Tuple(b)) if a.len() == b.len() => {
            Type::tuple(a.iter().zip(b.iter()).map(|(a, b)| resolve(a, b)))
        }
        (_, Type::Object(object)) => Type::object(object.attributes().iter().map(|(name, ty)| {
            let source = if let Type::Object(source) = from { source.get(name) } else { from.element() };
            (name.clone(), resolve(source.unwrap_or(&Type::Dynamic), ty))
        })),
        _ => to.without_optional(),
    }
}

pub(super) fn mismatch(from: &Type, to: &Type) -> PathError {
    PathError::new(format!("{to} is required, not {from}"))
}

pub(super) fn missing_attribute(name: &str) -> PathError {
    PathError::new(format!("the attribute {name:?} is required"))
}

pub(super) fn mixed_elements() -> PathError {
    PathError::new("the elements have no type in common")
}
