//! Where a state is, and which one it is.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use serde_json::{Map, Value as Json};
use trueform_os::Env;
use trueform_project::DefaultBackend;
use trueform_syntax::Diagnostic;

use crate::{Engine, Error, convert};

/// A backend that a program gives, for [`Engine::default_backend`].
#[derive(Clone)]
pub struct Backend {
    type_name: String,
    arguments: Map<String, Json>,
    env: BTreeMap<OsString, OsString>,
}

impl Backend {
    /// Of the type that a `backend` block would name, such as `s3`.
    pub fn new(type_name: impl Into<String>) -> Self {
        Self { type_name: type_name.into(), arguments: Map::new(), env: BTreeMap::new() }
    }

    /// Sets an argument of that block.
    #[must_use]
    pub fn argument(mut self, name: impl Into<String>, value: impl Into<Json>) -> Self {
        self.arguments.insert(name.into(), value.into());
        self
    }

    /// Adds environment variables, such as its credentials. It sees no others, and no provider sees these.
    #[must_use]
    pub fn env(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.env.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    pub(crate) fn internal(&self, dir: &Path) -> Result<DefaultBackend, Diagnostic> {
        let arguments = convert::from_json(&self.arguments.clone().into())
            .map_err(|cause| Diagnostic::error("Invalid backend configuration", format!("{cause}.")))?;
        let env = Env { dir: dir.to_owned(), vars: self.env.clone() };
        Ok(DefaultBackend { kind: self.type_name.clone(), arguments, env })
    }
}

/// Without the arguments and the variables, which hold secrets.
impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backend").field("type_name", &self.type_name).finish_non_exhaustive()
    }
}

/// Which state something was read from. A program that starts from fresh checkouts can tell by it that a state
/// has been swapped, lost or set back.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StateVersion {
    /// Where it is, for people.
    pub location: String,
    /// It stays the same for the state's whole life. It is empty if no state has been written.
    pub lineage: String,
    /// It grows with each write.
    pub serial: u64,
    /// Whether it records no managed object, output or interrupted create.
    pub is_empty: bool,
}

/// # The state
impl Engine {
    /// Keeps the state in `backend` if the root module has no `backend` block. The directory records nothing of it.
    /// It is an error if the directory has a local state, or was set up for another backend.
    #[must_use]
    pub fn default_backend(self, backend: Backend) -> Self {
        Self { default_backend: Some(backend), ..self }
    }

    /// The type of the root module's `backend` block, if it has one. It needs no `init`.
    pub fn backend_type(&self) -> Result<Option<String>, Error> {
        self.with_root(|project| Ok(project.backend_type().map(String::from)))
    }

    /// Reads the state, without a lock.
    pub fn state_version(&self) -> Result<StateVersion, Error> {
        self.with_root(|project| {
            let (location, state) = (project.state_location()?, project.read_state()?);
            let is_empty = !state.objects.keys().any(|it| it.instance.is_managed())
                && state.outputs.is_empty()
                && state.extension.interrupted.is_empty();
            Ok(StateVersion { location, lineage: state.lineage, serial: state.serial, is_empty })
        })
    }
}
