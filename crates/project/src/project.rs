//! A root module's configuration, and where its state is.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use trueform_config::{Config, ModuleFiles, Snapshot, is_configuration_file};
use trueform_install::{Constraints, Version};
use trueform_state::State;
use trueform_store::LocalState;
use trueform_syntax::{Diagnostic, Diagnostics, Sources, decode_text};

use crate::{LANGUAGE_VERSION, Settings};

const DEFAULT_WORKSPACE: &str = "default";

pub struct Project {
    pub settings: Settings,
    pub config: Config,
    pub workspace: String,
    pub warnings: Diagnostics,
}

impl Project {
    /// Reads the configuration in the settings' directory. Spans point into `sources`, also after an error.
    pub fn open(settings: Settings, sources: &mut Sources) -> Result<Self, Diagnostics> {
        let root = settings.dir.clone();
        Self::load(settings, &mut |dir| read_module(&root, dir), sources)
    }

    /// With the configuration that a saved plan carries.
    pub fn from_snapshot(
        settings: Settings,
        snapshot: &Snapshot,
        sources: &mut Sources,
    ) -> Result<Self, Diagnostics> {
        let missing = |dir: &str| format!("The plan file lacks the module in {dir}. Plan again.");
        Self::load(settings, &mut |dir| snapshot.get(dir).cloned().ok_or_else(|| missing(dir)), sources)
    }

    fn load(
        settings: Settings,
        read: &mut dyn FnMut(&str) -> Result<ModuleFiles, String>,
        sources: &mut Sources,
    ) -> Result<Self, Diagnostics> {
        let (config, mut diagnostics) = Config::load(read, sources);
        diagnostics.extend(check_language_version(&config));
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(diagnostics);
        }
        Ok(Self { workspace: workspace(&settings)?, settings, config, warnings: diagnostics })
    }

    pub fn has_files(&self) -> bool {
        self.config.snapshot.get(".").is_some_and(|files| !files.is_empty())
    }

    /// An empty configuration would destroy everything, and mostly means the wrong directory.
    pub fn require_files(&self) -> Result<(), Diagnostic> {
        let detail =
            "This directory has no .tf file. Change to the right one, or use destroy to delete everything.";
        if self.has_files() { Ok(()) } else { Err(Diagnostic::error("No configuration files", detail)) }
    }

    pub(crate) fn has_several_workspaces(&self) -> bool {
        let others = fs::read_dir(self.settings.dir.join("terraform.tfstate.d"));
        self.workspace != DEFAULT_WORKSPACE || others.is_ok_and(|mut entries| entries.next().is_some())
    }

    /// Where the peers' `local` backend keeps it.
    pub fn state_path(&self) -> PathBuf {
        let configured = self.config.root().backend.as_ref().and_then(|backend| backend.path.as_deref());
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

fn read_module(root: &Path, dir: &str) -> Result<ModuleFiles, String> {
    let unreadable =
        |error: std::io::Error| format!("The directory {dir:?} cannot be read: {error}. Check the path.");
    let mut files = ModuleFiles::new();
    for entry in fs::read_dir(root.join(dir)).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if is_configuration_file(&name) && !entry.path().is_dir() {
            files.insert(name.clone(), read_text(&entry.path(), &Path::new(dir).join(name))?.into());
        }
    }
    Ok(files)
}

/// `shown` is the name for messages.
pub(crate) fn read_text(path: &Path, shown: &Path) -> Result<String, String> {
    let text = fs::read(path).map_err(|error| error.to_string()).and_then(decode_text);
    text.map_err(|cause| {
        format!(
            "{} cannot be read: {}.",
            shown.strip_prefix(".").unwrap_or(shown).display(),
            cause.trim_end_matches('.')
        )
    })
}

/// The one that `TF_WORKSPACE` or a peer's `workspace select` has chosen.
fn workspace(settings: &Settings) -> Result<String, Diagnostic> {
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

fn check_language_version(config: &Config) -> Diagnostics {
    let version = Version::new(LANGUAGE_VERSION.0, LANGUAGE_VERSION.1, LANGUAGE_VERSION.2);
    let required = config.modules.iter().flat_map(|node| &node.module.required_versions);
    let mut errors: Diagnostics = required
        .filter_map(|(text, span)| {
            let error = match text.parse::<Constraints>() {
                Ok(constraints) if constraints.allows(&version) => return None,
                Ok(_) => Diagnostic::error(
                    "Unsupported language version",
                    format!("trueform implements {version}. Widen the constraint."),
                ),
                Err(error) => Diagnostic::error("Invalid version constraint", format!("{error}.")),
            };
            Some(error.at(*span))
        })
        .collect();
    errors.dedup();
    errors
}
