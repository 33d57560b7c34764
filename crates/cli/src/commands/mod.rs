//! The commands, and what they share.

mod apply;
pub(crate) mod components;
pub(crate) mod controller;
pub(crate) mod drift;
mod evaluate;
pub(crate) mod format;
pub(crate) mod import;
pub(crate) mod init;
mod inspect;
pub(crate) mod login;
pub(crate) mod metadata;
mod plan;
pub(crate) mod provider;
pub(crate) mod providers;
pub(crate) mod query;
mod reconcile;
mod roots;
mod setup;
pub(crate) mod state;
pub(crate) mod storage;
pub(crate) mod test;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use trueform_config::Variable;
use trueform_project::{Assignment, Interrupts, Locking, Project, Run, Settings, StateFiles};
use trueform_syntax::{Diagnostic, Diagnostics};
use trueform_value::{Str, Value};

use crate::arguments::Invocation;
use crate::console::Console;
use crate::flags::{self, Command, Holes};
use crate::reporter::Reporter;
use crate::{Status, prompt, signals};

type CommandResult = Result<Status, Diagnostics>;

struct Context<'c> {
    console: &'c Console,
    settings: Settings,
    /// From `-holes`, or else from the first `project` block that is read.
    holes: Cell<Option<Holes>>,
}

pub(crate) fn run(
    Invocation { flags, common }: Invocation,
    controller: Option<controller::Controller>,
) -> Status {
    let mut console = Console::new(flags.no_color);
    console.deprecations = common.deprecations;
    let outcome =
        Context::new(&console, flags.chdir, common.assignments, common.state_files).and_then(|context| {
            common
                .messages
                .iter()
                .try_for_each(|(is_json, file)| console.wrap_text(*is_json, file.as_deref()))?;
            context.holes.set(flags.holes);
            let status = match flags.command {
                Command::Init(flags) if flags.all.is_given() => roots::init(&context, flags),
                Command::Validate(flags) if flags.all.is_given() => roots::validate(&context, &flags),
                Command::Plan(flags) if flags.all.is_given() => roots::plan(&context, &flags),
                Command::Roots(flags) => roots::list(&context, &flags),
                Command::Init(flags) => init::init(&context, &flags),
                Command::Get(flags) => init::get(&context, &flags),
                Command::Validate(flags) => setup::validate(&context, &flags),
                Command::Version(flags) => Ok(setup::version(&context, flags.json)),
                Command::Plan(flags) => plan::plan(&context, &flags),
                Command::Drift(flags) => drift::drift(&context, &flags),
                Command::Observe(flags) => components::observe(&context, &flags),
                Command::Apply(flags) => apply::apply(&context, &flags),
                Command::Destroy(mut flags) => {
                    flags.planning.destroy = true;
                    apply::apply(&context, &flags)
                }
                Command::Reconcile(flags) => reconcile::reconcile(&context, &flags),
                Command::Orphans(flags) => reconcile::orphans(&context, &flags),
                Command::Prune(flags) => reconcile::prune(&context, &flags),
                Command::Show(flags) => inspect::show(&context, &flags),
                Command::Output(flags) => inspect::output(&context, &flags),
                Command::Storage(verb) => storage::run(&context, verb),
                Command::Components(verb) => components::run(&context, verb),
                Command::Provider(verb) => provider::run(&context, verb),
                Command::Refresh(flags) => apply::refresh(&context, &flags),
                Command::Import(flags) => import::import(&context, &flags),
                Command::Query(flags) => query::query(&context, &flags),
                Command::Modules(flags) => metadata::modules(&context, flags.json),
                Command::Metadata(metadata::Verb::Functions { .. }) => Ok(metadata::functions(&context)),
                Command::Taint(flags) => state::taint(&context, &flags, true),
                Command::Untaint(flags) => state::taint(&context, &flags, false),
                Command::Console(flags) => evaluate::console(&context, &flags),
                Command::Test(flags) => test::test(&context, &flags),
                Command::Fmt(flags) => format::format(&context, &flags),
                Command::Providers(flags) => providers::providers(&context, &flags),
                Command::Controller(flags) => controller::run(controller, flags),
                Command::Login(flags) => login::login(&context, &flags),
                Command::Logout(flags) => login::logout(&context, &flags),
                Command::Completion { shell } => Ok(setup::completion(&context, shell)),
                Command::State(command) => state::state(&context, &command),
            }?;
            Ok(if status == Status::Incomplete && context.holes.get() == Some(Holes::Error) {
                Status::Error
            } else {
                status
            })
        });
    match outcome.and_then(|status| console.failure().map_or(Ok(status), |error| Err(error.into()))) {
        Ok(status) => status,
        Err(errors) => {
            console.report(&errors);
            console.review_failure(&errors);
            Status::Error
        }
    }
}

