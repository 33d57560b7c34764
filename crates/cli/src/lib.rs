//! The command line: arguments in, text and an exit status out.
//!
//! Internal to trueform: no stable API.

mod allocator;
mod arguments;
mod commands;
mod common_flags;
mod console;
mod downloads;
mod flags;
mod logs;
mod prompt;
mod reporter;
mod signals;
mod words;

use std::process::ExitCode;

pub use allocator::Allocator;
pub use commands::controller::{Controller, ControllerFlags};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Done = 0,
    Error = 1,
    /// Only with `-detailed-exitcode`.
    Changes = 2,
    /// Holes remain.
    Incomplete = 3,
}

/// Runs the command that the process's arguments name.
pub fn main(controller: Option<Controller>) -> ExitCode {
    let env = trueform_os::Env::inherited(".");
    trueform_yaml::hide_panics();
    logs::start(&env);
    let run = move || match arguments::parse(std::env::args_os().collect(), &env) {
        Ok(invocation) => commands::run(invocation, controller),
        Err(status) => status,
    };
    let status = match trueform_os::runtime::run_thread().and_then(|thread| thread.spawn(run)) {
        Ok(thread) => thread.join().unwrap_or(Status::Error),
        Err(error) => {
            eprintln!(
                "Error: trueform cannot start its threads: {error}. Raise the limits on memory and processes."
            );
            Status::Error
        }
    };
    ExitCode::from(status as u8)
}
