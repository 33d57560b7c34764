//! Why a state cannot be had or kept, and the way out.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{place} is locked by {holder}. {way_out}")]
    Locked { place: String, holder: String, way_out: String },
    #[error("{place} cannot be locked: {cause}.")]
    Unlockable { place: String, cause: String },
    #[error("The lock on {place} is lost: {cause}.")]
    LockLost { place: String, cause: String },
    #[error("{place} cannot be read: {cause}.{way_out}")]
    Unreadable { place: String, cause: String, way_out: String },
    #[error("{place} cannot be written: {cause}.")]
    Unwritable { place: String, cause: String },
    #[error(
        "An interrupted run left its last changes in {}, which cannot be read: {cause}. If that cannot be put \
         right, delete the file, and import whatever that run created and the state lacks.",
        journal.display()
    )]
    DamagedJournal { journal: PathBuf, cause: String },
    #[error(
        "An interrupted run left changes that the state lacks, and since then {place} {cause}:\n\n  {}\n\nPut back \
         the state that the run left, and they are recovered. Or delete {} to keep the state as it is, and then \
         import or delete those objects.",
        at_stake.join("\n  "), journal.display()
    )]
    Diverged { place: String, journal: PathBuf, cause: String, at_stake: Vec<String> },
}

impl StoreError {
    pub(crate) fn unreadable(place: impl ToString, cause: impl ToString) -> Self {
        let way_out = " Nothing was changed.".to_owned();
        Self::Unreadable { place: place.to_string(), cause: cause.to_string(), way_out }
    }

    pub(crate) fn unwritable(place: impl ToString, cause: impl ToString) -> Self {
        Self::Unwritable { place: place.to_string(), cause: cause.to_string() }
    }
}
