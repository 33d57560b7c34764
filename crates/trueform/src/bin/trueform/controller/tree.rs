//! Copies of a checkout. Each run works in one of its own, and starts with the files as the commit has them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};
use tempfile::TempDir;
use trueform_os::files::{Revision, mode, permissions, symlink};

/// Between runs it is in a directory of its own. A run has it under a path that is the same every time.
pub struct Tree {
    parking: TempDir,
    files: HashMap<PathBuf, (Revision, u32)>,
    /// Each has its mode too. The revision of a directory changes when something is added to it.
    dirs: HashMap<PathBuf, (Revision, u32)>,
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

fn revision(path: &Path) -> io::Result<(Revision, u32)> {
    path.symlink_metadata().map(|it| (Revision::of(&it), mode(&it)))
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
        let mut tree =
            Self { parking: TempDir::new_in(parent)?, files: HashMap::new(), dirs: HashMap::new() };
        let dir = tree.parked();
        fs::create_dir(&dir)?;
        trueform_install::copy_module(checkout, &dir)?;
        // Some configurations ask git for the commit.
        symlink(checkout.join(".git"), dir.join(".git"))?;
        walk(&dir, &mut |path, entry| {
            let known = if entry.file_type()?.is_dir() { &mut tree.dirs } else { &mut tree.files };
            known.insert(path.to_owned(), revision(&entry.path())?);
            Ok(true)
        })?;
        tree.dirs.insert(PathBuf::new(), revision(&dir)?);
        Ok(tree)
    }

    fn parked(&self) -> PathBuf {
        self.parking.path().join("tree")
    }

    pub fn move_to(&self, dir: &Path) -> io::Result<()> {
        fs::rename(self.parked(), dir)
    }

    /// Takes it back from `dir`, and removes what a run has added. `None` if a file was changed or removed.
    pub fn restored_from(mut self, dir: &Path) -> Option<Self> {
        let parked = self.parked();
        fs::rename(dir, &parked).ok()?;
        self.files
            .iter()
            .all(|(path, known)| revision(&parked.join(path)).is_ok_and(|it| it == *known))
            .then_some(())?;
        let changed =
            self.dirs.iter().filter(|(path, known)| revision(&parked.join(path)).ok() != Some(**known));
        for (path, (_, known_mode)) in Vec::from_iter(changed.map(|(path, known)| (path.clone(), *known))) {
            // Never through a link that has taken its place.
            let dir = parked.join(&path);
            (dir.canonicalize().ok()? == dir).then_some(())?;
            for entry in fs::read_dir(&dir).ok()? {
                let inner = path.join(entry.ok()?.file_name());
                if !self.files.contains_key(&inner) && !self.dirs.contains_key(&inner) {
                    remove(&parked.join(inner)).ok()?;
                }
            }
            self.dirs.insert(path, revision(&dir).ok().filter(|(_, mode)| *mode == known_mode)?);
        }
        Some(self)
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

#[test]
fn what_a_run_adds_is_removed_and_any_other_change_ends_the_tree() {
    let scratch = TempDir::new().unwrap();
    let parent = scratch.path().canonicalize().unwrap();
    let (checkout, work) = (parent.join("checkout"), parent.join("work"));
    fs::create_dir_all(checkout.join("a/b")).unwrap();
    fs::write(checkout.join("a/b/file"), "text").unwrap();
    let after = |tree: Tree, run: fn(&Path) -> io::Result<()>| {
        tree.move_to(&work).and_then(|()| run(&work)).unwrap();
        tree.restored_from(&work)
    };
    let fresh = || after(Tree::copy_of(&checkout, &parent).unwrap(), |_| Ok(())).unwrap();
    let tree = after(fresh(), |dir| {
        fs::create_dir_all(dir.join("a/b/new/inner")).and(fs::write(dir.join("new"), ""))
    })
    .unwrap();
    assert_eq!(
        content_digest(&tree.parked(), |_| false).unwrap(),
        content_digest(&checkout, |_| false).unwrap()
    );
    assert!(!tree.parked().join("a/b/new").exists());
    assert!(after(fresh(), |dir| fs::write(dir.join("a/b/file"), "edited")).is_none());
    assert!(after(fresh(), |dir| fs::set_permissions(dir.join("a/b/file"), permissions(0o700))).is_none());
    assert!(after(fresh(), |dir| fs::set_permissions(dir.join("a/b"), permissions(0o701))).is_none());
    assert!(after(fresh(), |dir| fs::remove_dir_all(dir.join("a"))).is_none());
    assert!(
        after(fresh(), |dir| fs::rename(dir.join("a"), dir.join("moved"))
            .and(symlink("moved", dir.join("a"))))
        .is_none()
    );
}
