//! Copies of a checkout. Each run works in one of its own, and starts with the files as the commit has them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};
use tempfile::TempDir;
use trueform_os::files::{Revision, permissions, symlink};

/// Between runs it is in a directory of its own. A run has it under a path that is the same every time.
pub struct Tree {
    parking: TempDir,
    /// `None` for a directory.
    files: HashMap<PathBuf, Option<Revision>>,
}

/// Visits all that is below `dir`, by its path from there. It enters a directory if `visit` says so.
fn walk(dir: &Path, visit: &mut impl FnMut(&Path, &fs::DirEntry) -> io::Result<bool>) -> io::Result<()> {
    let mut pending = vec![PathBuf::new()];
    while let Some(below) = pending.pop() {
        for entry in fs::read_dir(dir.join(&below))? {
            let entry = entry?;
            let path = below.join(entry.file_name());
            if visit(&path, &entry)? && entry.file_type()?.is_dir() {
                pending.push(path);
            }
        }
    }
    Ok(())
}

fn revision(entry: &fs::DirEntry) -> io::Result<Option<Revision>> {
    Ok(if entry.file_type()?.is_dir() { None } else { Some(Revision::of(&entry.metadata()?)) })
}

/// Whatever it is, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    match trueform_os::files::if_found(path.symlink_metadata())? {
        Some(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            // Go and Bazel leave directories that cannot be written.
            let open = |dir: &Path| fs::set_permissions(dir, permissions(0o700));
            open(path)?;
            walk(path, &mut |_, entry| {
                if entry.file_type()?.is_dir() { open(&entry.path()).map(|()| true) } else { Ok(false) }
            })?;
            fs::remove_dir_all(path)
        }),
        Some(_) => fs::remove_file(path),
        None => Ok(()),
    }
}

/// Of the names and contents of the files below `dir`, without those of git and those that `skips` names.
pub fn content_digest(dir: &Path, skips: impl Fn(&Path) -> bool) -> io::Result<String> {
    let mut files = Vec::new();
    walk(dir, &mut |path, entry| {
        let counts = !path.ends_with(".git") && !skips(path);
        if counts && entry.file_type()?.is_file() {
            let mut hash = Sha256::new();
            io::copy(&mut fs::File::open(entry.path())?, &mut hash)?;
            files.push((path.to_string_lossy().into_owned(), format!("{:x}", hash.finalize())));
        } else if counts && entry.file_type()?.is_symlink() {
            files.push((
                path.to_string_lossy().into_owned(),
                format!("-> {:?}", fs::read_link(entry.path())?),
            ));
        }
        Ok(counts)
    })?;
    files.sort();
    Ok(super::resource::digest(files))
}

impl Tree {
    /// It is parked in `parent`.
    pub fn copy_of(checkout: &Path, parent: &Path) -> io::Result<Self> {
        let mut tree = Self { parking: TempDir::new_in(parent)?, files: HashMap::new() };
        let dir = tree.parked();
        fs::create_dir(&dir)?;
        trueform_install::copy_module(checkout, &dir)?;
        // Some configurations ask git for the commit.
        symlink(checkout.join(".git"), dir.join(".git"))?;
        walk(&dir, &mut |path, entry| {
            tree.files.insert(path.to_owned(), revision(entry)?);
            Ok(true)
        })?;
        Ok(tree)
    }

    fn parked(&self) -> PathBuf {
        self.parking.path().join("tree")
    }

    pub fn move_to(&self, dir: &Path) -> io::Result<()> {
        fs::rename(self.parked(), dir)
    }

    /// Takes it back from `dir`, and removes what a run has added. `None` if a file was changed or removed.
    pub fn restored_from(self, dir: &Path) -> Option<Self> {
        fs::rename(dir, self.parked()).ok()?;
        let mut unchanged = 0;
        let walked = walk(&self.parked(), &mut |path, entry| match self.files.get(path) {
            None => remove(&entry.path()).map(|()| false),
            Some(known) => {
                unchanged += usize::from(*known == revision(entry)?);
                Ok(true)
            }
        });
        (walked.is_ok() && unchanged == self.files.len()).then_some(self)
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        let _ = remove(&self.parked());
    }
}

#[test]
fn a_directory_that_cannot_be_written_is_removed() {
    let dir = TempDir::new().unwrap();
    let top = dir.path().join("top");
    fs::create_dir_all(top.join("closed/inner")).unwrap();
    for (path, mode) in [(top.join("closed"), 0), (top.clone(), 0o500)] {
        fs::set_permissions(path, permissions(mode)).unwrap();
    }
    remove(&top).unwrap();
    assert!(!top.exists());
}
