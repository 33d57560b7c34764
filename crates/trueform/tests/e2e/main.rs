//! The `trueform` program against real peers, providers and servers. Run with `cargo xtask test`.

// In this crate every function is part of a test.
#![allow(clippy::unwrap_used)]

mod aws;
mod backends;
mod components;
mod conformance;
mod converging;
mod ephemeral;
mod handover;
mod helm;
mod holes;
mod imports;
mod installation;
mod interruption;
mod limits;
mod locking;
mod output;
mod provider_instances;
mod quickstart;
mod recovery;
mod registries;
mod saved_files;
mod saved_plans;
mod sdk;
mod state_files;
mod support;
mod targets;
mod wrappers;
