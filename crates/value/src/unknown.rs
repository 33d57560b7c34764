//! Values that are decided only at apply, and what is already known of them.

use crate::{Number, Str, Type};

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
}
