//! One state while it is in use: recovered from its journal, logged to, and saved as a series of snapshots.

use std::fs;

use trueform_encryption::{Cipher, Opened};
use trueform_files::write_atomically;
use trueform_state::{Entry, State, decode, encode};

use crate::journal::{Contents, Failure, Journal, Logged, SnapshotId, digest};
use crate::lock::Held;
use crate::recovery::{Conflict, missing_entries};
use crate::safeguards::SideCopy;
use crate::{Slot, StoreError};

pub struct OpenState {
    place: String,
    /// Before `slot` and `_claim`, so that it is closed while the lock is still held.
    journal: Option<Journal>,
    slot: Box<dyn Slot>,
    _claim: Option<Held>,
    cipher: Cipher,
    /// What the slot holds now.
    snapshot: SnapshotId,
    /// That snapshot, with whatever was recovered on top of it.
    state: State,
    /// What the slot held when it was opened, until the first write.
    original: Option<Original>,
    recovered: usize,
    /// Whether an entry is in neither the journal nor a snapshot.
    has_unlogged: bool,
    side_copy: Option<SideCopy>,
}

struct Original {
    /// Unless it is the clear text.
    stored: Option<Vec<u8>>,
    clear: Opened,
}

impl OpenState {
    pub(crate) fn read(
        mut slot: Box<dyn Slot>,
        journal: Option<Journal>,
        claim: Option<Held>,
        cipher: Cipher,
        place: String,
    ) -> Result<Self, StoreError> {
        let left = journal.as_ref().filter(|journal| journal.may_exist());
        let mut bytes = slot.read();
        let mut contents = left.map_or(Ok(None), Journal::read);
        if left.is_some() && !slot.is_locked() && claim.is_none() && bytes.is_ok() {
            // A snapshot that a live writer has made meanwhile has all that was logged before this call.
            let again = slot.read();
            if again != bytes {
                (bytes, contents) = (again, Ok(None));
            }
        }
        let bytes = bytes.map_err(|cause| StoreError::unreadable(&place, cause))?;
        let digest = digest(bytes.as_deref().unwrap_or_default());
        let (state, original) = interpret(bytes, &*slot, &cipher, &place)?;
        let snapshot = SnapshotId { lineage: state.lineage.clone(), serial: state.serial, digest };
        let (recovered, has_unlogged) = (0, false);
        Self {
            place,
            journal,
            slot,
            _claim: claim,
            cipher,
            snapshot,
            state,
            original,
            recovered,
            has_unlogged,
            side_copy: None,
        }
        .overlaid(contents)
    }

