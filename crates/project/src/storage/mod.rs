//! Where a project's state is.

mod seams;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use trueform_state::State;
use trueform_store::LocalState;
use trueform_syntax::Diagnostic;

pub use self::seams::{RemoteStates, read_state_file, unseal_plan};
use crate::{Project, Settings};

const DEFAULT_WORKSPACE: &str = "default";

impl Project {
    pub(crate) fn has_several_workspaces(&self) -> bool {
        let others = fs::read_dir(self.settings.dir.join("terraform.tfstate.d"));
        self.workspace != DEFAULT_WORKSPACE || others.is_ok_and(|mut entries| entries.next().is_some())
    }

    /// Where the peers' `local` backend keeps it.
    pub fn state_path(&self) -> PathBuf {
        let configured =
            self.config.root().storage.backend.as_ref().and_then(|backend| backend.path.as_deref());
        match &*self.workspace {
            DEFAULT_WORKSPACE => self.settings.dir.join(configured.unwrap_or("terraform.tfstate")),
            name => self.settings.dir.join("terraform.tfstate.d").join(name).join("terraform.tfstate"),
        }
    }

    /// Reads the state without locking it.
    pub fn read_state(&self) -> Result<State, Diagnostic> {
        self.check_backend()?;
        Ok(LocalState::open(&self.state_path(), Some(&self.settings.journal_dir()))
            .map_err(|error| Diagnostic::error("Cannot read the state", error.to_string()))?
            .state()
            .clone())
    }

    /// A state that is somewhere else must not be taken for an empty one.
    pub(crate) fn check_backend(&self) -> Result<(), Diagnostic> {
        let (path, usual) = (self.state_path(), self.settings.dir.join("terraform.tfstate"));
        let recorded = fs::read(self.settings.data_dir().join("terraform.tfstate")).ok();
        let recorded: Option<serde_json::Value> =
            recorded.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let backend = recorded.as_ref().map(|recorded| &recorded["backend"]);
        let elsewhere = match backend
            .and_then(|backend| Some((backend["type"].as_str()?, backend["config"]["path"].as_str())))
        {
            Some(("local", Some(old))) => Some(self.settings.dir.join(old)),
            Some(("local", None)) | None => Some(usual),
            Some((other, _)) => {
                let detail = format!(
                    "This directory was initialised with the {other:?} backend, which trueform does not support yet. \
                     Bring the state here with `tofu init -migrate-state`."
                );
                return Err(Diagnostic::error("The state is in another backend", detail));
            }
        };
        let has_content = |path: &Path| fs::metadata(path).is_ok_and(|file| file.len() > 0);
        match elsewhere
            .filter(|old| self.workspace == DEFAULT_WORKSPACE && has_content(old) && !has_content(&path))
        {
            None => Ok(()),
            Some(old) => {
                let detail = format!(
                    "The configuration names {}, but the state is in {}. Move it there.",
                    path.display(),
                    old.display()
                );
                Err(Diagnostic::error("The state's path has changed", detail))
            }
        }
    }
}

/// The one that `TF_WORKSPACE` or a peer's `workspace select` has chosen.
pub(crate) fn workspace(settings: &Settings) -> Result<String, Diagnostic> {
    let invalid = |detail: String| Diagnostic::error("Invalid workspace", detail);
    let selected = settings.data_dir().join("environment");
    let name = match (settings.var("TF_WORKSPACE"), fs::read_to_string(&selected)) {
        (Some(name), _) => name.to_string_lossy().into_owned(),
        (None, Ok(name)) => name.trim().to_owned(),
        (None, Err(error)) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            String::new()
        }
        (None, Err(error)) => {
            return Err(invalid(format!("{} cannot be read: {error}.", selected.display())));
        }
    };
    match &*name {
        "" => Ok(DEFAULT_WORKSPACE.to_owned()),
        _ if name.starts_with('.') || name.contains(['/', '\\']) => {
            Err(invalid(format!("{name:?} cannot name a workspace. Choose another.")))
        }
        _ => Ok(name),
    }
}
