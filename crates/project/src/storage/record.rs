//! `.terraform/terraform.tfstate`: the backend that `init` set up, in the peers' format.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use serde_json::{Value as Json, json};
use trueform_os::files::write_atomically;
use trueform_state_backends::{BackendKind, fingerprint};
use trueform_syntax::Diagnostic;
use trueform_value::{Value, json};

use super::choice::Choice;
use crate::Settings;

const VERSION: u64 = 3;

pub(super) struct Record {
    pub kind: String,
    /// The block with what `-backend-config` added. It has every argument that its writer knew.
    config: Value,
    /// Of the block alone.
    hash: Option<u64>,
}

fn path(settings: &Settings) -> PathBuf {
    settings.data_dir().join("terraform.tfstate")
}

impl Record {
    /// `None` if no backend was set up. One that cannot be read may have named any.
    pub fn read(settings: &Settings) -> Result<Option<Self>, Diagnostic> {
        let path = path(settings);
        let unreadable = |cause: String| {
            let detail =
                format!("{} cannot be read: {cause}. Run `trueform init -reconfigure`.", path.display());
            Diagnostic::error("Cannot tell where the state is", detail)
        };
        let text = match trueform_os::files::Limit::Written.read_text(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            read => read.map_err(|error| unreadable(error.to_string()))?,
        };
        // The peers make the file, empty, in order to lock it.
        if text.trim().is_empty() {
            return Ok(None);
        }
        let file: Json = serde_json::from_str(&text).map_err(|error| unreadable(error.to_string()))?;
        if file["version"] != VERSION {
            return Err(unreadable(format!("it does not have version {VERSION}")));
        }
        if file["state_store"].is_object() {
            return Err(unreadable(
                "it names a state store of Terraform's, which trueform does not support".into(),
            ));
        }
        let backend = &file["backend"];
        let Some(kind) = backend["type"].as_str().filter(|kind| !kind.is_empty()) else { return Ok(None) };
        let config =
            json::decode_implied(&backend["config"].to_string()).map_err(|it| unreadable(it.to_string()))?;
        Ok(Some(Self { kind: kind.to_owned(), config, hash: backend["hash"].as_u64() }))
    }

    /// `block` is what the configuration says, and `whole` that with `-backend-config`.
    pub fn write(settings: &Settings, block: Option<&Choice>, whole: &Choice) -> Result<(), Diagnostic> {
        let path = path(settings);
        let write = || -> Result<(), Box<dyn std::error::Error>> {
            let mut file = json!({ "version": VERSION });
            if let Some(Choice { kind, config, .. }) = block {
                let whole: Json = serde_json::from_str(&json::encode_plain(&whole.config)?)?;
                file["backend"] = json!({ "type": kind.name(), "config": whole, "hash": fingerprint(*kind, config, config) });
            } else if !path.exists() {
                return Ok(());
            }
            fs::create_dir_all(settings.data_dir())?;
            Ok(write_atomically(&path, format!("{file:#}\n").as_bytes())?)
        };
        write().map_err(|error| {
            Diagnostic::error("Cannot record the backend", format!("{}: {error}.", path.display()))
        })
    }

    /// Whether this was made from `block`.
    pub fn is_of(&self, block: &Choice) -> bool {
        self.kind == block.kind.name()
            && self.hash == Some(fingerprint(block.kind, &block.config, &self.config))
    }

    pub fn choice(&self) -> Result<Choice, Diagnostic> {
        let elsewhere = |detail| Diagnostic::error("The state is in another backend", detail);
        let kind = BackendKind::named(&self.kind).map_err(|detail| {
            elsewhere(format!("This directory was initialised with {:?}. {detail}", self.kind))
        })?;
        Choice::new(kind, &self.config)
    }
}
