//! What is told of a run that has ended: its status, its events, its metrics and its line in the log.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::json;
use trueform_os::{ErrorKind, Result};
use trueform_value::duration_text;

use super::finding::{Finding, Reason};
use super::namespace::Namespace;
use super::replica::log;
use super::resource::{RootModule, Status};
use super::run::Run;

const STATUS_RETRIES: u32 = 4;
const RETRY_PAUSE: Duration = Duration::from_secs(2);

/// Why a run was stopped from outside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Timeout,
    Shutdown,
}

pub struct Ended {
    pub finding: Finding,
    pub cause: Option<Cause>,
    pub took: Duration,
}

/// After a destroy, it also lets the resource go.
pub async fn report(run: Run, Ended { finding, cause, took }: Ended) -> Result<()> {
    let (module, mut status, now) = (run.view.module.clone(), run.status.take(), Timestamp::now());
    let (cause, has_applied) = (cause.filter(|_| finding.reason.is_failure()), run.has_announced.get());
    let stopped = |reason, why: &str| Finding::new(reason, format!("{why}\n{}", finding.message));
    let finding = match cause {
        None => finding,
        Some(Cause::Shutdown) if !has_applied => return Ok(()),
        Some(Cause::Shutdown) => {
            stopped(Reason::Interrupted, "The replica was shut down. The next run goes on from the state.")
        }
        Some(Cause::Timeout) => {
            let limit = duration_text(module.spec.timeout);
            stopped(Reason::Timeout, &format!("The run was stopped after spec.timeout, {limit}."))
        }
    };
    finding.record(&module, &mut status, |text| run.mask(text), now);
    // Otherwise it stays due, and another replica takes it at once.
    if cause != Some(Cause::Shutdown) {
        run.view.close(&mut status, &finding.reason, &run.replica.name, now);
    }
    let (replica, namespace, reason) = (run.replica, run.namespace, finding.reason);

    replica.metrics.count(&namespace.name, &reason.to_string(), took);
    log(json!({
        "level": if reason.is_failure() { "warning" } else { "info" },
        "namespace": namespace.name,
        "name": module.name(),
        "revision": status.revision,
        "reason": reason.to_string(),
        "message": status.ready().map(|it| &it.message),
        "seconds": took.as_millis() as f64 / 1000.0,
    }));
    write_status(&namespace, &module, &status).await?;
    for (is_warning, it) in events(&module.status, &status, &reason, has_applied) {
        if let Err(error) = namespace.event(&module, &replica.name, is_warning, &it.reason, &it.message).await
        {
            replica.note(&namespace.name, module.name(), &format!("An event was not sent: {error}."));
        }
    }
    if reason == Reason::Destroyed
        && let Some(current) = namespace.module(module.name()).await?
        && current.metadata.uid == module.metadata.uid
    {
        if let Some(secret) = &module.spec.outputs_secret {
            namespace.delete_secret(&module, &secret.name).await?;
        }
        namespace.set_finalizer(&current, false).await?;
    }
    Ok(())
}

async fn write_status(namespace: &Namespace, module: &RootModule, status: &Status) -> Result<()> {
    let mut retries = 0..STATUS_RETRIES;
    while let Err(error) = namespace.write_status(module, status, false).await {
        if error.kind == ErrorKind::Conflict || retries.next().is_none() {
            return Err(error.context("its status was not written"));
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
    Ok(())
}

/// The conditions that are worth one, each with whether it is a warning. `reason` is that of Ready.
fn events<'s>(
    before: &Status,
    now: &'s Status,
    reason: &Reason,
    has_applied: bool,
) -> Vec<(bool, &'s Condition)> {
    let is_routine = *reason == Reason::InSync && before.is_ready();
    let event = |condition: &'s Condition| {
        let is_same = |it: &Condition| (&it.reason, &it.message) == (&condition.reason, &condition.message);
        let is_news = !before.conditions.iter().any(is_same);
        match (&*condition.type_, &*condition.reason) {
            ("Ready", _) if has_applied || (is_news && !is_routine) => Some((reason.is_failure(), condition)),
            (_, "ChangedOutside" | "StaleApproval") if is_news => Some((true, condition)),
            _ => None,
        }
    };
    now.conditions.iter().filter_map(event).collect()
}
