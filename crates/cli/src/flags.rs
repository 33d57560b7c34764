//! The commands and their flags. Every flag takes one dash or two.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand};
use trueform_address::{InstanceAddress, Target};
use trueform_engine as engine;

use crate::commands::{
    components, controller, drift, format, import, init, login, metadata, provider, providers, query, state,
    storage, test,
};

/// In any of Go's spellings.
fn boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
        _ => Err("write true or false"),
    }
}

fn refresh(text: &str) -> Result<engine::Refresh, &'static str> {
    match boolean(text) {
        Ok(true) => Ok(engine::Refresh::All),
        Ok(false) => Ok(engine::Refresh::Nothing),
        Err(_) if text == "changed" => Ok(engine::Refresh::changed(0)),
        Err(_) => Err("write true, false or changed"),
    }
}

/// A flag that is written `-name`, `-name=true` or `-name=false`: `#[arg(long, switch = DEFAULT)]`.
pub(crate) trait Switch {
    fn switch(self, default: bool) -> Self;
}

impl Switch for clap::Arg {
    fn switch(self, default: bool) -> Self {
        self.action(ArgAction::Set)
            .num_args(0..=1)
            .require_equals(true)
            .required(false)
            .default_missing_value("true")
            .default_value(if default { "true" } else { "false" })
            .value_parser(boolean)
            .value_name("BOOL")
    }
}

