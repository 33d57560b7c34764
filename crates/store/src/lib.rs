//! The state of a run: what a backend must offer, the local one, the log and the journal, and access to local files.
//!
//! Internal to trueform: no stable API.

mod backend;
mod error;
mod journal;
mod local;
mod local_log;
mod lock;
mod log;
mod log_format;
mod machine;
mod note;
mod open;
mod recovery;
mod released_journal;
mod safeguards;
mod shelf;
mod side_files;

pub use backend::{Backend, Change, DEFAULT_WORKSPACE, LockError, LogError, LogSlot, SizeCheck, Slot};
pub use error::StoreError;
pub use local::Local;
pub use machine::Machine;
pub use note::{Note, PLAN_OPERATION};
pub use open::OpenState;
pub use safeguards::SAFEGUARDS;
pub use shelf::{Patience, Shelf};
pub use trueform_encryption as encryption;
