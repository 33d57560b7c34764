//! State backends and access to local files.
//!
//! Internal to trueform: no stable API.

mod atomic;
mod journal;
mod local;
mod lock;
mod machine;
mod recovery;

pub use atomic::write_atomically;
pub use local::{LocalState, StoreError};
pub use machine::Machine;
