#![allow(clippy::unwrap_used)]

mod changes;
mod envelope;
mod harness;
mod merge;
