//! Lists, sets, maps and tuples.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::ops::{Deref, DerefMut};

use trueform_value::Step;

use super::{Field, Shape};
use crate::{Diagnostic, Nesting, Result, Type, Value};

/// A set of elements that Rust can neither sort nor hash. Their order means nothing.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Set<T>(pub Vec<T>);

impl<T> Default for Set<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: PartialEq> PartialEq for Set<T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().all(|item| other.contains(item)) && other.iter().all(|item| self.contains(item))
    }
}

impl<T> Deref for Set<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T> DerefMut for Set<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<T> FromIterator<T> for Set<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

fn items(value: Value) -> Result<std::vec::IntoIter<Value>> {
    if let Value::List(items) = value { Ok(items.into_iter()) } else { Err(value.is_not("a list")) }
}

fn numbered<T: Field>((index, item): (usize, Value)) -> Result<T> {
    T::from_value(item).map_err(|error| error.within(Step::Index(index)))
}

impl<T: Field> Field for Vec<T> {
    const SHAPE: Shape = T::SHAPE.collected(Nesting::List);

    fn ty() -> Type {
        Type::list(T::ty())
    }

    fn from_value(value: Value) -> Result<Self> {
        items(value)?.enumerate().map(numbered).collect()
    }

    fn to_value(&self) -> Value {
        Value::List(self.iter().map(T::to_value).collect())
    }
}

macro_rules! sets {
    ($($set:ident [$($bound:tt)*])*) => {$(
        impl<T: Field $($bound)*> Field for $set<T> {
            const SHAPE: Shape = T::SHAPE.collected(Nesting::Set);

            fn ty() -> Type {
                Type::set(T::ty())
            }

            fn from_value(value: Value) -> Result<Self> {
                items(value)?.map(|item| T::from_value(item).map_err(Diagnostic::within_set)).collect()
            }

            fn to_value(&self) -> Value {
                Value::List(self.iter().map(T::to_value).collect())
            }
        }
    )*};
}

sets!(Set [] BTreeSet [+ Ord] HashSet [+ Eq + Hash]);

macro_rules! maps {
    ($($map:ident)*) => {$(
        impl<T: Field> Field for $map<String, T> {
            const SHAPE: Shape = T::SHAPE.collected(Nesting::Map);

            fn ty() -> Type {
                Type::map(T::ty())
            }

            fn from_value(value: Value) -> Result<Self> {
                let Value::Map(entries) = value else { return Err(value.is_not("a map")) };
                let entry = |(key, item): (String, Value)| match T::from_value(item) {
                    Ok(item) => Ok((key, item)),
                    Err(error) => Err(error.within(Step::Key(key.into()))),
                };
                entries.into_iter().map(entry).collect()
            }

            fn to_value(&self) -> Value {
                Value::Map(self.iter().map(|(key, item)| (key.clone(), item.to_value())).collect())
            }
        }
    )*};
}

maps!(BTreeMap HashMap);

macro_rules! tuples {
    ($(($($element:ident $index:tt)*))*) => {$(
        impl<$($element: Field),*> Field for ($($element,)*) {
            fn ty() -> Type {
                Type::tuple([$($element::ty()),*])
            }

            fn from_value(value: Value) -> Result<Self> {
                let mut items = items(value)?;
                Ok(($(numbered(($index, items.next().unwrap_or_default()))?,)*))
            }

            fn to_value(&self) -> Value {
                Value::List(vec![$(self.$index.to_value()),*])
            }
        }
    )*};
}

tuples!((A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5));
