//! Every read of a plan ends here: in the observation, and in the refreshed state.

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
        let known = match client.upgrade(record).await {
            Ok(known) => known,
            Err(hole) => return Ok(Seen::Hole(hole)),
        };
        let seen =
            if self.options.refresh { client.refresh(&known).await } else { Seen::Present(known.clone()) };
        let now = match &seen {
            Seen::Hole(_) => return Ok(seen),
            Seen::Absent => {
                self.prior.borrow_mut().objects.remove(client.address);
                client.null()
            }
            Seen::Present(snapshot) => {
                let Record { dependencies, tainted, create_before_destroy, .. } = record.clone();
                let fresh =
                    Record { dependencies, tainted, create_before_destroy, ..client.record(snapshot)? };
                self.prior.borrow_mut().objects.insert(client.address.clone(), fresh);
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
            self.observed(client, &seen, Some(&known.value));
        }
        Ok(seen)
    }

    /// Keeps what a read made for this plan, such as a data source's.
    pub(super) fn keep(&self, client: &Client, snapshot: &Snapshot) -> Outcome<()> {
        self.prior.borrow_mut().objects.insert(client.address.clone(), client.record(snapshot)?);
        self.observed(client, &Seen::Present(snapshot.clone()), None);
        Ok(())
    }

    fn observed(&self, client: &Client, seen: &Seen, known: Option<&Value>) {
        let reading = seen.reading(self.walk, client.type_name(), self.options.describe);
        self.record_reading(
            client.address,
            reading.queried(self.walk.queried(client.provider_address, known)),
        );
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
        let queried = self.walk.queried(&change.provider, Some(&last_known));
        self.record_reading(&change.address, entry.queried(queried).into());
        left_alone(change, Hold::Hole, last_known)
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
