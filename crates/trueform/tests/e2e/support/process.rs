//! Child processes that can be watched while they run, and that never outlive their test.

use std::fmt;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tempfile::NamedTempFile;

/// Only turns a hang into a failure. Nothing that works comes near it.
const PATIENCE: Duration = Duration::from_secs(240);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Returns false if the condition is never met.
#[must_use]
fn wait_until(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(POLL_INTERVAL);
    }
    true
}

pub struct Running {
    command: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// Starts `command` as a shell starts a job: in its own process group, with its input open.
    pub fn job(command: &mut Command) -> Self {
        Self::start(command.stdin(Stdio::piped()).process_group(0))
    }

    pub fn start(command: &mut Command) -> Self {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let text = Vec::from_iter(words.map(|word| word.to_string_lossy())).join(" ");
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let child = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot run {text}: {error}"));
        Self { command: text, child, stdout, stderr }
    }

    /// Fails if the process ends first.
    #[track_caller]
    pub fn wait_for(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let mut is_met = false;
        let _ = wait_until(|| {
            let has_ended = self.child.try_wait().unwrap().is_some();
            is_met = condition(self);
            is_met || has_ended
        });
        assert!(is_met, "waited in vain for {what}: {}", self.end());
    }

    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        self.wait_for(text, |this| {
            [&this.stdout, &this.stderr].into_iter().any(|file| read(file).contains(text))
        });
    }

    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    /// To the process alone.
    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn answer(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Signals a whole job, as a terminal does.
    pub fn press_ctrl_c(&self) {
        kill_process_group(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    /// As `kill -9` does: the process alone, with no chance to tidy up.
    pub fn kill(mut self) -> Ended {
        self.end()
    }

    /// A process that hangs is killed, which its status shows.
    pub fn finish(mut self) -> Ended {
        let _ = wait_until(|| self.child.try_wait().unwrap().is_some());
        self.end()
    }

    fn end(&mut self) -> Ended {
        self.child.kill().unwrap();
        let status = self.child.wait().unwrap();
        Ended {
            command: self.command.clone(),
            status,
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // A test that fails halfway must not leave a peer's providers running.
        if thread::panicking() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

pub struct Ended {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    /// Runs `command` with no input.
    pub fn run(command: &mut Command) -> Self {
        Running::start(command.stdin(Stdio::null())).finish()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.status.code() == Some(code), "expected exit status {code} from {self}");
        self
    }

    /// Looks in both streams, wherever their lines were wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.mentions(text), "expected {text:?} from {self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.mentions(text), "did not expect {text:?} from {self}");
        self
    }

    pub fn mentions(&self, text: &str) -> bool {
        let words = [&self.stdout, &self.stderr].into_iter().flat_map(|stream| stream.split_whitespace());
        Vec::from_iter(words).join(" ").contains(text)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("expected JSON ({error}) from {self}"))
    }
}

impl fmt::Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ({})\n{}{}", self.command, self.status, self.stdout, self.stderr)
    }
}
