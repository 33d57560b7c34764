//! The resources that need no plugin.
//!
//! Their calls do their work at once, on the thread that polls them.
//!
//! Internal to trueform: no stable API.

mod data;
mod disk;
mod file;
mod provider;
mod stamp;

use std::path::PathBuf;
use std::sync::Arc;

use trueform_provider::Factory;

use crate::provider::Builtin;

/// The provider of `terraform_data`.
pub fn terraform() -> Arc<dyn Factory> {
    Arc::new(Builtin::new(data::Data))
}

/// The provider of `trueform_file`, whose relative paths start at `dir`.
pub fn trueform(dir: PathBuf) -> Arc<dyn Factory> {
    Arc::new(Builtin::new(file::File { dir }))
}
