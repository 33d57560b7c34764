//! The peers' lock on a local state: a record lock on the file itself, and a note beside it that says who holds it.
//!
//! The system ends the lock with its process, so a killed run never blocks the next.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, fcntl_lock};
use serde::{Deserialize, Serialize};

pub(crate) struct Lock {
    state: PathBuf,
    pub file: File,
    /// The file that the last write replaced. A peer that opened it just before must still find it locked.
    replaced: Option<File>,
    /// There was no file until the lock needed one.
    pub is_placeholder: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Note {
    #[serde(rename = "ID")]
    id: String,
    operation: String,
    info: String,
    who: String,
    version: String,
    created: String,
    path: String,
}

fn note_path(state: &Path) -> PathBuf {
    state.with_file_name(format!(".{}.lock.info", state.file_name().unwrap_or_default().to_string_lossy()))
}

/// Fails with `WouldBlock` if the file is locked.
pub(crate) fn seize(file: &File) -> io::Result<()> {
    // Record locks do not exclude each other within one process, which a program that embeds the engine needs.
    #[cfg(target_os = "linux")]
    file.try_lock()?;
    fcntl_lock(file, FlockOperation::NonBlockingLockExclusive).map_err(|errno| match errno {
        rustix::io::Errno::ACCESS => ErrorKind::WouldBlock.into(),
        other => other.into(),
    })
}

/// Who holds the lock, as far as the note tells.
pub(crate) fn holder(state: &Path) -> String {
    match fs::read(note_path(state)).ok().and_then(|bytes| serde_json::from_slice::<Note>(&bytes).ok()) {
        Some(note) => format!("{} ({}, since {})", note.who, note.operation, note.created),
        None => "another process".to_owned(),
    }
}

impl Lock {
    pub fn take(state: &Path, operation: &str) -> io::Result<Self> {
        state.parent().map_or(Ok(()), fs::create_dir_all)?;
        loop {
            let is_placeholder = !state.exists();
            let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(state)?;
            seize(&file)?;
            // The holder may have replaced or removed the file between the two calls above.
            let locked = file.metadata()?;
            if fs::metadata(state)
                .is_ok_and(|named| (named.dev(), named.ino()) == (locked.dev(), locked.ino()))
            {
                let lock = Self {
                    state: state.to_owned(),
                    file,
                    replaced: None,
                    is_placeholder: is_placeholder && locked.len() == 0,
                };
                lock.leave_note(operation)?;
                return Ok(lock);
            }
        }
    }

    fn leave_note(&self, operation: &str) -> io::Result<()> {
        let note = Note {
            id: uuid::Uuid::new_v4().to_string(),
            operation: operation.to_owned(),
            info: String::new(),
            who: format!("trueform, process {}", std::process::id()),
            version: trueform_state::TERRAFORM_VERSION.to_owned(),
            created: jiff::Timestamp::now().to_string(),
            path: self.state.display().to_string(),
        };
        fs::write(note_path(&self.state), serde_json::to_vec(&note)?)
    }

    /// `file` is locked already, and has taken the state's name.
    pub fn follow(&mut self, file: File) {
        self.replaced = Some(std::mem::replace(&mut self.file, file));
        self.is_placeholder = false;
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(note_path(&self.state));
        if self.is_placeholder {
            let _ = fs::remove_file(&self.state);
        }
    }
}
