//! Modules from registries, repositories and archives, in the directories where the peers keep them.

mod address;
mod manifest;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use address::{Address, Package, RegistryModule};
pub use manifest::{Manifest, Record};
use serde::Deserialize;
use trueform_os::{Error, Result};
use trueform_syntax::{Diagnostic, Diagnostics, Span};

use crate::fetch::git::GiveUp;
use crate::fetch::{Buckets, Fetcher, Source};
use crate::remote::Remote;
use crate::{Constraints, DownloadProgress, Installer, Version, parallel};

const SERVICE: &str = "modules.v1";

/// What one call asks for.
#[derive(Clone, Debug)]
pub struct ModuleRequest {
    pub key: String,
    address: Address,
    constraints: Constraints,
    span: Option<Span>,
}

impl ModuleRequest {
    pub fn new(
        key: String,
        source: &str,
        version: Option<&str>,
        span: impl Into<Option<Span>>,
    ) -> Result<Self, Diagnostic> {
        let span = span.into();
        let error = |summary: &str, detail: String| Diagnostic { span, ..Diagnostic::error(summary, detail) };
        let address = Address::parse(source)
            .map_err(|cause| error("Invalid module source", format!("It cannot be used: {cause}.")))?;
        let constraints = match (version, &address.package) {
            (Some(_), Package::Direct(_)) => {
                Err("Only a registry's modules have versions. For a repository, add ?ref=TAG".to_owned())
            }
            _ => Constraints::parse_loosely(version.unwrap_or_default()),
        };
        let constraints =
            constraints.map_err(|cause| error("Invalid version constraint", format!("{cause}.")))?;
        Ok(Self { key, address, constraints, span })
    }

    /// For people, without any secret.
    pub fn package(&self) -> String {
        self.address.package.to_string()
    }

    fn failure(&self, cause: impl Into<Error>) -> Diagnostic {
        let failure =
            crate::failure("Cannot download a module", format_args!("For {}", self.address.package), cause);
        Diagnostic { span: self.span, ..failure }
    }
}

#[derive(Deserialize)]
struct Versions {
    modules: Vec<Releases>,
}

#[derive(Deserialize)]
struct Releases {
    versions: Vec<Release>,
}

#[derive(Deserialize)]
struct Release {
    version: String,
}

#[derive(Deserialize)]
struct Location {
    location: String,
    /// With either value, the location is an archive's own.
    use_registry_credentials: Option<bool>,
}

/// Where a call's package really is.
struct Resolved<'w> {
    wanted: &'w ModuleRequest,
    subdirectory: String,
    version: String,
}

impl Installer {
    /// A package that several calls want is downloaded once. Each gets a copy, since modules write beside themselves.
    pub fn install_modules(
        &self,
        wanted: &[ModuleRequest],
        buckets: Buckets,
        give_up: GiveUp,
        on_progress: DownloadProgress,
    ) -> Result<Vec<Record>, Diagnostics> {
        let remote = self.remote()?;
        let mut alike = BTreeMap::<_, Vec<&ModuleRequest>>::new();
        wanted.iter().for_each(|it| {
            alike.entry((&it.address.package, it.constraints.to_string())).or_default().push(it)
        });
        let alike: Vec<_> = alike.into_values().collect();
        let found = parallel::try_all(&alike, |calls| match &calls[0].address.package {
            Package::Direct(source) => Ok((source.clone(), String::new(), String::new())),
            Package::Registry(module) => {
                remote.module(module, &calls[0].constraints).map_err(|cause| calls[0].failure(cause))
            }
        })?;
        let mut packages = BTreeMap::<Source, Vec<Resolved>>::new();
        for (calls, (source, subdirectory, version)) in alike.into_iter().zip(found) {
            let resolved =
                |wanted| Resolved { wanted, subdirectory: subdirectory.clone(), version: version.clone() };
            packages.entry(source).or_default().extend(calls.into_iter().map(resolved));
        }
        let fetcher = Fetcher { remote: &remote, buckets, give_up };
        let placed = parallel::try_all(&Vec::from_iter(packages), |(source, calls)| {
            self.place_module(&fetcher, source, calls, on_progress)
        })?;
        Ok(placed.concat())
    }

