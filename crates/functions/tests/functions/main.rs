//! Expected results are OpenTofu 1.11's. The differential suite covers known values far more widely.

#![allow(clippy::unwrap_used)]

mod bad_input;
mod environment;
mod known;
mod marks;
mod unknowns;

use trueform_functions::{CallError, Sealed, lookup};
use trueform_value::{Value, json};

fn try_call(name: &str, arguments: &[Value]) -> Result<Value, CallError> {
    lookup(name).unwrap().call(arguments.to_vec(), &|| &Sealed)
}

fn call(name: &str, arguments: &[Value]) -> Value {
    try_call(name, arguments).unwrap()
}

/// A value of tuples and objects, from JSON.
fn literal(text: &str) -> Value {
    json::decode_implied(text).unwrap()
}

/// Arguments from JSON values with commas between them.
fn arguments(text: &str) -> Vec<Value> {
    literal(&format!("[{text}]")).items().unwrap().to_vec()
}
