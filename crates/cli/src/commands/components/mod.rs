//! `components` and `graph`: what is deployed, and whether it is live.

use clap::Subcommand;

use serde_json::json;
use trueform_engine::PlanOptions;
use trueform_plan::Goal;

use super::plan::selection;
use super::{Context, Outcome, Started};
use crate::{Status, flags};

pub(crate) type Observe = flags::Observe;

#[derive(Subcommand)]
pub(crate) enum Verb {}

pub(super) fn run(_context: &Context, verb: Verb) -> Outcome {
    match verb {}
}

pub(super) fn observe(context: &Context, flags: &flags::Observe) -> Outcome {
    let console = context.console;
    console.data_only.set(true);
    let mut reporter = context.reporter(&flags.walk)?;
    reporter.shows_only_delays = true;
    let Started { run, variables, .. } =
        context.start(context.project()?, &flags.walk, "OperationTypeRefresh", |_| true, &reporter)?;
    let options = PlanOptions {
        describe: true,
        selection: selection(&flags.walk),
        ..PlanOptions::new(Goal::RefreshOnly, variables)
    };
    let (plan, diagnostics) = run.plan(&options);
    let Some(plan) = plan else { return Err(diagnostics) };
    console.report(&diagnostics);
    reporter.result(&|| json!({ "steps": plan.steps() }));
    console.data_only.set(false);
    console.data(&match flags.json {
        true => format!("{:#}\n", plan.observation.to_json()),
        false => trueform_render::observation(&plan.observation, console.style()),
    });
    Ok(if plan.has_holes() { Status::Incomplete } else { Status::Done })
}
