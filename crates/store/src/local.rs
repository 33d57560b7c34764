//! The state in a local file: locked, replaced atomically, backed up before a run first changes it, and
//! recovered from its journal after a run was killed.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use trueform_state::{Entry, State, decode, encode};

use crate::atomic::{replace, write_atomically};
use crate::journal::{Contents, Failure, Journal, Logged, SnapshotId, digest};
use crate::lock::{self, Lock};
use crate::recovery::{Conflict, missing_entries};

pub struct LocalState {
    path: PathBuf,
    /// Before `lock`, so that it is closed while that is still held.
    journal: Option<Journal>,
    lock: Option<Lock>,
    /// What the file holds now.
    snapshot: SnapshotId,
    /// That snapshot, with whatever was recovered on top of it.
    state: State,
    /// What the file held when it was opened, until that is in the backup.
    original: Option<Vec<u8>>,
    recovered: usize,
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
    #[error(
        "An interrupted run left its last changes in {}, which cannot be read: {cause}. If that cannot be put \
         right, delete the file, and import whatever that run created and the state lacks.",
        journal.display()
    )]
    DamagedJournal { journal: PathBuf, cause: String },
    #[error(
        "An interrupted run left changes that the state lacks, and since then {} {cause}:\n\n  {}\n\nPut back the \
         state that the run left, and they are recovered. Or delete {} to keep the state as it is, and then import \
         or delete those objects.",
        path.display(), at_stake.join("\n  "), journal.display()
    )]
    Diverged { path: PathBuf, journal: PathBuf, cause: String, at_stake: Vec<String> },
}

fn backup_path(path: &Path) -> PathBuf {
    path.with_added_extension("backup")
}

fn unwritable(path: &Path, cause: impl ToString) -> StoreError {
    StoreError::Unwritable { path: path.into(), cause: cause.to_string() }
}

/// `None` if there is no state yet.
fn read_unlocked(path: &Path) -> io::Result<Option<Vec<u8>>> {
    // Asked first, since a live holder withdraws the note once it has written the file.
    let was_placeholder = lock::notes_placeholder(path);
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(|bytes| (!(was_placeholder && bytes.is_empty())).then_some(bytes)),
    }
}

impl LocalState {
    /// Reads the state without locking it, and writes nothing. A missing file is an empty state; an
    /// unreadable one never is. What the journal in `journal_dir` has beyond the file is laid over it.
    pub fn open(path: &Path, journal_dir: Option<&Path>) -> Result<Self, StoreError> {
        let journal = journal_dir.map(|dir| Journal::of(path, dir));
        let left = journal.as_ref().filter(|journal| journal.may_exist());
        let mut bytes = read_unlocked(path);
        let mut contents = left.map_or(Ok(None), Journal::read);
        if left.is_some() {
            // A snapshot that a live writer has made meanwhile has all that was logged before this call.
            let again = read_unlocked(path);
            if again.as_ref().ok() != bytes.as_ref().ok() {
                (bytes, contents) = (again, Ok(None));
            }
        }
        Self::from_bytes(path, bytes, journal, None)?.overlaid(contents)
    }

    /// Waits up to `patience` for the lock, or until `give_up` says so. What a killed run left in the
    /// journal is written out as a new snapshot.
    pub fn open_locked(
        path: &Path,
        journal_dir: &Path,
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
        let journal = Journal::of(path, journal_dir);
        let contents = if journal.may_exist() { journal.read() } else { Ok(None) };
        let mut store = Self::from_bytes(path, read, Some(journal), Some(lock))?.overlaid(contents)?;
        store.write_recovery()?;
        store.retire();
        Ok(store)
    }

    fn from_bytes(
        path: &Path,
        read: io::Result<Option<Vec<u8>>>,
        journal: Option<Journal>,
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
        let snapshot = SnapshotId {
            lineage: state.lineage.clone(),
            serial: state.serial,
            digest: digest(original.as_deref().unwrap_or_default()),
        };
        let original = original.filter(|bytes| !bytes.is_empty());
        Ok(Self { path: path.into(), journal, lock, snapshot, state, original, recovered: 0 })
    }

