//! Creates that an earlier run began, and whose result it did not record.

use trueform_observe::{Reason, Unobserved};
use trueform_plan::HoleKind;
use trueform_state::{Intent, Record};

use super::Planner;
use crate::resource::{Client, Name, Seen};
use crate::stored;
use crate::targets::{Finding, Route, Subject};
use crate::walk::Outcome;

pub(super) fn name_in(intent: &Intent) -> Option<Name> {
    intent.lookup_id.clone().map(Name::Id).or_else(|| intent.identity.clone().map(Name::Identity))
}

impl Planner<'_, '_> {
    /// Finds out how an interrupted create ended, and records its object if it has one. Returns the hole, if it cannot tell.
    pub(super) async fn settle_interruption(&self, client: &Client<'_>) -> Outcome<Option<Unobserved>> {
        let address = &client.address.instance;
        let Some(intent) =
            self.base.extension.interrupted.get(address).filter(|_| client.address.deposed.is_none())
        else {
            return Ok(None);
        };
        // The import will say what it left. One for a recorded instance is ignored, and says nothing.
        if self.imports.borrow().contains_key(address) && !self.base.objects.contains_key(client.address) {
            return Ok(None);
        }
        let seen = match self.walk.targets.unconfirmed(&intent.provider, client.provider_address) {
            Some(unconfirmed) => Seen::Hole(unconfirmed.hole.clone()),
            None => self.find_result(client, intent).await,
        };
        let consent = &self.options.ways_out.accept_absent;
        let prior = &mut *self.prior.borrow_mut();
        match seen {
            Seen::Hole(hole) if HoleKind::of(&hole) == Some(HoleKind::Exists) => return Ok(Some(hole)),
            Seen::Hole(hole)
                if consent.names(address) || (consent.all && hole.reason == Reason::UnsupportedKind) => {}
            Seen::Hole(hole) => return Ok(Some(hole)),
            Seen::Absent => {}
            Seen::Present(found) => {
                let block = client.resource.map(|resource| resource.block);
                let tainted = block.is_some_and(|block| {
                    block.provisioners.iter().any(|provisioner| !provisioner.on_destroy)
                });
                let record =
                    Record { dependencies: intent.dependencies.clone(), tainted, ..client.record(&found)? };
                if let Some(replaced) = prior.objects.insert(client.address.clone(), record) {
                    prior.objects.insert(stored::free_deposed_address(prior, address), replaced);
                }
                if block.is_some_and(|block| block.gate.is_some()) {
                    prior.extension.pending_gates.insert(address.clone());
                }
            }
        }
        prior.extension.interrupted.remove(address);
        Ok(None)
    }

    /// `Present` is an object that the create made.
    async fn find_result(&self, client: &Client<'_>, intent: &Intent) -> Seen {
        let (address, ways_out) = (&client.address.instance, &self.options.ways_out);
        let seen = match name_in(intent) {
            Some(name) => match client.look_up(&name).await {
                // It was there before this create began.
                Seen::Present(found) if self.is_recorded(client, &name, &found) => Seen::Absent,
                Seen::Present(found)
                    if intent.is_unchecked
                        && !ways_out.adopt.covers(address)
                        && !found.stamp.as_ref().is_some_and(|stamp| self.walk.is_ours(stamp)) =>
                {
                    let detail =
                        format!("{:?} exists, and may be older than the interrupted create", name.text());
                    match ways_out.accept_absent.names(address) {
                        true => Seen::Absent,
                        false => Seen::Hole(
                            HoleKind::Exists.hole(Reason::Filtered, self.walk.engine.mask(&detail)),
                        ),
                    }
                }
                Seen::Hole(hole) => Seen::Hole(HoleKind::Interrupted.mark(hole)),
                seen => seen,
            },
            None => Seen::Hole(HoleKind::Interrupted.hole(Reason::UnsupportedKind, "it cannot be looked up")),
        };
        let route = Route { recorded: intent.provider.clone(), via: client.provider_address.clone() };
        let finding = if matches!(seen, Seen::Present(_)) { Finding::Present } else { Finding::Unread };
        self.walk.targets.note(Subject::InterruptedCreate(address.clone()), route, finding);
        seen
    }
}
