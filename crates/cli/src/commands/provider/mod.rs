//! `provider`: the verbs for authors of providers.

use clap::Subcommand;

use super::{Context, Outcome};

#[derive(Subcommand)]
pub(crate) enum Verb {}

pub(super) fn run(_context: &Context, verb: Verb) -> Outcome {
    match verb {}
}
