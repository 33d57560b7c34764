//! Two replicas of the controller with many resources, beside a loop of `tofu plan` over the same directories.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::mock::Server;
use super::timed::{Place, TICKS_PER_SECOND, cloud_env, mirror};
use crate::interrupt::Interrupt;
use crate::servers::Servers;
use crate::tools::Tools;

const PASSES: usize = 20;
const REPLICAS: usize = 2;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);

const USAGE: &str = "usage: cargo xtask bench controller aws|null|restapi:N [BINARY]";
const RESTAPI: &str = r#"
provider "restapi" {
  uri                  = "URL"
  write_returns_object = true
}
resource "restapi_object" "r" {
  count             = 10
  path              = "/objects"
  data              = jsonencode({ name = "NAME-${count.index}" })
  ignore_changes_to = ["id"]
}
"#;
const NULL: &str = r#"
resource "null_resource" "r" {
  count    = 10
  triggers = { name = "NAME-${count.index}" }
}
"#;
const AWS: &str = r#"
resource "aws_iam_group" "r" {
  count = 10
  name  = "NAME-${count.index}"
}
"#;

struct Bench<'b> {
    tools: &'b Tools,
    servers: &'b Servers,
    interrupt: &'b Interrupt,
    dir: &'b Path,
    resources: usize,
}

struct Replica {
    process: Child,
    log: PathBuf,
}

/// Of one pass, in seconds and in megabytes for the largest replica.
struct Pass {
    wall: f64,
    cpu: f64,
    /// With its providers.
    peak: f64,
    /// Alone, afterwards.
    resident: f64,
}

impl Drop for Replica {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn about(process: impl std::fmt::Display, file: &str) -> String {
    fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default()
}

fn megabytes(text: &str, field: &str) -> f64 {
    let kilobytes =
        text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
    kilobytes.unwrap_or(0.0) / 1024.0
}

impl Replica {
    fn resident(&self) -> f64 {
        megabytes(&about(self.process.id(), "status"), "VmRSS:")
    }

    /// Its providers share the pages of their executable, so only their own are added.
    fn with_children(&self) -> f64 {
        let id = self.process.id();
        let threads = fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
        let children = Vec::from_iter(
            threads.map(|it| about(id, &format!("task/{}/children", it.file_name().display()))),
        )
        .join(" ");
        // One that has yet to exec still shows its parent's memory.
        let others =
            children.split_whitespace().filter(|child| about(child, "cmdline") != about(id, "cmdline"));
        self.resident() + others.map(|child| megabytes(&about(child, "status"), "RssAnon:")).sum::<f64>()
    }

