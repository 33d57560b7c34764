//! Expected results are OpenTofu 1.11's.

#![allow(clippy::unwrap_used)]

mod codecs;
mod conversion;
mod equality;
mod numbers;

use trueform_value::{Type, Value, json};

/// A value of tuples and objects, from JSON.
fn literal(text: &str) -> Value {
    json::decode_implied(text).unwrap()
}

fn ty(text: &str) -> Type {
    json::type_from_json(text).unwrap()
}

fn plain(value: &Value) -> String {
    json::encode_plain(value).unwrap()
}
