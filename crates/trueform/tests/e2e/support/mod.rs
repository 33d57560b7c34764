//! What the tests run, and where.

mod cluster;
pub mod mock;
mod process;
mod project;
mod watched;

use std::fmt;
use std::path::PathBuf;

pub use cluster::Namespace;
pub use process::{Ended, Running};
pub use project::Project;
pub use watched::WatchedProvider;

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Trueform,
    OpenTofu,
    Terraform,
}

impl Engine {
    pub fn program(self) -> PathBuf {
        match self {
            Self::Trueform => env!("CARGO_BIN_EXE_trueform").into(),
            Self::OpenTofu => tool("tofu"),
            Self::Terraform => tool("terraform"),
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Trueform => "trueform",
            Self::OpenTofu => "OpenTofu",
            Self::Terraform => "Terraform",
        })
    }
}

/// A variable that `cargo xtask test` sets.
pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run `cargo xtask test`"))
}

pub fn tool(name: &str) -> PathBuf {
    tools().join("bin").join(name)
}

/// The filesystem mirror with the real providers.
pub fn mirror() -> PathBuf {
    tools().join("plugins")
}

fn tools() -> PathBuf {
    setting("TRUEFORM_TEST_TOOLS").into()
}
