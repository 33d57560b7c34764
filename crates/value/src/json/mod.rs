//! Values and types as JSON, in the form that state files use. Numbers stay exact.

mod decode;
mod encode;
mod parse;
mod types;

pub use decode::{decode, decode_forgiving, decode_implied};
pub use encode::{encode, encode_plain, write_string};
pub use types::{type_from_json, type_to_json};
