//! Creates, updates, their gates, and the reads that waited for them.

use trueform_plan::{Action, Activity, Change, HoleKind};
use trueform_provider::{Answer, ApplyRequest, Nature, Object, Repetition};
use trueform_schema::check_compatible;
use trueform_state::{Entry, Intent, Record};
use trueform_syntax::{Diagnostic, Diagnostics};
use trueform_value::{Marks, PathError, Value};

use super::Applier;
use crate::resource::{Client, Desired, Diff, Instance, Name, Seen, Snapshot, Unusable, provision};
use crate::walk::Outcome;
use crate::{Interruption, stored};

/// A create or update that is ready to be asked for.
struct Write<'a> {
    instance: &'a Instance<'a, 'a>,
    client: &'a Client<'a>,
    change: &'a Change,
    /// Unmarked.
    config: Value,
    /// `None` for a create.
    prior: Option<Snapshot>,
    planned: Snapshot,
}

impl Applier<'_, '_> {
    pub(super) async fn read(&self, instance: &Instance<'_, '_>, change: &Change) -> Outcome<Value> {
        let config = instance.config()?;
        let seen = match instance.client().await {
            Err(Unusable::Hole(entry)) => Err(entry),
            client => {
                let client = self.usable(change, client)?;
                client.validate(&known(&config)?).await?;
                match client.read_data(&config).await? {
                    Seen::Present(snapshot) => Ok((client.record_data(&snapshot, &config)?, snapshot.value)),
                    Seen::Hole(entry) => Err(entry),
                    Seen::Absent => return Ok(instance.unknown()),
                }
            }
        };
        let (record, value) = match seen {
            Ok((record, value)) => (Some(record), value),
            Err(entry) if instance.is_in_check() => (None, instance.check_unread(&entry, instance.unknown())),
            Err(entry) => return Err(self.hole(change, entry)),
        };
        self.ledger.commit(vec![Entry::Object(change.address.clone(), record)]).await;
        Ok(value)
    }

    /// Plans the object again, now that its inputs are known, and applies that if it is what was approved.
    /// Returns the object, and the action that it took, which may be less than was approved.
    pub(super) async fn put(&self, instance: &Instance<'_, '_>, change: &Change) -> Outcome<(Value, Action)> {
        let (client, config) = (self.usable(change, instance.client().await)?, instance.config()?);
        let unmarked = known(&config)?;
        let desired = || Desired {
            config: &config,
            ignore: &instance.resource.block.lifecycle.ignore_changes,
            replace: false,
            update: change.restamps,
        };
        let faults = |diff: &Diff| {
            check_compatible(
                &client.schema.block,
                &change.after.unmarked_deep(),
                &diff.after.value.unmarked_deep(),
            )
        };
        let private = self.ledger.read().objects.get(&change.address).map(|record| record.private.clone());
        let may_stay = change.action == Action::Update || change.conditional;
        let mut prior =
            private.filter(|_| may_stay).map(|private| Snapshot::new(change.before.clone(), private));
        let mut diff = match client.diff(prior.as_ref(), desired()).await {
            Err(refusal) if change.awaits_provider && refusal.is_premature => return Err(self.defer(change)),
            diff => diff?,
        };
        if change.conditional && prior.is_some() && (diff.action.is_replace() || !faults(&diff).is_empty()) {
            (prior, diff) = (None, client.diff(None, desired()).await?);
        }
        let faults = faults(&diff);
        if diff.action.is_replace() || !faults.is_empty() {
            // A default such as the region may come from the part of the configuration that was unknown.
            return Err(if change.awaits_provider {
                self.defer(change)
            } else {
                unapproved(&client, &faults).into()
            });
        }
        let action = match &prior {
            Some(_) if change.conditional => diff.action,
            None if change.conditional && change.action == Action::DeleteThenCreate => {
                self.delete_now(change).await.map(|()| change.action)?
            }
            _ => change.action,
        };
        let write = Write { instance, client: &client, change, config: unmarked, prior, planned: diff.after };
        if write.prior.as_ref().is_some_and(|prior| prior.value.same(&write.planned.value))
            && !change.restamps
            && diff.reason.is_none()
        {
            let record = self.record(&write, &write.planned, false)?;
            self.ledger.commit(vec![Entry::Object(change.address.clone(), Some(record))]).await;
            self.totals.borrow_mut().change += usize::from(diff.action == Action::Update);
            return Ok((write.planned.value, action));
        }
        Ok((self.write(write).await?, action))
    }

