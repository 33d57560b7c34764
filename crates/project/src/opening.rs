//! Opening a run's state: under which lock, and what this process already knows of it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use trueform_engine::Interruption;
use trueform_store::{OpenState, PLAN_OPERATION, Patience, Shelf};
use trueform_syntax::{Diagnostic, Diagnostics};

use crate::storage::explain;
use crate::{Interrupts, Project};

#[derive(Clone, Copy, Debug)]
pub enum Locking {
    /// The state is not even read.
    NoState,
    Unlocked,
    /// No lock is held. It waits this long for a writer, and a plan fails if the state changes under it.
    BetweenWriters(Duration),
    /// For an operation of this name, after waiting up to this long.
    Locked(&'static str, Duration),
}

impl Locking {
    /// What the operation of this name needs.
    pub fn of(operation: &'static str, wait: Duration) -> Self {
        if operation == PLAN_OPERATION { Self::BetweenWriters(wait) } else { Self::Locked(operation, wait) }
    }
}

/// The lineage and the serial that each state last had, by its location. Clones share them.
#[derive(Clone, Default)]
pub struct SeenStates(Arc<Mutex<HashMap<String, (String, u64)>>>);

impl SeenStates {
    fn all(&self) -> MutexGuard<'_, HashMap<String, (String, u64)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn note(&self, store: &OpenState) {
        let (lineage, serial) = store.series();
        self.all().insert(store.place().to_owned(), (lineage.to_owned(), serial));
    }

    fn check(&self, store: &OpenState) -> Result<(), Diagnostic> {
        let seen = self.all().get(store.place()).cloned();
        seen.iter()
            .try_for_each(|(lineage, serial)| store.check_follows(lineage, *serial))
            .map_err(explain)?;
        self.note(store);
        Ok(())
    }
}

impl Project {
    /// Its warnings are added to the project's.
    pub(crate) fn open_state(
        &mut self,
        shelf: &Shelf,
        locking: Locking,
        interrupts: &Interrupts,
    ) -> Result<OpenState, Diagnostic> {
        let (workspace, give_up) = (&self.workspace, &|| interrupts.level() != Interruption::None);
        let mut store = match locking {
            Locking::Locked(operation, limit) => {
                shelf.open_locked(workspace, operation, Patience { limit, give_up })
            }
            Locking::BetweenWriters(limit) => {
                shelf.open_between_writers(workspace, Patience { limit, give_up })
            }
            Locking::NoState | Locking::Unlocked => shelf.open(workspace),
        }
        .map_err(explain)?;
        self.settings.seen_states.check(&store)?;
        self.warnings.extend(warnings(&mut store));
        if let count @ 1.. = store.recovered() {
            let detail = format!("It had not saved the state. {count} entries of its log were replayed.");
            self.warnings.push(Diagnostic::warning("Recovered from an interrupted run", detail));
        }
        Ok(store)
    }
}

/// For a plan that held no lock: an `Err` unless the state is still the one that it was made from.
pub(crate) fn check_unchanged(
    shelf: &Shelf,
    workspace: &str,
    store: &mut OpenState,
) -> Result<(), Diagnostic> {
    if store.is_surely_current() {
        return Ok(());
    }
    let now = shelf.open(workspace).map_err(explain)?;
    let (was, now) = (store.state(), now.state());
    if (&was.lineage, was.serial) == (&now.lineage, now.serial) && was.has_same_content(now) {
        return Ok(());
    }
    let detail = format!("{} is no longer what this plan was made from. Plan again.", store.place());
    Err(Diagnostic::error("The state changed during the plan", detail))
}

/// Each is given once.
pub(crate) fn warnings(store: &mut OpenState) -> Diagnostics {
    let side = store.take_side_failure().map(|failure| {
        let detail = format!(
            "{failure} Once Terraform or OpenTofu has written the state, only its records say which target is the right \
             one, and a removed block's prevent_destroy is forgotten. Grant the right to the side file, or write expect \
             blocks."
        );
        Diagnostic::warning("No copy of the bindings", detail)
    });
    let journals = store.take_foreign_journals().into_iter();
    journals.map(|it| Diagnostic::warning("A journal of another state", it.to_string())).chain(side).collect()
}
