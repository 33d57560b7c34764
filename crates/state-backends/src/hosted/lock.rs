//! A workspace's lock. It has no id and no end, only a reason, in which we put the lock info.

use std::sync::Arc;

use serde_json::{Value as Json, json};
use trueform_net::{Method, Reply, excerpt, is_transient};
use trueform_os::Result;
use trueform_state_store::{LockError, LockInfo, PLAN_OPERATION};

use super::api::{RETRIES, Workspace};
use crate::lease::{self, AcquiredLock, LivenessFile, LockRequest, RenewalError, StaleLock};

const REASON: &str = "Locked by trueform: ";

struct Lock {
    workspace: Workspace,
    /// `None` if the service does not tell a lock's reason, so that one lock looks like any other.
    id: Option<String>,
    liveness: Arc<LivenessFile>,
}

fn holder(workspace: &Workspace, found: &Json) -> Option<LockInfo> {
    let attributes = Some(&found["attributes"]).filter(|it| it["locked"] == true)?;
    let reason = attributes["locked-reason"].as_str().unwrap_or_default();
    let ours = reason.strip_prefix(REASON).and_then(|info| LockInfo::decode(info.as_bytes()));
    let who = excerpt(reason.trim_start_matches("Locked by "));
    Some(ours.unwrap_or(LockInfo { id: workspace.lock_id(), who, ..LockInfo::default() }))
}

/// Ends the lock that `found` shows, which only the lock's own user may do.
pub fn release(workspace: &Workspace, found: &Json) -> Result<()> {
    let (link, id) = (workspace.link(found, "/actions/unlock")?, |it| holder(workspace, it).map(|it| it.id));
    // The service keeps a workspace locked until it has taken in its last state.
    let may_pass = |reply: &Reply| {
        is_transient(reply) || String::from_utf8_lossy(reply.body()).contains("still pending")
    };
    let mut is_first = true;
    let reply = RETRIES.run(may_pass, || {
        // An attempt whose answer was lost may have worked, and another would end the next run's lock.
        if !std::mem::take(&mut is_first)
            && holder(workspace, &workspace.read()?).map(|it| it.id) != id(found)
        {
            return Ok(Reply::default());
        }
        workspace.api.send_once(Method::POST, &link, None)
    })?;
    if reply.status().is_success() { Ok(()) } else { Err(workspace.api.refusal(&reply)) }
}

pub fn check_unlocked(workspace: &Workspace) -> Result<bool, LockError> {
    match holder(workspace, &workspace.read()?) {
        Some(holder) if StaleLock::of(&holder).is_some() => Ok(true),
        Some(holder) if holder.operation != PLAN_OPERATION => Err(lease::held(&holder)),
        _ => Ok(false),
    }
}

pub fn acquire(workspace: &Workspace, request: &LockRequest) -> Result<Box<dyn AcquiredLock>, LockError> {
    let (found, info) = (workspace.read()?, &request.lock_info);
    if let Some(earlier) = holder(workspace, &found) {
        let stale = StaleLock::of(&earlier).ok_or_else(|| lease::held(&earlier))?;
        // Only now can no other run of this machine take it over.
        if holder_is(workspace, &earlier)? {
            release(workspace, &found)?;
        }
        stale.clear();
    }
    let reason = json!({ "reason": format!("{REASON}{}", String::from_utf8_lossy(&info.encode())) });
    let reply = workspace.send(&found, Method::POST, "/actions/lock", Some(reason));
    let reply = reply.inspect_err(|_| request.liveness.linger())?;
    let is_refused = reply.status() == 409;
    let now = if is_refused { workspace.read()? } else { workspace.api.document(&reply)?["data"].take() };
    let now = holder(workspace, &now).unwrap_or_default();
    // A request that was repeated is refused by its own lock.
    if is_refused && now.id != info.id {
        return Err(lease::held(&now));
    }
    let id = Some(now.id).filter(|id| *id == info.id);
    Ok(Box::new(Lock { workspace: workspace.clone(), id, liveness: request.liveness.clone() }))
}

pub fn force_unlock(workspace: &Workspace, id: &str) -> Result<()> {
    let found = workspace.read()?;
    let holder = holder(workspace, &found).ok_or("it is not locked")?;
    if id != holder.id && id != workspace.lock_id() {
        return Err(format!("its lock has another ID. It is held by {}", holder.holder()).into());
    }
    // Forcing takes an administrator, and a lock of one's own does not need it.
    // Nothing is repeated without a refusal, since the peers' locks all look alike, and the next may be there by now.
    let attempt = |action| workspace.api.send_once(Method::POST, &workspace.link(&found, action)?, None);
    let mut reply = attempt("/actions/unlock")?;
    if reply.status().is_client_error() && holder_is(workspace, &holder)? {
        reply = attempt("/actions/force-unlock")?;
    }
    match reply.status().is_success() {
        true => Ok(()),
        false => Err(workspace.api.refusal(&reply).advice("See who holds it now before you try again")),
    }
}

fn holder_is(workspace: &Workspace, earlier: &LockInfo) -> Result<bool> {
    Ok(holder(workspace, &workspace.read()?)
        .is_some_and(|it| (&it.id, &it.who) == (&earlier.id, &earlier.who)))
}

impl Lock {
    /// The workspace, if the lock is still ours.
    fn check(&self) -> Result<Json, RenewalError> {
        let gone = || RenewalError::Lost("someone has removed it".to_owned());
        let found = self.workspace.read()?;
        match holder(&self.workspace, &found).ok_or_else(gone)? {
            other if self.id.as_ref().is_some_and(|id| *id != other.id) => Err(lease::taken(&other)),
            _ => Ok(found),
        }
    }
}

impl AcquiredLock for Lock {
    fn renew(&mut self) -> Result<(), RenewalError> {
        self.check().map(drop)
    }

    /// The service lets any run of the lock's user write.
    fn confirm(&mut self) -> Result<(), RenewalError> {
        self.renew()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let released = self.check().and_then(|found| Ok(release(&self.workspace, &found)?));
        if let Err(RenewalError::Unanswered(error)) = released {
            tracing::warn!("{} stays locked: {error}", self.workspace.lock_id());
            self.liveness.linger();
        }
    }
}
