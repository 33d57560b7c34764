//! The command line: arguments in, text and an exit status out.
//!
//! Internal to trueform: no stable API.

mod allocator;
mod arguments;
mod commands;
mod console;
mod downloads;
mod flags;
mod prompt;
mod reporter;
mod signals;

use std::process::ExitCode;

pub use allocator::Allocator;

/// Deeply nested values recurse. The pages are touched only if they are needed.
const STACK_SIZE: usize = 256 << 20;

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
pub fn main() -> ExitCode {
    let run = || match arguments::parse(std::env::args_os().collect()) {
        Ok(invocation) => commands::run(invocation),
        Err(status) => status,
    };
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(run);
    ExitCode::from(thread.map_or_else(|_| run(), |thread| thread.join().unwrap_or(Status::Error)) as u8)
}
