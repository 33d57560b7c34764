//! Finding and installing providers, in directories that OpenTofu and Terraform can take over.
//!
//! Packages come from local directories only: nothing here uses the network.
//!
//! Internal to trueform: no stable API.

mod cli_config;
mod cli_syntax;
mod constraints;
mod hash;
mod installer;
mod lock_file;
mod package;
mod search;
mod version;

pub use constraints::Constraints;
pub use installer::{InstallOptions, Installed, Installer, Located, Requirement};
pub use package::platform;
pub use version::Version;