    async fn write(&self, write: Write<'_>) -> Outcome<Value> {
        let Write { instance, client, change, prior, .. } = &write;
        let (address, planned) = (&change.address, write.planned.value.unmarked_deep());
        let has_intent = prior.is_none() && self.declare_intent(&write, &planned).await?;
        self.ledger.check_writable()?;
        let activity = if prior.is_some() { Activity::Update } else { Activity::Create };
        let underway = self.walk.begin(address, activity, prior.as_ref().map(|prior| &prior.value));
        let request = ApplyRequest {
            type_name: client.type_name(),
            prior: &prior.as_ref().map_or_else(|| client.null(), |prior| prior.value.unmarked_deep()),
            planned: &planned,
            config: &write.config,
            private: &write.planned.private,
            meta: client.meta(),
            stamp: Some(&instance.stamp()),
        };
        let answer = client.provider.apply(request).await;
        let (mut errors, is_in_doubt) = (client.errors(&answer.problems), self.is_in_doubt(&answer));
        let mut entries = Vec::from_iter(has_intent.then(|| Entry::Creating(address.instance.clone(), None)));
        let Some(object) = answer.value.filter(|object| !object.value.is_null()) else {
            if !is_in_doubt {
                self.ledger.commit(entries).await;
            }
            return Err(if errors.is_empty() {
                client.bug("no object, and no error", &[]).into()
            } else {
                errors
            });
        };
        if errors.is_empty() {
            errors = check_result(client, &planned, &object);
        }
        let made = client.snapshot(
            Object { value: object.value.unknown_as_null(), ..object },
            &write.planned.value.marked_paths(Marks::SENSITIVE),
        );
        let provisioners = if prior.is_none() { &instance.resource.block.provisioners[..] } else { &[] };
        // A new object counts as tainted until all of its creation has worked.
        let is_unfinished =
            prior.is_none() && (!errors.is_empty() || provisioners.iter().any(|it| !it.on_destroy));
        let mut record = self.record(&write, &made, is_unfinished)?;
        if let (Some(old), true) =
            (self.plan.prior.objects.get(address), prior.is_some() && !errors.is_empty())
        {
            record.dependencies = old.dependencies.clone();
        }
        entries.extend(prior.is_none().then(|| self.depose(change)).flatten());
        entries.push(Entry::Object(address.clone(), Some(record.clone())));
        entries.extend(
            instance.resource.block.gate.as_ref().map(|_| Entry::Gate(address.instance.clone(), true)),
        );
        self.ledger.commit(entries).await;
        if !errors.is_empty() {
            return Err(errors);
        }
        if is_unfinished {
            provision(provisioners, false, address, &instance.frame().with_self(&made.value)).await?;
            self.ledger
                .commit(vec![Entry::Object(address.clone(), Some(Record { tainted: false, ..record }))])
                .await;
        }
        underway.finish(Some(&made.value));
        let totals = &mut *self.totals.borrow_mut();
        *if prior.is_some() { &mut totals.change } else { &mut totals.add } += 1;
        Ok(made.value)
    }

    /// Journals a create before it is asked for, unless repeating it is harmless. Returns whether it did.
    async fn declare_intent(
        &self,
        Write { instance, client, change, .. }: &Write<'_>,
        planned: &Value,
    ) -> Outcome<bool> {
        let (lookup_id, identity, is_unchecked) = match client.name_of(client.type_name(), planned) {
            Some(Name::Id(id)) => {
                let is_unchecked =
                    change.unrecorded && !Box::pin(self.is_vacant(client, change, &id)).await?;
                (Some(id), None, is_unchecked)
            }
            // With a look-up, the next run would find the object and take it for a stranger's.
            _ if client.provider.repetition(client.type_name()) == Repetition::Harmless => return Ok(false),
            name => (None, name.map(|identity| identity.text().to_owned()), false),
        };
        self.ledger.check_writable()?;
        let (address, dependencies) =
            (&change.address.instance, self.walk.graph.dependencies(instance.resource.id).clone());
        let intent = Intent {
            provider: client.provider_address.clone(),
            lookup_id,
            identity,
            is_unchecked,
            dependencies,
        };
        self.ledger.commit(vec![Entry::Creating(address.clone(), Some(intent))]).await;
        self.ledger
            .check_writable()
            .inspect_err(|_| self.ledger.state.borrow_mut().enter(Entry::Creating(address.clone(), None)))?;
        Ok(true)
    }

