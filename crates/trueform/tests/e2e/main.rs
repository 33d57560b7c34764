//! The `trueform` program against real peers, providers and servers. Run with `cargo xtask test`.

// In this crate every function is part of a test.
#![allow(clippy::unwrap_used, clippy::disallowed_methods, clippy::disallowed_types)]

/// `cargo quick` skips the tests in any module of this name.
#[path = "."]
mod e2e {
    mod actions;
    pub mod aws;
    pub mod backends;
    pub mod components;
    pub mod conformance;
    mod controller;
    pub mod converging;
    mod drift;
    pub mod ephemeral;
    pub mod handover;
    pub mod helm;
    pub mod holes;
    pub mod imports;
    pub mod installation;
    pub mod interruption;
    pub mod limits;
    pub mod locking;
    pub mod network;
    pub mod output;
    pub mod passes;
    pub mod provider_instances;
    pub mod python_provider;
    mod query;
    pub mod quickstart;
    mod recent_language;
    pub mod recovery;
    mod refreshing;
    pub mod registries;
    mod review;
    pub mod roots;
    pub mod saved_files;
    pub mod saved_plans;
    pub mod sdk;
    mod ssh;
    pub mod state_files;
    pub mod support;
    pub mod targets;
    pub mod terminal;
    mod testing;
    mod tooling;
    pub mod wrappers;
}

use e2e::*;
