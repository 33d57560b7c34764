//! A root module's configuration.

use std::fs;
use std::path::Path;

use trueform_config::{Config, ModuleFiles, Snapshot, is_configuration_file};
use trueform_install::{Constraints, Version};
use trueform_syntax::{Diagnostic, Diagnostics, Sources, decode_text};

use crate::{LANGUAGE_VERSION, Settings};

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
        Ok(Self { workspace: crate::storage::workspace(&settings)?, settings, config, warnings: diagnostics })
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
