//! Runs components in waves. Whatever touches the world is behind [`Effects`].

mod attempt;
mod report;
mod wiring;

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use futures_util::future::join_all;

use self::attempt::Attempt;
pub use self::report::{ComponentReport, Ending, Event, Progress, Report, StepRecord, StepStatus};
pub use self::wiring::{Wiring, merge, published};
use crate::waves::{OrderError, waves};
use crate::{Component, Fields, Gate, Step};

/// What a step leaves.
pub struct Done<U> {
    pub outputs: Fields,
    /// What undoing it takes, if its kind can be undone.
    pub undo: Option<U>,
    /// A few words on what it did.
    pub summary: String,
}

/// A component whose phases have all succeeded.
pub struct Success<'a> {
    pub component: &'a Component,
    /// What other components may refer to.
    pub published: &'a Fields,
    /// Who approved its last gate.
    pub approver: Option<String>,
}

/// Every error is a text for people.
#[async_trait(?Send)]
pub trait Effects {
    type Undo;

    /// Asked before a component's first step. An `Err` holds it and its dependents, and nothing else.
    async fn admit(&self, component: &Component) -> Result<(), String>;

    /// The inputs that a step is to run with, now that `wiring` is known.
    fn resolve(&self, component: &Component, step: &Step, wiring: &Wiring) -> Result<Fields, String>;

    async fn run(&self, component: &Component, step: &Step) -> Result<Done<Self::Undo>, String>;

    /// `step` has the inputs that it ran with.
    async fn undo(&self, component: &Component, step: &Step, undo: Self::Undo) -> Result<(), String>;

    /// Whether [`Effects::approve`] could ever be answered.
    fn can_wait(&self, gate: &Gate) -> bool;

    /// Waits for the gate's timeout at most, and returns the approver.
    async fn approve(&self, component: &Component, gate: &Gate) -> Result<String, String>;

    async fn record(&self, success: Success<'_>) -> Result<(), String>;

    fn event(&self, event: Event);

    /// Once this is true no step starts, and nothing is undone.
    fn is_interrupted(&self) -> bool;
}

/// Why a run did not begin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    Order(OrderError),
    CannotWait { component: String, signal: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    RollBack,
    /// For a run that removes things, which nothing could bring back.
    Stop,
}

/// `components` may depend only on each other. `earlier` has what those outside the run have published.
pub async fn run<E: Effects>(
    components: &[Component],
    earlier: BTreeMap<String, Fields>,
    on_failure: OnFailure,
    effects: &E,
) -> Result<Report, Refusal> {
    let waves = waves(components).map_err(Refusal::Order)?;
    for component in components {
        if let Some(gate) = component.gates().into_iter().find(|gate| !effects.can_wait(gate)) {
            return Err(Refusal::CannotWait {
                component: component.name.clone(),
                signal: gate.signal_name.clone(),
            });
        }
    }
    let names = |wave: &Vec<&Component>| wave.iter().map(|it| it.name.clone()).collect::<Vec<_>>();
    effects.event(Event::RunStart { waves: waves.iter().map(names).collect() });
    let (mut report, mut held) = (Report { components: Vec::new(), published: earlier }, BTreeSet::new());
    // What an earlier run published must not stand in for what this one fails to.
    components.iter().for_each(|component| drop(report.published.remove(&component.name)));
    let mut has_failed = false;
    for (wave, members) in (1..).zip(&waves) {
        if has_failed || effects.is_interrupted() {
            report
                .components
                .extend(members.iter().map(|it| ComponentReport::untouched(it, Ending::NotStarted)));
            continue;
        }
        effects.event(Event::WaveStart { wave, components: names(members) });
        let attempts = members.iter().map(|component| async {
            let name = || component.name.clone();
            effects.event(Event::ComponentStart { wave, component: name() });
            let admission = match component.depends_on.iter().find(|need| held.contains(*need)) {
                Some(need) => Err(format!("it depends on {need}, which is held")),
                None => effects.admit(component).await,
            };
            let done = match admission {
                Ok(()) => Attempt::new(component, &report.published, effects).run(on_failure).await,
                Err(cause) => ComponentReport::untouched(component, Ending::Held(cause)),
            };
            effects.event(Event::ComponentDone {
                wave,
                component: name(),
                status: Progress::of(done.is_ok()),
            });
            done
        });
        let finished = join_all(attempts).await;
        effects.event(Event::WaveDone {
            wave,
            status: Progress::of(finished.iter().all(ComponentReport::is_ok)),
        });
        for done in finished {
            match &done.ending {
                Ending::Ok(outputs) => drop(report.published.insert(done.component.clone(), outputs.clone())),
                Ending::Held(_) => drop(held.insert(done.component.clone())),
                Ending::Failed(_) | Ending::NotStarted => has_failed = true,
            }
            report.components.push(done);
        }
    }
    effects
        .event(Event::RunDone { status: Progress::of(report.components.iter().all(ComponentReport::is_ok)) });
    Ok(report)
}
