//! Runs another program.

use std::future::pending;
use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

/// How long a finished program's output may lag behind it: what it left running may hold the pipes for ever.
const LAG: Duration = Duration::from_millis(200);
/// How long a program that was asked to end may take.
const GRACE: Duration = Duration::from_secs(5);
const LINES_QUOTED: usize = 10;

/// Kills the program and all that it started, unless it has ended by itself.
struct Group(Option<Pid>);

impl Group {
    fn signal(&self, signal: Signal) {
        let _ = self.0.map(|group| kill_process_group(group, signal));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// Its standard output. An error quotes the end of its standard error.
pub(crate) async fn output(command: &mut Command, input: &[u8]) -> Result<String, String> {
    watched(command, input, &|_| {}, pending()).await
}

/// The same, with each line of both streams passed to `on_line`. If `stop` gives a cause, the program is ended.
pub async fn watched(
    command: &mut Command,
    input: &[u8],
    on_line: &dyn Fn(&str),
    stop: impl Future<Output = String>,
) -> Result<String, String> {
    let name = command.as_std().get_program().to_string_lossy().into_owned();
    // In a group of its own, Ctrl-C does not reach it, so it can finish what it is doing.
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            format!("the program {name} could not be started: install it, or put it on PATH")
        }
        _ => format!("the program {name} could not be started: {error}"),
    })?;
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (mut out, mut errors) = (String::new(), String::new());
    let ending = {
        let feed = async move {
            if let Some(mut stdin) = stdin {
                let _ = stdin.write_all(input).await;
            }
        };
        let streams =
            async { tokio::join!(feed, copy(stdout, &mut out, on_line), copy(stderr, &mut errors, on_line)) };
        let ended = async {
            tokio::select! {
                status = child.wait() => status.map_err(|error| error.to_string()),
                cause = stop => {
                    group.signal(Signal::TERM);
                    let _ = timeout(GRACE, child.wait()).await;
                    Err(cause)
                }
            }
        };
        tokio::pin!(streams, ended);
        tokio::select! {
            _ = &mut streams => ended.await,
            ending = &mut ended => {
                tokio::select! { biased; _ = streams => {}, () = sleep(LAG) => {} }
                ending
            }
        }
    };
    let status = ending?;
    group.0 = None;
    if status.success() {
        return Ok(out);
    }
    let lines: Vec<_> = errors.lines().filter(|line| !line.trim().is_empty()).collect();
    match lines[lines.len().saturating_sub(LINES_QUOTED)..].join("\n") {
        last if last.is_empty() => Err(format!("{name} ended with {status}")),
        last => Err(format!("{name} ended with {status}: {last}")),
    }
}

async fn copy(stream: Option<impl AsyncRead + Unpin>, text: &mut String, on_line: &dyn Fn(&str)) {
    let Some(mut lines) = stream.map(|stream| BufReader::new(stream).split(b'\n')) else { return };
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        on_line(line.trim_end());
        text.push_str(&line);
        text.push('\n');
    }
}
