//! State backends and access to local files.
//!
//! Internal to trueform: no stable API.

mod atomic;
mod local;
mod lock;
mod machine;

pub use atomic::write_atomically;
pub use local::{LocalState, StoreError};
pub use machine::Machine;
