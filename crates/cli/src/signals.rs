//! Ctrl-C and its kin. The first asks the run to stop; the second stops waiting for it.

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use trueform_engine::Interruption;
use trueform_project::Interrupts;

use crate::console::to_stderr;

pub(crate) fn watch() -> Interrupts {
    let interrupts = Interrupts::default();
    let shared = interrupts.clone();
    // Under nohup a hang-up is ignored, and must stay so.
    let hang_up = std::io::IsTerminal::is_terminal(&std::io::stdout()).then_some(SIGHUP);
    // Without a handler the signal ends the process, and the last snapshot stands.
    if let Ok(mut signals) = Signals::new([SIGINT, SIGTERM].into_iter().chain(hang_up)) {
        std::thread::spawn(move || {
            for (count, _) in signals.forever().enumerate() {
                match shared.raise() {
                    Interruption::Stop => to_stderr(
                        "\nInterrupt received. Finishing what is under way; interrupt again to stop waiting.\n",
                    ),
                    _ if count < 2 => to_stderr("\nInterrupted again. Saving what is known.\n"),
                    _ => std::process::exit(1),
                }
            }
        });
    }
    interrupts
}
