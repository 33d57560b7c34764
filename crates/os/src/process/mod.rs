//! Other programs. None outlives the run that started it, and each can ask the user a question.

mod tree;

use std::ffi::OsStr;
use std::future::pending;
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
pub use std::os::unix::process::parent_id;
use std::path::Path;
use std::process::{Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
pub use tokio::process::{Child, ChildStdout};
use tokio::time::{sleep, timeout};
pub use tree::{Terminal, Tree};

use crate::{Env, Result, runtime};

/// The words before a line that the shell is to run.
pub const SHELL: [&str; 2] = ["/bin/sh", "-c"];
/// How long a finished program's output may lag behind it: what it left running may hold the pipes for ever.
const LAG: Duration = Duration::from_millis(200);
/// How long a program that was asked to end may take.
const GRACE: Duration = Duration::from_secs(5);
const LINES_QUOTED: usize = 10;

/// A program that is yet to be started. No argument passes through a shell.
pub struct Program {
    command: Command,
    name: String,
    terminal: Terminal,
    /// `None` for the command's own: a file, or else our standard input.
    input: Option<Vec<u8>>,
    errors: Errors,
}

/// What becomes of a program's standard error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Errors {
    Kept,
    /// Also passed on to ours as it comes, since it may hold a question.
    Shown,
    /// Into its standard output, in the order of writing.
    Merged,
}

static IS_UNATTENDED: AtomicBool = AtomicBool::new(false);

/// From now on, [`Errors::Shown`] are only kept. It is for a server, whose standard error is a log that others read.
pub fn show_no_errors() {
    IS_UNATTENDED.store(true, Ordering::Relaxed);
}

