//! The showcase beside HashiCorp's null provider: size, start-up, and the cost of a call. Needs Linux.

mod client;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use self::client::{Call, Client, field};
use crate::tools::Tools;

const STARTS: usize = 41;
const ROUNDS: usize = 3000;
const SHOWCASE: &str = "terraform-provider-showcase";
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
/// Go providers are twice as fast without their logs, which is how trueform runs them.
const LOG_LEVELS: [&str; 5] =
    ["TF_LOG_PROVIDER", "TF_LOG_PROVIDER_NULL", "TF_LOG_SDK", "TF_LOG_SDK_FRAMEWORK", "TF_LOG_SDK_PROTO"];

struct Subject {
    executable: PathBuf,
    type_name: &'static str,
    service: &'static str,
    configure: &'static str,
}

pub fn run(tools: &Tools, args: &[String]) -> Result<()> {
    ensure!(args.is_empty(), "this benchmark takes no arguments");
    let scratch = tempfile::tempdir_in("/tmp")?;
    let certificate = certificate(tools, scratch.path())?;
    let subjects = [
        Subject {
            executable: build_showcase()?,
            type_name: "showcase_marker",
            service: "tfplugin6",
            configure: "ConfigureProvider",
        },
        Subject {
            executable: null_provider(tools)?,
            type_name: "null_resource",
            service: "tfplugin5",
            configure: "Configure",
        },
    ];
    let mut columns = Vec::new();
    for subject in &subjects {
        let (wall, cpu) = subject.call_cost(scratch.path())?;
        columns.push([
            fs::metadata(&subject.executable)?.len() as f64 / 1e6,
            subject.start_up(scratch.path(), &certificate)?.as_secs_f64() * 1e3,
            subject.start_up(scratch.path(), "")?.as_secs_f64() * 1e3,
            wall.as_secs_f64() * 1e6,
            cpu.as_secs_f64() * 1e6,
        ]);
    }
    println!("| | Showcase | null | Ratio |\n|---|---|---|---|");
    let rows = [
        "Executable, MB",
        "Start-up with TLS, ms",
        "Start-up without, ms",
        "Time per call, µs",
        "Provider's CPU per call, µs",
    ];
    for (row, (ours, theirs)) in rows.iter().zip(columns[0].iter().zip(columns[1])) {
        println!("| {row} | {ours:.1} | {theirs:.1} | {:.2} |", ours / theirs);
    }
    Ok(())
}

pub(super) fn build_showcase() -> Result<PathBuf> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args([
        "build",
        "--release",
        "--package",
        "trueform-showcase",
        "--example",
        SHOWCASE,
        "--message-format=json-render-diagnostics",
    ]);
    // As in the projects that `provider new` makes.
    cargo.args(["--config", "profile.release.package.trueform-showcase.strip=true"]);
    // Build scripts that watch what `cargo run` says about this program would run again.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_MANIFEST_") || name.starts_with("CARGO_PKG_"))
    {
        cargo.env_remove(name);
    }
    let output = cargo.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the showcase does not build");
    let messages = String::from_utf8(output.stdout)?;
    let path = messages.rsplit_once("\"executable\":\"").and_then(|(_, rest)| rest.split('"').next());
    Ok(path.context("cargo named no executable")?.into())
}

fn null_provider(tools: &Tools) -> Result<PathBuf> {
    let first = |dir: PathBuf, start: &str| {
        let found = fs::read_dir(&dir)?
            .flatten()
            .find(|entry| entry.file_name().to_string_lossy().starts_with(start));
        found.map(|entry| entry.path()).with_context(|| format!("{} lacks the null provider", dir.display()))
    };
    let version = first(tools.prefix().join("plugins/registry.terraform.io/hashicorp/null"), "")?;
    first(first(version, "linux")?, "terraform-provider-")
}

/// One of the kind that the peers present.
fn certificate(tools: &Tools, dir: &Path) -> Result<String> {
    let mut openssl = Command::new(tools.program("openssl"));
    openssl.args(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-521 -nodes -subj /CN=localhost -keyout key"
            .split(' '),
    );
    let output = openssl.current_dir(dir).output().context("cannot run openssl")?;
    ensure!(output.status.success(), "openssl made no certificate");
    Ok(String::from_utf8(output.stdout)?)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

impl Subject {
    /// Returns once it has printed its handshake, with the socket in that.
    fn start(&self, dir: &Path, certificate: &str) -> Result<(Process, String)> {
        let mut command = Command::new(&self.executable);
        command.env_clear().envs(LOG_LEVELS.map(|name| (name, "off"))).env("PLUGIN_UNIX_SOCKET_DIR", dir);
        command
            .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
            .env("PLUGIN_PROTOCOL_VERSIONS", "6,5")
            .env("PLUGIN_CLIENT_CERT", certificate);
        let mut process = Process(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
        let mut line = String::new();
        BufReader::new(process.0.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        Ok((process, line.split('|').nth(3).context("no handshake")?.into()))
    }

    fn start_up(&self, dir: &Path, certificate: &str) -> Result<Duration> {
        let once = |_| {
            let started = Instant::now();
            self.start(dir, certificate).map(|_running| started.elapsed())
        };
        Ok(median((0..STARTS).map(once).collect::<Result<_>>()?))
    }

    /// The wall time and the CPU time of one call, over rounds of plan, apply and read.
    fn call_cost(&self, dir: &Path) -> Result<(Duration, Duration)> {
        let (process, socket) = self.start(dir, "")?;
        let mut client = Client::connect(&socket)?;
        let call = |method: &str, fields: &[Vec<u8>]| {
            Call::new(&format!("/{}.Provider/{method}", self.service), &fields.concat())
        };
        let value = |number, msgpack: &[u8]| field(number, &field(1, msgpack));
        let object = |number, id: &[u8]| {
            value(number, &[b"\x82\xa2id", id, b"\xa8triggers\x81\xa3key\xa5value"].concat())
        };
        let (name, null, unknown) = (field(1, self.type_name.as_bytes()), b"\xc0", b"\xd4\0\0");
        ensure!(
            client.call(&call(self.configure, &[value(2, b"\x80")]))?.is_empty(),
            "the provider refuses its configuration"
        );
        let round = [
            call("PlanResourceChange", &[name.clone(), value(2, null), object(3, null), object(4, null)]),
            call("ApplyResourceChange", &[name.clone(), value(2, null), object(3, unknown), object(4, null)]),
            call("ReadResource", &[name, object(2, b"\xa11")]),
        ];
        for call in &round {
            let reply = client.call(call)?;
            let is_only_a_state = reply.first() == Some(&0x0a)
                && reply.get(1).map(|length| usize::from(*length) + 2) == Some(reply.len());
            ensure!(is_only_a_state, "a call went wrong: {}", String::from_utf8_lossy(&reply));
        }
        let (before, mut times) = (process.cpu_time()?, Vec::new());
        for _ in 0..ROUNDS {
            let started = Instant::now();
            round.iter().try_for_each(|call| client.call(call).map(drop))?;
            times.push(started.elapsed());
        }
        Ok((
            median(times) / round.len() as u32,
            (process.cpu_time()? - before) / (ROUNDS * round.len()) as u32,
        ))
    }
}

struct Process(Child);

impl Process {
    fn cpu_time(&self) -> Result<Duration> {
        let mut total = Duration::ZERO;
        for thread in fs::read_dir(format!("/proc/{}/task", self.0.id()))? {
            let statistics = fs::read_to_string(thread?.path().join("schedstat"))?;
            total += Duration::from_nanos(statistics.split(' ').next().unwrap_or_default().parse()?);
        }
        Ok(total)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}
