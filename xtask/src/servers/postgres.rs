//! PostgreSQL. It does not run as root, so for root it runs as `nobody`.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;
use uuid::Uuid;

use super::{Server, free_ports, isolated};
use crate::interrupt::Interrupt;
use crate::tools::Tools;

const NOBODY: u32 = 65534;

pub struct Postgres {
    /// Has a superuser's name and password.
    pub url: String,
    server: Server,
    _dir: TempDir,
}

impl Postgres {
    pub fn start(tools: &Tools, interrupt: &Interrupt) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("trueform-pg-").tempdir_in("/tmp")?;
        let (dir, is_root, password) = (scratch.path(), geteuid().is_root(), Uuid::new_v4().to_string());
        let mut prefix = tools.prefix();
        if is_root {
            // Root's cache is closed to others.
            relocate(&prefix, dir).context("cannot copy PostgreSQL")?;
            prefix = dir.to_owned();
            chown(dir, Some(NOBODY), Some(NOBODY))?;
        }
        let command = |name: &str| {
            let mut command = isolated(&prefix.join("bin").join(name), dir);
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.args(["-D", "data"]);
            command
        };

        fs::write(dir.join("password"), &password)?;
        let options =
            ["--username=test", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"];
        let made = command("initdb").args(options).output().context("cannot run initdb")?;
        fs::remove_file(dir.join("password"))?;
        ensure!(made.status.success(), "initdb failed:\n{}", String::from_utf8_lossy(&made.stderr));

        let [port] = free_ports()?;
        let options = ["-F", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()];
        let mut server = Server::start(command("postgres").args(options), dir.join("postgres.log"))?;
        let mut probe = isolated(&tools.program("pg_isready"), dir);
        probe.args(["--host=127.0.0.1", &format!("--port={port}")]);
        server.wait_until(interrupt, || Ok(probe.output()?.status.success()))?;
        let url = format!("postgres://test:{password}@127.0.0.1:{port}/postgres?sslmode=disable");
        Ok(Self { url, server, _dir: scratch })
    }
}

impl Drop for Postgres {
    /// Killed outright, it would leave its workers and its shared memory behind.
    fn drop(&mut self) {
        if self.server.process.try_wait().is_ok_and(|status| status.is_none())
            && kill_process(Pid::from_child(&self.server.process), Signal::QUIT).is_ok()
        {
            let _ = self.server.process.wait();
        }
    }
}

/// The programs have their prefix compiled in, so their copies get the new one, padded with slashes.
fn relocate(from: &Path, to: &Path) -> Result<()> {
    ["lib", "share"].iter().try_for_each(|part| mirror(&from.join(part), &to.join(part)))?;
    let (old, mut new) = (from.as_os_str().as_encoded_bytes(), to.as_os_str().as_encoded_bytes().to_vec());
    ensure!(new.len() <= old.len(), "{} is longer than {}", to.display(), from.display());
    new.resize(old.len(), b'/');
    fs::create_dir(to.join("bin"))?;
    for program in ["bin/initdb", "bin/postgres"] {
        let mut bytes = fs::read(from.join(program))?;
        for at in 0..bytes.len() {
            if bytes[at] == old[0] && bytes[at..].starts_with(old) {
                bytes[at..at + old.len()].copy_from_slice(&new);
            }
        }
        fs::write(to.join(program), bytes)?;
        fs::set_permissions(to.join(program), Permissions::from_mode(0o755))?;
    }
    Ok(())
}

/// By hard links, where the file system allows.
fn mirror(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    if from.is_symlink() {
        symlink(fs::read_link(from)?, to)
    } else if from.is_dir() {
        fs::read_dir(from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            mirror(&from.join(&name), &to.join(&name))
        })
    } else {
        fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop))
    }
}
