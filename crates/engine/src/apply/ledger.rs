//! The state during an apply. Each step goes to the journal at once, and to a snapshot soon after.

use std::cell::{Cell, Ref, RefCell};
use std::time::Duration;

use tokio::time::Instant;
use trueform_state::{Entry, State};
use trueform_syntax::Diagnostic;

use crate::walk::{Outcome, Walk};

/// A change reaches the backend within about this long, unless snapshots are slow to write.
const SNAPSHOT_DELAY: Duration = Duration::from_millis(250);
/// Slow snapshots take at most one part in this many of the run.
const SNAPSHOT_SHARE: u32 = 10;

pub(super) struct Ledger<'l> {
    walk: &'l Walk<'l>,
    pub state: RefCell<State>,
    unlogged: RefCell<Vec<Entry>>,
    unsaved: Cell<bool>,
    next_snapshot: Cell<Instant>,
    /// A write has failed, so nothing more may be begun.
    is_broken: Cell<bool>,
}

impl<'l> Ledger<'l> {
    pub fn new(walk: &'l Walk<'l>, state: State) -> Self {
        let (unlogged, unsaved, is_broken) = Default::default();
        Self {
            walk,
            state: RefCell::new(state),
            unlogged,
            unsaved,
            next_snapshot: Cell::new(Instant::now() + SNAPSHOT_DELAY),
            is_broken,
        }
    }

    pub fn read(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    /// An `Err` unless there is a place for what a change would leave.
    pub fn check_writable(&self) -> Outcome<()> {
        if self.is_broken.get() { Err(Vec::new()) } else { Ok(()) }
    }

    /// Returns once `entries` are in the journal, all of them or none. They are in the state in any case.
    pub async fn commit(&self, entries: Vec<Entry>) {
        entries.iter().for_each(|entry| self.state.borrow_mut().enter(entry.clone()));
        self.unlogged.borrow_mut().extend(entries);
        self.unsaved.set(true);
        // The other tasks that can run get their turn, and share this write.
        let mut has_yielded = false;
        std::future::poll_fn(|context| {
            if std::mem::replace(&mut has_yielded, true) {
                return std::task::Poll::Ready(());
            }
            context.waker().wake_by_ref();
            std::task::Poll::Pending
        })
        .await;
        let batch = self.unlogged.take();
        if !batch.is_empty() {
            self.note(self.walk.engine.host.log(&batch));
        }
    }

    pub fn save_if_due(&self) {
        if Instant::now() >= self.next_snapshot.get() && self.unsaved.get() {
            self.save();
        }
    }

    pub fn save(&self) {
        let began = Instant::now();
        self.unsaved.set(false);
        self.note(self.walk.engine.host.save(&self.state.borrow()));
        self.next_snapshot.set(Instant::now() + SNAPSHOT_DELAY.max(began.elapsed() * (SNAPSHOT_SHARE - 1)));
    }

    fn note(&self, written: Result<(), String>) {
        if let Some(problem) = written.err().filter(|_| !self.is_broken.replace(true)) {
            self.walk.report(Diagnostic::error(
                "Failed to save state",
                format!("{problem} No further change was started."),
            ));
        }
    }
}
