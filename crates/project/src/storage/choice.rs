//! Which backend a command uses. A state that is somewhere else must not be taken for an empty one.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use trueform_eval::decode_body;
use trueform_os::Env;
use trueform_state_backends::BackendKind;
use trueform_state_store::Backend;
use trueform_syntax::Diagnostic;
use trueform_value::{Str, Value};

use super::first_error;
use super::record::Record;
use crate::{DefaultBackend, Project, Settings};

/// A kind of backend, with a value for each of its arguments.
#[derive(Clone)]
pub(super) struct Choice {
    pub kind: BackendKind,
    pub config: Value,
    /// In place of the run's.
    env: Option<Env>,
}

fn invalid(kind: BackendKind, cause: &str) -> Diagnostic {
    let detail = format!("The configuration of the {} backend cannot be used: {cause}.", kind.name());
    Diagnostic::error("Invalid backend configuration", detail)
}

impl Choice {
    pub fn new(kind: BackendKind, config: &Value) -> Result<Self, Diagnostic> {
        Ok(Self { kind, config: kind.conform(config).map_err(|cause| invalid(kind, &cause))?, env: None })
    }

    /// That of a module without a `backend` block.
    pub fn implied() -> Result<Self, Diagnostic> {
        Self::new(BackendKind::Local, &Value::object::<&str>([]))
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.kind == other.kind && self.config.same(&other.config)
    }

    pub fn configure(&self, settings: &Settings) -> Result<Arc<dyn Backend>, Diagnostic> {
        self.kind
            .configure(self.config.clone(), self.env.as_ref().unwrap_or(&settings.env).clone())
            .map_err(|cause| invalid(self.kind, &cause.message))
    }

    /// `None` unless the backend is the local one.
    pub fn file(&self, settings: &Settings, workspace: &str) -> Option<PathBuf> {
        let backend = (self.kind == BackendKind::Local).then(|| self.configure(settings).ok())??;
        Some(backend.location(workspace).into())
    }
}

fn has_content(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.len() > 0)
}

impl Project {
    /// What the `backend` block says, with the marks that its values have.
    pub(super) fn backend_block(&self) -> Result<Option<(BackendKind, Value)>, Diagnostic> {
        let Some(block) = &self.config.root().storage.backend else { return Ok(None) };
        let kind = BackendKind::named(&block.kind.text)
            .map_err(|detail| Diagnostic::error("Unsupported backend", detail).at(block.kind.span))?;
        Ok(Some((kind, decode_body(&block.body, &kind.schema(), &self.constants()).map_err(first_error)?)))
    }

    /// The type of the `backend` block, if there is one.
    pub fn backend_type(&self) -> Option<&str> {
        self.config.root().storage.backend.as_ref().map(|block| &*block.kind.text)
    }

    /// The settings' own, if it applies. It is never recorded, since the peers would find no block for it.
    pub(super) fn default_backend(&self) -> Result<Option<Choice>, Diagnostic> {
        let default = self.settings.default_backend.as_ref().filter(|_| self.backend_type().is_none());
        let Some(DefaultBackend { kind, arguments, env }) = default else { return Ok(None) };
        let kind = BackendKind::named(kind).map_err(|it| Diagnostic::error("Unsupported backend", it))?;
        let local = Choice::implied()?.file(&self.settings, &self.workspace);
        if Record::read(&self.settings)?.is_some() || local.is_some_and(|file| has_content(&file)) {
            let detail = format!(
                "This directory has a local state, or was set up for a backend, and the {} backend would start \
                 without that state. Move the state there with the command line, and remove it here.",
                kind.name()
            );
            return Err(Diagnostic::error("A state would be left behind", detail));
        }
        Ok(Some(Choice { env: Some(env.clone()), ..Choice::new(kind, arguments)? }))
    }

    pub(super) fn initialised_backend(&self) -> Result<Choice, Diagnostic> {
        if let Some(default) = self.default_backend()? {
            return Ok(default);
        }
        let block = self.backend_block()?.map(|(kind, config)| Choice::new(kind, &config)).transpose()?;
        let record = Record::read(&self.settings)?;
        if let Some((record, _)) =
            record.as_ref().zip(block.as_ref()).filter(|(record, block)| record.is_of(block))
        {
            return record.choice();
        }
        let wanted = block.map_or_else(Choice::implied, Ok)?;
        let before = record.as_ref().map_or_else(Choice::implied, Record::choice)?;
        let [old, new] = [&before, &wanted].map(|choice| choice.file(&self.settings, &self.workspace));
        // A local backend needs no `init`, unless a state would be left behind.
        let is_harmless = old.zip(new).is_some_and(|(old, new)| {
            old == new || !has_content(&old) || (record.is_none() && has_content(&new))
        });
        if is_harmless || before.is_same(&wanted) {
            return Ok(wanted);
        }
        let detail = match record {
            None => {
                format!("The {} backend has not been set up here. Run `trueform init`.", wanted.kind.name())
            }
            Some(_) => format!("{} {}", changed(&before, &wanted), WAYS_ON),
        };
        Err(Diagnostic::error("Backend initialization required", detail))
    }
}

pub(super) const WAYS_ON: &str = "Run `trueform init -migrate-state` to take the state along, or \
    `trueform init -reconfigure` to use what is in the new place.";

/// Names what differs, without the values, which may be secrets.
pub(super) fn changed(before: &Choice, now: &Choice) -> String {
    if before.kind != now.kind {
        return format!("The backend has changed from {} to {}.", before.kind.name(), now.kind.name());
    }
    let differs = |(name, value): &&(Str, Value)| before.config.get(name).is_none_or(|old| !old.same(value));
    let names = now.config.entries().unwrap_or_default().iter().filter(differs).map(|(name, _)| &**name);
    format!("The {} backend has changed in: {}.", now.kind.name(), Vec::from_iter(names).join(", "))
}
