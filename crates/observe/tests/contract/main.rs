#![allow(clippy::unwrap_used)]

mod envelope;
mod harness;
mod merge;
