//! The state of a run: what a backend must offer, the local one, the journal, and access to local files.
//!
//! Internal to trueform: no stable API.

mod backend;
mod error;
mod journal;
mod local;
mod lock;
mod machine;
mod note;
mod open;
mod recovery;
mod safeguards;
mod shelf;
mod side_files;

pub use backend::{Backend, Change, DEFAULT_WORKSPACE, LockError, Slot};
pub use error::StoreError;
pub use local::Local;
pub use machine::Machine;
pub use note::Note;
pub use open::OpenState;
pub use safeguards::SAFEGUARDS;
pub use shelf::{Patience, Shelf};
pub use trueform_encryption as encryption;
