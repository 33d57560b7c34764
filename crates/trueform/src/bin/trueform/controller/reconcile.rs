//! What a replica does about one resource: it waits until that is due, takes its Lease, and watches over its run.

use std::collections::HashMap;
use std::future::pending;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::time::sleep;
use trueform::Cancel;
use trueform_os::runtime::unblock;
use trueform_os::{Result, locked};

use super::finding::{Finding, Reason};
use super::namespace::{Namespace, Referenced, unless_beaten};
use super::replica::Replica;
use super::report::{Cause, Ended, report};
use super::resource::RootModule;
use super::run::Run;
use super::schedule::{Due, View, back_off};
use super::workers::Worker;

/// For another replica to end its run, or a watch to catch up.
const SHORTLY: Duration = Duration::from_secs(2);
/// A look at a resource that is not due asks nothing of the server. So a change whose event was missed waits no longer.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_AFTER_ERROR: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// How old a periodic run's news of its repository may be. So many root modules in one repository ask it once.
const REPOSITORY_AGE: Duration = Duration::from_secs(30);
/// How long providers that were asked to stop are waited for.
const STOP_LIMIT: Duration = Duration::from_secs(30);

pub struct Reconciler {
    pub replica: Arc<Replica>,
    pub namespace: Arc<Namespace>,
    /// How many looks in a row have failed, by name. Those are the failures that no status could be given.
    pub errors: Mutex<HashMap<String, u32>>,
}

impl Reconciler {
    /// Returns how long it is until the resource needs another look.
    pub async fn reconcile(&self, name: &str) -> Duration {
        let looked = self.look_at(name).await;
        let mut errors = locked(&self.errors);
        let earlier = errors.remove(name).unwrap_or_default();
        match looked {
            Ok(pause) => pause.min(LONGEST_PAUSE),
            Err(error) => {
                self.replica.note(&self.namespace.name, name, &format!("It is tried again: {error}."));
                errors
                    .extend(self.namespace.view(name).map(|_| (name.to_owned(), earlier.saturating_add(1))));
                back_off(earlier).min(LONGEST_AFTER_ERROR)
            }
        }
    }

    async fn look_at(&self, name: &str) -> Result<Duration> {
        let queued = Instant::now();
        let mut worker = tokio::select! {
            biased;
            () = self.replica.stopping() => return Ok(Duration::MAX),
            turn = self.wait_for_worker(name) => match turn? {
                ControlFlow::Continue(worker) => worker,
                ControlFlow::Break(pause) => return Ok(pause),
            },
        };
        // Another replica may have run it meanwhile.
        let Some(view) = self.namespace.view(name) else { return Ok(Duration::MAX) };
        if let Due::After(pause) = due(&view) {
            return Ok(pause);
        }
        let lease = self
            .replica
            .leases
            .acquire(self.namespace.api(), format!("trueform-{}", view.module.suffix()))
            .await?;
        let Some(lease) = lease else { return Ok(SHORTLY) };
        let (cancel, is_lost) = (Cancel::new(), OnceLock::new());
        let keep = async {
            lease.keep().await;
            let _ = is_lost.set(());
            cancel.force();
        };
        let beside = async {
            tokio::join!(keep, worker.make_way_if_slow());
            pending().await
        };
        let ended = tokio::select! {
            biased;
            never = beside => never,
            ended = self.under_lease(name, queued, lease.taken_from.as_ref(), &cancel, &is_lost) => ended,
        };
        lease.release().await.and(ended).map(|()| SHORTLY)
    }

