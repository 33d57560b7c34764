//! Values that have no parts.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Field, Shape};
use crate::{Diagnostic, Dynamic, Number, Result, Type, Value};

impl Field for String {
    fn ty() -> Type {
        Type::string()
    }

    fn from_value(value: Value) -> Result<Self> {
        if let Value::String(text) = value { Ok(text) } else { Err(value.is_not("a string")) }
    }

    fn to_value(&self) -> Value {
        Value::String(self.clone())
    }
}

impl Field for PathBuf {
    fn ty() -> Type {
        Type::string()
    }

    fn from_value(value: Value) -> Result<Self> {
        String::from_value(value).map(Self::from)
    }

    fn to_value(&self) -> Value {
        self.to_str().map_or_else(|| Value::Invalid("The path is not Unicode.".into()), Value::from)
    }
}

impl Field for bool {
    fn ty() -> Type {
        Type::bool()
    }

    fn from_value(value: Value) -> Result<Self> {
        if let Value::Bool(flag) = value { Ok(flag) } else { Err(value.is_not("a bool")) }
    }

    fn to_value(&self) -> Value {
        Value::Bool(*self)
    }
}

impl Field for Number {
    fn ty() -> Type {
        Type::number()
    }

    fn from_value(value: Value) -> Result<Self> {
        if let Value::Number(number) = value { Ok(number) } else { Err(value.is_not("a number")) }
    }

    fn to_value(&self) -> Value {
        Value::Number(self.clone())
    }
}

/// By way of the shortest text, so that `0.1` is the same number as in a configuration.
fn spelled(number: impl ToString) -> Value {
    number
        .to_string()
        .parse()
        .map_or_else(|_| Value::Invalid("The number is not finite.".into()), Value::Number)
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Field for $integer {
            fn ty() -> Type {
                Type::number()
            }

            fn from_value(value: Value) -> Result<Self> {
                let number = Number::from_value(value)?;
                let exact = match number.to_i64() {
                    Some(small) => Self::try_from(small).ok(),
                    None => number.to_string().parse().ok(),
                };
                let (min, max) = (Self::MIN, Self::MAX);
                exact.ok_or_else(|| Diagnostic::invalid(format!("It must be a whole number from {min} to {max}.")))
            }

            fn to_value(&self) -> Value {
                i64::try_from(*self).map_or_else(|_| spelled(self), |small| Value::Number(small.into()))
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

impl Field for f64 {
    fn ty() -> Type {
        Type::number()
    }

    fn from_value(value: Value) -> Result<Self> {
        let nearest = Number::from_value(value)?.to_f64();
        if nearest.is_finite() { Ok(nearest) } else { Err(Diagnostic::invalid("The number is too large.")) }
    }

    fn to_value(&self) -> Value {
        if self.is_finite() { spelled(self) } else { Value::Invalid("The number is not finite.".into()) }
    }
}

const ANYTHING: Shape = Shape { holds_null: true, holds_unknown: true, ..Shape::PLAIN };

impl Field for Dynamic {
    const SHAPE: Shape = ANYTHING;

    fn ty() -> Type {
        Type::dynamic().allow_null().allow_unknown()
    }

    fn from_value(value: Value) -> Result<Self> {
        Self::new(&value)
    }

    fn to_value(&self) -> Value {
        Value::Dynamic(self.clone())
    }
}

impl Field for Value {
    const SHAPE: Shape = ANYTHING;

    fn ty() -> Type {
        Dynamic::ty()
    }

    fn from_value(value: Value) -> Result<Self> {
        Ok(value)
    }

    fn to_value(&self) -> Value {
        self.clone()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

macro_rules! literals {
    ($($literal:ty)*) => {$(
        impl From<$literal> for Value {
            fn from(literal: $literal) -> Self {
                literal.to_value()
            }
        }
    )*};
}

literals!(String bool i32 i64 u64 f64 Number);

/// A string that holds JSON, parsed by serde. Key order and whitespace never count as a change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Json<T = serde_json::Value>(pub T);

impl<T: Serialize + DeserializeOwned> Field for Json<T> {
    fn ty() -> Type {
        Type::json()
    }

    fn from_value(value: Value) -> Result<Self> {
        let Value::Json(document) = value else { return Err(value.is_not("a JSON document")) };
        let parsed = serde_json::from_str(&document.to_json()?);
        parsed.map(Self).map_err(|error| {
            Diagnostic::invalid(format!("The JSON is not as expected: {}.", unquoted(&error)))
        })
    }

    fn to_value(&self) -> Value {
        let document = serde_json::to_string(&self.0)
            .map_err(Diagnostic::from)
            .and_then(|text| Value::parse_json(&text));
        document.unwrap_or_else(|error| Value::Invalid(format!("It cannot be written as JSON: {error}.")))
    }
}

/// What serde missed or expected, without what it found, which may be secret.
pub(crate) fn unquoted(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let text = text.rsplit_once(" at line ").map_or(&*text, |(message, _)| message);
    text.rsplit_once(", expected ").map_or_else(|| text.into(), |(_, wanted)| format!("expected {wanted}"))
}

impl<T> Deref for Json<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Json<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
