//! A root module's configuration.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use trueform_address::ModulePath;
use trueform_config::{
    Config, Constants, Inputs, Module, ModuleFiles, ModuleSource, Origin, Snapshot, is_configuration_file,
};
use trueform_install::{Constraints, Version};
use trueform_plan::SavedPlan;
use trueform_store::Machine;
use trueform_syntax::{Diagnostic, Diagnostics, Sources, decode_text};
use trueform_value::{Str, Value};

use crate::{Assignment, LANGUAGE_VERSION, Settings};

pub struct Project {
    pub settings: Settings,
    pub config: Config,
    pub workspace: String,
    pub warnings: Diagnostics,
    pub(crate) inputs: Inputs,
}

/// A directory, or the copy of one that a saved plan carries.
struct Directory<'d> {
    settings: &'d Settings,
    workspace: &'d str,
    snapshot: Option<&'d Snapshot>,
}

impl Origin for Directory<'_> {
    fn files(&mut self, dir: &str) -> Result<ModuleFiles, String> {
        let Some(snapshot) = self.snapshot else { return read_module(&self.settings.dir, dir) };
        snapshot
            .get(dir)
            .cloned()
            .ok_or_else(|| format!("The plan file lacks the module in {dir}. Plan again."))
    }

    fn inputs(&mut self, root: &Module, sources: &mut Sources) -> Inputs {
        let (variables, diagnostics) = crate::variables::collect(self.settings, root, sources);
        Inputs {
            variables,
            diagnostics,
            workspace: self.workspace.to_owned(),
            working_dir: self.settings.working_dir.to_string_lossy().into_owned(),
            environment: Arc::new(Machine {
                dir: self.settings.dir.clone(),
                plan_time: None,
                applying: false,
            }),
        }
    }

    fn locate(&mut self, call: &ModulePath, source: &ModuleSource) -> Result<String, Diagnostic> {
        crate::modules::locate(self.settings, call, source)
    }
}

impl Project {
    /// Reads the configuration in the settings' directory. Spans point into `sources`, also after an error.
    pub fn open(settings: Settings, sources: &mut Sources) -> Result<Self, Diagnostics> {
        Self::load(settings, None, sources)
    }

    /// With the configuration and the variables that a saved plan carries. A value that was typed again
    /// must be the same.
    pub fn from_saved(
        mut settings: Settings,
        saved: &SavedPlan,
        sources: &mut Sources,
    ) -> Result<Self, Diagnostics> {
        let is_typed = |name: &str| {
            settings.assignments.iter().any(|it| matches!(it, Assignment::Text(own, _) if own == name))
        };
        let (typed, others): (Vec<_>, Vec<_>) =
            saved.plan.variables.iter().partition(|(name, _)| is_typed(name));
        settings
            .assignments
            .extend(others.iter().map(|(name, value)| Assignment::Value(name.to_string(), (*value).clone())));
        let project = Self::load(settings, Some(&saved.configuration), sources)?;
        let differs = |(name, planned): &(&Str, &Value)| {
            project.inputs.variables.get(*name).is_some_and(|it| !planned.same(it))
        };
        match typed.into_iter().find(differs) {
            None => Ok(project),
            Some((name, _)) => {
                let detail = format!(
                    "The plan was made with another value for {name:?}. Leave the flag out, or plan again."
                );
                Err(Diagnostic::error("Mismatch between input and plan variable value", detail).into())
            }
        }
    }

    /// The same project with one more file in its root module, wherever that file is kept.
    pub fn reopened_with(
        &self,
        path: &Path,
        text: String,
        sources: &mut Sources,
    ) -> Result<Self, Diagnostics> {
        let (mut snapshot, mut settings) = (self.config.snapshot.clone(), self.settings.clone());
        let (root, mut name) = (
            snapshot.entry(".".to_owned()).or_default(),
            path.file_stem().unwrap_or_default().to_string_lossy(),
        );
        while root.contains_key(&format!("{name}.tf")) || !is_configuration_file(&format!("{name}.tf")) {
            name = format!("_{name}").into();
        }
        root.insert(format!("{name}.tf"), text.into());
        let given = self.inputs.variables.iter();
        settings.assignments =
            given.map(|(name, value)| Assignment::Value(name.to_string(), value.clone())).collect();
        Self::load(settings, Some(&snapshot), sources)
    }

    fn load(
        mut settings: Settings,
        snapshot: Option<&Snapshot>,
        sources: &mut Sources,
    ) -> Result<Self, Diagnostics> {
        settings.attach_running_providers()?;
        let workspace = crate::storage::workspace(&settings)?;
        let mut directory = Directory { settings: &settings, workspace: &workspace, snapshot };
        let (config, inputs, mut diagnostics) = Config::load(&mut directory, sources);
        diagnostics.extend(check_language_version(&config));
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(diagnostics);
        }
        Ok(Self { workspace, settings, config, warnings: diagnostics, inputs })
    }

    /// The root module's variables, locals and paths, for what is evaluated before any provider runs.
    pub fn constants(&self) -> Constants<'_> {
        Constants::new(&self.config, &self.inputs, 0)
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
