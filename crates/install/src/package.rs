//! Provider packages in mirror directories, and putting one in its place.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use trueform_address::ProviderSource;

use crate::Version;

/// The name of this platform in packages' paths, such as `linux_amd64`.
pub fn platform() -> String {
    let os = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    let arch = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "x86" => "386",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{os}_{arch}")
}

fn provider_dir(base: &Path, provider: &ProviderSource) -> PathBuf {
    base.join(&*provider.host).join(&*provider.namespace).join(&*provider.name)
}

/// `BASE/HOST/NAMESPACE/NAME/VERSION/OS_ARCH`
pub fn unpacked_dir(base: &Path, provider: &ProviderSource, version: &Version) -> PathBuf {
    provider_dir(base, provider).join(version.to_string()).join(platform())
}

/// The first file in `dir` that is named after the provider, with or without a version.
pub fn executable(dir: &Path, provider: &ProviderSource) -> Option<PathBuf> {
    let stem = format!("terraform-provider-{}", provider.name);
    let is_named = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        name.to_string_lossy()
            .strip_prefix(&stem)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
    };
    fs::read_dir(dir)
        .ok()?
        .flatten()
        .filter(is_named)
        .map(|entry| entry.path())
        .filter(|file| file.is_file())
        .min()
}

/// One version of a provider, for this platform.
pub struct Package {
    pub version: Version,
    /// A directory, or a zip archive.
    pub path: PathBuf,
    pub is_packed: bool,
}

impl Package {
    /// What `mirror` has in either layout, unpacked packages first.
    pub fn list(mirror: &Path, provider: &ProviderSource) -> io::Result<Vec<Self>> {
        let entries = match fs::read_dir(provider_dir(mirror, provider)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.collect::<Result<Vec<_>, _>>()?,
        };
        let (prefix, suffix) =
            (format!("terraform-provider-{}_", provider.name), format!("_{}.zip", platform()));
        let recognise = |entry: &fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let packed = name.strip_prefix(&prefix).and_then(|rest| rest.strip_suffix(&suffix));
            let path = if packed.is_some() { entry.path() } else { entry.path().join(platform()) };
            let version = packed.unwrap_or(&name).parse().ok()?;
            path.exists().then_some(Self { version, path, is_packed: packed.is_some() })
        };
        let mut packages: Vec<_> = entries.iter().filter_map(recognise).collect();
        packages.sort_by_key(|package| package.is_packed);
        Ok(packages)
    }

    /// Makes the package ready beside `target`, where it can be checked before anything uses it.
    pub fn stage(&self, target: &Path) -> io::Result<Staged> {
        let parent = target.parent().unwrap_or(target);
        fs::create_dir_all(parent)?;
        let scratch = tempfile::Builder::new().prefix(".staged-").tempdir_in(parent)?;
        let path = scratch.path().join("new");
        if self.is_packed {
            unpack(&self.path, &path)?;
        } else {
            symlink(fs::canonicalize(&self.path)?, &path)?;
        }
        Ok(Staged { scratch, path, target: target.into() })
    }
}

/// Dropping it leaves the target as it was.
pub struct Staged {
    scratch: TempDir,
    pub path: PathBuf,
    target: PathBuf,
}

impl Staged {
    pub fn commit(self) -> io::Result<()> {
        // The mirror may be the very directory that is installed into.
        if fs::canonicalize(&self.target).ok() == Some(fs::canonicalize(&self.path)?) {
            return Ok(());
        }
        match fs::rename(&self.target, self.scratch.path().join("old")) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => fs::rename(&self.path, &self.target),
        }
    }
}

/// Writes plain files only, and none outside `dir`.
fn unpack(archive: &Path, dir: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(File::open(archive)?)?;
    fs::create_dir(dir)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.enclosed_name().filter(|_| !entry.is_symlink());
        let path = dir
            .join(name.ok_or_else(|| io::Error::other("it holds a link, or a path that leads outside it"))?);
        if entry.is_dir() {
            continue;
        }
        fs::create_dir_all(path.parent().unwrap_or(dir))?;
        let mut file = File::create(&path)?;
        io::copy(&mut entry, &mut file)?;
        // Archives made on Windows do not say what is executable.
        let is_provider =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("terraform-provider-"));
        let is_executable = is_provider || entry.unix_mode().is_some_and(|mode| mode & 0o111 != 0);
        file.set_permissions(Permissions::from_mode(if is_executable { 0o755 } else { 0o644 }))?;
    }
    Ok(())
}
