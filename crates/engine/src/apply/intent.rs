//! The intent of a create: what the backend must know before the create is asked for.

use std::time::{Duration, UNIX_EPOCH};

use trueform_plan::{Action, Change, HoleKind};
use trueform_provider::{Object, ProviderDiagnostic, Repetition, Response};
use trueform_state::{Entry, Intent};
use trueform_value::Value;

use super::Applier;
use super::working_state::Then;
use crate::Interruption;
use crate::relation::family;
use crate::resource::{Client, Instance, Name, Seen};
use crate::walk::{Stop, TaskResult};

impl Applier<'_> {
    /// Returns the entry that withdraws the intent if the create is refused. `None` where none is needed, for a type
    /// with no outside world. `config` and `planned` bear no marks.
    pub(super) async fn declare_intent(
        &self,
        instance: &Instance<'_>,
        client: &Client<'_>,
        change: &Change,
        (config, planned): (&Value, &Value),
    ) -> TaskResult<Option<Entry>> {
        let address = &change.address.instance;
        let dependencies = self.walk.graph.dependencies(instance.resource.id).clone();
        let mut intent = Intent::new(client.provider_address.clone(), dependencies);
        match client.name_of(client.type_name(), planned) {
            // Without an intent, the next run would find the object and take it for a stranger's.
            Some(Name::Id(id)) => {
                intent.is_unchecked =
                    change.unrecorded && !Box::pin(self.is_vacant(client, change, &id)).await?;
                intent.lookup_id = Some(id);
            }
            _ if !client.has_outside_world() => return Ok(None),
            name => intent.identity = name.map(|identity| identity.text().to_owned()),
        }
        if client.provider.repetition(client.type_name()) == Repetition::Harmless
            && intent.lookup_id.is_none()
        {
            intent.repeatable = client.digest_of(config);
        }
        let planned_at = self.plan.time.duration_since(UNIX_EPOCH).unwrap_or(Duration::ZERO);
        intent.planned_at = planned_at.as_millis().try_into().ok();
        self.working_state.check_writable()?;
        // A create that is being repeated may have worked the first time.
        let withdrawal = Entry::Creating(
            address.clone(),
            self.working_state.read().extension.interrupted.get(address).cloned(),
        );
        self.working_state.commit(vec![Entry::Creating(address.clone(), Some(intent))], Then::Creates).await;
        if self.working_state.check_writable().is_err()
            || self.walk.engine.host.interruption() != Interruption::None
        {
            self.working_state.commit(vec![withdrawal], Then::GoesOnAtOnce).await;
            return Err(Stop::Interrupted);
        }
        Ok(Some(withdrawal))
    }

    /// The look-up that the plan could not make. `false` if the create goes ahead without an answer.
    async fn is_vacant(&self, client: &Client<'_>, change: &Change, id: &str) -> TaskResult<bool> {
        if self.plan.skips_refresh {
            return Ok(false);
        }
        let name = Name::Id(id.to_owned());
        // A replacement's name was unknown, and has proved to be the one that it had.
        if change.action.is_replace()
            && client.id_of(client.type_name(), &change.before).as_ref() == Some(&name)
        {
            return Ok(true);
        }
        let is_namesake = |other: &Change| {
            let type_name = &other.address.instance.resource.type_name;
            other.action == Action::Delete
                && other.hold.is_some()
                && other.provider == change.provider
                && family(type_name) == family(client.type_name())
                && client.id_of(type_name, &other.before).as_ref() == Some(&name)
        };
        let hole = match client.look_before_create(&name, self.plan.is_strict).await {
            Seen::Absent => return Ok(true),
            // The name was unknown, and has proved to be that of a dropped object whose delete is held.
            Seen::Hole(_) if self.plan.changes.iter().any(is_namesake) => name.exists(client),
            Seen::Hole(_) if client.may_skip_look_up(self.plan.is_strict) => return Ok(false),
            Seen::Hole(hole) => HoleKind::LookUpFailed.mark(hole),
            // Its instance still has an object, so it can adopt no other.
            Seen::Present(_) if change.action == Action::CreateThenDelete => {
                HoleKind::NameTaken.mark(name.exists(client))
            }
            Seen::Present(_) => name.exists(client),
        };
        // A plan can adopt the object, or take the user's word for its absence.
        self.needs_replanning.set(true);
        Err(self.hole(change, hole))
    }

    /// Whether a create that failed may have been carried out all the same.
    pub(super) fn is_in_doubt(&self, answer: &Response<Object>) -> bool {
        answer.diagnostics.iter().any(ProviderDiagnostic::leaves_doubt)
            || self.walk.engine.host.interruption() >= Interruption::Stop
    }
}
