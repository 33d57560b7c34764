//! Values as authors see them. They carry no type: a schema gives them one on their way to the host.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use trueform_value::{Data, json};

use crate::raw::{Raw, RawType};
use crate::{Diagnostic, Result};

/// Any value. `==` is exact; [`Type::equal`](crate::Type::equal) compares by meaning.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// Not set.
    #[default]
    Null,
    /// Decided only at apply.
    Unknown,
    /// True or false.
    Bool(bool),
    /// A number.
    Number(Number),
    /// Text.
    String(String),
    /// A parsed JSON document.
    Json(Box<Value>),
    /// A list, set or tuple.
    List(Vec<Value>),
    /// A map or object.
    Map(BTreeMap<String, Value>),
    /// A value whose type the user chose.
    Dynamic(Dynamic),
    /// What a Rust value without a counterpart becomes, such as NaN. It fails to encode, for this reason.
    #[doc(hidden)]
    Invalid(String),
}

impl Value {
    /// Parses a document, with all the digits of its numbers, into a [`Value::Json`].
    pub fn parse_json(text: &str) -> Result<Self> {
        let document = json::decode_implied(text)
            .map_err(|error| Diagnostic::invalid(format!("It is not valid JSON: {error}.")))?;
        Ok(Self::Json(Box::new(Self::untyped(&document))))
    }

    /// Compact JSON, with keys sorted at every depth. An unknown is an error.
    pub fn to_json(&self) -> Result<String> {
        json::encode_plain(&self.implied()?).map_err(Diagnostic::misfit)
    }

    /// Whether it is null, whatever its type.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null) || matches!(self, Self::Dynamic(dynamic) if dynamic.0.is_null())
    }

    /// Whether it is unknown as a whole, whatever its type.
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown) || matches!(self, Self::Dynamic(dynamic) if !dynamic.0.is_known())
    }

    pub(crate) fn untyped(raw: &Raw) -> Self {
        match raw.data() {
            Data::Null(_) => Self::Null,
            Data::Unknown(_) => Self::Unknown,
            Data::Bool(flag) => Self::Bool(*flag),
            Data::Number(number) => Self::Number(Number(number.clone())),
            Data::String(text) => Self::String(text.to_string()),
            Data::List(items) | Data::Set(items) | Data::Tuple(items) => {
                Self::List(items.iter().map(Self::untyped).collect())
            }
            Data::Map(entries) | Data::Object(entries) => {
                Self::Map(entries.iter().map(|(key, item)| (key.to_string(), Self::untyped(item))).collect())
            }
        }
    }

    /// With the type that its literal would have: lists become tuples, and maps objects.
    pub(crate) fn implied(&self) -> Result<Raw> {
        Ok(match self {
            Self::Null => Raw::null(RawType::Dynamic),
            Self::Unknown => Raw::dynamic(),
            Self::Bool(flag) => Raw::bool(*flag),
            Self::Number(number) => Raw::number(number.0.clone()),
            Self::String(text) => Raw::string(text.as_str()),
            Self::Json(document) => document.implied()?,
            Self::List(items) => Raw::tuple(items.iter().map(Self::implied).collect::<Result<_>>()?),
            Self::Map(entries) => {
                let entries = entries.iter().map(|(key, item)| Ok((key.as_str(), item.implied()?)));
                Raw::object(entries.collect::<Result<Vec<_>>>()?)
            }
            Self::Dynamic(dynamic) => dynamic.0.clone(),
            Self::Invalid(reason) => return Err(Diagnostic::invalid(reason)),
        })
    }

    /// The error for a value that is not `wanted`.
    pub(crate) fn is_not(&self, wanted: impl fmt::Display) -> Diagnostic {
        let found = match self {
            _ if self.is_unknown() => {
                return Diagnostic::invalid("It is not known yet, and its Rust type is no `Maybe`.")
                    .caused_by(crate::diagnostic::Cause::Unknown);
            }
            _ if self.is_null() => "null",
            Self::Bool(_) => "a bool",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Json(_) => "a JSON document",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
            Self::Invalid(reason) => return Diagnostic::invalid(reason),
            _ => "a dynamic value",
        };
        Diagnostic::invalid(format!("It must be {wanted}, and is {found}."))
    }
}

/// A number with all its digits, for where `i64` and `f64` fall short.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number(pub(crate) trueform_value::Number);

impl Number {
    /// `Some` only when exact.
    pub fn to_i64(&self) -> Option<i64> {
        self.0.to_i64()
    }

    /// The nearest `f64`.
    pub fn to_f64(&self) -> f64 {
        self.0.to_f64()
    }
}

impl From<i64> for Number {
    fn from(number: i64) -> Self {
        Self(number.into())
    }
}

impl FromStr for Number {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self> {
        trueform_value::Number::parse(text)
            .map(Self)
            .ok_or_else(|| Diagnostic::invalid("It is not a number."))
    }
}

/// Plain decimal, never with an exponent.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A value of whatever type the user gave it. It keeps that type exactly, and may be null or unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dynamic(pub(crate) Raw);

impl Dynamic {
    /// A list becomes a tuple, and a map an object.
    pub fn new(value: &Value) -> Result<Self> {
        value.implied().map(Self)
    }

    /// Its contents.
    pub fn value(&self) -> Value {
        Value::untyped(&self.0)
    }

    /// Its type's descriptor, such as `["list","string"]`.
    pub fn descriptor(&self) -> String {
        json::type_to_json(&self.0.ty())
    }

    /// Whether it is null.
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// Whether it is unknown as a whole.
    pub fn is_unknown(&self) -> bool {
        !self.0.is_known()
    }

    /// An unknown of the same type.
    #[must_use]
    pub fn to_unknown(&self) -> Self {
        Self(Raw::unknown(self.0.ty()))
    }
}

/// Null.
impl Default for Dynamic {
    fn default() -> Self {
        Self(Raw::null(RawType::Dynamic))
    }
}
