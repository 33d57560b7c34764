//! One timed run of an engine, in an environment that holds nothing of the developer's.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, bail};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use wait4::Wait4;

use crate::tools::Tools;

/// Linux gives a process's own time in these units.
pub const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    /// With its providers'.
    pub cpu: f64,
    pub own_cpu: f64,
    /// Of the largest single process.
    pub megabytes: f64,
}

#[derive(Clone, Copy)]
pub struct Place<'p> {
    pub dir: &'p Path,
    /// For the caches, and the CLI configuration that [`Self::install_from`] writes.
    pub home: &'p Path,
    /// Empty without an emulator.
    pub aws_endpoint: &'p str,
}

/// A method of `provider_installation`.
pub fn mirror(tools: &Tools) -> String {
    format!("filesystem_mirror {{ path = {:?} }}", tools.prefix().join("plugins"))
}

/// What keeps providers from every real cloud.
pub fn cloud_env(aws_endpoint: &str) -> [(&str, &str); 8] {
    [
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ENDPOINT_URL", aws_endpoint),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("GOOGLE_OAUTH_ACCESS_TOKEN", "test"),
        // Whatever a real configuration asks of a real cloud goes to the emulator, which refuses it.
        ("HTTPS_PROXY", aws_endpoint),
        ("CHECKPOINT_DISABLE", "1"),
    ]
}

impl Place<'_> {
    pub fn install_from(&self, methods: &str) -> Result<()> {
        Ok(fs::write(self.home.join("cli.tfrc"), format!("provider_installation {{\n{methods}\n}}"))?)
    }

    /// Fails unless it exits with `status`.
    pub fn measure(&self, program: &Path, line: &str, status: i32) -> Result<Cost> {
        let mut command = Command::new(program);
        command.args(line.split(' ')).current_dir(self.dir).env_clear();
        command.env("HOME", self.home).env("TF_CLI_CONFIG_FILE", self.home.join("cli.tfrc"));
        command.envs(cloud_env(self.aws_endpoint)).envs([("TF_INPUT", "0"), ("PATH", "/usr/bin:/bin")]);
        let log = self.home.join("log");
        let (file, started) = (File::create(&log)?, Instant::now());
        let child = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).spawn()?;
        waitid(WaitId::Pid(Pid::from_child(&child)), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)?;
        let wall = started.elapsed().as_secs_f64();
        // Until it is reaped, a process still shows its own time apart from its children's.
        let statistics = fs::read_to_string(format!("/proc/{}/stat", child.id()))?;
        let ticks = statistics.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        let own_cpu = ticks.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / TICKS_PER_SECOND;
        let ended = child.wait4()?;
        if ended.status.code() != Some(status) {
            let log = fs::read_to_string(log)?;
            let end = &log[log.floor_char_boundary(log.len().saturating_sub(2000))..];
            bail!("{} {line}: {}\n{end}", program.display(), ended.status);
        }
        let cpu = (ended.rusage.utime + ended.rusage.stime).as_secs_f64();
        Ok(Cost { wall, cpu, own_cpu, megabytes: ended.rusage.maxrss as f64 / f64::from(1 << 20) })
    }
}
