//! Whole files: read up to a limit, and written all or not at all.
//!
//! Internal to trueform: no stable API.

mod atomic;
mod bounded;

pub use atomic::{is_refusal, overwrite, replace, write_atomically, write_with_mode};
pub use bounded::Limit;
