//! The state in a local file: locked, replaced atomically, and backed up before a run first changes it.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use trueform_state::{State, decode, encode};

use crate::atomic::{replace, write_atomically};
use crate::lock::{self, Lock};

pub struct LocalState {
    path: PathBuf,
    lock: Option<Lock>,
    /// What the file holds now.
    state: State,
    /// What it held when it was opened, until that is in the backup.
    original: Option<Vec<u8>>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{} is locked by {holder}. Wait for it to end, or use -lock-timeout.", path.display())]
    Locked { path: PathBuf, holder: String },
    #[error("{} cannot be locked: {cause}. Where nothing else can be running, use -lock=false.", path.display())]
    Unlockable { path: PathBuf, cause: io::Error },
    #[error("{} cannot be read: {cause}.{way_out}", path.display())]
    Unreadable { path: PathBuf, cause: String, way_out: String },
    #[error("{} cannot be written: {cause}.", path.display())]
    Unwritable { path: PathBuf, cause: String },
}

fn backup_path(path: &Path) -> PathBuf {
    path.with_added_extension("backup")
}

impl LocalState {
    /// Reads the state without locking it. A missing file is an empty state; an unreadable one never is.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Self::from_bytes(path, Ok(None), None),
            read => Self::from_bytes(path, read.map(Some), None),
        }
    }

    /// Waits up to `patience` for the lock, or until `give_up` says so.
    pub fn open_locked(
        path: &Path,
        operation: &str,
        patience: Duration,
        give_up: &dyn Fn() -> bool,
    ) -> Result<Self, StoreError> {
        let began = Instant::now();
        let lock = loop {
            match Lock::take(path, operation) {
                Ok(lock) => break lock,
                Err(cause) if cause.kind() != ErrorKind::WouldBlock => {
                    return Err(StoreError::Unlockable { path: path.into(), cause });
                }
                Err(_) if began.elapsed() >= patience || give_up() => {
                    return Err(StoreError::Locked { path: path.into(), holder: lock::holder(path) });
                }
                Err(_) => std::thread::sleep(Duration::from_millis(50)),
            }
        };
        // Through the lock's own handle: closing any other would release a record lock.
        let mut bytes = Vec::new();
        let read = (&lock.file).read_to_end(&mut bytes).map(|_| (!lock.is_placeholder).then_some(bytes));
        Self::from_bytes(path, read, Some(lock))
    }

    fn from_bytes(
        path: &Path,
        read: io::Result<Option<Vec<u8>>>,
        lock: Option<Lock>,
    ) -> Result<Self, StoreError> {
        let backup = backup_path(path);
        let has_backup = fs::metadata(&backup).is_ok_and(|backup| backup.len() > 0);
        let unreadable = |cause: String| {
            let way_out = match has_backup {
                true => format!(
                    " To go back to the state before the last run, copy {} over it.",
                    backup.display()
                ),
                false => " Repair it, or restore a copy. Nothing was changed.".to_owned(),
            };
            StoreError::Unreadable { path: path.into(), cause, way_out }
        };
        let original = read.map_err(|error| unreadable(error.to_string()))?;
        let text = original.clone().map(trueform_syntax::decode_text).transpose().map_err(unreadable)?;
        let state = match text.as_deref().map(str::trim) {
            Some("") if has_backup => {
                return Err(unreadable("it is empty, though a backup lies beside it".to_owned()));
            }
            None | Some("") => State::default(),
            Some(text) => decode(text).map_err(|error| unreadable(error.to_string()))?,
        };
        Ok(Self { path: path.into(), lock, state, original: original.filter(|bytes| !bytes.is_empty()) })
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Writes the next snapshot of the series, unless it would say the same as the last.
    pub fn save(&mut self, next: &State) -> Result<(), StoreError> {
        let is_first = self.state.lineage.is_empty();
        if !is_first && next.has_same_content(&self.state) {
            return Ok(());
        }
        let lineage = if is_first { uuid::Uuid::new_v4().to_string() } else { self.state.lineage.clone() };
        let next = State { lineage, serial: self.state.serial.saturating_add(1), ..next.clone() };
        let unwritable = |path: &Path, cause: String| StoreError::Unwritable { path: path.into(), cause };
        let text = encode(&next).map_err(|error| unwritable(&self.path, error.to_string()))?;
        if let Some(original) = &self.original {
            let backup = backup_path(&self.path);
            write_atomically(&backup, original).map_err(|error| unwritable(&backup, error.to_string()))?;
            self.original = None;
        }
        let written =
            self.path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| match &mut self.lock {
                Some(held) => replace(&self.path, text.as_bytes(), lock::seize).map(|file| held.follow(file)),
                None => write_atomically(&self.path, text.as_bytes()),
            });
        written.map_err(|error| unwritable(&self.path, error.to_string()))?;
        self.state = next;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locked(path: &Path) -> Result<LocalState, StoreError> {
        LocalState::open_locked(path, "test", Duration::ZERO, &|| false)
    }

    fn with_extension(name: &str) -> State {
        let mut state = State::default();
        state.extension.protected.insert(format!("a.b[{name}]").parse().unwrap());
        state
    }

    #[test]
    fn the_lock_outlasts_writes_and_ends_with_its_holder() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("state");
        let mut first = locked(&path).unwrap();
        first.save(&with_extension("1")).unwrap();
        assert!(matches!(locked(&path), Err(StoreError::Locked { .. })));
        drop(first);
        assert_eq!(locked(&path).unwrap().state().serial, 1);
    }

    #[test]
    fn locking_alone_leaves_nothing_behind() {
        let dir = tempfile::tempdir().unwrap();
        drop(locked(&dir.path().join("state")).unwrap());
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
    }

    #[test]
    fn the_backup_is_the_state_before_the_run() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("state");
        locked(&path).unwrap().save(&with_extension("1")).unwrap();
        let before = fs::read(&path).unwrap();
        let mut second = locked(&path).unwrap();
        ["1", "2", "3"].iter().for_each(|json| second.save(&with_extension(json)).unwrap());
        assert_eq!(second.state().serial, 3);
        assert_eq!(fs::read(backup_path(&path)).unwrap(), before);
    }

    #[test]
    fn an_empty_or_damaged_state_beside_a_backup_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("state");
        fs::write(backup_path(&path), "{}").unwrap();
        for text in ["", "{\"version\": 4, \"resou"] {
            fs::write(&path, text).unwrap();
            assert!(locked(&path).err().unwrap().to_string().contains("state.backup over it"));
            assert_eq!(fs::read_to_string(&path).unwrap(), text);
        }
    }
}
