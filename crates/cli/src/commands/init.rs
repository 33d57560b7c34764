//! `init` and `get`: modules, the backend, then providers.

use std::path::{Path, PathBuf};

use clap::Args;
use trueform_install::{InstallOptions, Installed, Record};
use trueform_project::testing::DEFAULT_DIR;
use trueform_project::{ModuleOptions, Project};
use trueform_render::{Tone, inert};
use trueform_syntax::{Diagnostic, Diagnostics};

use super::{CommandResult, Context, storage};
use crate::Status;
use crate::downloads::Downloads;
use crate::flags::{All, Switch};

#[derive(Args)]
pub(crate) struct Flags {
    #[command(flatten)]
    pub all: All,
    /// First copy this module into the directory, which must have no configuration
    #[arg(long, value_name = "SOURCE", conflicts_with_all = ["all", "affected"])]
    from_module: Option<String>,
    /// Look for providers only here; may be repeated
    #[arg(long, value_name = "DIR")]
    plugin_dir: Vec<PathBuf>,
    /// Choose the newest allowed versions, whatever is locked or installed
    #[arg(long, switch = false)]
    upgrade: bool,
    /// With readonly, install only what the lock file has, and never change it
    #[arg(long, value_parser = ["readonly"], value_name = "MODE")]
    lockfile: Option<String>,
    /// With false, download no module
    #[arg(long, switch = true)]
    get: bool,
    /// Also install what the tests in this directory use
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DIR)]
    test_directory: String,
    #[command(flatten)]
    storage: storage::InitFlags,
}

#[derive(Args)]
pub(crate) struct Get {
    /// Download every module again, in the newest allowed version
    #[arg(long, switch = false)]
    update: bool,
    /// Also install what the tests in this directory use
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DIR)]
    test_directory: String,
}

impl Flags {
    /// For many root modules. Paths start at `dir` for all of them.
    pub(super) fn share(&mut self, dir: &Path) -> Result<(), Diagnostic> {
        self.plugin_dir.iter_mut().for_each(|path| *path = dir.join(&path));
        self.storage.share(dir)
    }
}

pub(super) fn init(context: &Context, flags: &Flags) -> CommandResult {
    let (console, downloads) = (context.console, Downloads::default());
    if let Some(source) = &flags.from_module {
        context.settings.copy_module(source, &|name, done, total| downloads.advance(name, done, total))?;
        downloads.clear();
        console.say("- Copied the module\n");
    }
    let mut project = if flags.get {
        with_modules(context, flags.upgrade, &flags.test_directory)?
    } else {
        context.project()?
    };
    let state = storage::init(context, &mut project, &flags.storage)?;
    let options = InstallOptions {
        plugin_dirs: flags.plugin_dir.clone(),
        upgrade: flags.upgrade,
        is_readonly: flags.lockfile.is_some(),
    };
    let installed =
        project.install(&state, &options, &|name, done, total| downloads.advance(name, done, total));
    downloads.clear();
    console.report(&project.warnings);
    for done in installed? {
        console.say(&line(if done.reused { "Using previously-installed" } else { "Installed" }, &done, ""));
    }
    let message = match project.has_files() {
        true => "trueform has been successfully initialized!",
        false => "trueform initialized in an empty directory!",
    };
    console.say(&format!("\n{}\n", console.style().paint(Tone::Green, message)));
    Ok(Status::Done)
}

pub(super) fn line(
    verb: &str,
    Installed { provider, version, assurance, .. }: &Installed,
    more: &str,
) -> String {
    let host = if provider.has_default_host() { String::new() } else { format!("{}/", provider.host) };
    let assurance = assurance.as_ref().map(|assurance| format!(" ({assurance})")).unwrap_or_default();
    format!("- {verb} {host}{}/{} v{version}{more}{assurance}\n", provider.namespace, provider.name)
}

pub(super) fn get(context: &Context, flags: &Get) -> CommandResult {
    context.console.report(&with_modules(context, flags.update, &flags.test_directory)?.warnings);
    Ok(Status::Done)
}

fn with_modules(context: &Context, upgrade: bool, test_dir: &str) -> Result<Project, Diagnostics> {
    let downloads = Downloads::default();
    let on_installed = &|record: &Record, package: &str| {
        downloads.clear();
        let package = format!("{package} {}", record.version);
        context.console.say(&inert(&format!("- Downloaded {} for {}\n", package.trim_end(), record.key)));
    };
    let options = ModuleOptions {
        // Ctrl-C ends the process, and git with it.
        interrupts: Default::default(),
        upgrade,
        test_dir: Some(test_dir),
        on_progress: &|name, done, total| downloads.advance(name, done, total),
        on_installed,
    };
    Project::open_installing(context.settings.clone(), &options, &mut context.console.sources.borrow_mut())
}
