//! `state`: looking at the records, and forgetting some.

use trueform_address::{InstanceAddress, Target};
use trueform_state::State;
use trueform_syntax::Diagnostic;

use super::{Context, Outcome};
use crate::{Status, flags};

pub(super) fn state(context: &Context, command: &flags::State) -> Outcome {
    let project = context.project()?;
    match command {
        flags::State::Storage(verb) => return super::storage::state(context, verb),
        flags::State::List { addresses } => {
            let instances = named(&project.read_state()?, addresses)?;
            context
                .console
                .data(&instances.iter().map(|instance| format!("{instance}\n")).collect::<String>());
        }
        flags::State::Rm { addresses, dry_run: true, .. } => {
            let instances = named(&project.read_state()?, addresses)?;
            context.console.say(
                &instances.iter().map(|instance| format!("Would remove {instance}\n")).collect::<String>(),
            );
        }
        flags::State::Rm { addresses, lock_timeout, .. } => {
            let removed = project.edit_state(*lock_timeout, |state| {
                let instances = named(state, addresses)?;
                instances.iter().for_each(|instance| state.release(instance));
                Ok(instances)
            })?;
            let lines: String = removed.iter().map(|instance| format!("Removed {instance}\n")).collect();
            context
                .console
                .say(&format!("{lines}Successfully removed {} resource instance(s).\n", removed.len()));
        }
    }
    Ok(Status::Done)
}

fn named(state: &State, addresses: &[Target]) -> Result<Vec<InstanceAddress>, Diagnostic> {
    if state.lineage.is_empty() && state.objects.is_empty() {
        return Err(Diagnostic::error(
            "No state file was found",
            "Apply first, or change to the right directory.",
        ));
    }
    state.instances(addresses).map_err(|detail| Diagnostic::error("Unknown resource", detail))
}