    /// The look-up that the plan could not make. `false` if the create goes ahead without an answer.
    async fn is_vacant(&self, client: &Client<'_>, change: &Change, id: &str) -> Outcome<bool> {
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
        let hole = match client.look_before_create(&name, self.plan.is_strict).await {
            Seen::Absent => return Ok(true),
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

    /// A provider that died, or was told to stop, may have sent its request all the same.
    fn is_in_doubt(&self, answer: &Answer<Object>) -> bool {
        answer.problems.iter().any(|problem| problem.nature == Nature::Unanswered)
            || self.walk.engine.host.interruption() != Interruption::None
    }

    fn record(&self, write: &Write, snapshot: &Snapshot, tainted: bool) -> Outcome<Record> {
        let (graph, node) = (self.walk.graph, write.instance.resource.id);
        let (dependencies, create_before_destroy) =
            (graph.dependencies(node).clone(), graph.creates_before_destroying(node));
        Ok(Record { dependencies, create_before_destroy, tainted, ..write.client.record(snapshot)? })
    }

    /// Moves the record of a replaced object aside, now that its successor exists.
    fn depose(&self, change: &Change) -> Option<Entry> {
        let state = self.ledger.read();
        let old = state.objects.get(&change.address)?.clone();
        let address = stored::free_deposed_address(&state, &change.address.instance);
        self.deposed.borrow_mut().insert(address.instance.clone(), address.clone());
        Some(Entry::Object(address, Some(old)))
    }

    /// Waits for the instance's gate, if that has yet to pass. Returns what its dependents get.
    pub(super) async fn pass_gate(
        &self,
        instance: &Instance<'_, '_>,
        change: &Change,
        value: Value,
    ) -> Outcome<Value> {
        let is_pending = |_: &_| self.ledger.read().extension.pending_gates.contains(instance.address());
        let Some(gate) = instance.resource.block.gate.as_ref().filter(is_pending) else { return Ok(value) };
        let Some(record) = self.ledger.read().objects.get(&change.address).cloned() else { return Ok(value) };
        let client = self.usable(change, instance.client().await)?;
        let ready =
            instance.await_gate(gate, &client, Snapshot::new(value.clone(), record.private.clone())).await?;
        let Record { attributes, private, .. } = client.record(&ready)?;
        let latest = Entry::Object(change.address.clone(), Some(Record { attributes, private, ..record }));
        self.ledger.commit(vec![latest, Entry::Gate(instance.address().clone(), false)]).await;
        // Dependents were approved for the planned values, so they get the later reading only if it fits those.
        let fits = check_compatible(
            &client.schema.block,
            &change.after.unmarked_deep(),
            &ready.value.unmarked_deep(),
        )
        .is_empty();
        Ok(if fits { ready.value } else { value })
    }
}

/// The configuration without its marks. Only a targeted run can still have unknowns in it.
fn known(config: &Value) -> Outcome<Value> {
    let detail = "It refers to something that this run left out. Apply again without -target or -exclude.";
    let unknown = || Diagnostic::error("Configuration contains unknown value", detail).into();
    config.is_wholly_known().then(|| config.unmarked_deep()).ok_or_else(unknown)
}

fn unapproved(client: &Client, faults: &[PathError]) -> Diagnostic {
    let mut faults: String = faults.iter().map(|fault| format!("{fault}\n")).collect();
    if faults.is_empty() {
        faults = "The update has become a replacement.\n".to_owned();
    }
    let detail = format!(
        "{faults}This is not what was approved, so it was not done. A file that the configuration reads may have changed; \
         if none has, the fault is in {}. Plan again.",
        client.provider_address.source
    );
    Diagnostic::error("Provider produced inconsistent final plan", detail)
}

fn check_result(client: &Client, planned: &Value, object: &Object) -> Diagnostics {
    if !object.value.is_wholly_known() {
        return client.bug("unknown values after apply", &[]).into();
    }
    let faults = if object.legacy_types {
        Vec::new()
    } else {
        check_compatible(&client.schema.block, planned, &object.value)
    };
    if faults.is_empty() { Vec::new() } else { client.bug("inconsistent result after apply", &faults).into() }
}
