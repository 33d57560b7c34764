//! Rust types that stand for a whole block.

use std::collections::BTreeMap;

use trueform_value::Step;

use crate::field::Shape;
use crate::{Block, Field, Nesting, Result, Type, Value};

/// A type with a schema. Derive it, or implement it with the builders:
///
/// ```
/// use trueform_sdk::{Attribute, Block, Model, Object, Result, Type};
///
/// struct Note(Object);
///
/// impl Model for Note {
///     fn block() -> Block {
///         Block::new().attribute(Attribute::new("text", Type::string()).required())
///     }
///
///     fn from_object(object: Object) -> Result<Self> {
///         Ok(Self(object))
///     }
///
///     fn to_object(&self) -> Object {
///         self.0.clone()
///     }
/// }
/// ```
pub trait Model: Sized + Send + Sync + 'static {
    #[doc(hidden)]
    const HAS_BLOCKS: bool = false;

    /// Its attributes and nested blocks.
    fn block() -> Block;

    /// Reads it from values that fit its block.
    fn from_object(object: Object) -> Result<Self>;

    /// Its values. What is left out is null, or no blocks.
    fn to_object(&self) -> Object;
}

/// The values of a block, by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object(pub(crate) BTreeMap<String, Value>);

impl Object {
    /// One with no values.
    pub fn new() -> Self {
        Self::default()
    }

    /// A copy of a value, as any type that can hold it. One that is missing is null.
    pub fn get<T: Field>(&self, name: &str) -> Result<T> {
        named(name, self.0.get(name).cloned().unwrap_or_default())
    }

    /// Like [`get`](Self::get), but takes the value out.
    pub fn take<T: Field>(&mut self, name: &str) -> Result<T> {
        named(name, self.0.remove(name).unwrap_or_default())
    }

    /// Like [`take`](Self::take), with a stand-in for a null that `T` cannot hold.
    pub fn take_or<T: Field>(&mut self, name: &str, default: impl FnOnce() -> T) -> Result<T> {
        match self.0.remove(name).unwrap_or_default() {
            value if value.is_null() && !T::SHAPE.holds_null => Ok(default()),
            value => named(name, value),
        }
    }

    /// Sets a value.
    pub fn set(&mut self, name: &str, value: &impl Field) {
        self.0.insert(name.into(), value.to_value());
    }

    pub(crate) fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Map(entries) => Ok(Self(entries)),
            other => Err(other.is_not("an object")),
        }
    }
}

fn named<T: Field>(name: &str, value: Value) -> Result<T> {
    T::from_value(value).map_err(|error| error.within(Step::Attr(name.into())))
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        Self::Map(object.0)
    }
}

impl<M: Model> Field for M {
    const SHAPE: Shape = Shape { nesting: Some(Nesting::Single), has_blocks: M::HAS_BLOCKS, ..Shape::PLAIN };

    fn ty() -> Type {
        Type::object(M::block())
    }

    fn from_value(value: Value) -> Result<Self> {
        Self::from_object(Object::from_value(value)?)
    }

    fn to_value(&self) -> Value {
        self.to_object().into()
    }
}

/// No attributes.
impl Model for () {
    fn block() -> Block {
        Block::new()
    }

    fn from_object(_: Object) -> Result<Self> {
        Ok(())
    }

    fn to_object(&self) -> Object {
        Object::new()
    }
}