    fn overlaid(mut self, contents: Result<Option<Contents>, Failure>) -> Result<Self, StoreError> {
        let journal = || self.journal.as_ref().map(|journal| journal.path().to_owned()).unwrap_or_default();
        let contents = contents
            .map_err(|cause| StoreError::DamagedJournal { journal: journal(), cause: cause.to_string() })?;
        let Some(contents) = contents else { return Ok(self) };
        let entries = missing_entries(contents, &self.state, &self.snapshot).map_err(
            |Conflict { cause, at_stake }| StoreError::Diverged {
                path: self.path.clone(),
                journal: journal(),
                cause,
                at_stake,
            },
        )?;
        self.recovered = entries.len();
        if !entries.is_empty() {
            // The serial that it is going to have, so that a plan saved before the kill is stale.
            self.state.serial = self.snapshot.serial.saturating_add(1);
        }
        entries.into_iter().for_each(|entry| self.state.enter(entry));
        Ok(self)
    }

    /// The last snapshot, with what was recovered. Entries logged since are not in it.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// How many entries of an earlier run were replayed when this was opened.
    pub fn recovered(&self) -> usize {
        self.recovered
    }

    fn is_overlaid(&self) -> bool {
        self.state.serial != self.snapshot.serial
    }

    fn write_recovery(&mut self) -> Result<(), StoreError> {
        if self.is_overlaid() { self.save(&self.state.clone()) } else { Ok(()) }
    }

    fn retire(&mut self) {
        self.journal.iter_mut().for_each(Journal::retire);
    }

    /// Appends to the journal, all or nothing. Once this returns the entries survive the process, and
    /// if there is an intent among them, the machine too.
    pub fn log(&mut self, entries: &[Entry]) -> Result<(), StoreError> {
        if entries.is_empty() {
            return Ok(());
        }
        self.write_recovery()?;
        let before = |entry: &Entry| match entry {
            Entry::Object(at, _) => {
                Some(Entry::Object(at.clone(), Some(self.state.objects.get(at)?.clone())))
            }
            Entry::Creating(at, _) => {
                Some(Entry::Creating(at.clone(), Some(self.state.extension.interrupted.get(at)?.clone())))
            }
            Entry::Gate(..) | Entry::Release(_) => None,
        };
        let logged: Vec<_> =
            entries.iter().map(|entry| Logged { entry: entry.clone(), before: before(entry) }).collect();
        let journal = self.journal.as_mut().ok_or_else(|| unwritable(&self.path, "it has no journal"))?;
        journal.append(&self.snapshot, &logged).map_err(|cause| unwritable(journal.path(), cause))
    }

    /// Writes the next snapshot of the series, unless it would say the same as the last, and retires
    /// the journal's entries. `next` must have all of them.
    pub fn save(&mut self, next: &State) -> Result<(), StoreError> {
        if self.snapshot.lineage.is_empty() || self.is_overlaid() || !next.has_same_content(&self.state) {
            self.write_snapshot(next)?;
        }
        self.retire();
        Ok(())
    }

    fn write_snapshot(&mut self, next: &State) -> Result<(), StoreError> {
        let lineage = match &*self.snapshot.lineage {
            "" => uuid::Uuid::new_v4().to_string(),
            lineage => lineage.to_owned(),
        };
        // A plan may have been made from the overlaid state, so only that state may have its serial.
        let is_recovery = self.is_overlaid() && next.has_same_content(&self.state);
        let serial = self.state.serial.saturating_add(u64::from(!is_recovery));
        let next = State { lineage: lineage.clone(), serial, ..next.clone() };
        let text = encode(&next).map_err(|error| unwritable(&self.path, error))?;
        let snapshot = SnapshotId { lineage, serial, digest: digest(text.as_bytes()) };
        if let Some(original) = &self.original {
            let backup = backup_path(&self.path);
            write_atomically(&backup, original).map_err(|error| unwritable(&backup, error))?;
            self.original = None;
        }
        self.journal.iter().for_each(|journal| journal.announce(&snapshot.digest));
        let written =
            self.path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| match &mut self.lock {
                Some(held) => replace(&self.path, text.as_bytes(), lock::seize).map(|file| held.follow(file)),
                None => write_atomically(&self.path, text.as_bytes()),
            });
        written.map_err(|error| unwritable(&self.path, error))?;
        (self.state, self.snapshot) = (next, snapshot);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locked(path: &Path) -> Result<LocalState, StoreError> {
        LocalState::open_locked(path, &path.with_file_name(".trueform"), "test", Duration::ZERO, &|| false)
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
