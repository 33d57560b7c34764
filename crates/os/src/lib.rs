//! Child processes that end with us.
//!
//! Internal to trueform: no stable API.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process_group};
use tokio::process::{Child, Command};

/// Reads the program's id, and then a line that releases it. If its input ends first, as it does when we die, it
/// kills its group. Before that it kills the program's descendants, since some, such as `timeout`, leave the group.
const GUARD: &str = r#"
trap '' HUP INT TERM TSTP TTIN TTOU
end() {
  kill -s STOP "$1"
  for list in /proc/"$1"/task/*/children; do
    children=; read -r children <"$list"
    for child in $children; do end "$child"; done
  done
  kill -s KILL "$1"
}
read -r program && { read -r _ && exit; end "$program"; }
kill -s KILL 0"#;

/// A program and all that it starts, in a process group of their own, which Ctrl-C does not reach.
///
/// Unless it is released, the group is killed when this is dropped, and when this process dies in whatever way.
/// Otherwise the next run, which gets the lock at once, would run the same command beside it.
pub struct Group {
    id: Option<Pid>,
    /// `None` on a system without a shell, where only a drop ends the group.
    guard: Option<std::process::Child>,
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let mut guard = std::process::Command::new("/bin/sh");
        guard
            .args(["-c", GUARD])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let guard = guard.process_group(0).spawn().ok();
        let mut group = Self { id: guard.as_ref().map(Pid::from_child), guard };
        let child = command.process_group(Pid::as_raw(group.id)).spawn()?;
        group.id = group.id.or_else(|| Pid::from_raw(child.id()?.try_into().ok()?));
        child.id().iter().for_each(|id| group.tell_guard(id));
        Ok((child, group))
    }

    fn tell_guard(&mut self, line: impl std::fmt::Display) {
        if let Some(input) = self.guard.as_mut().and_then(|guard| guard.stdin.as_mut()) {
            let _ = writeln!(input, "{line}");
        }
    }

    pub fn signal(&self, signal: Signal) {
        let _ = self.id.map(|group| kill_process_group(group, signal));
    }

    /// Once the program has ended by itself. What it has left running, such as a daemon, was meant to stay.
    pub fn release(mut self) {
        self.id = None;
        self.tell_guard("");
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Waiting closes the guard's input. It must not be stopped, as the program may have made it.
        self.signal(if self.guard.is_some() { Signal::CONT } else { Signal::KILL });
        self.guard.iter_mut().for_each(|guard| drop(guard.wait()));
    }
}