    fn overlaid(mut self, contents: Result<Option<Contents>, Failure>) -> Result<Self, StoreError> {
        let journal = || self.journal.as_ref().map(|journal| journal.path().to_owned()).unwrap_or_default();
        let contents = contents
            .map_err(|cause| StoreError::DamagedJournal { journal: journal(), cause: cause.to_string() })?;
        let Some(contents) = contents else { return Ok(self) };
        let entries = missing_entries(contents, &self.state, &self.snapshot).map_err(
            |Conflict { cause, at_stake }| StoreError::Diverged {
                place: self.place.clone(),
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

    pub(crate) fn with_side_copy(mut self, mut copy: Option<SideCopy>) -> Self {
        copy.iter_mut().for_each(|copy| copy.restore(&mut self.state));
        Self { side_copy: copy, ..self }
    }

    /// Why the copy of the bindings and the protection could not be read or written, once.
    pub fn take_side_failure(&mut self) -> Option<StoreError> {
        self.side_copy.as_mut()?.failure.take()
    }

    /// The last snapshot, with what was recovered. Entries logged since are not in it.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// False until something is written, or recovered.
    pub fn exists(&self) -> bool {
        self.original.is_some() || self.state.serial > 0
    }

    /// [`Self::state`] as tfstate in clear: where possible the very text that was read.
    pub fn text(&self) -> Result<String, StoreError> {
        match self.original.as_ref().filter(|_| !self.is_overlaid()) {
            Some(original) => Ok(original.clear.text.clone()),
            None => encode(&self.state).map_err(|error| StoreError::unreadable(&self.place, error)),
        }
    }

    /// How many entries of an earlier run were replayed when this was opened.
    pub fn recovered(&self) -> usize {
        self.recovered
    }

    /// Whether a later run in this directory would recover every entry that was given to [`Self::log`].
    pub fn is_journal_whole(&self) -> bool {
        !self.has_unlogged && self.journal.as_ref().is_some_and(Journal::may_exist)
    }

    /// Whether only a fallback could decrypt it, and it has not been written since.
    pub fn is_outdated(&self) -> bool {
        self.original.as_ref().is_some_and(|original| original.clear.is_outdated)
    }

    /// An `Err` once the lock may be someone else's. Cheap while all is well.
    pub fn check_lock(&self) -> Result<(), StoreError> {
        self.slot.check_lock().map_err(|cause| StoreError::LockLost { place: self.place.clone(), cause })
    }

    fn is_overlaid(&self) -> bool {
        self.state.serial != self.snapshot.serial
    }

    fn write_recovery(&mut self) -> Result<(), StoreError> {
        if self.is_overlaid() { self.save(&self.state.clone()) } else { Ok(()) }
    }

    pub(crate) fn finish_recovery(&mut self) -> Result<(), StoreError> {
        self.write_recovery().map(|()| self.retire())
    }

    fn retire(&mut self) {
        self.has_unlogged = false;
        self.journal.iter_mut().for_each(Journal::retire);
    }

    /// Appends to the journal, all or nothing. Once this returns the entries survive the process, and
    /// if there is an intent among them, the machine too.
    ///
    /// Without the lock it is an `Err`. Results are still logged then, but no intent, since no create follows.
    pub fn log(&mut self, entries: &[Entry]) -> Result<(), StoreError> {
        let held = self.check_lock();
        let entries = entries.iter().filter(|it| held.is_ok() || !matches!(it, Entry::Creating(_, Some(_))));
        self.append(entries.collect()).inspect_err(|_| self.has_unlogged = true).and(held)
    }

    fn append(&mut self, entries: Vec<&Entry>) -> Result<(), StoreError> {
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
            entries.into_iter().map(|entry| Logged { entry: entry.clone(), before: before(entry) }).collect();
        let journal =
            self.journal.as_mut().ok_or_else(|| StoreError::unwritable(&self.place, "it has no journal"))?;
        let appended = journal.append(&self.snapshot, &logged);
        appended.map_err(|cause| StoreError::unwritable(journal.path().display(), cause))
    }

    /// Writes the next snapshot of the series, unless it would say the same as the last, and retires
    /// the journal's entries. `next` must have all of them.
    pub fn save(&mut self, next: &State) -> Result<(), StoreError> {
        let is_same = next.has_same_content(&self.state);
        if self.snapshot.lineage.is_empty() || self.is_overlaid() || self.is_outdated() || !is_same {
            // A plan may have been made from the overlaid state, so only that state may have its serial.
            let serial = self.state.serial.saturating_add(u64::from(!(self.is_overlaid() && is_same)));
            self.write_snapshot(State { lineage: self.snapshot.lineage.clone(), serial, ..next.clone() })?;
        }
        self.finish_write();
        Ok(())
    }

    fn finish_write(&mut self) {
        self.retire();
        self.side_copy.iter_mut().for_each(|copy| copy.update(&self.state));
    }

    /// Puts a state from elsewhere here, with its own lineage. Its serial is raised past any that this
    /// place has had, so that a saved plan is stale and a server takes it for news.
    pub fn replace(&mut self, next: &State) -> Result<(), StoreError> {
        let past = if self.exists() { self.state.serial.saturating_add(1) } else { 0 };
        self.write_snapshot(State { serial: next.serial.max(past), ..next.clone() })
            .map(|()| self.finish_write())
    }

    /// Removes the workspace.
    pub fn delete(mut self) -> Result<(), StoreError> {
        self.retire();
        self.journal = None;
        self.slot.delete().map_err(|cause| StoreError::unwritable(&self.place, cause))
    }

    /// Copies a local state to its backup, as the first write does.
    pub fn back_up(&self) -> Result<(), StoreError> {
        let (Some(Original { stored, clear }), Some(backup)) = (&self.original, self.slot.backup()) else {
            return Ok(());
        };
        let unwritable = |cause: String| StoreError::unwritable(backup.display(), cause);
        // The backup must not keep in clear, or under a retired key, what the state no longer does.
        let SnapshotId { lineage, serial, .. } = &self.snapshot;
        let resealed =
            clear.is_outdated.then(|| self.cipher.seal_state(clear.text.clone(), lineage, *serial));
        let resealed = resealed.transpose().map_err(unwritable)?;
        let stored = stored.as_deref().unwrap_or(clear.text.as_bytes());
        write_atomically(&backup, resealed.as_ref().map_or(stored, String::as_bytes))
            .map_err(|error| unwritable(error.to_string()))
    }

    fn write_snapshot(&mut self, mut next: State) -> Result<(), StoreError> {
        self.check_lock()?;
        if next.lineage.is_empty() {
            next.lineage = uuid::Uuid::new_v4().to_string();
        }
        let text = encode(&next).map_err(|error| error.to_string());
        let text = text.and_then(|text| self.cipher.seal_state(text, &next.lineage, next.serial));
        let text = text.map_err(|cause| StoreError::unwritable(&self.place, cause))?;
        let digest = digest(text.as_bytes());
        self.back_up()?;
        self.journal.iter().for_each(|journal| journal.announce(&digest));
        if let Err(cause) = self.slot.write(text.as_bytes()) {
            return self.check_lock().and(Err(StoreError::unwritable(&self.place, cause)));
        }
        self.snapshot = SnapshotId { lineage: next.lineage.clone(), serial: next.serial, digest };
        (self.state, self.original) = (next, None);
        Ok(())
    }
}

fn interpret(
    bytes: Option<Vec<u8>>,
    slot: &dyn Slot,
    cipher: &Cipher,
    place: &str,
) -> Result<(State, Option<Original>), StoreError> {
    let Some(stored) = bytes else { return Ok(Default::default()) };
    let backup = slot.backup().filter(|backup| fs::metadata(backup).is_ok_and(|file| file.len() > 0));
    let damaged = |cause: String| {
        let way_out = match &backup {
            Some(backup) => {
                format!(" To go back to the state before the last run, copy {} over it.", backup.display())
            }
            None => " Repair it, or restore a copy. Nothing was changed.".to_owned(),
        };
        StoreError::Unreadable { place: place.to_owned(), cause, way_out }
    };
    let text = trueform_syntax::decode_text(stored.clone()).map_err(damaged)?;
    match (text.trim().is_empty(), &backup) {
        (true, Some(_)) => return Err(damaged("it is empty, though a backup lies beside it".to_owned())),
        (true, None) => return Ok(Default::default()),
        (false, _) => {}
    }
    let clear = cipher.open(text).map_err(|cause| StoreError::unreadable(place, cause))?;
    let stored = Some(stored).filter(|stored| stored != clear.text.as_bytes());
    let state = decode(&clear.text).map_err(|error| damaged(error.to_string()))?;
    Ok((state, Some(Original { stored, clear })))
}
