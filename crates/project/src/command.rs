//! Runs a provisioner's command.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;
use trueform_engine::{Command, Interruption};
use trueform_os::{Group, Signal};

use crate::{Interrupts, Settings};

/// How often an interrupt is looked for, and how long a finished command's output may lag behind it.
const PAUSE: Duration = Duration::from_millis(50);

/// The error completes "The command ...".
pub(crate) async fn run(
    command: &Command,
    settings: &Settings,
    interrupts: &Interrupts,
    on_line: &dyn Fn(&str),
) -> Result<(), String> {
    let unstarted = |error: std::io::Error| format!("could not be started: {error}");
    let (program, arguments) = command.words.split_first().ok_or("is empty")?;
    let (reader, writer) = std::io::pipe().map_err(unstarted)?;
    let mut process = tokio::process::Command::new(program);
    process
        .args(arguments)
        .current_dir(settings.dir.join(command.dir.as_deref().unwrap_or_default()))
        .env_clear()
        .envs(&settings.env)
        .envs(command.env.iter().cloned())
        .stdin(Stdio::null())
        .stdout(writer.try_clone().map_err(unstarted)?)
        .stderr(writer);
    let (mut child, group) = Group::spawn(&mut process).map_err(unstarted)?;
    // It holds our own ends of the pipe.
    drop(process);
    let mut lines =
        BufReader::new(pipe::Receiver::from_owned_fd(reader.into()).map_err(unstarted)?).split(b'\n');
    let (mut is_open, mut ticks) = (true, tokio::time::interval(PAUSE));
    let status = loop {
        tokio::select! {
            line = lines.next_segment(), if is_open => match line {
                Ok(Some(line)) => on_line(String::from_utf8_lossy(&line).trim_end()),
                _ => is_open = false,
            },
            status = child.wait() => break status,
            _ = ticks.tick() => {
                if interrupts.level() != Interruption::None {
                    group.signal(Signal::TERM);
                }
            }
        }
    };
    if interrupts.level() == Interruption::None {
        group.release();
    }
    // Something that the command left running may hold the pipe open for ever.
    let rest = async {
        while let (true, Ok(Some(line))) = (is_open, lines.next_segment().await) {
            on_line(String::from_utf8_lossy(&line).trim_end());
        }
    };
    let _ = tokio::time::timeout(PAUSE, rest).await;
    match status {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("ended with {status}")),
        Err(error) => Err(format!("could not be waited for: {error}")),
    }
}
