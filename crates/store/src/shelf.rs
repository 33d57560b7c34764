//! A backend, with the keys and the journal that go with it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use trueform_encryption::Cipher;

use crate::journal::Journal;
use crate::safeguards::SideCopy;
use crate::{Backend, DEFAULT_WORKSPACE, Local, LockError, OpenState, StoreError};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Shelf {
    pub backend: Arc<dyn Backend>,
    pub cipher: Cipher,
    /// Without one, nothing is recovered and nothing can be logged.
    pub journal_dir: Option<PathBuf>,
}

/// How long to wait for a lock.
#[derive(Clone, Copy)]
pub struct Patience<'p> {
    pub limit: Duration,
    pub give_up: &'p dyn Fn() -> bool,
}

impl Patience<'_> {
    pub const NONE: Self = Self::of(Duration::ZERO);

    pub const fn of(limit: Duration) -> Self {
        Self { limit, give_up: &|| false }
    }
}

impl Shelf {
    /// One file in clear, for any workspace.
    pub fn file(path: &Path) -> Self {
        let backend = Arc::new(Local { path: path.to_owned(), workspace_dir: None });
        Self { backend, cipher: Cipher::default(), journal_dir: None }
    }

    /// Sorted, after the default one.
    pub fn workspaces(&self) -> Result<Vec<String>, StoreError> {
        let listed = self.backend.workspaces();
        let mut names = listed.map_err(|cause| StoreError::unreadable("The list of workspaces", cause))?;
        names.retain(|name| name != DEFAULT_WORKSPACE);
        names.sort();
        names.dedup();
        names.insert(0, DEFAULT_WORKSPACE.to_owned());
        Ok(names)
    }

    fn journal(&self, place: &str) -> Option<Journal> {
        self.journal_dir.as_ref().map(|dir| Journal::of(place, dir, self.cipher.clone()))
    }

    /// Reads the state without locking it, and writes nothing. A missing one is empty; an unreadable one
    /// never is. What the journal has beyond the snapshot is laid over it.
    pub fn open(&self, workspace: &str) -> Result<OpenState, StoreError> {
        let place = self.backend.location(workspace);
        let slot = self.backend.slot(workspace).map_err(|cause| StoreError::unreadable(&place, cause))?;
        let state = OpenState::read(slot, self.journal(&place), None, self.cipher.clone(), place)?;
        Ok(state.with_side_copy(SideCopy::of(self, workspace)))
    }

    /// What an earlier run left in the journal is written out as a new snapshot.
    pub fn open_locked(
        &self,
        workspace: &str,
        operation: &str,
        patience: Patience,
    ) -> Result<OpenState, StoreError> {
        let place = self.backend.location(workspace);
        let journal = self.journal(&place);
        let (slot, claim) = wait(&place, patience, || {
            let slot = self.backend.locked_slot(workspace, operation)?;
            match journal.as_ref().filter(|_| !slot.is_locked()).map(Journal::claim).transpose() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => Err(LockError::Held {
                    holder: "another run in this directory".to_owned(),
                    way_out: "Wait for it to end, or use -lock-timeout.".to_owned(),
                }),
                // Where no claim can be written, neither can a journal.
                claim => Ok((slot, claim.ok().flatten())),
            }
        })?;
        let state = OpenState::read(slot, journal, claim, self.cipher.clone(), place)?;
        let mut state = state.with_side_copy(SideCopy::of(self, workspace));
        state.finish_recovery()?;
        Ok(state)
    }
}

fn wait<T>(
    place: &str,
    patience: Patience,
    lock: impl Fn() -> Result<T, LockError>,
) -> Result<T, StoreError> {
    let (began, place) = (Instant::now(), place.to_owned());
    loop {
        match lock() {
            Ok(locked) => return Ok(locked),
            Err(LockError::Failed(cause)) => return Err(StoreError::Unlockable { place, cause }),
            Err(LockError::Held { holder, way_out }) => {
                let waited = began.elapsed();
                if waited >= patience.limit || (patience.give_up)() {
                    return Err(StoreError::Locked { place, holder, way_out });
                }
                let until = (waited + (waited / 4).min(LONGEST_PAUSE)).min(patience.limit);
                std::thread::sleep(SHORTEST_PAUSE);
                while began.elapsed() < until && !(patience.give_up)() {
                    std::thread::sleep(SHORTEST_PAUSE);
                }
            }
        }
    }
}
