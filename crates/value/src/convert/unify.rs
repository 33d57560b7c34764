//! The one type that several types convert to.

use std::collections::HashSet;

use super::rules::{is_convertible, member_types};
use crate::Type;

/// The type that a conditional's branches or a collection's elements all take. Converting a value to
/// it may still fail, as from string to number. Containers beside `Dynamic` give `Dynamic`.
pub fn unify(types: &[Type]) -> Option<Type> {
    let first = types.first()?;
    if types.iter().all(|ty| ty == first) {
        return Some(first.clone());
    }
    let mut seen = HashSet::new();
    let types: Vec<&Type> = types.iter().filter(|ty| seen.insert(*ty)).collect();
    let mut kinds: Vec<Kind> = types.iter().map(|ty| kind(ty)).collect();
    kinds.sort();
    kinds.dedup();
    match kinds[..] {
        [Kind::List | Kind::Tuple | Kind::Set | Kind::Map | Kind::Object, Kind::Dynamic] => {
            Some(Type::Dynamic)
        }
        [Kind::List] => as_collection(&types, Type::list),
        [Kind::Set] => as_collection(&types, Type::set),
        [Kind::Map] => as_collection(&types, Type::map),
        [Kind::Tuple] => as_structure(&types, Type::list),
        [Kind::Object] => as_structure(&types, Type::map),
        [Kind::List, Kind::Tuple] => absorb(&types, Type::list).or_else(|| most_general(types)),
        [Kind::Map, Kind::Object] => absorb(&types, Type::map).or_else(|| most_general(types)),
        _ if kinds.contains(&Kind::Tuple) && kinds.contains(&Kind::Object) => None,
        _ => most_general(types),
    }
}

/// In order of preference as a common type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    String,
    Scalar,
    List,
    Tuple,
    Set,
    Map,
    Object,
    Dynamic,
}

fn kind(ty: &Type) -> Kind {
    match ty {
        Type::String => Kind::String,
        Type::Bool | Type::Number => Kind::Scalar,
        Type::List(_) => Kind::List,
        Type::Tuple(_) => Kind::Tuple,
        Type::Set(_) => Kind::Set,
        Type::Map(_) => Kind::Map,
        Type::Object(_) => Kind::Object,
        Type::Dynamic => Kind::Dynamic,
    }
}

fn accepts_all(candidate: &Type, types: &[&Type]) -> bool {
    types.iter().all(|ty| is_convertible(ty, candidate))
}

/// The most preferred of `types` that all the others convert to.
fn most_general(mut types: Vec<&Type>) -> Option<Type> {
    types.sort_by_cached_key(|ty| {
        std::iter::successors(Some(*ty), |ty| ty.element()).map(kind).collect::<Vec<_>>()
    });
    types.iter().copied().find(|candidate| accepts_all(candidate, &types)).cloned()
}

fn as_collection(types: &[&Type], collection: fn(Type) -> Type) -> Option<Type> {
    let members: Vec<Type> = types.iter().flat_map(|ty| member_types(ty)).collect();
    Some(collection(unify(&members)?)).filter(|candidate| accepts_all(candidate, types))
}

/// Tuples or objects of one shape unify member by member. Others become a collection.
fn as_structure(types: &[&Type], collection: fn(Type) -> Type) -> Option<Type> {
    let first = *types.first()?;
    if !types.iter().all(|ty| same_shape(first, ty)) {
        return as_collection(types, collection);
    }
    let rows: Vec<Vec<Type>> = types.iter().map(|ty| member_types(ty)).collect();
    let column = |index: usize| unify(&rows.iter().map(|row| row[index].clone()).collect::<Vec<_>>());
    let members = (0..rows[0].len()).map(column).collect::<Option<Vec<_>>>()?;
    let candidate = match first {
        Type::Object(object) => {
            Type::object(object.attributes().iter().map(|(name, _)| name.clone()).zip(members))
        }
        _ => Type::tuple(members),
    };
    if accepts_all(&candidate, types) { Some(candidate) } else { as_collection(types, collection) }
}

fn same_shape(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len(),
        (Type::Object(a), Type::Object(b)) => {
            a.attributes().iter().map(|(name, _)| name).eq(b.attributes().iter().map(|(name, _)| name))
        }
        _ => false,
    }
}

/// Turns the tuples or objects into one collection type, then unifies that with the collections.
fn absorb(types: &[&Type], collection: fn(Type) -> Type) -> Option<Type> {
    let (collections, structures): (Vec<&Type>, Vec<&Type>) =
        types.iter().partition(|ty| ty.element().is_some());
    let merged = as_collection(&structures, collection)?;
    unify(&collections.into_iter().cloned().chain([merged]).collect::<Vec<_>>())
}
