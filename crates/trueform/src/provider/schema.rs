//! What a resource type takes and gives.

use std::collections::BTreeMap;

/// The inputs and outputs of a resource type. Each holds any JSON value, and each name has one role.
///
/// ```
/// let schema = trueform::provider::Schema::new().key("name").input("size").output("url");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub(crate) roles: BTreeMap<String, Role>,
    pub(crate) sensitive: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Key,
    Required,
    Optional,
    Output,
    StableOutput,
}

impl Role {
    pub fn is_input(self) -> bool {
        matches!(self, Self::Key | Self::Required | Self::Optional)
    }

    pub fn is_required(self) -> bool {
        matches!(self, Self::Key | Self::Required)
    }
}

impl Schema {
    /// A type with no inputs and no outputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a required input that names the object, together with any other keys. Changing it replaces
    /// the object. Its value is stored and shown, so it must be no secret.
    ///
    /// Keys let the engine read an object before it creates one. Without any, it cannot tell that an
    /// unrecorded object exists already, and a create that was interrupted leaves a hole.
    #[must_use]
    pub fn key(self, name: impl Into<String>) -> Self {
        self.with(name, Role::Key)
    }

    /// Adds an input that must be given, and not as null.
    #[must_use]
    pub fn input(self, name: impl Into<String>) -> Self {
        self.with(name, Role::Required)
    }

    /// Adds an input that may be left out.
    #[must_use]
    pub fn optional_input(self, name: impl Into<String>) -> Self {
        self.with(name, Role::Optional)
    }

    /// Adds an output that any update may change. What refers to it is planned as changing too.
    #[must_use]
    pub fn output(self, name: impl Into<String>) -> Self {
        self.with(name, Role::Output)
    }

    /// Adds an output that no update changes, such as an id that the platform assigns.
    #[must_use]
    pub fn stable_output(self, name: impl Into<String>) -> Self {
        self.with(name, Role::StableOutput)
    }

    /// Makes a secret of an input or output, which is then masked in whatever the engine tells.
    #[must_use]
    pub fn sensitive(mut self, name: impl Into<String>) -> Self {
        self.sensitive.push(name.into());
        self
    }

    fn with(mut self, name: impl Into<String>, role: Role) -> Self {
        self.roles.insert(name.into(), role);
        self
    }
}
