//! What the rest of the project asks of the storage.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use trueform_state::State;
use trueform_store::LocalState;
use trueform_syntax::{Diagnostic, Diagnostics, Sources};
use trueform_value::Value;

use crate::{Project, Settings};

impl Project {
    fn beside_state(&self, name: &str) -> PathBuf {
        self.state_path().with_added_extension(name.replace('/', "-"))
    }

    /// A small file that is kept with the state. `None` only if there is none.
    pub fn read_beside_state(&self, name: &str) -> Result<Option<Vec<u8>>, Diagnostic> {
        match fs::read(self.beside_state(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| Diagnostic::error("Cannot read", error.to_string())),
        }
    }

    /// Needs no lock, and loses nothing to another writer.
    pub fn append_beside_state(&self, name: &str, bytes: &[u8]) -> Result<(), Diagnostic> {
        let file = OpenOptions::new().create(true).append(true).open(self.beside_state(name));
        file.and_then(|mut file| file.write_all(bytes))
            .map_err(|error| Diagnostic::error("Cannot write", error.to_string()))
    }

    /// A saved plan, as it is to be written.
    pub fn seal_plan(&self, bytes: Vec<u8>) -> Result<Vec<u8>, Diagnostic> {
        Ok(bytes)
    }

    pub fn remote_states(&self) -> RemoteStates {
        RemoteStates { settings: self.settings.clone() }
    }
}

/// The saved plan in a file's `bytes`.
pub fn unseal_plan(
    _settings: &Settings,
    bytes: Vec<u8>,
    _sources: &mut Sources,
) -> Result<Vec<u8>, Diagnostics> {
    Ok(bytes)
}

pub fn read_state_file(_project: &Project, path: &Path) -> Result<State, Diagnostic> {
    let opened = LocalState::open(path, None);
    Ok(opened.map_err(|error| Diagnostic::error("Cannot read the state", error.to_string()))?.state().clone())
}

/// Reads the states of other configurations.
#[derive(Clone)]
pub struct RemoteStates {
    settings: Settings,
}

impl RemoteStates {
    /// Blocks. `None` only if the backend says that there is no such state.
    pub fn read(
        &self,
        _data_source_name: &str,
        backend: &str,
        config: &Value,
        workspace: &str,
    ) -> Result<Option<State>, String> {
        if backend != "local" {
            return Err(format!("trueform does not support the backend {backend:?} yet."));
        }
        let text = |name, default| Path::new(config.get(name).and_then(Value::as_str).unwrap_or(default));
        let path = self.settings.dir.join(match workspace {
            "default" => text("path", "terraform.tfstate").to_owned(),
            name => text("workspace_dir", "terraform.tfstate.d").join(name).join("terraform.tfstate"),
        });
        let opened = LocalState::open(&path, None).map_err(|error| error.to_string())?;
        Ok(path.exists().then(|| opened.state().clone()))
    }
}