impl<'c> Context<'c> {
    fn new(
        console: &'c Console,
        chdir: Option<PathBuf>,
        assignments: Result<Vec<Assignment>, ()>,
        state_files: StateFiles,
    ) -> Result<Self, Diagnostics> {
        let assignments = assignments
            .map_err(|()| Diagnostic::error("Invalid -var option", "Write it as -var NAME=VALUE."))?;
        let lost = |error| Diagnostic::error("Cannot find the working directory", format!("{error}."));
        let working_dir = std::env::current_dir().map_err(lost)?;
        if let Some(dir) = chdir {
            std::env::set_current_dir(&dir).map_err(|error| {
                Diagnostic::error("Invalid -chdir option", format!("{}: {error}.", dir.display()))
            })?;
        }
        Ok(Self {
            console,
            holes: Cell::default(),
            settings: Settings {
                working_dir,
                assignments,
                state_files,
                ..Settings::new(std::env::current_dir().map_err(lost)?)
            },
        })
    }

    fn project(&self) -> Result<Project, Diagnostics> {
        Project::open(self.settings.clone(), &mut self.console.sources.borrow_mut())
            .inspect(|it| self.heed(it))
    }

    /// Takes over what the `project` block says of the exit status.
    fn heed(&self, project: &Project) {
        let are_errors = project.config.root().project.as_ref().is_some_and(|block| block.holes_are_errors);
        self.holes.set(self.holes.get().or(are_errors.then_some(Holes::Error)));
    }

    /// For the commands that need only the state.
    fn root_project(&self) -> Result<Project, Diagnostics> {
        Project::open_root(self.settings.clone(), &mut self.console.sources.borrow_mut())
    }

    fn reporter(&self, walk: &flags::Walk) -> Result<Reporter<'c>, Diagnostic> {
        self.console.compact_warnings.set(walk.compact_warnings);
        Reporter::new(self.console, walk.events.as_deref())
    }

    fn may_ask(&self, walk: &flags::Walk) -> bool {
        walk.input && self.takes_input()
    }

    fn takes_input(&self) -> bool {
        !self.console.is_json()
            && self.settings.var("TF_INPUT").is_none_or(|value| value != "0" && value != "false")
    }

    /// Whether the user says yes to `question`, or has done so beforehand.
    fn confirms(
        &self,
        question: &str,
        approval: &flags::Approval,
        walk: &flags::Walk,
        interrupts: &Interrupts,
    ) -> bool {
        approval.auto_approve || (walk.input && self.says_yes(question, interrupts))
    }

    fn says_yes(&self, question: &str, interrupts: &Interrupts) -> bool {
        let question = format!("\n{question}\n  Only 'yes' will be accepted to approve.\n");
        self.takes_input()
            && prompt::ask(self.console, &question, false, interrupts)
                .is_some_and(|answer| answer.trim() == "yes")
    }

    /// Collects the variables, asking for those that `wanted` picks, then locks the state.
    fn start<'r>(
        &self,
        mut project: Project,
        walk: &flags::Walk,
        operation: &'static str,
        wanted: fn(&Variable) -> bool,
        reporter: &'r Reporter,
    ) -> Result<Started<'r>, Diagnostics> {
        let interrupts = signals::watch();
        let mut ask = |variable: &Variable| {
            let description =
                variable.description.as_ref().map(|text| format!("\n  {text}\n")).unwrap_or_default();
            let question = format!("var.{}{description}", variable.name);
            let secret = variable.sensitive || variable.ephemeral;
            (self.may_ask(walk) && wanted(variable))
                .then(|| prompt::ask(self.console, &question, secret, &interrupts))
                .flatten()
        };
        let variables = project.variables(&mut self.console.sources.borrow_mut(), &mut ask)?;
        let locking = if walk.lock { Locking::of(operation, walk.lock_timeout) } else { Locking::Unlocked };
        let mut run = Run::start(project, locking, reporter, interrupts.clone())?;
        run.parallelism = walk.parallelism.map(Into::into);
        self.console.report(&run.take_warnings());
        Ok(Started { run, variables, interrupts })
    }
}

struct Started<'r> {
    run: Run<'r>,
    variables: BTreeMap<Str, Value>,
    interrupts: Interrupts,
}
