//! What our lock's note says of its lease.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use trueform_store::Note;

use super::Pulse;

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
    pub pulse: Arc<Pulse>,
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
        Self { pulse: Arc::new(Pulse::start(&note)), note, term, began: Moment::now() }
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
