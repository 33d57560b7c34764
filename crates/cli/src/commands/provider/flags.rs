//! The flags of `provider`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::flags::Switch;

#[derive(Subcommand)]
pub(crate) enum Task {
    /// Start a provider, with a sample resource, a test and an example
    New(New),
    /// Build the provider's executable
    Build(Build),
    /// Check the provider's start and schema, and take its example from create to destroy
    Check(Check),
    /// Write reference pages from the provider's schema
    Docs(Docs),
    /// Pack and sign the built executables for a registry or a mirror
    Publish(Publish),
}

#[derive(Args)]
pub(crate) struct New {
    /// The provider's name, with or without terraform-provider-
    pub name: String,
    /// The directory to create [default: terraform-provider-NAME]
    pub path: Option<PathBuf>,
    /// The first part of its address
    #[arg(long, default_value = "local")]
    pub namespace: String,
    /// Take the SDK from this checkout or git URL of trueform
    #[arg(long, value_name = "DIR|URL")]
    pub sdk: Option<String>,
}

#[derive(Args)]
pub(crate) struct Build {
    /// Where to put it [default: bin]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Build for this Rust target, and end the name in its OS_ARCH; may be repeated
    #[arg(long, value_name = "TRIPLE")]
    pub target: Vec<String>,
    /// Build quickly, without optimising
    #[arg(long)]
    pub debug: bool,
}

#[derive(Args)]
pub(crate) struct Subject {
    /// Use this executable, and build nothing
    #[arg(long, value_name = "FILE")]
    pub binary: Option<PathBuf>,
    /// Build quickly, without optimising
    #[arg(long, conflicts_with = "binary")]
    pub debug: bool,
}

#[derive(Args)]
pub(crate) struct Check {
    #[command(flatten)]
    pub subject: Subject,
    /// A configuration whose update.tfvars makes its update; may be repeated [default: examples/basic]
    #[arg(long, value_name = "DIR")]
    pub example: Vec<PathBuf>,
    /// Create, update, import and destroy the example's objects, for real
    #[arg(long, switch = true)]
    pub lifecycle: bool,
    /// Run the lifecycle with this program, such as tofu [default: trueform]
    #[arg(long, value_name = "PROGRAM")]
    pub engine: Option<PathBuf>,
    /// Also run `terraform validate` on the example, or that of another program
    #[arg(long, value_name = "PROGRAM", num_args = 0..=1, require_equals = true, default_missing_value = "terraform")]
    pub validate: Option<PathBuf>,
    /// An attribute that an import cannot recover; may be repeated
    #[arg(long, value_name = "NAME")]
    pub import_ignore: Vec<String>,
}

#[derive(Args)]
pub(crate) struct Docs {
    #[command(flatten)]
    pub subject: Subject,
    /// Where to put them [default: docs]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Publish {
    /// The release's version [default: the package's]
    #[arg(long)]
    pub version: Option<String>,
    /// Sign with this key of your GnuPG keyring [default: $GPG_FINGERPRINT]
    #[arg(long, value_name = "ID")]
    pub key: Option<String>,
    /// Where the executables are [default: bin]
    #[arg(long, value_name = "DIR")]
    pub from: Option<PathBuf>,
    /// The provider, if that directory has several
    #[arg(long)]
    pub name: Option<String>,
    /// Where to put the files [default: release]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}