    /// With that of the children that have ended.
    fn cpu(&self) -> f64 {
        let statistics = about(self.process.id(), "stat");
        let ticks = statistics.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(4);
        ticks.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / TICKS_PER_SECOND
    }
}

/// It chooses the ids.
fn objects() -> Server {
    let all = Arc::new(Mutex::new(HashMap::<String, String>::new()));
    Server::start(move |request| {
        let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(id) = request.path.strip_prefix("/objects/") {
            return all.get(id).map_or((404, "{}".to_owned()), |object| (200, object.clone()));
        }
        let (id, mut object) =
            (format!("o{}", all.len()), serde_json::from_str::<Value>(&request.body).unwrap_or_default());
        object["id"] = json!(id);
        all.insert(id, object.to_string());
        (200, object.to_string())
    })
}

pub fn run(tools: &Tools, args: &[String]) -> Result<()> {
    let (workload, args) = args.split_first().context(USAGE)?;
    let (kind, resources) = workload.split_once(':').context(USAGE)?;
    let known =
        [("aws", AWS), ("null", NULL), ("restapi", RESTAPI)].into_iter().find(|(name, _)| *name == kind);
    let ((_, root_module), resources) = known.zip(resources.parse().ok()).context(USAGE)?;
    let trueform = super::binary(args, "controller WORKLOAD")?;
    let (interrupt, scratch, api) = (&Interrupt::catch()?, tempfile::tempdir_in("/tmp")?, objects());
    let (servers, dir) = (&Servers::start(tools, scratch.path(), interrupt)?, scratch.path());
    let bench = Bench { tools, servers, interrupt, dir, resources };
    Place { dir, home: dir, aws_endpoint: "" }.install_from(&mirror(tools))?;
    bench.install()?;
    bench.declare(&root_module.replace("URL", &api.url))?;

    println!(
        "| {resources} resources | Wall, s | CPU, s | Peak with providers, MB | Resident afterwards, MB |\n{}|",
        "|---".repeat(5)
    );
    let show = |name: &str, Pass { wall, cpu, peak, resident }: &Pass| {
        println!("| {name} | {wall:.1} | {cpu:.1} | {peak:.0} | {resident:.0} |");
    };
    let replicas = (0..REPLICAS).map(|number| bench.start(&trueform, number)).collect::<Result<Vec<_>>>()?;
    show("To ready", &bench.wait(&replicas, "Applied", resources)?);
    let mut walls = Vec::new();
    for number in 1..=PASSES {
        // Every resource names this Secret, so each is woken.
        bench.kubectl(&format!("annotate --overwrite secret shared pass={number}"))?;
        let pass = bench.wait(&replicas, "InSync", number * resources)?;
        show(&format!("Pass {number}"), &pass);
        walls.push(pass.wall);
    }
    drop(replicas);
    let (wall, cpu) = bench.loop_of_peer()?;
    walls.sort_by(f64::total_cmp);
    println!(
        "| `tofu plan` in a loop | {wall:.1} | {cpu:.1} | | |\n\nThe median pass is {:.1} times as fast",
        wall / walls[PASSES / 2]
    );
    Ok(())
}

impl Bench<'_> {
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.dir).stdin(Stdio::null()).env_clear();
        command
            .env("HOME", self.dir)
            .env("KUBECONFIG", &self.servers.kubeconfig)
            .env("PATH", "/usr/bin:/bin");
        command
    }

    fn output(&self, program: &Path, words: &str) -> Result<String> {
        super::output(self.command(program).args(words.split(' ')))
    }

    fn kubectl(&self, words: &str) -> Result<String> {
        self.output(&self.tools.program("kubectl"), words)
    }

    /// The chart, and a kubeconfig with just its rights.
    fn install(&self) -> Result<()> {
        let chart = Path::new(env!("CARGO_MANIFEST_DIR")).join("../charts/trueform");
        let line = format!("install trueform {} --set image.repository=image.test/trueform", chart.display());
        self.output(&self.tools.program("helm"), &line)?;
        let mut config: Value =
            serde_json::from_str(&self.kubectl("config view --minify --raw --output=json")?)?;
        config["users"][0]["user"] =
            json!({ "token": self.kubectl("create token trueform --duration=12h")?.trim() });
        Ok(fs::write(self.dir.join("replica.kubeconfig"), config.to_string())?)
    }

    /// One repository, with a directory for each resource.
    fn declare(&self, root_module: &str) -> Result<()> {
        let (repository, mut items) = (self.dir.join("repository"), Vec::new());
        for name in (0..self.resources).map(|at| format!("r{at}")) {
            fs::create_dir_all(repository.join(&name))?;
            fs::write(repository.join(&name).join("main.tf"), root_module.replace("NAME", &name))?;
            let source =
                json!({ "git": { "url": format!("file://{}", repository.display()), "path": name } });
            let spec = json!({ "source": source, "mode": "Auto", "interval": "24h", "envFrom": [{ "secretRef": { "name": "shared" } }] });
            items.push(json!({ "apiVersion": "trueform.dev/v1alpha1", "kind": "RootModule", "metadata": { "name": name }, "spec": spec }));
        }
        for line in ["init --quiet", "add --all", "commit --quiet --message=all"] {
            self.output(
                Path::new("git"),
                &format!("-C repository -c user.name=bench -c user.email=bench@example.test {line}"),
            )?;
        }
        fs::write(
            self.dir.join("resources.json"),
            json!({ "apiVersion": "v1", "kind": "List", "items": items }).to_string(),
        )?;
        let literals = cloud_env(&self.servers.aws_endpoint)
            .map(|(name, value)| format!("--from-literal={name}={value}"));
        self.kubectl(&format!("create secret generic shared {}", literals.join(" ")))?;
        self.kubectl("create --filename resources.json").map(drop)
    }

    fn start(&self, trueform: &Path, number: usize) -> Result<Replica> {
        let log = self.dir.join(format!("replica-{number}.log"));
        let mut command = self.command(trueform);
        command.args([
            "controller",
            "-namespace=default",
            "-pass-env=TF_CLI_CONFIG_FILE",
            &format!("-work-dir=replica-{number}"),
        ]);
        command
            .env("KUBECONFIG", self.dir.join("replica.kubeconfig"))
            .env("TF_CLI_CONFIG_FILE", self.dir.join("cli.tfrc"));
        Ok(Replica { process: command.stderr(File::create(&log)?).spawn()?, log })
    }

    /// Until so many runs in all have ended with `reason`.
    fn wait(&self, replicas: &[Replica], reason: &str, count: usize) -> Result<Pass> {
        let cpu = || replicas.iter().map(Replica::cpu).sum::<f64>();
        let largest = |measure: fn(&Replica) -> f64| replicas.iter().map(measure).fold(0.0, f64::max);
        let (began, cpu_before, mut peak, text) =
            (Instant::now(), cpu(), 0.0, format!("\"reason\":\"{reason}\""));
        self.interrupt.poll(|| {
            std::thread::sleep(SAMPLE_INTERVAL);
            peak = largest(Replica::with_children).max(peak);
            let logs =
                replicas.iter().map(|it| fs::read_to_string(&it.log)).collect::<Result<String, _>>()?;
            let warning = logs.find("\"warning\"").and_then(|at| logs[at..].lines().next());
            ensure!(warning.is_none(), "a run has failed: {}", warning.unwrap_or_default());
            ensure!(replicas.iter().all(|it| it.resident() > 0.0), "a replica has ended");
            Ok((logs.matches(&text).count() >= count).then_some(()))
        })?;
        Ok(Pass {
            wall: began.elapsed().as_secs_f64(),
            cpu: cpu() - cpu_before,
            peak,
            resident: largest(Replica::resident),
        })
    }

    /// Its wall and CPU time against the controller's states, without `init`. Like the controller, it takes no lock.
    fn loop_of_peer(&self) -> Result<(f64, f64)> {
        let all: Value = serde_json::from_str(&self.kubectl("get rootmodules --output=json")?)?;
        let (tofu, mut wall, mut cpu) = (self.tools.program("tofu"), 0.0, 0.0);
        for module in all["items"].as_array().context("there are no resources")? {
            self.interrupt.poll(|| Ok(Some(())))?;
            let dir =
                &self.dir.join("repository").join(module["metadata"]["name"].as_str().unwrap_or_default());
            let (suffix, kubeconfig) = (&module["status"]["state"]["secretSuffix"], &self.servers.kubeconfig);
            let backend = format!(
                "backend \"kubernetes\" {{\nsecret_suffix = {suffix}\nconfig_path = {kubeconfig:?}\n}}"
            );
            fs::write(dir.join("backend.tf"), format!("terraform {{\n{backend}\n}}\n"))?;
            let place = Place { dir, home: self.dir, aws_endpoint: &self.servers.aws_endpoint };
            place.measure(&tofu, "init", 0)?;
            let cost = place.measure(&tofu, "plan -lock=false -detailed-exitcode", 0)?;
            (wall, cpu) = (wall + cost.wall, cpu + cost.cpu);
        }
        Ok((wall, cpu))
    }
}
