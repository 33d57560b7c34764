//! Locks that end by themselves.
//!
//! Our lock is the peers' lock, with a lease in its note. Its holder renews that four times in each term, and
//! stops changing things a quarter of a term before it could run out. A lock without a lease is a peer's, and
//! is removed only by `force-unlock`.

mod claim;
mod keeper;
mod noted;
mod pulse;

pub use claim::Claim;
pub use keeper::Keeper;
pub use noted::{acquire, check_unlocked, force_unlock};
pub use pulse::{Pulse, Remains};
use trueform_store::{LockError, Note};

pub enum Trouble {
    /// The lock is no longer ours.
    Lost(String),
    /// That could not be found out.
    Unanswered(String),
}

impl From<String> for Trouble {
    fn from(cause: String) -> Self {
        Self::Unanswered(cause)
    }
}

/// A lock that we have taken. Dropping it lets go.
pub trait Hold: Send {
    fn renew(&mut self) -> Result<(), Trouble>;

    /// Asks whether it is still ours. Not needed where a write without the lock fails by itself.
    fn confirm(&mut self) -> Result<(), Trouble> {
        Ok(())
    }
}

/// The lock that `note` describes is in the way.
pub fn held(note: &Note) -> LockError {
    let way_out = match claim::lease_seconds(note) {
        Some(seconds) => format!(
            "Wait for it to end, or use -lock-timeout. If its holder has died, the lock ends within {seconds} s."
        ),
        None => "Wait for it to end, or use -lock-timeout. If you are sure that its holder has died, run \
                 `trueform force-unlock` with the lock ID."
            .to_owned(),
    };
    LockError::Held { holder: note.holder(), way_out }
}

/// Our lock has made way for that of `note`.
pub fn taken(note: &Note) -> Trouble {
    Trouble::Lost(format!("it is now held by {}", note.holder()))
}

#[cfg(test)]
mod tests;
