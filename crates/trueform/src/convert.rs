//! Between the engine's values and JSON.

use serde_json::Value as Json;
use trueform_value::{Value, json};

pub(crate) fn to_json(value: &Value) -> Result<Json, String> {
    let text = json::encode_plain(value).map_err(|error| error.to_string())?;
    serde_json::from_str(&text).map_err(|error| error.to_string())
}

pub(crate) fn from_json(value: &Json) -> Result<Value, String> {
    json::decode_implied(&value.to_string()).map_err(|error| error.to_string())
}