    fn place_module(
        &self,
        fetcher: &Fetcher,
        source: &Source,
        calls: &[Resolved],
        on_progress: DownloadProgress,
    ) -> Result<Vec<Record>, Diagnostic> {
        let (modules, first) = (self.data_dir.join("modules"), calls[0].wanted);
        let scratch = fs::create_dir_all(self.root.join(&modules))
            .and_then(|()| tempfile::tempdir_in(self.root.join(&modules)));
        let scratch = scratch.map_err(|error| first.failure(error))?;
        let (package, name) = (scratch.path().join("package"), format!("module {}", first.key));
        let chosen = fetcher
            .fetch(source, &package, &|done, total| on_progress(&name, done, total))
            .map_err(|it| first.failure(it))?;
        let place = |Resolved { wanted, subdirectory, version }: &Resolved| {
            let inner = format!("{chosen}/{subdirectory}/{}", wanted.address.subdirectory);
            let inner = crate::fetch::subdirectory(&package, inner.trim_matches('/'))
                .map_err(|it| wanted.failure(it))?;
            let (dir, copy) = (modules.join(&wanted.key), scratch.path().join("copy"));
            copy_tree(&package, &copy)
                .and_then(|()| replace(&copy, &self.root.join(&dir)))
                .map_err(|it| wanted.failure(it))?;
            let dir = dir.join(inner).to_string_lossy().trim_end_matches('/').to_owned();
            Ok(Record {
                key: wanted.key.clone(),
                source: wanted.address.spellings().remove(0),
                version: version.clone(),
                dir,
            })
        };
        calls.iter().map(place).collect()
    }
}

impl Remote {
    /// The package of the newest allowed version, the subdirectory in it, and that version.
    fn module(&self, module: &RegistryModule, constraints: &Constraints) -> Result<(Source, String, String)> {
        let ask = |path: &str| self.ask_service(module.host(), SERVICE, &format!("{}/{path}", module.path));
        let missing = "the registry does not have it. Check its name; a local path starts with \"./\"";
        let listed = ask("versions")?
            .ok_or(missing)?
            .json::<Versions>()?
            .modules
            .into_iter()
            .take(1)
            .flat_map(|module| module.versions);
        let listed: BTreeMap<Version, String> =
            listed.filter_map(|it| Some((it.version.parse().ok()?, it.version))).collect();
        let (version, spelled) =
            listed.iter().rfind(|(version, _)| constraints.allows(version)).ok_or_else(|| {
                let newest = listed.keys().next_back().map_or("none".to_owned(), Version::to_string);
                format!("no version meets \"{constraints}\". The newest is {newest}")
            })?;
        // Some registries list `v1.0.0`, and serve it only without the letter.
        let mut reply = ask(&format!("{spelled}/download"))?;
        if let Some(plain) = spelled.strip_prefix('v').filter(|_| reply.is_none()) {
            reply = ask(&format!("{plain}/download"))?;
        }
        let reply = reply.ok_or(missing)?;
        let (source, subdirectory) = match reply.json::<Location>().ok() {
            Some(Location { location, use_registry_credentials: Some(is_private) }) => Source::of_archive(
                reply.link(&location)?.as_str(),
                self.hosts.token(module.host())?.as_deref().filter(|_| is_private),
            )?,
            body => reply.named_source(body.map(|body| body.location))?,
        };
        Ok((source, subdirectory, version.to_string()))
    }
}

/// Without a repository's own records. A link stays a link.
/// Copies what is in `from` into `to`, which may be inside it. It overwrites nothing.
pub fn copy_module(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to) = (from.canonicalize()?, to.canonicalize()?);
    let mut names =
        fs::read_dir(&from)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| name != ".terraform" && name != ".git" && !to.starts_with(from.join(name)));
    if let Some(taken) = names.iter().find(|name| to.join(name).symlink_metadata().is_ok()) {
        return Err(io::Error::other(format!("its {} would overwrite the one here", taken.display())));
    }
    names.iter().try_for_each(|name| copy_tree(&from.join(name), &to.join(name)))
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    match from.symlink_metadata()?.file_type() {
        _ if from.ends_with(".git") => Ok(()),
        kind if kind.is_symlink() => trueform_os::files::symlink(fs::read_link(from)?, to),
        kind if kind.is_dir() => {
            fs::create_dir(to)?;
            fs::read_dir(from)?.try_for_each(|entry| {
                let name = entry?.file_name();
                copy_tree(&from.join(&name), &to.join(&name))
            })
        }
        _ => fs::copy(from, to).map(drop),
    }
}

fn replace(new: &Path, target: &Path) -> io::Result<()> {
    match fs::remove_dir_all(target) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => fs::rename(new, target),
    }
}