impl Program {
    /// It gets `env`'s directory and variables, and is looked for on that `PATH`.
    pub fn new(program: impl AsRef<OsStr>, env: &Env) -> Self {
        let mut command = Command::new(&program);
        command.current_dir(&env.dir).env_clear().envs(&env.vars);
        let name = program.as_ref().to_string_lossy().into_owned();
        Self { command, name, terminal: Terminal::Shared, input: Some(Vec::new()), errors: Errors::Kept }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn vars(mut self, vars: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        self.command.envs(vars);
        self
    }

    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.command.current_dir(dir);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    pub fn input_from(mut self, file: std::fs::File) -> Self {
        self.command.stdin(file);
        Self { input: None, ..self }
    }

    /// It reads our own standard input.
    pub fn interactive(self) -> Self {
        Self { input: None, ..self }
    }

    pub fn errors(self, errors: Errors) -> Self {
        Self { errors, ..self }
    }

    pub fn terminal(self, terminal: Terminal) -> Self {
        Self { terminal, ..self }
    }

    /// Runs it to its end, whatever its status. Blocks.
    pub fn output(self) -> Result<Output> {
        runtime::block_on(self.run(|_| {}, pending()))
    }

    /// The standard output of a run that succeeds. Otherwise the error quotes the end of its standard error.
    pub async fn text(self, on_line: impl Fn(&str), stop: impl Future<Output = String>) -> Result<String> {
        let name = self.name.clone();
        let Output { status, stdout, stderr } = self.run(on_line, stop).await?;
        if status.success() {
            return Ok(String::from_utf8_lossy(&stdout).into_owned());
        }
        let errors = String::from_utf8_lossy(&stderr);
        let lines = Vec::from_iter(errors.lines().filter(|line| !line.trim().is_empty()));
        match lines[lines.len().saturating_sub(LINES_QUOTED)..].join("\n") {
            last if last.is_empty() => Err(format!("{name} ended with {status}").into()),
            last => Err(format!("{name} ended with {status}: {last}").into()),
        }
    }

    /// Passes each line of both streams to `on_line`. If `stop` gives a cause, the program is ended, and that
    /// is the error.
    pub async fn run(mut self, on_line: impl Fn(&str), stop: impl Future<Output = String>) -> Result<Output> {
        let (reader, writer) = io::pipe()?;
        if let Some(input) = &self.input {
            self.command.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
        }
        let stderr = if self.errors == Errors::Merged { writer.try_clone()?.into() } else { Stdio::piped() };
        self.command.stdout(writer).stderr(stderr);
        let (mut child, mut tree) = self.start().await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                format!("the program {} could not be started: install it, or put it on PATH", self.name)
            }
            _ => format!("the program {} could not be started: {error}", self.name),
        })?;
        // It holds our own end of the pipe.
        drop(self.command);
        let stdout = ChildStdout::from_std(OwnedFd::from(reader).into())?;
        let (stdin, stderr) = (child.stdin.take(), child.stderr.take());
        let (mut out, mut errors) = (Vec::new(), Vec::new());
        let status = {
            let feed = async move {
                if let Some((mut stdin, input)) = stdin.zip(self.input) {
                    let _ = stdin.write_all(&input).await;
                }
            };
            let copy_out = copy(Some(stdout), &mut out, false, &on_line);
            let is_shown = self.errors == Errors::Shown && !IS_UNATTENDED.load(Ordering::Relaxed);
            let copy_errors = copy(stderr, &mut errors, is_shown, &on_line);
            let streams = async { tokio::join!(feed, copy_out, copy_errors) };
            let ended = async {
                tokio::select! {
                    status = child.wait() => status.map_err(|error| error.to_string()),
                    cause = stop => {
                        tree.terminate();
                        let _ = timeout(GRACE, child.wait()).await;
                        Err(cause)
                    }
                }
            };
            tokio::pin!(streams, ended);
            tokio::select! {
                _ = &mut streams => ended.await,
                status = &mut ended => {
                    tokio::select! { biased; _ = streams => {}, () = sleep(LAG) => {} }
                    status
                }
            }
        }?;
        tree.release();
        tracing::debug!("{} ended with {status}", self.name);
        Ok(Output { status, stdout: out, stderr: errors })
    }

    /// Starts a server with these standard output and error. It runs until its tree is dropped. On Linux it also
    /// dies with the thread that starts it, so one that is to outlive that is started within [`runtime::spawn`].
    pub async fn serve(mut self, stdout: Stdio, stderr: Stdio) -> io::Result<(Child, Tree)> {
        self.command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
        #[cfg(target_os = "linux")]
        tree::die_with_this_thread(&mut self.command);
        self.start().await
    }

    async fn start(&mut self) -> io::Result<(Child, Tree)> {
        // Its arguments may hold secrets.
        tracing::debug!("starting {}", self.name);
        let mut tree = Tree::prepare(&mut self.command, self.terminal);
        // A file that was just written stays busy while a child forked meanwhile has yet to exec.
        let mut attempts = 0..20;
        let child = loop {
            match self.command.spawn() {
                Err(error) if error.kind() == ErrorKind::ExecutableFileBusy && attempts.next().is_some() => {
                    sleep(Duration::from_millis(25)).await;
                }
                outcome => break outcome?,
            }
        };
        tree.adopt(&child);
        Ok((child, tree))
    }
}

async fn copy(
    stream: Option<impl AsyncRead + Unpin>,
    kept: &mut Vec<u8>,
    is_shown: bool,
    on_line: impl Fn(&str),
) {
    let Some(mut stream) = stream else { return };
    let tell = |line: &[u8]| on_line(String::from_utf8_lossy(line).trim_end());
    let mut told = 0;
    while let Ok(length @ 1..) = stream.read_buf(kept).await {
        let start = kept.len() - length;
        if is_shown {
            let _ = io::stderr().write_all(&kept[start..]);
        }
        for end in (start..kept.len()).filter(|at| kept[*at] == b'\n') {
            tell(&kept[told..end]);
            told = end + 1;
        }
    }
    if told < kept.len() {
        tell(&kept[told..]);
    }
}