#[derive(Parser)]
#[command(
    name = "trueform",
    about = "Makes live infrastructure match its declaration.",
    args_override_self = true
)]
#[command(
    after_help = "Flags take one dash or two. Exit status: 0 done, 1 error, 2 changes (-detailed-exitcode), 3 incomplete."
)]
pub(crate) struct Flags {
    /// Run in this directory
    #[arg(long, value_name = "DIR")]
    pub chdir: Option<PathBuf>,
    /// Print no colour, even on a terminal
    #[arg(long, global = true)]
    pub no_color: bool,
    /// What a run that is incomplete exits with
    #[arg(long, global = true, value_name = "HOW")]
    pub holes: Option<Holes>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Holes {
    /// 3
    Incomplete,
    /// 1, for wrappers that know only 0 and 1
    Error,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Install the modules and providers that the configuration needs, and set up its backend
    Init(init::Flags),
    /// Install only the modules
    Get(init::Get),
    /// Check the configuration, without reading any object
    Validate(Validate),
    /// Show what apply would change
    Plan(Plan),
    /// Make the objects match the configuration
    Apply(Apply),
    /// Delete every object that the state records
    Destroy(Apply),
    /// Report what has changed outside, and an apply would change back
    Drift(drift::Flags),
    /// Run the module's tests, and destroy what they have made
    Test(test::Flags),
    /// List the root modules that -all would take, and say why
    Roots(Roots),
    /// Apply and plan until nothing differs, then delete stamped orphans
    Reconcile(Reconcile),
    /// List the live objects that are ours, and in neither configuration nor state
    Orphans(Observe),
    /// Delete those objects
    Prune(Prune),
    /// Tell which declared and recorded objects are present, absent or not observed
    Observe(components::Observe),
    /// Show the state or a saved plan
    Show(Show),
    /// Show the root module's outputs
    Output(Output),
    /// Update the state to match the objects, without asking
    Refresh(Refresh),
    /// Record an object that exists under a declared address
    Import(import::Flags),
    /// List the objects that the list blocks find, and write the blocks that import them
    Query(query::Flags),
    /// List, show, move or forget records
    #[command(subcommand)]
    State(state::Verb),
    /// Have the next apply replace an instance
    Taint(state::Taint),
    /// Take that back
    Untaint(state::Taint),
    /// Evaluate expressions
    Console(Console),
    /// Rewrite files in the canonical layout
    Fmt(format::Flags),
    /// Show the providers that are needed, or their schemas; lock or mirror them
    Providers(providers::Flags),
    /// Keep the root modules that a Kubernetes cluster lists as declared
    Controller(controller::ControllerFlags),
    /// Get and store a token for a registry or a hosted backend
    Login(login::Flags),
    /// Remove the stored token
    Logout(login::Flags),
    /// List the modules that the configuration calls
    Modules(Json),
    /// Describe the language, for editors
    #[command(subcommand)]
    Metadata(metadata::Verb),
    /// Print a completion script for a shell
    Completion { shell: clap_complete::Shell },
    #[command(flatten)]
    Storage(storage::Verb),
    #[command(flatten)]
    Components(components::Verb),
    #[command(flatten)]
    Provider(provider::Verb),
    /// Show the version
    Version(Json),
}

#[derive(Args)]
pub(crate) struct Json {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(crate) struct Console {
    /// Wait for a run that is writing the state
    #[arg(long, switch = true)]
    pub lock: bool,
    /// How long to wait, such as 30s; without it the state is read at once
    #[arg(long, value_parser = duration, value_name = "DURATION")]
    pub lock_timeout: Option<Duration>,
}

/// Many root modules at once.
#[derive(Args)]
pub(crate) struct All {
    /// Every root module below this directory, in the order that their remote states imply
    #[arg(long, switch = false)]
    all: bool,
    /// The same, but only those that differ from this git revision, and their dependents
    #[arg(long, value_name = "REF")]
    pub affected: Option<String>,
}

impl All {
    pub fn is_given(&self) -> bool {
        self.all || self.affected.is_some()
    }
}

#[derive(Args)]
pub(crate) struct Roots {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub all: All,
}

#[derive(Args)]
pub(crate) struct Validate {
    #[command(flatten)]
    pub all: All,
    /// Print JSON
    #[arg(long, switch = false)]
    pub json: bool,
    /// Accepted for wrappers: only `test` checks test files
    #[arg(long)]
    no_tests: bool,
    /// Check the query files too
    #[arg(long, switch = false, conflicts_with_all = ["all", "affected"])]
    pub query: bool,
    /// Show only the summary of each warning
    #[arg(long, switch = false)]
    pub compact_warnings: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    /// One line for each object
    Summary,
    /// A comment for a pull request
    Markdown,
    /// One page that needs no network
    Html,
}

#[derive(Args)]
pub(crate) struct Formatting {
    /// Print the result in this form, and all else to standard error
    #[arg(long, default_value = "text", conflicts_with = "json")]
    pub format: Format,
}

/// How a plan or an apply is shown.
#[derive(Args)]
pub(crate) struct View {
    /// Print a stream of JSON messages as Terraform does, and ask nothing
    #[arg(long, switch = false)]
    pub json: bool,
    /// Write those messages to this file, and print text as usual
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    pub json_into: Option<PathBuf>,
    /// Leave out the lines about reads
    #[arg(long, switch = false)]
    pub concise: bool,
    /// Show sensitive values in the plan and the outputs
    #[arg(long, switch = false)]
    pub show_sensitive: bool,
}

#[derive(Args)]
pub(crate) struct Refresh {
    #[command(flatten)]
    pub overrides: Overrides,
    #[command(flatten)]
    pub view: View,
    #[command(flatten)]
    pub walk: Walk,
}

/// What every command that reads objects takes.
#[derive(Args)]
pub(crate) struct Walk {
    /// Only this object and what it needs; may be repeated, or listed in -target-file=FILE
    #[arg(long, value_name = "ADDRESS", conflicts_with = "exclude")]
    pub target: Vec<Target>,
    /// All but this object and what needs it; may be repeated, or listed in -exclude-file=FILE
    #[arg(long, value_name = "ADDRESS")]
    pub exclude: Vec<Target>,
    /// How many objects to read or change at once; by default 10, and more reads while their target keeps up
    #[arg(long, value_name = "N")]
    pub parallelism: Option<std::num::NonZeroUsize>,
    /// Ask for variables that have no value
    #[arg(long, switch = true)]
    pub input: bool,
    /// Lock the state
    #[arg(long, switch = true)]
    pub lock: bool,
    /// How long to wait for the lock, such as 30s
    #[arg(long, default_value = "0s", value_parser = duration, value_name = "DURATION")]
    pub lock_timeout: Duration,
    /// Write the engine's events to this file, one JSON object a line; - is standard output
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// Show only the summary of each warning
    #[arg(long, switch = false)]
    pub compact_warnings: bool,
}

/// What shapes a plan.
#[derive(Args)]
pub(crate) struct Planning {
    /// Plan to delete everything
    #[arg(long, switch = false)]
    pub destroy: bool,
    /// Update only the state, to match what is there
    #[arg(long, switch = false)]
    pub refresh_only: bool,
    /// With false, trust the state and read no recorded object; with changed, read those that would change, and their neighbours
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true")]
    #[arg(value_name = "true|false|changed", value_parser = refresh)]
    pub refresh: engine::Refresh,
    /// With -refresh=changed, also read the N objects that have gone unread longest
    #[arg(long, value_name = "N")]
    pub refresh_budget: Option<usize>,
    /// Replace this instance even if it could stay; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    pub replace: Vec<InstanceAddress>,
    /// Invoke this action, and change nothing else
    #[arg(long, value_name = "ADDRESS", value_parser = action)]
    #[arg(conflicts_with_all = ["target", "exclude", "replace", "all", "affected"])]
    pub invoke: Vec<Target>,
    /// Change nothing while any object is not observed; a saved plan remembers this
    #[arg(long)]
    pub strict: bool,
    #[command(flatten)]
    pub overrides: Overrides,
}

/// The user's word on what trueform will not guess.
#[derive(Args)]
pub(crate) struct Overrides {
    /// Accept the target that each provider leads to now
    #[arg(long)]
    pub rebind: bool,
    /// This object is gone; without an address, all that read as missing are
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, require_equals = true, default_missing_value = "", value_parser = optional_target)]
    pub accept_absent: Vec<OptionalTarget>,
    /// Import the object that a look-up finds for this instance; without an address, for all
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, require_equals = true, default_missing_value = "", value_parser = optional_target)]
    pub adopt: Vec<OptionalTarget>,
    /// Delete this object, though it had prevent_destroy when its block was removed
    #[arg(long, value_name = "ADDRESS")]
    pub unprotect: Vec<Target>,
}

