//! The type of a value, or a constraint on one.
//!
//! A constraint may hold [`Type::Dynamic`] ("any") and optional attributes. A value's own type holds
//! `Dynamic` only where a null, an unknown or an empty collection leaves it open.

use std::fmt;
use std::sync::Arc;

use crate::Str;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Dynamic,
    Bool,
    Number,
    String,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Tuple(Arc<[Type]>),
    Object(Arc<ObjectType>),
}

/// Attribute types, sorted by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectType {
    attributes: Vec<(Str, Type)>,
    optional: Vec<Str>,
}

impl ObjectType {
    pub fn attributes(&self) -> &[(Str, Type)] {
        &self.attributes
    }

    pub fn get(&self, name: &str) -> Option<&Type> {
        let found = self.attributes.binary_search_by(|(key, _)| (**key).cmp(name));
        found.ok().map(|index| &self.attributes[index].1)
    }

    /// The attributes that a conversion fills with null when they are missing.
    pub fn optional(&self) -> &[Str] {
        &self.optional
    }

    pub fn is_optional(&self, name: &str) -> bool {
        self.optional.binary_search_by(|key| (**key).cmp(name)).is_ok()
    }
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Arc::new(element))
    }

    pub fn set(element: Type) -> Self {
        Self::Set(Arc::new(element))
    }

    pub fn map(element: Type) -> Self {
        Self::Map(Arc::new(element))
    }

    pub fn tuple(elements: impl IntoIterator<Item = Type>) -> Self {
        Self::Tuple(elements.into_iter().collect())
    }

    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Type)>) -> Self {
        Self::object_with_optional(attributes, Vec::new())
    }

    pub fn object_with_optional<K: Into<Str>>(
        attributes: impl IntoIterator<Item = (K, Type)>,
        mut optional: Vec<Str>,
    ) -> Self {
        let attributes = sorted_by_key(attributes.into_iter().map(|(name, ty)| (name.into(), ty)).collect());
        optional.sort();
        optional.dedup();
        Self::Object(Arc::new(ObjectType { attributes, optional }))
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    /// The element type of a list, set or map.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Some(element),
            _ => None,
        }
    }

    /// Whether `Dynamic` occurs at any depth.
    pub fn has_dynamic(&self) -> bool {
        match self {
            Self::Dynamic => true,
            Self::Bool | Self::Number | Self::String => false,
            Self::List(element) | Self::Set(element) | Self::Map(element) => element.has_dynamic(),
            Self::Tuple(elements) => elements.iter().any(Self::has_dynamic),
            Self::Object(object) => object.attributes.iter().any(|(_, ty)| ty.has_dynamic()),
        }
    }

    /// Whether the two are equal, but for optional attributes and wherever `constraint` is `Dynamic`.
    pub fn conforms_to(&self, constraint: &Type) -> bool {
        match (self, constraint) {
            (_, Self::Dynamic) => true,
            (Self::List(a), Self::List(b)) | (Self::Set(a), Self::Set(b)) | (Self::Map(a), Self::Map(b)) => {
                a.conforms_to(b)
            }
            (Self::Tuple(a), Self::Tuple(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.conforms_to(b))
            }
            (Self::Object(a), Self::Object(b)) => {
                a.attributes.len() == b.attributes.len()
                    && a.attributes
                        .iter()
                        .zip(&b.attributes)
                        .all(|(a, b)| a.0 == b.0 && a.1.conforms_to(&b.1))
            }
            _ => self == constraint,
        }
    }

    fn has_optional(&self) -> bool {
        match self {
            Self::Tuple(elements) => elements.iter().any(Self::has_optional),
            Self::Object(object) => {
                !object.optional.is_empty() || object.attributes.iter().any(|(_, ty)| ty.has_optional())
            }
            _ => self.element().is_some_and(Self::has_optional),
        }
    }

    /// The same type with every attribute required, which is the form that values have.
    #[must_use]
    pub fn without_optional(&self) -> Self {
        match self {
            _ if !self.has_optional() => self.clone(),
            Self::Dynamic | Self::Bool | Self::Number | Self::String => self.clone(),
            Self::List(element) => Self::list(element.without_optional()),
            Self::Set(element) => Self::set(element.without_optional()),
            Self::Map(element) => Self::map(element.without_optional()),
            Self::Tuple(elements) => Self::tuple(elements.iter().map(Self::without_optional)),
            Self::Object(object) => {
                Self::object(object.attributes.iter().map(|(name, ty)| (name.clone(), ty.without_optional())))
            }
        }
    }
}

/// The name used in messages, such as "list of string".
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dynamic => f.write_str("any type"),
            Self::Bool => f.write_str("bool"),
            Self::Number => f.write_str("number"),
            Self::String => f.write_str("string"),
            Self::List(element) => write!(f, "list of {element}"),
            Self::Set(element) => write!(f, "set of {element}"),
            Self::Map(element) => write!(f, "map of {element}"),
            Self::Tuple(_) => f.write_str("tuple"),
            Self::Object(_) => f.write_str("object"),
        }
    }
}

/// Sorts entries by key. Of equal keys the last one stays.
pub(crate) fn sorted_by_key<T>(mut entries: Vec<(Str, T)>) -> Vec<(Str, T)> {
    if !entries.is_sorted_by(|a, b| a.0 < b.0) {
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|later, kept| later.0 == kept.0);
    }
    entries
}
