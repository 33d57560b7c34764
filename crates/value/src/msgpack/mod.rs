//! Values as MessagePack, the provider protocol's wire format.
//!
//! A value in a `Dynamic` position is a pair of its type, as JSON, and itself. An unknown is an extension.

mod decode;
mod encode;

pub use decode::decode;
pub use encode::encode;

/// The extension whose payload maps the keys below to an unknown's refinements.
const REFINED_UNKNOWN: i8 = 12;

const IS_NULL: i64 = 1;
const PREFIX: i64 = 2;
const LOWER_BOUND: i64 = 3;
const UPPER_BOUND: i64 = 4;
const MIN_LENGTH: i64 = 5;
const MAX_LENGTH: i64 = 6;
