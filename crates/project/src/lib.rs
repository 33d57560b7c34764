//! One root module's directory, wired to the engine: its files, variables, providers and state.
//!
//! The command line and the public library are both thin layers over this crate. Its calls block.
//!
//! Internal to trueform: no stable API.

mod adoption;
mod command;
mod directory;
mod files_read;
mod host;
mod inspection;
mod machine;
mod modules;
mod opening;
mod passes;
mod project;
mod providers;
mod reconcile;
mod refresh_budget;
mod root_module;
mod rounds;
mod run;
mod saved_plans;
mod settings;
mod ssh;
mod states_read;
pub mod storage;
mod terraform;
pub mod testing;
mod together;
mod variables;

pub use files_read::{FilesRead, PathPattern};
pub use host::{Interrupts, Listener, Silence};
pub use modules::ModuleOptions;
pub use opening::Locking;
pub use passes::Newcomers;
pub use project::Project;
pub use root_module::{Converge, RootApplied, RootModule, RootPlan, RunOptions};
pub use run::{DEFAULT_PARALLELISM, Run};
pub use saved_plans::{read_plan, read_plan_file, unusable_plan, write_plan_file};
pub use settings::{DefaultBackend, Probe, Settings, StateFiles};
pub use states_read::StatesRead;
pub use together::{OutputsOf, Together};
pub use trueform_engine::{Outcome, Rounds, Verdict};
pub use trueform_state_store::{APPLY_OPERATION, PLAN_OPERATION, REFRESH_OPERATION};
pub use trueform_value::LANGUAGE_VERSION;
pub use variables::Assignment;