    /// Breaks with a pause if the resource is not to run now.
    async fn wait_for_worker(&self, name: &str) -> Result<ControlFlow<Duration, Worker<'_>>> {
        self.namespace.listed().await;
        let Some(view) = self.namespace.view(name) else { return Ok(ControlFlow::Break(Duration::MAX)) };
        if view.module.has_finalizer() != view.module.wants_finalizer() {
            unless_beaten(self.namespace.set_finalizer(&view.module, view.module.wants_finalizer()).await)?;
            return Ok(ControlFlow::Break(SHORTLY));
        } else if let Due::After(pause) = due(&view) {
            return Ok(ControlFlow::Break(pause));
        }
        let is_urgent = async {
            while self.namespace.view(name).is_some_and(|view| due(&view) == Due::Periodic) {
                sleep(SHORTLY).await;
            }
        };
        let _waiting = self.replica.metrics.waiting();
        Ok(ControlFlow::Continue(self.replica.workers.take(is_urgent).await))
    }

    async fn under_lease(
        &self,
        name: &str,
        queued: Instant,
        taken_from: Option<&(String, Timestamp)>,
        cancel: &Cancel,
        is_lost: &OnceLock<()>,
    ) -> Result<()> {
        let module = self.namespace.module(name).await?;
        let Some(module) = module.filter(|it| it.has_finalizer() == it.wants_finalizer()) else {
            return Ok(());
        };
        let (view, referenced) = match self.namespace.read(&module).await {
            Ok((view, referenced)) => (view, Ok(referenced)),
            Err(cause) => (self.namespace.view_of(module), Err(cause)),
        };
        let fresh_since = match due(&view) {
            Due::After(_) => return Ok(()),
            Due::Now => queued,
            Due::Periodic => fresh_since(&view.module, queued),
        };
        let last = view.module.status.last_run.as_ref();
        let dead = taken_from
            .filter(|(holder, since)| last.is_none_or(|run| run.replica != *holder || run.time < *since));
        let obstacle = view.obstacle(|| self.namespace.modules.state());
        let run = Run {
            replica: self.replica.clone(),
            namespace: self.namespace.clone(),
            status: view.module.status.clone().into(),
            view,
            fresh_since,
            cancel: cancel.clone(),
            has_announced: false.into(),
            secrets: Default::default(),
        };
        let began = Instant::now();
        let (run, finding, cause) = match (obstacle, dead, referenced) {
            (Some(obstacle), ..) => (run, Some(obstacle), None),
            // It counts as a failure, so that a root module which kills its replicas does so less and less often.
            (_, Some((dead, _)), _) => {
                let message =
                    format!("The replica {dead} did not end its run. The next run goes on from the state.");
                (run, Some(Finding::new(Reason::Interrupted, message)), None)
            }
            (.., Err(cause)) => {
                let message = format!("What the spec names cannot be read: {cause}.");
                (run, Some(Finding::new(Reason::InputUnavailable, message)), None)
            }
            (.., Ok(referenced)) => self.supervise(run, referenced).await?,
        };
        if is_lost.get().is_some() {
            return Err("its run was stopped, since its Lease could not be renewed".into());
        }
        let Some(finding) = finding else { return Ok(()) };
        report(run, Ended { finding, cause, took: began.elapsed() }).await
    }

    async fn supervise(
        &self,
        run: Run,
        referenced: Referenced,
    ) -> Result<(Run, Option<Finding>, Option<Cause>)> {
        let (cancel, timeout, cause) = (run.cancel.clone(), run.view.module.spec.timeout, OnceLock::new());
        let _running = self.replica.metrics.running();
        let stop = async {
            let shut_down = async {
                self.replica.stopping().await;
                let _ = cause.set(Cause::Shutdown);
                cancel.drain();
                sleep(self.replica.shutdown_timeout).await;
            };
            tokio::select! {
                () = sleep(timeout) => drop(cause.set(Cause::Timeout)),
                () = shut_down => {}
            }
            cancel.cancel();
            sleep(STOP_LIMIT).await;
            cancel.force();
            pending().await
        };
        let module = run.view.module.clone();
        let call_off_destroy = async {
            let is_wanted =
                |now: &RootModule| now.metadata.uid == module.metadata.uid && now.wants_finalizer();
            while module.is_deleted() && !cancel.is_cancelled() {
                sleep(POLL_INTERVAL).await;
                // The watch may have yet to see the policy that this run has read.
                let is_older = |now: &RootModule| now.generation() < module.generation();
                if self
                    .namespace
                    .view(module.name())
                    .is_none_or(|now| !is_wanted(&now.module) && !is_older(&now.module))
                {
                    cancel.drain();
                    self.replica.note(&self.namespace.name, module.name(), "Its destroy is called off.");
                }
            }
        };
        let perform = move || {
            let finding = run.perform(&referenced)?;
            Ok((run, finding))
        };
        let (run, finding) = tokio::select! { ended = unblock(perform) => ended?, (never, ()) = async { tokio::join!(stop, call_off_destroy) } => never };
        Ok((run, finding, cause.get().copied()))
    }
}

fn due(view: &View) -> Due {
    let is_left = view.module.is_deleted() && !view.module.has_finalizer();
    if is_left { Due::After(Duration::MAX) } else { view.due(Timestamp::now()) }
}

/// For a periodic run. Never before the last run's end, since that may have been at a later commit on another replica.
fn fresh_since(module: &RootModule, queued: Instant) -> Instant {
    let since_last = module
        .status
        .last_run
        .as_ref()
        .and_then(|run| Timestamp::now().duration_since(run.time).try_into().ok());
    let age = since_last.unwrap_or(Duration::ZERO).min(REPOSITORY_AGE + queued.elapsed());
    Instant::now().checked_sub(age).unwrap_or(queued)
}
