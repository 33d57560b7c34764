//! Several states for one configuration.

use trueform_project::Project;
use trueform_syntax::Diagnostic;

use crate::{Engine, Error, job};

/// # Workspaces
///
/// None of these changes which workspace the directory has selected for the command.
impl Engine {
    /// Works on the state of this workspace, as `TF_WORKSPACE` does. The first apply creates it if need be.
    /// The default is the workspace that the command would use.
    #[must_use]
    pub fn workspace(self, name: impl Into<String>) -> Self {
        Self { workspace: Some(name.into()), ..self }
    }

    /// The names of the backend's workspaces: `default`, then the others in order.
    pub fn workspaces(&self) -> Result<Vec<String>, Error> {
        self.with_root(Project::workspaces)
    }

    /// Creates a workspace with an empty state. It is an error if it exists.
    pub fn create_workspace(&self, name: &str) -> Result<(), Error> {
        self.with_root(|project| project.add_workspace(name, None, self.lock_wait(), &self.cancel.0))
    }

    /// Deletes a workspace. It is an error if it records any object, or is this engine's or the default one.
    pub fn delete_workspace(&self, name: &str) -> Result<(), Error> {
        self.with_root(|project| {
            project.delete_workspace(name, false, self.lock_wait(), &self.cancel.0).map(drop)
        })
    }

    /// For what needs only the backend, and no module or provider.
    pub(crate) fn with_root<T: Send>(
        &self,
        work: impl FnOnce(&Project) -> Result<T, Diagnostic> + Send,
    ) -> Result<T, Error> {
        job::run(self, |job| {
            let done = job.project(Project::open_root).and_then(|project| Ok(work(&project)?));
            done.map_err(|errors| job.failure_unless_cancelled(errors))
        })
    }
}
