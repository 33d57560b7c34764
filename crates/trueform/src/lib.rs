//! An infrastructure engine that runs Terraform and OpenTofu configurations, providers and state, and
//! never mistakes "I could not look" for "it is not there".
//!
//! An [`Engine`] works on the configuration in one directory, just as the `trueform` command does, and
//! shares its state and lock. Your program may add resource types of its own: see [`provider`].
//!
//! ```
//! use trueform::{Action, Engine};
//!
//! let dir = tempfile::tempdir()?;
//! std::fs::write(dir.path().join("main.tf"), r#"
//!     variable "greeting" {}
//!
//!     resource "trueform_file" "note" {
//!       path    = "note.txt"
//!       content = var.greeting
//!     }
//! "#)?;
//!
//! let engine = Engine::new(dir.path()).variable("greeting", "hello");
//! assert_eq!(engine.plan()?.steps[0].action, Action::Create);
//!
//! let outcome = engine.apply()?;
//! assert!(outcome.converged);
//! assert_eq!(outcome.outputs["trueform_file.note"]["content"], "hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An object that could not be read is a *hole*. That is no [`Error`]: the hole is left alone, what depends
//! on it is held, and the rest is applied. Check [`ApplyOutcome::converged`], or use [`Engine::strict`].
//!
//! The `cli` feature builds the command, and is on by default. A library needs none of it.

#![warn(missing_docs)]

mod blocking;
mod cancel;
pub mod components;
mod convert;
mod diagnostic;
mod engine;
mod error;
mod event;
mod job;
mod options;
mod outcome;
pub mod provider;
mod reporter;
mod saved_plan;
mod shared_providers;
mod state;
mod value;
mod verbs;
mod workspaces;

pub use cancel::Cancel;
pub use diagnostic::{Diagnostic, Position, Range, Severity};
pub use engine::{Engine, Mode};
pub use error::{Error, ErrorKind};
pub use event::{Event, GateState, NodeState, Phase, PruneState, SkipReason};
pub use outcome::{
    Action, ApplyOutcome, Candidate, Drift, Orphan, OutputChange, PlanOutcome, PruneOutcome, Scan, Step,
};
pub use saved_plan::SavedPlan;
pub use shared_providers::SharedProviders;
pub use state::{Backend, StateVersion};
pub use trueform_observe as observe;
pub use trueform_sdk as sdk;
pub use value::Value;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/components.md")]
struct ComponentsGuide;
