//! HCL text to a tree with spans.
//!
//! Internal to trueform: no stable API.

pub mod ast;
mod diagnostic;
mod source;

pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use source::{FileId, Source, Sources, Span};
