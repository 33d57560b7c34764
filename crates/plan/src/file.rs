//! The file that `plan -out` writes: one JSON document with a format name and a version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trueform_address::ProviderSource;
use trueform_value::Str;

use crate::Plan;

const FORMAT: &str = "trueform-plan";
/// Version 1 has bindings of an older form, and lacks the fields that have a default.
const VERSION: u32 = 2;

/// A plan, with all that applying it needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedPlan {
    /// Directory to file name to text.
    pub configuration: BTreeMap<String, BTreeMap<String, Str>>,
    /// The version of each plugin that made it.
    pub providers: BTreeMap<ProviderSource, String>,
    /// Where version 1 has [`Plan::is_strict`].
    #[serde(default, skip_serializing)]
    strict: bool,
    /// Where its state is. Two states that are still empty have no lineage to tell them apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_location: Option<String>,
    /// Of a state that was read with a killed run's entries. Two readings of those may differ under one serial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_digest: Option<String>,
    pub plan: Plan,
}

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("it is a plan of Terraform or OpenTofu, which only they can use. Plan again with trueform")]
    Foreign,
    #[error("it is not a trueform plan. Make one with `trueform plan -out=FILE`")]
    NotAPlan,
    #[error("it has format version {0}, from a later trueform. Upgrade, or plan again")]
    Later(u32),
    #[error("it is damaged ({0}). Plan again")]
    Damaged(#[from] serde_json::Error),
}

#[derive(Serialize, Deserialize)]
struct File<Content> {
    format: String,
    /// Version 1 calls it `version`, for which the peers take the file for an empty state, and show it as one.
    #[serde(alias = "version")]
    format_version: u32,
    content: Content,
}

impl SavedPlan {
    pub fn new(
        plan: Plan,
        configuration: BTreeMap<String, BTreeMap<String, Str>>,
        providers: BTreeMap<ProviderSource, String>,
        state_location: String,
    ) -> Self {
        Self {
            configuration,
            providers,
            strict: false,
            state_location: Some(state_location),
            state_digest: None,
            plan,
        }
    }

    pub fn encode(&self) -> Result<Vec<u8>, serde_json::Error> {
        serde_json::to_vec(&File { format: FORMAT.to_owned(), format_version: VERSION, content: self })
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FileError> {
        if bytes.starts_with(b"PK") {
            return Err(FileError::Foreign);
        }
        if !bytes.starts_with(format!(r#"{{"format":"{FORMAT}""#).as_bytes()) {
            return Err(FileError::NotAPlan);
        }
        let file: File<&serde_json::value::RawValue> = serde_json::from_slice(bytes)?;
        if file.format_version > VERSION {
            return Err(FileError::Later(file.format_version));
        }
        let mut saved: Self = serde_json::from_str(file.content.get())?;
        saved.plan.is_strict |= saved.strict;
        Ok(saved)
    }
}
