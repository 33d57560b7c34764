//! A real provider behind a script that notes each process that it becomes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, test_kill_process};

use super::{Project, mirror};

pub struct WatchedProvider {
    /// A filesystem mirror that has only watched providers.
    pub mirror: PathBuf,
    /// The directory of the script.
    pub package: PathBuf,
    starts: PathBuf,
}

impl WatchedProvider {
    pub fn new(project: &Project, name: &str) -> Self {
        let (real, watched) = (mirror(), project.beside("watched"));
        let version = first_entry(&real.join("registry.opentofu.org/hashicorp").join(name));
        let executable = first_entry(&first_entry(&version));
        let script = watched.join(executable.strip_prefix(&real).unwrap());
        let (package, starts) =
            (script.parent().unwrap().to_owned(), project.beside(&format!("{name}.starts")));
        fs::create_dir_all(&package).unwrap();
        fs::write(&starts, "").unwrap();
        fs::write(&script, format!("#!/bin/sh\necho $$ >>{starts:?}\nexec {executable:?} \"$@\"\n")).unwrap();
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
        Self { mirror: watched, package, starts }
    }

    /// Every process so far.
    pub fn started(&self) -> Vec<Pid> {
        let ids = fs::read_to_string(&self.starts).unwrap();
        ids.lines().map(|id| Pid::from_raw(id.parse().unwrap()).unwrap()).collect()
    }

    pub fn running(&self) -> Vec<Pid> {
        self.started().into_iter().filter(|pid| test_kill_process(*pid).is_ok()).collect()
    }
}

fn first_entry(dir: &Path) -> PathBuf {
    fs::read_dir(dir).unwrap().next().unwrap().unwrap().path()
}
