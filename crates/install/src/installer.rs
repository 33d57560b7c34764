//! Choosing, installing and finding again the providers of one root module.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use trueform_address::ProviderSource;
use trueform_syntax::{Diagnostic, Diagnostics};

use crate::cli_config::{CliConfig, Method, Origin, Pattern};
use crate::lock_file::{self, Lock, LockFile, spellings};
use crate::package::{self, Package};
use crate::search::{newest, not_found, offered};
use crate::{Constraints, Version, hash};

/// A provider of either public registry is also met by its namesake in the other, if only that one is
/// locked or to be found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub provider: ProviderSource,
    /// All must hold.
    pub constraints: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct InstallOptions {
    /// If there are any, only these mirrors are searched.
    pub plugin_dirs: Vec<PathBuf>,
    /// Choose the newest allowed versions, whatever is locked.
    pub upgrade: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    /// As the lock file has it.
    pub provider: ProviderSource,
    pub version: Version,
    /// It was already in place.
    pub reused: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Located {
    pub executable: PathBuf,
    /// A development override has none.
    pub version: Option<Version>,
    pub overridden: bool,
}

pub struct Installer {
    root: PathBuf,
    providers_dir: PathBuf,
    cache_dir: Option<PathBuf>,
    config: CliConfig,
}

impl Installer {
    /// Reads the CLI configuration. Relative paths, `data_dir` among them, start at `root_dir`.
    pub fn new(
        root_dir: &Path,
        data_dir: &Path,
        cache_dir: Option<&Path>,
        env: impl Fn(&str) -> Option<OsString>,
    ) -> Result<Self, Diagnostic> {
        let root = std::path::absolute(Path::new(".").join(root_dir))
            .map_err(|error| Diagnostic::error("Cannot find the working directory", format!("{error}.")))?;
        let config = CliConfig::load(&root, &env)?;
        Ok(Self {
            providers_dir: root.join(data_dir).join("providers"),
            cache_dir: cache_dir.map(Into::into),
            config,
            root,
        })
    }

    /// What the user should know of the CLI configuration, on any command that uses providers.
    pub fn warnings(&self) -> Diagnostics {
        let mut warnings = self.config.warnings.clone();
        if !self.config.overrides.is_empty() {
            let lines: String = self
                .config
                .overrides
                .iter()
                .map(|(provider, dir)| format!("\n  {provider} from {}", dir.display()))
                .collect();
            let detail =
                format!("The CLI configuration replaces these providers, whatever is locked:{lines}");
            warnings.push(Diagnostic::warning("Development overrides are in effect", detail));
        }
        warnings
    }

    /// The providers in the lock file.
    pub fn locked(&self) -> Result<BTreeMap<ProviderSource, Version>, Diagnostic> {
        Ok(LockFile::read(&self.root)?
            .0
            .into_iter()
            .map(|(provider, lock)| (provider, lock.version))
            .collect())
    }

    /// Installs all that the configuration and state need, except overridden providers. The lock file is
    /// written only if every one succeeds, and only if it changes.
    pub fn install(
        &self,
        requirements: &[Requirement],
        options: &InstallOptions,
    ) -> Result<Vec<Installed>, Diagnostics> {
        let before = LockFile::read(&self.root)?;
        let mut wanted: BTreeMap<&ProviderSource, Constraints> = BTreeMap::new();
        for requirement in
            requirements.iter().filter(|requirement| self.override_dir(&requirement.provider).is_none())
        {
            let all = wanted.entry(&requirement.provider).or_default();
            *all = [std::mem::take(all), constraints(requirement)?].into_iter().collect();
        }
        let plugin_dirs =
            options.plugin_dirs.iter().map(|dir| Method::for_all(Origin::Directory(self.root.join(dir))));
        let plugin_dirs: Vec<_> = plugin_dirs.collect();
        let methods = if plugin_dirs.is_empty() { &self.config.methods } else { &plugin_dirs };

        let (mut after, mut installed, mut problems) = (before.clone(), Vec::new(), Vec::new());
        for (provider, constraints) in wanted {
            match self.install_one(provider, &constraints, &before, methods, options.upgrade) {
                Ok((done, lock)) => {
                    after.0.insert(done.provider.clone(), lock);
                    installed.push(done);
                }
                Err(problem) => problems.push(problem),
            }
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        // An entry of a registry that we did not use is another engine's business.
        after.0.retain(|locked, _| {
            requirements
                .iter()
                .any(|requirement| spellings(&requirement.provider).any(|needed| needed == *locked))
                || installed.iter().all(|done| done.provider.host != locked.host)
        });
        if after != before {
            after.write(&self.root).map_err(|error| {
                Diagnostic::error("Cannot write the lock file", format!("{}: {error}.", lock_file::NAME))
            })?;
        }
        Ok(installed)
    }

    /// The executable that `init`, ours or a peer's, installed. It is checked against the lock file.
    pub fn locate(&self, requirement: &Requirement) -> Result<Located, Diagnostic> {
        let wanted = &requirement.provider;
        if let Some(dir) = self.override_dir(wanted) {
            let executable = package::executable(dir, wanted).ok_or_else(|| {
                let detail = format!(
                    "dev_overrides names {}, which has no terraform-provider-{}.",
                    dir.display(),
                    wanted.name
                );
                Diagnostic::error("Overridden provider not found", detail)
            })?;
            return Ok(Located { executable, version: None, overridden: true });
        }
        let not_installed = |what: String| {
            Diagnostic::error("Provider not installed", format!("{what}: run `trueform init`."))
        };
        let locks = LockFile::read(&self.root)?;
        let (provider, lock) = locks
            .find(wanted)
            .ok_or_else(|| not_installed(format!("No version of {wanted} is chosen yet")))?;
        check_allowed(provider, lock, &constraints(requirement)?)?;
        let (dir, version) =
            (package::unpacked_dir(&self.providers_dir, provider, &lock.version), &lock.version);
        let executable = package::executable(&dir, provider).ok_or_else(|| {
            not_installed(format!("{provider} {version} is missing from {}", self.providers_dir.display()))
        })?;
        if lock.pins_contents()
            && !lock.hashes.contains(&self.h1(&dir).map_err(|error| unusable(&dir, &error))?)
        {
            return Err(not_installed(format!(
                "The installed {provider} {version} matches no checksum in the lock file"
            )));
        }
        Ok(Located { executable, version: Some(version.clone()), overridden: false })
    }

    fn override_dir(&self, provider: &ProviderSource) -> Option<&Path> {
        let applies = |pattern: &Pattern| spellings(provider).any(|spelling| pattern.matches(&spelling));
        self.config.overrides.iter().find(|(pattern, _)| applies(pattern)).map(|(_, dir)| dir.as_path())
    }

    fn h1(&self, package: &Path) -> io::Result<String> {
        hash::h1(package, self.cache_dir.as_deref())
    }

    fn install_one(
        &self,
        wanted: &ProviderSource,
        constraints: &Constraints,
        locks: &LockFile,
        methods: &[Method],
        upgrade: bool,
    ) -> Result<(Installed, Lock), Diagnostic> {
        let (provider, package) = match locks.find(wanted).filter(|_| !upgrade) {
            None => newest(wanted, constraints, methods)?,
            Some((provider, lock)) => {
                check_allowed(provider, lock, constraints)?;
                if self.is_in_place(provider, lock) {
                    let done =
                        Installed { provider: provider.clone(), version: lock.version.clone(), reused: true };
                    return Ok((done, Lock { constraints: constraints.to_string(), ..lock.clone() }));
                }
                (provider.clone(), self.locked_package(provider, lock, methods)?)
            }
        };
        let earlier = locks.0.get(&provider).filter(|lock| lock.version == package.version);
        let mut hashes = earlier.map(|lock| lock.hashes.clone()).unwrap_or_default();
        hashes.insert(self.place(&provider, &package, earlier)?);
        let lock = Lock { version: package.version.clone(), constraints: constraints.to_string(), hashes };
        Ok((Installed { provider, version: package.version, reused: false }, lock))
    }

    fn is_in_place(&self, provider: &ProviderSource, lock: &Lock) -> bool {
        let dir = package::unpacked_dir(&self.providers_dir, provider, &lock.version);
        self.h1(&dir).is_ok_and(|hash| lock.hashes.contains(&hash))
    }

    /// The peers' cache of downloads is used only for contents that the lock file vouches for.
    fn locked_package(
        &self,
        provider: &ProviderSource,
        lock: &Lock,
        methods: &[Method],
    ) -> Result<Package, Diagnostic> {
        let cached = || {
            let path = package::unpacked_dir(self.config.plugin_cache.as_ref()?, provider, &lock.version);
            let is_vouched_for = lock.hashes.contains(&self.h1(&path).ok()?);
            is_vouched_for.then(|| Package { version: lock.version.clone(), path, is_packed: false })
        };
        let mut offered = offered(provider, methods)?;
        let found =
            offered.iter().position(|package| package.version == lock.version).map(|at| offered.remove(at));
        found.or_else(cached).ok_or_else(|| {
            let advice = " To choose one of those, run `trueform init -upgrade`.";
            not_found(provider, &format!("the locked version {}", lock.version), &offered, advice, methods)
        })
    }

    /// Verifies a package and puts it in the data directory. Returns its `h1` checksum.
    fn place(
        &self,
        provider: &ProviderSource,
        package: &Package,
        lock: Option<&Lock>,
    ) -> Result<String, Diagnostic> {
        let failed = |error| unusable(&package.path, &error);
        let staged = package
            .stage(&package::unpacked_dir(&self.providers_dir, provider, &package.version))
            .map_err(failed)?;
        if package::executable(&staged.path, provider).is_none() {
            return Err(failed(io::Error::other(format!(
                "it has no file terraform-provider-{}",
                provider.name
            ))));
        }
        let hash = if package.is_packed { hash::h1(&staged.path, None) } else { self.h1(&package.path) }
            .map_err(failed)?;
        if let Some(lock) = lock.filter(|lock| lock.pins_contents() && !lock.hashes.contains(&hash))
            && !(package.is_packed && lock.hashes.contains(&hash::zh(&package.path).map_err(failed)?))
        {
            let detail = format!(
                "{} has the checksum {hash}, which {} does not list for {provider} {}. Either the package was \
                 changed, or the lock file was made for other platforms. If you trust the package, add that \
                 checksum to the provider's hashes.",
                package.path.display(),
                lock_file::NAME,
                package.version,
            );
            return Err(Diagnostic::error("Provider does not match the lock file", detail));
        }
        staged.commit().map_err(failed)?;
        Ok(hash)
    }
}

fn constraints(requirement: &Requirement) -> Result<Constraints, Diagnostic> {
    let parsed =
        requirement.constraints.iter().map(|text| text.parse::<Constraints>()).collect::<Result<_, _>>();
    parsed.map_err(|error| {
        Diagnostic::error("Invalid version constraint", format!("For {}: {error}.", requirement.provider))
    })
}

fn check_allowed(
    provider: &ProviderSource,
    lock: &Lock,
    constraints: &Constraints,
) -> Result<(), Diagnostic> {
    if constraints.is_empty() || constraints.allows(&lock.version) {
        return Ok(());
    }
    let detail = format!(
        "{provider} is locked at {}, but the configuration asks for \"{constraints}\": run `trueform init -upgrade`.",
        lock.version
    );
    Err(Diagnostic::error("Locked provider version is not allowed", detail))
}

fn unusable(package: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error("Cannot use a provider package", format!("{}: {error}.", package.display()))
}
