//! A root module's outputs as the keys of a Secret.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use serde_json::Value as Json;

use super::resource::digest;

/// Not `Debug`, since it holds secrets.
pub struct Outputs {
    /// Only those who may read the state know it, so the digest helps nobody else to guess a value.
    lineage: String,
    values: BTreeMap<String, String>,
}

/// A string as it is. Anything else as JSON that means the same when it is read as an expression.
pub fn as_text(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        other => other.to_string().replace("${", r"\u0024{").replace("%{", r"\u0025{"),
    }
}

impl Outputs {
    pub fn new<'v>(lineage: &str, all: impl Iterator<Item = (&'v String, &'v trueform::Value)>) -> Self {
        let values = all.map(|(name, value)| (name.clone(), as_text(&value.reveal()))).collect();
        Self { lineage: lineage.to_owned(), values }
    }

    /// `None` before the first apply.
    pub fn digest(&self) -> Option<String> {
        (!self.lineage.is_empty()).then(|| digest((&self.lineage, &self.values)))
    }

    pub fn into_data(self) -> BTreeMap<String, ByteString> {
        self.values.into_iter().map(|(name, text)| (name, ByteString(text.into_bytes()))).collect()
    }
}
