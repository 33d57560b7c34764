//! What our lock's note says, and how others tell from it that we have died.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use trueform_store::Note;

const VERSION: u32 = 1;

/// In the note's free text.
#[derive(Serialize, Deserialize)]
struct Lease {
    trueform_lease: u32,
    seconds: u64,
    /// By the service's clock, so that no two machines' clocks are compared.
    expires: String,
}

/// One attempt to take a lock.
pub struct Claim {
    pub note: Note,
    pub term: Duration,
    pub began: Moment,
    /// Locked while this process lives. See [`Remains`].
    pulse: Option<(File, PathBuf)>,
}

/// By both clocks: one stands still while the machine sleeps, and the other can be set back.
#[derive(Clone, Copy)]
pub struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    pub fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

impl Claim {
    pub fn new(note: Note, term: Duration) -> Self {
        let pulse = pulse_path(&note).and_then(|path| {
            let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path).ok()?;
            let is_locked = file.try_lock().inspect_err(|_| drop(fs::remove_file(&path))).is_ok();
            is_locked.then_some((file, path))
        });
        Self { note, term, began: Moment::now(), pulse }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.pulse.iter().for_each(|(_, path)| drop(fs::remove_file(path)));
    }
}

/// The note, with a lease that begins `now`.
pub fn leased(note: &Note, term: Duration, now: SystemTime) -> Note {
    let expires = Timestamp::try_from(now + term).unwrap_or(Timestamp::MAX).to_string();
    let lease = Lease { trueform_lease: VERSION, seconds: term.as_secs(), expires };
    Note { info: serde_json::to_string(&lease).unwrap_or_default(), ..note.clone() }
}

fn lease(note: &Note) -> Option<Lease> {
    serde_json::from_str(&note.info).ok().filter(|lease: &Lease| lease.trueform_lease == VERSION)
}

pub fn lease_seconds(note: &Note) -> Option<u64> {
    lease(note).map(|lease| lease.seconds)
}

pub fn has_expired(note: &Note, now: SystemTime) -> bool {
    let expires = lease(note).and_then(|lease| lease.expires.parse::<Timestamp>().ok());
    expires.is_some_and(|expires| SystemTime::from(expires) < now)
}

fn pulse_path(note: &Note) -> Option<PathBuf> {
    Some(std::env::temp_dir().join(format!("trueform-lock-{}", uuid::Uuid::parse_str(&note.id).ok()?)))
}

/// The proof that a holder was a trueform on this machine and has ended, so that its lease need not be sat out.
///
/// It then left a file, named after its lock, that nobody has locked. A host name and a process id would not
/// prove as much: containers and cloned machines share them. Only one process at a time has the proof.
pub struct Remains {
    _locked: File,
    path: PathBuf,
}

impl Remains {
    pub fn of(holder: &Note) -> Option<Self> {
        let path = pulse_path(holder)?;
        let file = File::open(&path).ok()?;
        (file.try_lock().is_ok() && path.exists()).then_some(Self { _locked: file, path })
    }

    /// Once none of the holder's locks is left.
    pub fn clear(self) {
        let _ = fs::remove_file(&self.path);
    }
}
