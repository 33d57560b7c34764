//! What a replica does about one resource: it waits until that is due, takes its Lease, runs it and writes its status.

use std::future::pending;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;
use tokio::time::sleep;
use trueform::Cancel;
use trueform_os::runtime::unblock;
use trueform_os::{ErrorKind, Result};
use trueform_value::duration_text;

use super::finding::{Finding, Reason};
use super::namespace::{Namespace, Referenced};
use super::replica::{Replica, log};
use super::resource::RootModule;
use super::run::Run;
use super::schedule::{Due, View};

/// For another replica to end its run, or a watch to catch up.
const SHORTLY: Duration = Duration::from_secs(2);
/// How old a periodic run's news of its repository may be. So many root modules in one repository ask it once.
const REPOSITORY_AGE: Duration = Duration::from_secs(30);
/// How long providers that were asked to stop are waited for.
const STOP_LIMIT: Duration = Duration::from_secs(30);
const STATUS_RETRIES: u32 = 4;

pub struct Reconciler {
    pub replica: Arc<Replica>,
    pub namespace: Arc<Namespace>,
}

/// Why a run was stopped from outside.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Timeout,
    Shutdown,
}

impl Reconciler {
    /// Returns how long it is until the resource needs another look.
    pub async fn reconcile(&self, name: &str) -> Result<Duration> {
        let queued = Instant::now();
        let worker = async {
            self.namespace.listed().await;
            let Some(view) = self.namespace.view(name) else { return Ok(Err(Duration::MAX)) };
            if view.module.has_finalizer() != view.module.wants_finalizer() {
                let set = self.namespace.set_finalizer(&view.module, view.module.wants_finalizer()).await;
                return set
                    .or_else(|it| if it.kind == ErrorKind::Conflict { Ok(()) } else { Err(it) })
                    .map(|()| Err(SHORTLY));
            } else if let Due::After(pause) = due(&view) {
                return Ok(Err(pause));
            }
            let is_urgent = async {
                while self.namespace.view(name).is_some_and(|view| due(&view) == Due::Periodic) {
                    sleep(SHORTLY).await;
                }
            };
            let _waiting = self.replica.metrics.waiting();
            Ok(Ok(self.replica.workers.take(is_urgent).await))
        };
        let mut worker = tokio::select! {
            biased;
            () = self.replica.stopping() => return Ok(Duration::MAX),
            worker = worker => match worker? {
                Ok(worker) => worker,
                Err(pause) => return Ok(pause),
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
        self.conclude(run, finding, cause, began).await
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
        let perform = move || {
            let finding = run.perform(&referenced);
            Ok((run, finding))
        };
        let (run, finding) = tokio::select! { ended = unblock(perform) => ended?, never = stop => never };
        Ok((run, finding, cause.get().copied()))
    }

    async fn conclude(
        &self,
        run: Run,
        finding: Option<Finding>,
        cause: Option<Cause>,
        began: Instant,
    ) -> Result<()> {
        let (module, mut status, now) = (run.view.module.clone(), run.status.take(), Timestamp::now());
        let Some(mut finding) = finding else { return Ok(()) };
        let cause = cause.filter(|_| finding.reason.is_failure());
        match cause {
            None => {}
            Some(Cause::Shutdown) if !run.has_announced.get() => return Ok(()),
            Some(Cause::Shutdown) => {
                let message = format!(
                    "The replica was shut down. The next run goes on from the state.\n{}",
                    finding.message
                );
                finding = Finding::new(Reason::Interrupted, message);
            }
            Some(Cause::Timeout) => {
                let message = format!(
                    "The run was stopped after spec.timeout, {}.\n{}",
                    duration_text(module.spec.timeout),
                    finding.message
                );
                finding = Finding::new(Reason::Timeout, message);
            }
        }
        finding.record(&module, &mut status, |text| run.mask(text), now);
        // Otherwise it stays due, and another replica takes it at once.
        if cause != Some(Cause::Shutdown) {
            run.view.close(&mut status, &finding.reason, &self.replica.name, now);
        }
        let has_applied = run.has_announced.get();
        drop(run);

        let (reason, is_failure) = (finding.reason.to_string(), finding.reason.is_failure());
        let message = status.ready().map_or("", |it| &it.message);
        self.replica.metrics.count(&self.namespace.name, &reason, began.elapsed());
        log(json!({
            "level": if is_failure { "warning" } else { "info" },
            "namespace": self.namespace.name,
            "name": module.name(),
            "revision": status.revision,
            "reason": reason,
            "message": message,
            "seconds": began.elapsed().as_millis() as f64 / 1000.0,
        }));
        let mut retries = 0..STATUS_RETRIES;
        while let Err(error) = self.namespace.write_status(&module, &status, false).await {
            if error.kind == ErrorKind::Conflict || retries.next().is_none() {
                return Err(error.context("its status was not written"));
            }
            sleep(SHORTLY).await;
        }
        let mut events = Vec::new();
        let is_routine = finding.reason == Reason::InSync && module.status.is_ready();
        for condition in &status.conditions {
            let is_news = !module
                .status
                .conditions
                .iter()
                .any(|it| (&it.reason, &it.message) == (&condition.reason, &condition.message));
            match &*condition.type_ {
                "Ready" if has_applied || (is_news && !is_routine) => events.push((is_failure, condition)),
                _ if is_news && ["ChangedOutside", "StaleApproval"].contains(&&*condition.reason) => {
                    events.push((true, condition))
                }
                _ => {}
            }
        }
        for (is_warning, it) in events {
            if let Err(error) =
                self.namespace.event(&module, &self.replica.name, is_warning, &it.reason, &it.message).await
            {
                self.replica.note(
                    &self.namespace.name,
                    module.name(),
                    &format!("An event was not sent: {error}."),
                );
            }
        }
        if finding.reason == Reason::Destroyed
            && let Some(current) = self
                .namespace
                .module(module.name())
                .await?
                .filter(|it| it.metadata.uid == module.metadata.uid)
        {
            self.namespace.set_finalizer(&current, false).await?;
        }
        Ok(())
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
