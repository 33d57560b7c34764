//! A Kubernetes API server, an AWS emulator and PostgreSQL, on free loopback ports. Dropping them stops them.

mod postgres;

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use uuid::Uuid;

pub use self::postgres::Postgres;
use crate::interrupt::Interrupt;
use crate::tools::Tools;

const START_LIMIT: Duration = Duration::from_secs(180);
const LOG_LINES_SHOWN: usize = 20;

pub struct Servers {
    /// Has the contexts `admin`, which is current, and `limited`, whose user has no rights.
    pub kubeconfig: PathBuf,
    pub aws_endpoint: String,
    _running: [Server; 3],
}

impl Servers {
    /// Returns when all of them answer. Their files go in `dir`, which only the user may read.
    pub fn start(tools: &Tools, dir: &Path, interrupt: &Interrupt) -> Result<Self> {
        let [etcd_port, peer_port, api_port, aws_port] = free_ports()?;
        let mut moto = Server::start(&mut moto(tools, dir, aws_port), dir.join("moto.log"))?;
        let mut etcd = Server::start(&mut etcd(tools, dir, etcd_port, peer_port), dir.join("etcd.log"))?;
        etcd.wait_until(interrupt, || Ok(listens(etcd_port)))?;

        let kubeconfig = write_credentials(dir, api_port)?;
        let mut api =
            Server::start(&mut api_server(tools, dir, api_port, etcd_port), dir.join("apiserver.log"))?;
        let mut probe = isolated(&tools.program("kubectl"), dir);
        // This namespace is made a moment after the server first answers.
        probe.env("KUBECONFIG", &kubeconfig).args(["--request-timeout=5s", "get", "namespace", "default"]);
        api.wait_until(interrupt, || Ok(listens(api_port) && probe.output()?.status.success()))?;
        moto.wait_until(interrupt, || Ok(listens(aws_port)))?;

        Ok(Self { kubeconfig, aws_endpoint: url(aws_port), _running: [api, etcd, moto] })
    }
}

struct Server {
    process: Child,
    log: PathBuf,
}

impl Server {
    fn start(command: &mut Command, log: PathBuf) -> Result<Self> {
        let output = File::create(&log)?;
        let process = command.stdout(output.try_clone()?).stderr(output).spawn();
        let process = process.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Self { process, log })
    }

    fn wait_until(
        &mut self,
        interrupt: &Interrupt,
        mut is_ready: impl FnMut() -> Result<bool>,
    ) -> Result<()> {
        let deadline = Instant::now() + START_LIMIT;
        interrupt.poll(|| {
            if self.process.try_wait()?.is_some() || Instant::now() > deadline {
                let log = fs::read_to_string(&self.log)?;
                let last = log.lines().skip(log.lines().count().saturating_sub(LOG_LINES_SHOWN));
                bail!(
                    "a server did not start; {} ends:\n{}",
                    self.log.display(),
                    Vec::from_iter(last).join("\n")
                );
            }
            Ok(is_ready()?.then_some(()))
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A command that sees none of the user's settings or credentials.
fn isolated(program: &Path, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).stdin(Stdio::null()).env_clear();
    command.env("HOME", dir).env("TMPDIR", dir).env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

fn moto(tools: &Tools, dir: &Path, port: u16) -> Command {
    let mut command = isolated(&tools.python_program("moto_server"), dir);
    command.args(["--host=127.0.0.1", &format!("--port={port}")]);
    command
}

fn etcd(tools: &Tools, dir: &Path, port: u16, peer_port: u16) -> Command {
    let (clients, peers) = (url(port), url(peer_port));
    let mut command = isolated(&tools.program("etcd"), dir);
    command
        .args(["--name=test", "--data-dir=etcd", "--unsafe-no-fsync"])
        .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
        .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
        .arg(format!("--initial-cluster=test={peers}"));
    command
}

fn api_server(tools: &Tools, dir: &Path, port: u16, etcd_port: u16) -> Command {
    let mut command = isolated(&tools.program("kube-apiserver"), dir);
    command
        .args([format!("--secure-port={port}"), format!("--etcd-servers={}", url(etcd_port))])
        .args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--cert-dir=."])
        .args(["--authorization-mode=RBAC", "--token-auth-file=tokens.csv"])
        .args(["--service-cluster-ip-range=10.96.0.0/16", "--endpoint-reconciler-type=none"])
        // No controller runs, so nothing would make the service accounts that this plugin waits for.
        .arg("--disable-admission-plugins=ServiceAccount")
        // The key that the server makes for its own certificate will do.
        .args([
            "--service-account-key-file=apiserver.key",
            "--service-account-signing-key-file=apiserver.key",
        ])
        .arg("--service-account-issuer=test");
    command
}

/// Writes the server's list of users and the kubeconfig that matches it, whose path is returned.
fn write_credentials(dir: &Path, port: u16) -> Result<PathBuf> {
    let (admin, limited) = (Uuid::new_v4(), Uuid::new_v4());
    fs::write(dir.join("tokens.csv"), format!("{admin},admin,1,system:masters\n{limited},limited,2\n"))?;
    let authority = dir.join("apiserver.crt");
    let config = format!(
        "apiVersion: v1
kind: Config
current-context: admin
clusters:
- name: test
  cluster: {{server: 'https://127.0.0.1:{port}', certificate-authority: {authority:?}}}
users:
- {{name: admin, user: {{token: {admin}}}}}
- {{name: limited, user: {{token: {limited}}}}}
contexts:
- {{name: admin, context: {{cluster: test, user: admin}}}}
- {{name: limited, context: {{cluster: test, user: limited}}}}
"
    );
    let path = dir.join("kubeconfig");
    fs::write(&path, config)?;
    Ok(path)
}

/// The ports differ, because each is held until all are chosen.
fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let (mut ports, mut held) = ([0; N], Vec::new());
    for port in &mut ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}

fn listens(port: u16) -> bool {
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
}

fn url(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}
