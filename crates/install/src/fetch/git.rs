//! Checkouts, made by the `git` program so that the user's credentials and settings apply.
//!
//! No text from a source reaches a shell, and none stands where git would take it for an option.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::NamedTempFile;
use trueform_os::process::Program;
use trueform_os::runtime::block_on;
use trueform_os::{Env, Result};
use url::Url;

use crate::fetch::Source;

/// A hook that runs trueform has these set for its own repository.
const OF_ANOTHER_REPOSITORY: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Says whether to end a program that is running.
pub type GiveUp<'g> = &'g (dyn Fn() -> bool + Sync);

struct Git<'g> {
    env: Env,
    /// Without the parameters that are meant for us.
    url: Url,
    revision: String,
    depth: u32,
    _key: Option<NamedTempFile>,
    give_up: GiveUp<'g>,
}

/// The URL of `git::ADDRESS?ref=REVISION`, if a module could have that source.
pub fn url(address: &str, revision: Option<&str>) -> Result<Url> {
    let (Source { mut url, .. }, subdirectory) = Source::parse(&format!("git::{address}"))?;
    if !subdirectory.is_empty() {
        return Err("it names a directory after a double slash".into());
    }
    if let Some(revision) = revision {
        url.query_pairs_mut().append_pair("ref", revision);
    }
    Ok(url)
}

/// What the server lists under the URL's ref. It changes when that moves, and is empty for a commit.
pub fn list(url: Url, env: &Env, give_up: GiveUp) -> Result<String> {
    let git = Git::new(url, env.clone(), give_up)?;
    git.run(&["ls-remote", "--", git.url.as_str(), &git.revision])
}

/// The commit that is checked out in `env`'s directory.
pub fn head(url: Url, env: &Env) -> Result<String> {
    Ok(Git::new(url, env.clone(), &|| false)?.run(&["rev-parse", "HEAD"])?.trim().to_owned())
}

/// `dir` must not exist.
pub fn check_out(url: Url, dir: &Path, env: &Env, give_up: GiveUp) -> Result<()> {
    let git = Git::new(url, Env { dir: dir.to_owned(), ..env.clone() }, give_up)?;
    let (revision, depth) = (&*git.revision, format!("--depth={}", git.depth));
    std::fs::create_dir(dir)?;
    let _turn = trueform_os::terminal::take_turn();
    git.run(&["init", "--quiet"])?;
    git.run(&["remote", "add", "--", "origin", git.url.as_str()])?;
    let shallow = git.run(&["fetch", "--quiet", "--no-tags", &depth, "--", "origin", revision]);
    // Only a whole clone knows a commit by a short name, or `origin/main`, `v1~2` and what `git describe` prints.
    let needs_clone =
        revision.rsplit("-g").next().is_some_and(|end| end.bytes().all(|byte| byte.is_ascii_hexdigit()))
            || revision.contains("origin/")
            || revision.contains(['~', '^']);
    let remote = format!("origin/{revision}");
    let found = match shallow {
        Ok(_) => "FETCH_HEAD",
        Err(_) if needs_clone => {
            git.run(&["fetch", "--quiet", "--tags", "origin"])?;
            // A branch is known only as the remote's.
            if git.run(&["rev-parse", "--verify", &remote]).is_ok() { &remote } else { revision }
        }
        Err(cause) if cause.message.contains("shallow") => {
            git.run(&["fetch", "--quiet", "--", "origin", revision]).map(|_| "FETCH_HEAD")?
        }
        Err(cause) => return Err(cause),
    };
    git.run(&["checkout", "--quiet", "--detach", found, "--"])?;
    if dir.join(".gitmodules").exists() {
        git.run(&["submodule", "--quiet", "update", "--init", "--recursive"])?;
    }
    Ok(())
}

fn key_file(encoded: &str) -> Result<NamedTempFile, String> {
    // In a query, a plus reads as a space.
    let key = BASE64_STANDARD.decode(encoded.replace(' ', "+")).map_err(|_| "its sshkey is not Base64")?;
    NamedTempFile::new()
        .and_then(|mut file| file.write_all(&key).map(|()| file))
        .map_err(|error| error.to_string())
}

impl<'g> Git<'g> {
    fn new(mut url: Url, mut env: Env, give_up: GiveUp<'g>) -> Result<Self> {
        let revision = Source::take(&mut url, "ref").filter(|name| !name.is_empty()).unwrap_or("HEAD".into());
        let depth = Source::take(&mut url, "depth").map_or(Ok(1), |depth| depth.parse::<u32>());
        let depth = depth.map_err(|_| "its depth is not a number")?.max(1);
        let key = Source::take(&mut url, "sshkey").map(|key| key_file(&key)).transpose()?;
        if revision.starts_with('-') || revision.contains([':', '\0']) {
            return Err("its ref is not the name of a branch, a tag or a commit".into());
        }
        env.unset(|name| OF_ANOTHER_REPOSITORY.contains(&name));
        if let Some(key) = &key {
            let ssh = format!("{} -i \"$TRUEFORM_SSH_KEY\"", env.var("GIT_SSH_COMMAND").unwrap_or("ssh"));
            env.set("GIT_SSH_COMMAND", ssh);
            env.set("TRUEFORM_SSH_KEY", key.path());
        }
        Ok(Self { env, url, revision, depth, _key: key, give_up })
    }

    fn run(&self, arguments: &[&str]) -> Result<String> {
        let given_up = async {
            while !(self.give_up)() {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            format!("git {} was stopped", arguments[0])
        };
        let git = Program::new("git", &self.env).args(["-c", "protocol.ext.allow=never"]).args(arguments);
        let ended = block_on(git.run(|_| {}, given_up))?;
        if ended.status.success() {
            return Ok(String::from_utf8_lossy(&ended.stdout).into_owned());
        }
        let mut said =
            String::from_utf8_lossy(&ended.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
        // A token may stand in the place of the user's name.
        let secret = self
            .url
            .password()
            .or(Some(self.url.username()).filter(|_| self.url.scheme().starts_with("http")));
        if let Some(secret) = secret.filter(|secret| !secret.is_empty()) {
            said = said.replace(secret, "***");
        }
        Err(format!("git {} failed: {}", arguments[0], said.trim_end_matches('.')).into())
    }
}
