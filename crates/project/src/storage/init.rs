//! The backend's part of `init`.

use std::collections::BTreeMap;
use std::path::Path;

use trueform_eval::{decode_body, evaluate};
use trueform_state::State;
use trueform_state_backends::BackendKind;
use trueform_state_store::Workspaces;
use trueform_syntax::{Diagnostic, Diagnostics, Sources, parse_expression, parse_file, parse_json_values};
use trueform_value::{Str, Value};

use super::choice::{Choice, WAYS_ON, changed};
use super::migration::Migration;
use super::record::Record;
use super::workspaces::create;
use super::{LockWait, explain};
use crate::Project;
use crate::project::read_text;

pub struct BackendOptions<'o> {
    /// Each is `NAME=VALUE` or a file. Later ones win.
    pub overrides: &'o [String],
    /// Forget the backend that was set up before.
    pub reconfigure: bool,
    pub migrate: bool,
    pub lock: LockWait,
}

pub trait Conversation {
    fn say(&self, line: &str);

    /// `None` if nobody can be asked.
    fn confirm(&self, question: &str) -> Option<bool>;
}

impl Project {
    /// Sets the backend up, moving states there if asked to, and returns the selected workspace's state.
    pub fn init_backend(
        &mut self,
        options: &BackendOptions,
        sources: &mut Sources,
        user: &dyn Conversation,
    ) -> Result<State, Diagnostics> {
        if self.default_backend()?.is_some() {
            self.warn_about(None, options);
            return Ok(self.read_state()?);
        }
        let marked = self.backend_block()?;
        self.warn_about(marked.as_ref().map(|(_, config)| config), options);
        let block = marked.map(|(kind, config)| Choice::new(kind, &config)).transpose()?;
        let record = if options.reconfigure { None } else { Record::read(&self.settings)? };
        let standing = record.as_ref().filter(|record| {
            options.overrides.is_empty() && block.as_ref().is_some_and(|block| record.is_of(block))
        });
        let wanted = match (standing, &block) {
            (Some(record), _) => record.choice()?,
            (None, Some(block)) => self.overridden(block, options.overrides, sources)?,
            (None, None) => Choice::implied()?,
        };
        let before = record.as_ref().map_or_else(Choice::implied, Record::choice)?;
        let store = self.store_of(wanted.configure(&self.settings)?)?;
        let is_new = !before.is_same(&wanted);
        if is_new && record.is_some() && !options.migrate {
            let detail = format!("{} {WAYS_ON}", changed(&before, &wanted));
            return Err(Diagnostic::error("Backend configuration changed", detail).into());
        }
        let is_fixed = self.settings.var("TF_WORKSPACE").is_some();
        if is_new {
            let is_first = record.is_none();
            let migration =
                Migration { project: self, from: &before, to: &wanted, is_first, lock: options.lock };
            if let Some(renamed) = migration.run(user)?.filter(|it| !is_fixed && *it != self.workspace) {
                self.select(&renamed)?;
                self.workspace = renamed;
            }
        }
        match store.backend.layout() {
            Workspaces::Only(only) if !is_fixed && only != self.workspace => {
                self.select(&only)?;
                self.workspace = only;
            }
            Workspaces::Named if !is_fixed => {
                // The commands that select a workspace need the record.
                Record::write(&self.settings, block.as_ref(), &wanted)?;
                self.check_selection(&store)?;
            }
            _ => {}
        }
        create(&store, &self.workspace)?;
        let opened = store.open(&self.workspace).map_err(explain)?;
        if standing.is_none() {
            Record::write(&self.settings, block.as_ref(), &wanted)?;
        }
        if is_new {
            user.say(&format!("Successfully configured the backend {:?}!", wanted.kind.name()));
            self.check_selection(&store)?;
        }
        Ok(opened.state().clone())
    }

    fn warn_about(&mut self, block: Option<&Value>, options: &BackendOptions) {
        let warning = match block {
            None if !options.overrides.is_empty() => Diagnostic::warning(
                "Missing backend configuration",
                "-backend-config has no effect without a backend block. Add one, even an empty one.",
            ),
            Some(config) if config.deep_marks() != Default::default() => Diagnostic::warning(
                "Backend config contains sensitive values",
                "They are recorded in clear in the data directory. Give them in the backend's environment variables.",
            ),
            _ => return,
        };
        self.warnings.push(warning);
    }

    fn overridden(
        &self,
        block: &Choice,
        overrides: &[String],
        sources: &mut Sources,
    ) -> Result<Choice, Diagnostics> {
        let mut arguments = BTreeMap::from_iter(block.config.entries().unwrap_or_default().iter().cloned());
        for text in overrides.iter().filter(|text| !text.is_empty()) {
            match text.split_once('=').filter(|_| !self.settings.env.dir.join(text).is_file()) {
                Some((name, value)) => {
                    drop(arguments.insert(name.trim().into(), self.typed(block.kind, name.trim(), value)?))
                }
                None => arguments.extend(self.in_file(block.kind, text, sources)?),
            }
        }
        Ok(Choice::new(block.kind, &Value::object(arguments))?)
    }

    /// The text is an expression, unless the argument is a string, a number or a bool.
    fn typed(&self, kind: BackendKind, name: &str, text: &str) -> Result<Value, Diagnostic> {
        let invalid = |detail| Diagnostic::error("Invalid backend configuration argument", detail);
        let schema = kind.schema();
        let unknown = || {
            let near = trueform_eval::suggest(name, schema.attributes.keys().map(|name| &**name));
            let way_out = near.map_or("Remove it.".to_owned(), |near| format!("Did you mean {near:?}?"));
            invalid(format!(
                "The {} backend has no argument {name:?} for -backend-config. {way_out}",
                kind.name()
            ))
        };
        if schema.attributes.get(name).ok_or_else(unknown)?.ty.is_primitive() {
            return Ok(Value::string(text));
        }
        // Its errors would show the text, which may hold a secret.
        let parsed = parse_expression(Sources::default().add(name, text), text);
        parsed.and_then(|expr| evaluate(&expr, &self.constants())).map_err(|_| {
            invalid(format!(
                "-backend-config needs an expression for {name:?}, such as {{ a = \"b\" }} or [\"a\"]."
            ))
        })
    }

    fn in_file(
        &self,
        kind: BackendKind,
        name: &str,
        sources: &mut Sources,
    ) -> Result<Vec<(Str, Value)>, Diagnostics> {
        let text = read_text(&self.settings.env.dir.join(name), Path::new(name)).map_err(|detail| {
            Diagnostic::error(
                "Failed to read file",
                format!("{detail} -backend-config takes a file or NAME=VALUE."),
            )
        })?;
        let file = sources.add(name, &*text);
        let (body, errors) = match name.ends_with(".json") {
            true => parse_json_values(file, &text),
            false => parse_file(file, &text),
        };
        if errors.iter().any(Diagnostic::is_error) {
            return Err(errors);
        }
        let config = decode_body(&body, &kind.schema(), &self.constants())?;
        let is_written =
            |name: &Str| body.attribute(name).is_some() || body.blocks.iter().any(|it| it.kind.text == *name);
        Ok(config
            .entries()
            .unwrap_or_default()
            .iter()
            .filter(|(name, _)| is_written(name))
            .cloned()
            .collect())
    }
}
