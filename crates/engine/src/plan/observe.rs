//! Every read of a plan ends here: in the observation, and in the refreshed state.

use std::collections::HashSet;

use trueform_address::ObjectAddress;
use trueform_observe::Unobserved;
use trueform_plan::{Action, Change, Hold};
use trueform_state::Record;
use trueform_value::Value;

use super::Planner;
use crate::resource::{Client, Seen, Snapshot, Unusable};
use crate::walk::Outcome;

impl Planner<'_, '_> {
    /// Reads a recorded object. A hole's record is left exactly as it is.
    pub(super) async fn refresh(&self, client: &Client<'_>, record: &Record) -> Outcome<Seen> {
        let is_declared_gone = self.options.ways_out.accept_absent.names(&client.address.instance);
        let same_target = self.walk.bindings.check_identity(&record.provider, client.provider_address);
        let known = match same_target.and(client.upgrade(record).await) {
            Ok(known) => known,
            Err(_) if is_declared_gone => {
                self.prior.borrow_mut().objects.remove(client.address);
                return Ok(Seen::Absent);
            }
            Err(hole) => return Ok(Seen::Hole(hole)),
        };
        let seen = match self.options.refresh {
            true => self.read(client, record, &known).await,
            false => Seen::Present(known.clone()),
        };
        let now = match &seen {
            Seen::Hole(_) => return Ok(seen),
            Seen::Absent => {
                self.prior.borrow_mut().objects.remove(client.address);
                client.null()
            }
            Seen::Present(snapshot) => {
                let Record { tainted, create_before_destroy, .. } = *record;
                let dependencies = record.dependencies.clone();
                let fresh =
                    Record { dependencies, tainted, create_before_destroy, ..client.record(snapshot)? };
                if fresh != *record {
                    self.prior.borrow_mut().objects.insert(client.address.clone(), fresh);
                }
                snapshot.value.clone()
            }
        };
        if !now.same(&known.value) {
            let action = if now.is_null() { Action::Delete } else { Action::Update };
            let unchanged = Change::new(client.address.clone(), client.provider_address.clone());
            self.drift.borrow_mut().push(Change {
                action,
                before: known.value.clone(),
                after: now,
                ..unchanged
            });
        }
        if self.options.refresh {
            self.observed(client, &seen, self.walk.visible_id(&known.value));
        }
        Ok(seen)
    }

    /// "Gone" counts only at the recorded target, and once the type's witness agrees.
    async fn read(&self, client: &Client<'_>, record: &Record, known: &Snapshot) -> Seen {
        let (consent, address) = (&self.options.ways_out.accept_absent, &client.address.instance);
        match client.refresh(known).await {
            Seen::Hole(_) if consent.names(address) => Seen::Absent,
            Seen::Absent if !consent.covers(address) => {
                let confirmed =
                    match self.walk.bindings.check_address(&record.provider, client.provider_address) {
                        Ok(()) => client.witness(known).await,
                        elsewhere => elsewhere,
                    };
                let doubt = |entry: Unobserved| {
                    format!(
                        "it reads as missing, but {}",
                        entry.detail.as_deref().unwrap_or("that is not confirmed")
                    )
                };
                confirmed
                    .map_or_else(|entry| Seen::Hole(entry.clone().detail(doubt(entry))), |()| Seen::Absent)
            }
            seen => seen,
        }
    }

    /// Keeps what a read found that the state did not have, such as a data source's answer.
    pub(super) fn keep(&self, client: &Client, snapshot: &Snapshot, record: Record) {
        self.prior.borrow_mut().objects.insert(client.address.clone(), record);
        self.observed(client, &Seen::Present(snapshot.clone()), None);
    }

    pub(super) fn observed(&self, client: &Client, seen: &Seen, id: Option<&str>) {
        let reading = seen.reading(self.walk, client.type_name(), self.options.describe);
        self.record_reading(client.address, reading.queried(self.walk.queried(client.provider_address, id)));
    }

    fn record_reading(&self, address: &ObjectAddress, reading: trueform_observe::Reading) {
        self.observation.borrow_mut().record(
            address.to_string(),
            &address.instance.resource.type_name,
            reading,
        );
    }

    /// `change` as a hole. What depends on it is planned from `last_known`, and held.
    pub(super) fn hole(&self, change: Change, entry: Unobserved, last_known: Value) -> Change {
        let queried = self.walk.queried(&change.provider, self.walk.visible_id(&last_known));
        self.record_reading(&change.address, entry.queried(queried).into());
        left_alone(change, Hold::Hole, last_known)
    }

    pub(super) fn reads_everything(&self) -> bool {
        self.options.refresh && self.options.selection.is_everything()
    }

    /// A binding is updated once none of its objects is a hole, and all of them have been read there.
    pub(super) fn update_bindings(&self) {
        let entries = self.entries.borrow();
        let changes =
            entries.values().map(|entry| &entry.change).filter(|change| change.address.instance.is_managed());
        let unread = |change: &&Change| {
            let may_exist = !change.before.is_null()
                || self.base.extension.interrupted.contains_key(&change.address.instance);
            matches!(change.hold, Some(Hold::Hole | Hold::UnknownInstances)) && may_exist
        };
        let with_holes: HashSet<_> = changes.filter(unread).map(|change| &*change.provider).collect();
        let (bindings, recorded) = (&self.walk.bindings, &mut self.prior.borrow_mut().extension.bindings);
        for (provider, now) in bindings.all_current() {
            let is_unchanged = bindings.check_address(&provider, &provider).is_ok();
            if bindings.check_identity(&provider, &provider).is_ok()
                && !with_holes.contains(&provider)
                && (self.reads_everything() || is_unchanged)
            {
                recorded.insert(provider.clone(), bindings.updated(&provider, now));
            }
        }
    }

    pub(super) fn without_provider(
        &self,
        change: Change,
        cause: Unusable,
        last_known: Value,
    ) -> Outcome<Change> {
        match cause {
            Unusable::Hole(entry) => Ok(self.hole(change, entry, last_known)),
            // The provider's target is about to change, so the record says nothing of what is there.
            Unusable::Held(hold) => {
                Ok(Change { after: Value::unknown(last_known.ty()), ..left_alone(change, hold, last_known) })
            }
            Unusable::Invalid => Err(Vec::new()),
        }
    }
}

pub(super) fn left_alone(change: Change, hold: Hold, last_known: Value) -> Change {
    Change {
        action: Action::Noop,
        why: None,
        hold: Some(hold),
        before: last_known.unknown_as_null(),
        after: last_known,
        ..change
    }
}
