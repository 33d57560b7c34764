//! Whole-file operations that either happen or do not.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

pub struct Contents {
    pub bytes: Vec<u8>,
    pub mode: u32,
}

/// `None` only if nothing at all has that name.
pub fn read(path: &Path) -> io::Result<Option<Contents>> {
    match fs::metadata(path) {
        Ok(found) if found.is_file() => {
            Ok(Some(Contents { bytes: fs::read(path)?, mode: found.permissions().mode() & 0o7777 }))
        }
        Ok(found) if found.is_dir() => Err(io::Error::other("a directory is in its place")),
        Ok(_) => Err(io::Error::other("it is not a regular file")),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        Err(_) if path.is_symlink() => Err(io::Error::other("it is a link that leads nowhere")),
        Err(_) => Ok(None),
    }
}

/// Fails if the name is taken.
pub fn create(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    staged(path, bytes, mode)?.persist_noclobber(path).map(drop).map_err(|failure| failure.error)
}

/// A link stays a link: the file that it leads to is replaced.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let target = if path.is_symlink() { fs::canonicalize(path)? } else { path.to_owned() };
    staged(&target, bytes, mode)?.persist(&target).map(drop).map_err(|failure| failure.error)
}

pub fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// The finished file under another name, in the directory of `path`.
fn staged(path: &Path, bytes: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(parent)?;
    let mut file = tempfile::Builder::new().prefix(".trueform-").tempfile_in(parent)?;
    file.write_all(bytes)?;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    file.as_file().sync_all()?;
    Ok(file)
}
