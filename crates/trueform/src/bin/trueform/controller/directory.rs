//! What a replica keeps on its disk for each root module. Only the journal of a failed write cannot be made again.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use k8s_openapi::api::core::v1::ConfigMap;
use trueform_os::files::{Limit, create_private_dir, if_found, symlink};
use trueform_os::locked;

use super::repositories::Checkout;
use super::resource::digest;
use super::tree::{Tree, content_digest, remove};

const DATA_DIR: &str = ".terraform";
const LOCK_FILE: &str = ".terraform.lock.hcl";
const JOURNALS: &str = ".trueform";
const RESCUED_STATE: &str = "errored.tfstate";
/// What a run leaves in the root module's directory for the next.
const KEPT: [&str; 4] = [DATA_DIR, LOCK_FILE, JOURNALS, RESCUED_STATE];
/// Where they are between runs.
const KEPT_DIR: &str = "kept";
/// A link to the root module's directory, for as long as they are there.
const IN_USE: &str = "in-use";

pub struct Directories {
    dir: PathBuf,
    /// By namespace and name.
    all: Mutex<HashMap<(String, String), Arc<Directory>>>,
}

pub struct Directory {
    path: PathBuf,
    pub installed: Mutex<Option<Installed>>,
}

/// What the last `init` here came to.
#[derive(Clone)]
pub struct Installed {
    /// A digest of all that it depended on.
    pub inputs: String,
    pub digest: String,
    pub has_backend: bool,
}

/// A source, laid out for one run. Dropping it clears that away.
pub struct Layout<'d> {
    directory: &'d Directory,
    lent: Option<(Arc<Checkout>, Tree)>,
    /// The root module's directory.
    pub root: PathBuf,
    has_kept_files: bool,
}

impl Directories {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, all: Mutex::default() }
    }

    pub fn of(&self, namespace: &str, name: &str) -> Arc<Directory> {
        let new =
            || Arc::new(Directory { path: self.dir.join(namespace).join(name), installed: Mutex::default() });
        locked(&self.all).entry((namespace.to_owned(), name.to_owned())).or_insert_with(new).clone()
    }

    /// Removes those of `namespace` that are not among `names`, unless one holds a state that its backend refused.
    pub fn sweep(&self, namespace: &str, names: &HashSet<String>) {
        for entry in fs::read_dir(self.dir.join(namespace)).into_iter().flatten().flatten() {
            let key = (namespace.to_owned(), entry.file_name().to_string_lossy().into_owned());
            let mut all = locked(&self.all);
            let is_idle = all.get(&key).is_none_or(|it| Arc::strong_count(it) == 1);
            if !names.contains(&key.1) && is_idle && !entry.path().join(KEPT_DIR).join(RESCUED_STATE).exists()
            {
                all.remove(&key);
                let _ = remove(&entry.path());
            }
        }
    }
}

impl Directory {
    pub fn prepare(&self) -> io::Result<()> {
        [self.home(), self.kept()].iter().try_for_each(|dir| create_private_dir(dir))?;
        // A replica that was killed has not put these back.
        for name in [JOURNALS, RESCUED_STATE] {
            let kept = self.kept().join(name);
            if !kept.exists() {
                move_if_there(&self.file(IN_USE).join(name), &kept)?;
            }
        }
        remove(&self.file(IN_USE))?;
        remove(&self.source())
    }

    pub fn home(&self) -> PathBuf {
        self.path.join("home")
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    fn kept(&self) -> PathBuf {
        self.path.join(KEPT_DIR)
    }

    fn source(&self) -> PathBuf {
        self.path.join("source")
    }

    /// `path` leads from the top of the repository to the root module.
    pub fn with_checkout(&self, checkout: Arc<Checkout>, path: &str) -> io::Result<Layout<'_>> {
        let tree = checkout.lend()?;
        tree.move_to(&self.source())?;
        let mut layout = Layout {
            directory: self,
            lent: Some((checkout, tree)),
            root: self.source(),
            has_kept_files: false,
        };
        let root = if_found(self.source().join(path).canonicalize())?;
        let root = root.filter(|root| root.is_dir() && root.starts_with(self.source()));
        layout.root = root.ok_or_else(|| {
            io::Error::other(format!("it has no directory {path:?}. Correct spec.source.git.path"))
        })?;
        Ok(layout)
    }

