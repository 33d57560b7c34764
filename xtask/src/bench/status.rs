//! `components status -live` beside a loop of one `kubectl` or `helm` call for each unit.

use std::fmt::Write;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::interrupt::Interrupt;
use crate::servers::Servers;
use crate::tools::Tools;

/// Half are stacks of manifests, and half Helm releases.
const UNITS: usize = 200;
const STATUS_RUNS: usize = 7;
const LOOP_RUNS: usize = 3;

/// Every unit is these three objects.
const OBJECTS: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: NAME}
data: {greeting: hello}
---
apiVersion: v1
kind: Service
metadata: {name: NAME}
spec: {clusterIP: None, selector: {app: NAME}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec: {containers: [{name: app, image: app, envFrom: [{configMapRef: {name: NAME}}]}]}
";

struct Bench<'b> {
    tools: &'b Tools,
    servers: &'b Servers,
    interrupt: &'b Interrupt,
    dir: &'b Path,
}

pub fn run(tools: &Tools, args: &[String]) -> Result<()> {
    let trueform = super::binary(args, "status")?;
    let interrupt = &Interrupt::catch()?;
    let scratch = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
    let servers = &Servers::start(tools, scratch.path(), interrupt)?;
    let bench = Bench { tools, servers, interrupt, dir: &scratch.path().join("project") };
    eprintln!("Deploying {UNITS} units");
    write_project(bench.dir)?;
    bench.output(&trueform, "components up -auto-approve -parallelism=4")?;

    let status = median(STATUS_RUNS, || {
        let reconciled = bench.output(&trueform, "components status -live")?.matches(" reconciled ").count();
        ensure!(reconciled == UNITS, "only {reconciled} of {UNITS} units are reconciled");
        Ok(())
    })?;
    let looped = median(LOOP_RUNS, || (0..UNITS / 2).try_for_each(|number| bench.ask_one_by_one(number)))?;
    println!("| {UNITS} units | Median | Runs |\n|---|---|---|");
    println!("| `trueform components status -live` | {:.3} s | {STATUS_RUNS} |", status.as_secs_f64());
    println!("| One `kubectl get` or `helm status` each | {:.3} s | {LOOP_RUNS} |", looped.as_secs_f64());
    println!("\n{:.1} times as fast", looped.div_duration_f64(status));
    Ok(())
}

impl Bench<'_> {
    /// This compares nothing with a declaration, so it does less than `status`.
    fn ask_one_by_one(&self, number: usize) -> Result<()> {
        let get = format!(
            "get deployments,services,configmaps --selector=trueform/stack=stack-{number} --output=json"
        );
        ensure!(
            self.output(&self.tools.program("kubectl"), &get)?.contains("\"Deployment\""),
            "a stack is missing"
        );
        let status = format!("status release-{number} --output=json");
        ensure!(
            self.output(&self.tools.program("helm"), &status)?.contains("\"deployed\""),
            "a release is missing"
        );
        Ok(())
    }

    fn output(&self, program: &Path, words: &str) -> Result<String> {
        self.interrupt.poll(|| Ok(Some(())))?;
        let mut command = Command::new(program);
        command.args(words.split(' ')).current_dir(self.dir).stdin(Stdio::null()).env_clear();
        command
            .env("HOME", self.dir)
            .env("KUBECONFIG", &self.servers.kubeconfig)
            .env("PATH", self.tools.prefix().join("bin"));
        super::output(&mut command)
    }
}

fn median(runs: usize, mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..runs {
        let began = Instant::now();
        work()?;
        times.push(began.elapsed());
    }
    times.sort();
    Ok(times[runs / 2])
}

fn write_project(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir.join("chart/templates"))?;
    fs::write(dir.join("chart/Chart.yaml"), "apiVersion: v2\nname: app\nversion: 1.0.0\n")?;
    fs::write(dir.join("chart/templates/app.yaml"), OBJECTS.replace("NAME", "\"{{ .Release.Name }}\""))?;
    let mut blocks = String::from("environment \"bench\" {\n  kube_context = \"admin\"\n}\n");
    for number in 0..UNITS / 2 {
        let (stack, release) = (format!("stack-{number}"), format!("release-{number}"));
        fs::write(dir.join(format!("{stack}.yaml")), OBJECTS.replace("NAME", &stack))?;
        let steps = [
            (&stack, "kubectl-apply", format!("stack = \"{stack}\"\nmanifests = \"{stack}.yaml\"")),
            (&release, "helm-upgrade", format!("release = \"{release}\"\nchart = \"./chart\"")),
        ];
        for (name, kind, inputs) in steps {
            writeln!(
                blocks,
                "component \"{name}\" {{\nphase \"deploy\" {{\nstep \"{kind}\" {{\n{inputs}\n}}\n}}\n}}"
            )?;
        }
    }
    Ok(fs::write(dir.join("bench.trueform.hcl"), blocks)?)
}
