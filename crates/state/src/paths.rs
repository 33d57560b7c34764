//! Paths in the form that `sensitive_attributes` has.

use serde::{Deserialize, Serialize};
use trueform_value::{Path, Step, Str};

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredPath(Vec<StoredStep>);

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "snake_case")]
enum StoredStep {
    GetAttr(Str),
    Index(StoredKey),
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredKey {
    value: serde_json::Value,
    #[serde(rename = "type")]
    ty: serde_json::Value,
}

impl From<&Path> for StoredPath {
    fn from(path: &Path) -> Self {
        let key = |value: serde_json::Value, ty: &str| StoredStep::Index(StoredKey { value, ty: ty.into() });
        let steps = path.0.iter().map(|step| match step {
            Step::Attr(name) => StoredStep::GetAttr(name.clone()),
            Step::Key(name) => key((**name).into(), "string"),
            Step::Index(index) => key((*index).into(), "number"),
        });
        Self(steps.collect())
    }
}

impl From<StoredPath> for Path {
    /// A step into a set ends the path, which then covers the whole set.
    fn from(stored: StoredPath) -> Self {
        let steps = stored.0.into_iter().map_while(|step| match step {
            StoredStep::GetAttr(name) => Some(Step::Attr(name)),
            StoredStep::Index(key) => match key.value.as_str() {
                Some(name) => Some(Step::Key(name.into())),
                None => key.value.as_u64().and_then(|index| index.try_into().ok()).map(Step::Index),
            },
        });
        Path(steps.collect())
    }
}