fn action(text: &str) -> Result<Target, &'static str> {
    let target = text.parse::<Target>().ok().filter(|it| it.instance().is_some_and(|it| it.is_action()));
    target.ok_or("write action.TYPE.NAME, after its module if it has one")
}

/// `None` stands for everything.
pub(crate) type OptionalTarget = Option<Target>;

pub(crate) fn optional_target(text: &str) -> Result<OptionalTarget, String> {
    (!text.is_empty()).then(|| text.parse()).transpose()
}

#[derive(Args)]
pub(crate) struct Approval {
    /// Do not ask before making changes
    #[arg(long, switch = false)]
    pub auto_approve: bool,
}

#[derive(Args)]
pub(crate) struct Reconcile {
    /// Keep going, with this pause between passes, such as 5m
    #[arg(long, value_parser = duration, value_name = "DURATION")]
    pub every: Option<Duration>,
    /// The most times to apply and plan in one pass
    #[arg(long, default_value = "5", value_name = "N")]
    pub max_iterations: std::num::NonZeroUsize,
    /// Change nothing while any object is not observed
    #[arg(long)]
    pub strict: bool,
    #[command(flatten)]
    pub approval: Approval,
    #[command(flatten)]
    pub overrides: Overrides,
    #[command(flatten)]
    pub walk: Walk,
}

#[derive(Args)]
pub(crate) struct Prune {
    #[command(flatten)]
    pub approval: Approval,
    #[command(flatten)]
    pub overrides: Overrides,
    #[command(flatten)]
    pub walk: Walk,
}

#[derive(Args)]
pub(crate) struct Plan {
    /// Save the plan, for apply or show
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Exit with 2 if there are changes
    #[arg(long, switch = false)]
    pub detailed_exitcode: bool,
    /// Write the resource blocks that import blocks lack to this new file
    #[arg(long, value_name = "FILE")]
    pub generate_config_out: Option<PathBuf>,
    #[command(flatten)]
    pub formatting: Formatting,
    #[command(flatten)]
    pub all: All,
    #[command(flatten)]
    pub view: View,
    #[command(flatten)]
    pub planning: Planning,
    #[command(flatten)]
    pub walk: Walk,
}

#[derive(Args)]
pub(crate) struct Apply {
    /// A saved plan, to apply without asking
    pub plan: Option<PathBuf>,
    /// Take a saved plan even if it is stale: plan again, and go on only if nothing exceeds what it showed
    #[arg(long, switch = false, requires = "plan")]
    pub replan: bool,
    #[command(flatten)]
    pub all: All,
    #[command(flatten)]
    pub approval: Approval,
    /// Afterwards, plan again what was changed, and warn of what will not converge
    #[arg(long, switch = true)]
    pub verify: bool,
    /// Let a destroy succeed though it leaves the objects that have destroy = false
    #[arg(long, switch = false)]
    pub suppress_forget_errors: bool,
    /// The most rounds to run while something is deferred
    #[arg(long, default_value = "5", value_name = "N")]
    pub max_iterations: std::num::NonZeroUsize,
    #[command(flatten)]
    pub view: View,
    #[command(flatten)]
    pub planning: Planning,
    #[command(flatten)]
    pub walk: Walk,
}

#[derive(Args)]
pub(crate) struct Observe {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub walk: Walk,
}

#[derive(Args)]
pub(crate) struct Show {
    /// Accepted with the plan of many root modules, which is recognised without it
    #[arg(long, switch = false, hide = true)]
    all: bool,
    /// A saved plan or a state file; by default the current state
    pub file: Option<PathBuf>,
    /// The same as giving the file alone
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    pub plan: Option<PathBuf>,
    /// The current state, which is the default
    #[arg(long, conflicts_with_all = ["file", "plan"])]
    state: bool,
    /// The configuration, as plan JSON has it
    #[arg(long, requires = "json", conflicts_with_all = ["file", "plan", "state"])]
    pub config: bool,
    #[command(flatten)]
    pub formatting: Formatting,
    /// Show sensitive values too
    #[arg(long, switch = false)]
    pub show_sensitive: bool,
    /// Print JSON, sensitive values included
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(crate) struct Output {
    /// Show only this one, even if it is sensitive
    pub name: Option<String>,
    /// Print JSON, sensitive values included
    #[arg(long)]
    pub json: bool,
    /// Print a string, number or bool as it is
    #[arg(long, requires = "name", conflicts_with = "json")]
    pub raw: bool,
    /// Show sensitive values too
    #[arg(long, switch = false)]
    pub show_sensitive: bool,
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = if text == "0" { Ok(jiff::SignedDuration::ZERO) } else { text.parse() };
    parsed
        .ok()
        .and_then(|duration: jiff::SignedDuration| duration.try_into().ok())
        .ok_or("write a number and a unit, such as 30s or 5m")
}