    /// The API server lets no key hold a slash, or be `..`.
    pub fn with_files(&self, config_map: &ConfigMap) -> io::Result<Layout<'_>> {
        fs::create_dir(self.source())?;
        let texts = config_map.data.iter().flatten().map(|(name, text)| (name, text.as_bytes()));
        let others = config_map.binary_data.iter().flatten().map(|(name, bytes)| (name, &*bytes.0));
        texts.chain(others).try_for_each(|(name, bytes)| fs::write(self.source().join(name), bytes))?;
        Ok(Layout { directory: self, lent: None, root: self.source(), has_kept_files: false })
    }
}

fn move_if_there(from: &Path, to: &Path) -> io::Result<()> {
    if_found(fs::rename(from, to)).map(drop)
}

impl Layout<'_> {
    /// Brings in what earlier runs have left. With `is_fresh`, nothing that `init` has made.
    pub fn add_kept_files(&mut self, is_fresh: bool) -> io::Result<()> {
        let kept = self.directory.kept();
        if is_fresh {
            [DATA_DIR, LOCK_FILE].iter().try_for_each(|name| remove(&kept.join(name)))?;
            if_found(fs::copy(self.root.join(LOCK_FILE), kept.join(LOCK_FILE)))?;
        }
        symlink(&self.root, self.directory.file(IN_USE))?;
        self.swap()?;
        self.has_kept_files = true;
        Ok(())
    }

    /// The source's own files of those names are put aside meanwhile, so that it can be used again.
    fn swap(&self) -> io::Result<()> {
        let aside = self.directory.path.join("aside");
        remove(&aside)?;
        KEPT.iter().try_for_each(|name| {
            let (here, kept) = (self.root.join(name), self.directory.kept().join(name));
            move_if_there(&here, &aside)?;
            move_if_there(&kept, &here)?;
            move_if_there(&aside, &kept)
        })
    }

    /// `text`, with the place that a rescued state has after the run.
    pub fn with_kept_paths(&self, text: &str) -> String {
        let [now, later] =
            [&self.root, &self.directory.kept()].map(|dir| dir.join(RESCUED_STATE).display().to_string());
        text.replace(&now, &later)
    }

    /// Once the backend is known to have all that there is.
    pub fn remove_rescued_state(&self) {
        let _ = fs::remove_file(self.root.join(RESCUED_STATE));
    }

    /// After `init`: of the root module's files, the modules that were downloaded, and the lock file.
    pub fn digest(&self) -> io::Result<String> {
        let own = content_digest(&self.root, |path| KEPT.iter().any(|name| path == *name))?;
        let modules = if_found(content_digest(&self.root.join(DATA_DIR).join("modules"), |_| false))?;
        Ok(digest((own, modules, if_found(Limit::Written.read(self.root.join(LOCK_FILE)))?)))
    }
}

impl Drop for Layout<'_> {
    fn drop(&mut self) {
        if self.has_kept_files && self.swap().and_then(|()| remove(&self.directory.file(IN_USE))).is_err() {
            *locked(&self.directory.installed) = None;
        }
        match self.lent.take() {
            Some((checkout, tree)) => checkout.take_back(tree, &self.directory.source()),
            None => drop(remove(&self.directory.source())),
        }
    }
}

#[test]
fn the_journal_outlives_a_run_however_that_ends() {
    let dir = tempfile::tempdir().unwrap();
    let directory = Directories::new(dir.path().to_owned()).of("infra", "shop");
    let start = || {
        directory.prepare().unwrap();
        let mut layout = directory.with_files(&ConfigMap::default()).unwrap();
        layout.add_kept_files(true).unwrap();
        layout
    };
    let killed = start();
    [DATA_DIR, JOURNALS].iter().for_each(|name| fs::create_dir(killed.root.join(name)).unwrap());
    std::mem::forget(killed);
    for _ in 0..2 {
        let layout = start();
        assert!(layout.root.join(JOURNALS).exists() && !layout.root.join(DATA_DIR).exists());
    }
}
