//! Provider schemas and the rules that follow from them.
//!
//! Internal to trueform: no stable API.

mod model;

pub use model::{Attribute, Block, Function, NestedBlock, NestedType, Nesting, Parameter, Schema};
