//! Git sources. The root modules of a namespace that name one ref with the same credentials share its checkout.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use trueform::Cancel;
use trueform_install::fetch::{Url, git};
use trueform_os::files::write_atomically;
use trueform_os::{Env, Result, locked};

use super::resource::digest;
use super::tree::Tree;

const FETCH_LIMIT: Duration = Duration::from_secs(300);
/// How long another run's fetch is waited for. Otherwise one server that hangs would take up every worker.
const PATIENCE: Duration = Duration::from_secs(5);
/// Long enough for all that gave up waiting to hear of it.
const FAILURE_KEPT: Duration = Duration::from_secs(10);
const UNUSED_KEPT: Duration = Duration::from_secs(3600);
/// The text is the same for all credentials, which stay out of it.
const CREDENTIAL_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$TRUEFORM_GIT_USERNAME" "$TRUEFORM_GIT_PASSWORD"; }; f"#;
const SSH_COMMAND: &str = r#"ssh -o BatchMode=yes -o IdentitiesOnly=yes -o StrictHostKeyChecking=yes -o ServerAliveInterval=30 -o UserKnownHostsFile="$TRUEFORM_GIT_FILES/known_hosts" -i "$TRUEFORM_GIT_FILES/ssh-privatekey""#;

pub struct Repositories {
    dir: PathBuf,
    all: Mutex<HashMap<String, Arc<Repository>>>,
}

#[derive(Default)]
struct Repository {
    known: Mutex<Known>,
    fetched: Condvar,
}

#[derive(Default)]
struct Known {
    fetching_since: Option<Instant>,
    /// With the start of the fetch that last found it current.
    checkout: Option<(Arc<Checkout>, Instant)>,
    /// With its end.
    failure: Option<(trueform_os::Error, Instant)>,
}

pub struct Checkout {
    pub commit: String,
    /// What the server listed for the ref just before.
    listed: String,
    idle: Mutex<Vec<Tree>>,
    dir: TempDir,
}

/// What lets git into one server. The files that it names go when it is dropped.
pub struct Login {
    pub env: Vec<(String, String)>,
    _files: Option<TempDir>,
}

impl Login {
    /// `keys` are those of a Secret.
    pub fn new(url: &Url, keys: &BTreeMap<String, String>, parent: &Path) -> Result<Self> {
        let mut env = vec![("GIT_TERMINAL_PROMPT", "0".to_owned())];
        let files = (!keys.is_empty()).then(|| TempDir::new_in(parent)).transpose()?;
        if let Some(files) = files.as_ref().map(TempDir::path) {
            let key = |name: &str| {
                keys.get(name).map(|it| it.trim()).ok_or(format!("its Secret has no key {name:?}"))
            };
            // ssh takes no key with Windows' line breaks, or without the last one.
            let store = |name| {
                Ok::<_, trueform_os::Error>(write_atomically(
                    &files.join(name),
                    format!("{}\n", key(name)?.replace('\r', "")).as_bytes(),
                )?)
            };
            if url.scheme() == "ssh" {
                ["ssh-privatekey", "known_hosts"].into_iter().try_for_each(store)?;
                env.extend([
                    ("GIT_SSH_COMMAND", SSH_COMMAND.to_owned()),
                    ("TRUEFORM_GIT_FILES", files.display().to_string()),
                ]);
            } else {
                let server = url.origin().ascii_serialization();
                let mut settings = Vec::new();
                if keys.contains_key("ca.crt") {
                    store("ca.crt")?;
                    settings.push((
                        format!("http.{server}.sslCAInfo"),
                        files.join("ca.crt").display().to_string(),
                    ));
                }
                if settings.is_empty() || keys.contains_key("password") {
                    let username = key("username").unwrap_or("git");
                    env.extend([
                        ("TRUEFORM_GIT_USERNAME", username.to_owned()),
                        ("TRUEFORM_GIT_PASSWORD", key("password")?.to_owned()),
                    ]);
                    settings.push((format!("credential.{server}.helper"), CREDENTIAL_HELPER.to_owned()));
                }
                env.push(("GIT_CONFIG_COUNT", settings.len().to_string()));
                let names =
                    [("GIT_CONFIG_KEY_0", "GIT_CONFIG_VALUE_0"), ("GIT_CONFIG_KEY_1", "GIT_CONFIG_VALUE_1")];
                env.extend(
                    names
                        .into_iter()
                        .zip(settings)
                        .flat_map(|(names, it)| [(names.0, it.0), (names.1, it.1)]),
                );
            }
        }
        Ok(Self {
            env: env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            _files: files,
        })
    }
}

