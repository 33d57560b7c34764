//! Writes that a crash or a full disk leaves either whole or not made.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// A new file is for its owner alone, since states and plans hold secrets. An existing one keeps its mode.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write(path, bytes, |_| Ok(()))
}

/// The same, with this mode whatever it had.
pub fn write_with_mode(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    write(path, bytes, |file| file.set_permissions(Permissions::from_mode(mode)))
}

fn write(path: &Path, bytes: &[u8], prepare: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    match fs::metadata(path) {
        // A device or pipe, such as /dev/null, must not be renamed over.
        Ok(existing) if !existing.is_file() => fs::write(path, bytes),
        _ => replace(path, bytes, prepare).map(drop),
    }
}

/// `prepare` sees the finished file before anyone else can.
pub fn replace(path: &Path, bytes: &[u8], prepare: impl FnOnce(&File) -> io::Result<()>) -> io::Result<File> {
    // Through a link, to the file that it names.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new().prefix(".trueform-").tempfile_in(dir)?;
    if let Some(existing) = fs::metadata(&path).ok().filter(|existing| existing.len() > 0) {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    prepare(draft.as_file())?;
    let file = draft.persist(&path)?;
    // Some file systems cannot sync a directory. The rename is made all the same.
    let _ = File::open(dir).and_then(|dir| dir.sync_all());
    Ok(file)
}
