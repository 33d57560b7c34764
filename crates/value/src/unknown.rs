//! Values that are decided only at apply, and what is already known of them.

use crate::{Number, Str, Type, Value};

/// A longer list stays unknown, since a provider could promise any length.
const MAX_EXPANDED_LENGTH: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    pub ty: Type,
    pub refinements: Refinements,
}

/// Promises about an unknown's final value. Each field applies only to the types that it names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refinements {
    pub not_null: bool,
    /// Strings.
    pub prefix: Option<Str>,
    /// Numbers.
    pub lower: Option<Bound>,
    pub upper: Option<Bound>,
    /// Lists, sets and maps.
    pub min_length: usize,
    pub max_length: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bound {
    pub value: Number,
    pub inclusive: bool,
}

impl Refinements {
    pub fn not_null() -> Self {
        Self { not_null: true, ..Self::default() }
    }

    /// The value, or at least the shape, that these promises force.
    pub(crate) fn only_possibility(&self, ty: &Type) -> Option<Value> {
        let length = self.max_length.filter(|max| *max == self.min_length);
        let unknowns = |element: &Type, count| vec![Value::unknown(element.clone()); count];
        match (ty, length) {
            _ if !self.not_null => None,
            (Type::Number, _) if self.lower == self.upper => self
                .lower
                .as_ref()
                .filter(|bound| bound.inclusive)
                .map(|bound| Value::number(bound.value.clone())),
            (Type::List(element), Some(length @ ..=MAX_EXPANDED_LENGTH)) => {
                Some(Value::list(Type::clone(element), unknowns(element, length)))
            }
            (Type::Set(element), Some(length @ ..=1)) => {
                Some(Value::set(Type::clone(element), unknowns(element, length)))
            }
            (Type::Map(element), Some(0)) => Some(Value::map::<Str>(Type::clone(element), [])),
            _ => None,
        }
    }
}
