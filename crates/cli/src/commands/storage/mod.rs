//! The verbs that concern where the state is kept.

use clap::Subcommand;

use super::{Context, Outcome};
use crate::flags::Switch;

#[derive(Subcommand)]
pub(crate) enum Verb {}

pub(super) fn run(_context: &Context, verb: Verb) -> Outcome {
    match verb {}
}

/// Those of `state`.
#[derive(Subcommand)]
pub(crate) enum StateVerb {}

pub(super) fn state(_context: &Context, verb: &StateVerb) -> Outcome {
    match *verb {}
}

/// What `init` takes for the backend.
#[derive(clap::Args)]
pub(crate) struct InitFlags {
    /// With false, do not look at the state
    #[arg(long, switch = true)]
    pub backend: bool,
    /// Accepted for wrappers: init asks nothing
    #[arg(long, switch = true)]
    pub input: bool,
    /// Accepted for wrappers: the local backend has nothing to reconfigure
    #[arg(long)]
    pub reconfigure: bool,
}

/// The backend's part of `init`. Returns the state, whose providers are then installed.
pub(super) fn init(
    _context: &Context,
    project: &mut trueform_project::Project,
    flags: &InitFlags,
) -> Result<trueform_state::State, trueform_syntax::Diagnostics> {
    Ok(if flags.backend { project.read_state()? } else { Default::default() })
}
