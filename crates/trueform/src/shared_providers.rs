//! Providers' processes that several engines use.

use std::fmt;

use trueform_project::Together;

use crate::Engine;

/// Lets engines share the processes of providers, as the root modules of `-all` do. Clones are the same handle, and
/// the processes end with the last of them.
///
/// Runs share a process if they give it the same environment and configuration, and only where the provider is known
/// to allow that. Such a process keeps its login and is not restarted, so keep a handle for minutes and not for days.
/// A [`Cancel`](crate::Cancel) does not stop its calls.
#[derive(Clone)]
pub struct SharedProviders(pub(crate) Together);

impl SharedProviders {
    /// With no process yet.
    pub fn new() -> Self {
        Self(Together::new(Default::default()))
    }
}

impl Default for SharedProviders {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for SharedProviders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedProviders").finish_non_exhaustive()
    }
}

impl Engine {
    /// Uses the processes of `providers` where it can, in place of starting its own for each run.
    #[must_use]
    pub fn share_providers(self, providers: &SharedProviders) -> Self {
        Self { shared_providers: Some(providers.clone()), ..self }
    }
}
