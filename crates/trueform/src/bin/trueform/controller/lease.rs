//! The Lease that a replica holds while it runs a root module. It exists for just that long.
//!
//! Whoever creates it has it, so its uid stands for one holder. It has run out once a replica has seen it unchanged
//! for its whole duration, so no two machines' clocks are compared.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout_at};
use trueform_os::{ErrorKind, Result, locked};

use super::namespace::{answer, only, unless_beaten};

pub struct Leases {
    holder: String,
    duration: Duration,
    /// The version of each that another replica holds, by its uid, and since when it has had it.
    seen: Mutex<HashMap<String, (String, Instant)>>,
}

pub struct Held {
    api: Api<Lease>,
    lease: Lease,
    duration: Duration,
    /// When the last renewal that succeeded was begun.
    renewed: Instant,
    /// The replica that had it and never gave it back, and since when by its own clock.
    pub taken_from: Option<(String, Timestamp)>,
}

impl Leases {
    pub fn new(holder: String, duration: Duration) -> Self {
        Self { holder, duration, seen: Mutex::default() }
    }

    /// `None` while another has it. A replica must not ask for one that it is using.
    pub async fn acquire(&self, api: Api<Lease>, name: String) -> Result<Option<Held>> {
        let mut taken_from = None;
        if let Some(found) = answer(api.get_opt(&name)).await? {
            let holder =
                found.spec.as_ref().and_then(|it| it.holder_identity.clone()).filter(|it| *it != self.holder);
            let unchanged = only(found.uid(), found.resource_version());
            let is_held = holder.is_some() && !self.has_run_out(&found);
            if is_held || unless_beaten(answer(api.delete(&name, &unchanged)).await)?.is_none() {
                return Ok(None);
            }
            taken_from = holder.zip(found.spec.and_then(|it| Some(it.acquire_time?.0)));
        }
        let (renewed, now) = (Instant::now(), Some(MicroTime(Timestamp::now())));
        let spec = LeaseSpec {
            holder_identity: Some(self.holder.clone()),
            lease_duration_seconds: self.duration.as_millis().div_ceil(1000).try_into().ok(),
            acquire_time: now.clone(),
            renew_time: now,
            ..LeaseSpec::default()
        };
        let lease =
            Lease { metadata: ObjectMeta { name: Some(name), ..Default::default() }, spec: Some(spec) };
        let created = unless_beaten(answer(api.create(&PostParams::default(), &lease)).await)?;
        Ok(created.map(|lease| Held { api, lease, duration: self.duration, renewed, taken_from }))
    }

    fn has_run_out(&self, lease: &Lease) -> bool {
        let seconds = lease.spec.as_ref().and_then(|it| u64::try_from(it.lease_duration_seconds?).ok());
        let (version, now) = (lease.resource_version().unwrap_or_default(), Instant::now());
        let mut seen = locked(&self.seen);
        let entry = seen.entry(lease.uid().unwrap_or_default()).or_insert((version.clone(), now));
        if entry.0 != version {
            *entry = (version, now);
        }
        now - entry.1 > seconds.map_or(self.duration, Duration::from_secs)
    }

    /// Forgets those that are long gone.
    pub fn sweep(&self) {
        locked(&self.seen)
            .retain(|_, (_, since)| since.elapsed() < (self.duration * 10).max(Duration::from_secs(600)));
    }
}

impl Held {
    /// Renews it four times in each duration. It ends when the Lease is another's, or a quarter of the duration before
    /// it could be.
    pub async fn keep(&self) {
        let (name, mut renewed, mut pause) = (self.lease.name_any(), self.renewed, self.duration / 4);
        loop {
            let attempt = async {
                sleep(pause).await;
                let began = Instant::now();
                let patch = json!({ "metadata": { "uid": self.lease.uid() }, "spec": { "renewTime": MicroTime(Timestamp::now()) } });
                let (options, patch) = (PatchParams::default(), Patch::Merge(patch));
                (
                    began,
                    timeout_at(began + self.duration / 4, answer(self.api.patch(&name, &options, &patch)))
                        .await,
                )
            };
            match timeout_at(renewed + self.duration * 3 / 4, attempt).await {
                Ok((began, Ok(Ok(_)))) => (renewed, pause) = (began, self.duration / 4),
                Ok((_, Ok(Err(error)))) if error.kind == ErrorKind::Conflict => return,
                Ok(_) => pause = self.duration / 16,
                Err(_) => return,
            }
        }
    }

    pub async fn release(self) -> Result<()> {
        unless_beaten(answer(self.api.delete(&self.lease.name_any(), &only(self.lease.uid(), None))).await)
            .map(drop)
    }
}