/// One run's wish for a checkout.
pub struct Wanted<'w> {
    pub namespace: &'w str,
    pub url: &'w Url,
    pub keys: &'w BTreeMap<String, String>,
    /// With its login.
    pub env: &'w Env,
    /// The server must have been asked since.
    pub since: Instant,
    pub cancel: &'w Cancel,
}

impl Repositories {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, all: Mutex::default() }
    }

    /// `None` while another run's fetch is taking long.
    pub fn check_out(&self, wanted: &Wanted) -> Result<Option<Arc<Checkout>>> {
        let key = digest((wanted.namespace, wanted.url.as_str(), wanted.keys));
        let repository = locked(&self.all).entry(key).or_default().clone();
        let mut known = locked(&repository.known);
        loop {
            if let Some((checkout, _)) = known.checkout.as_ref().filter(|(_, asked)| *asked >= wanted.since) {
                return Ok(Some(checkout.clone()));
            } else if let Some((error, _)) =
                known.failure.as_ref().filter(|(_, ended)| ended.elapsed() < FAILURE_KEPT)
            {
                return Err(error.clone());
            }
            let Some(began) = known.fetching_since else { break };
            let Some(left) = PATIENCE.checked_sub(began.elapsed()) else { return Ok(None) };
            known = repository.fetched.wait_timeout(known, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        let (began, last) = (Instant::now(), known.checkout.clone().map(|(checkout, _)| checkout));
        known.fetching_since = Some(began);
        drop(known);
        let fetched = self.fetch(wanted, last.clone());
        let mut known = locked(&repository.known);
        known.fetching_since = None;
        match &fetched {
            Ok(checkout) => known.checkout = Some((checkout.clone(), began)),
            // One run's time limit says nothing of the server.
            Err(_) if wanted.cancel.is_cancelled() => {}
            Err(error) => known.failure = Some((error.clone(), Instant::now())),
        }
        repository.fetched.notify_all();
        fetched.map(Some)
    }

    fn fetch(&self, wanted: &Wanted, last: Option<Arc<Checkout>>) -> Result<Arc<Checkout>> {
        let (url, began) = (wanted.url, Instant::now());
        let is_pinned = |it: &Arc<Checkout>| {
            url.query_pairs().any(|(_, name)| name.len() >= 7 && it.commit.starts_with(&*name))
        };
        if let Some(pinned) = last.clone().filter(|it| it.listed.is_empty() && is_pinned(it)) {
            return Ok(pinned);
        }
        let give_up = &|| wanted.cancel.is_cancelled() || began.elapsed() > FETCH_LIMIT;
        let listed = git::list(url.clone(), wanted.env, give_up)?;
        if let Some(current) = last.filter(|it| !listed.is_empty() && it.listed == listed) {
            return Ok(current);
        }
        let dir = TempDir::new_in(&self.dir)?;
        let env = Env { dir: dir.path().join("checkout"), ..wanted.env.clone() };
        git::check_out(url.clone(), &env.dir, wanted.env, give_up)?;
        Ok(Arc::new(Checkout { commit: git::head(url.clone(), &env)?, listed, idle: Mutex::default(), dir }))
    }

    /// Removes the checkouts that no run has wanted for a long time.
    pub fn sweep(&self) {
        let is_unused = |_: &String, it: &mut Arc<Repository>| {
            Arc::strong_count(it) == 1
                && locked(&it.known).checkout.as_ref().is_none_or(|(_, asked)| asked.elapsed() > UNUSED_KEPT)
        };
        let unused = Vec::from_iter(locked(&self.all).extract_if(is_unused));
        drop(unused);
    }
}

impl Checkout {
    pub fn lend(&self) -> io::Result<Tree> {
        let idle = locked(&self.idle).pop();
        idle.map_or_else(|| Tree::copy_of(&self.dir.path().join("checkout"), self.dir.path()), Ok)
    }

    pub fn take_back(&self, tree: Tree, dir: &Path) {
        let restored = tree.restored_from(dir);
        locked(&self.idle).extend(restored);
    }
}
