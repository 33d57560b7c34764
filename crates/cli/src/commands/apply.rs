//! `apply` and `destroy`.

use std::path::Path;

use serde_json::json;
use trueform_plan::{Goal, Plan, SavedPlan};
use trueform_project::{Assignment, Project, Rounds, Run, Verdict};
use trueform_render::Tone;
use trueform_syntax::Diagnostic;

use super::{Context, Outcome, Started, plan};
use crate::reporter::Reporter;
use crate::{Status, flags, prompt};

const OPERATION: &str = "OperationTypeApply";

pub(super) fn apply(context: &Context, flags: &flags::Apply) -> Outcome {
    let reporter = context.reporter(&flags.walk)?;
    if let Some(path) = &flags.plan {
        return apply_saved(context, flags, path, &reporter);
    }
    let project = context.project()?;
    let goal = plan::goal(&flags.planning, &project)?;
    let Started { run, variables, interrupts } =
        context.start(project, &flags.walk, OPERATION, |_| true, &reporter)?;
    let mut approve = |plan: &Plan, warnings| {
        plan::show(context, plan, warnings);
        let question = match goal {
            Goal::Destroy => {
                "\nDo you really want to destroy all resources?\n  There is no undo. Only 'yes' will be accepted to confirm.\n"
            }
            _ => "\nDo you want to perform these actions?\n  Only 'yes' will be accepted to approve.\n",
        };
        let is_refused = flags.planning.strict && plan.has_holes();
        let is_confirmed = || {
            context.may_ask(&flags.walk)
                && prompt::ask(context.console, question, false, &interrupts)
                    .is_some_and(|it| it.trim() == "yes")
        };
        flags.auto_approve || !plan.has_changes() || (!is_refused && is_confirmed())
    };
    let rounds =
        Rounds { strict: flags.planning.strict, limit: flags.max_iterations.get(), approve: &mut approve };
    conclude(
        context,
        &run,
        goal,
        run.apply_in_rounds(plan::options(goal, &flags.planning, &flags.walk, variables), rounds),
        &reporter,
    )
}

fn read_plan(path: &Path) -> Result<SavedPlan, Diagnostic> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string());
    let saved = bytes.and_then(|bytes| SavedPlan::decode(&bytes).map_err(|error| error.to_string()));
    saved.map_err(|cause| {
        Diagnostic::error(
            "Failed to load the plan file",
            format!("{} cannot be used: {cause}.", path.display()),
        )
    })
}

fn apply_saved(context: &Context, flags: &flags::Apply, path: &Path, reporter: &Reporter) -> Outcome {
    let (saved, planning) = (read_plan(path)?, &flags.planning);
    let selects =
        !flags.walk.target.is_empty() || !flags.walk.exclude.is_empty() || !planning.replace.is_empty();
    if selects
        || (planning.destroy && saved.plan.goal != Goal::Destroy)
        || (planning.refresh_only && saved.plan.goal != Goal::RefreshOnly)
    {
        return Err(Diagnostic::error(
            "Planning options with a saved plan",
            "A saved plan does what it shows. Give them to `plan`.",
        )
        .into());
    }
    let project = Project::from_snapshot(
        context.settings.clone(),
        &saved.configuration,
        &mut context.console.sources.borrow_mut(),
    )?;
    let Started { run, variables, .. } =
        context.start(project, &flags.walk, OPERATION, |variable| variable.ephemeral, reporter)?;
    for name in context
        .assignments
        .iter()
        .filter_map(|it| if let Assignment::Text(name, _) = it { Some(&**name) } else { None })
    {
        if saved
            .plan
            .variables
            .get(name)
            .zip(variables.get(name))
            .is_some_and(|(planned, given)| !planned.same(given))
        {
            let detail = format!(
                "The plan was made with another value for {name:?}. Leave the flag out, or plan again."
            );
            return Err(Diagnostic::error("Mismatch between input and plan variable value", detail).into());
        }
    }
    run.check_current(&saved)?;
    conclude(
        context,
        &run,
        saved.plan.goal,
        run.apply_saved(&saved.plan, &variables, planning.strict || saved.strict),
        reporter,
    )
}

fn conclude(
    context: &Context,
    run: &Run,
    goal: Goal,
    outcome: trueform_project::Outcome,
    reporter: &Reporter,
) -> Outcome {
    let (console, style) = (context.console, context.console.style());
    let is_complete = outcome.verdict == Verdict::Complete;
    reporter.result(&|| json!({ "converged": is_complete, "iterations": outcome.rounds, "steps": outcome.steps, "outputs": outcome.outputs() }));
    console.say(&trueform_render::holes(&outcome.observation, style));
    match outcome.verdict {
        Verdict::Failed => return Err(outcome.diagnostics),
        Verdict::Declined => {
            return Err(Diagnostic::error(
                "Apply cancelled",
                "The plan was not approved. Answer 'yes', or give -auto-approve.",
            )
            .into());
        }
        Verdict::Refused => {
            console.say("\nThe plan was not applied, because -strict allows no change while anything is not observed.\n");
            return Ok(Status::Incomplete);
        }
        Verdict::Complete | Verdict::Incomplete => console.report(&outcome.diagnostics),
    }
    if !outcome.remaining.is_empty() {
        let lines: String = outcome
            .remaining
            .iter()
            .map(|step| format!("  # {}: {}\n", step.id, step.reason.as_deref().unwrap_or_default()))
            .collect();
        console.say(&format!("\n{}\n\n{lines}", style.paint(Tone::Yellow, "Left for a later apply:")));
    }
    console.say(&trueform_render::apply_summary(goal, outcome.totals, is_complete, style));
    let outputs = run.with_state(|state| trueform_render::outputs(&state.outputs));
    if !outputs.is_empty() {
        console.say(&format!("\n{}\n\n{outputs}", style.paint(Tone::Green, "Outputs:")));
    }
    Ok(if is_complete { Status::Done } else { Status::Incomplete })
}
