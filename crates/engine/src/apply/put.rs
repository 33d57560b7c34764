//! Creates, updates, and the reads that waited for them.

use trueform_address::ObjectAddress;
use trueform_plan::{Action, Activity, Change};
use trueform_provider::{ApplyRequest, Object};
use trueform_schema::check_compatible;
use trueform_state::Record;
use trueform_syntax::{Diagnostic, Diagnostics};
use trueform_value::{Marks, Value};

use super::Applier;
use crate::resource::{Client, Desired, Instance, Seen, Snapshot, Unusable, provision};
use crate::walk::Outcome;

impl Applier<'_, '_> {
    pub(super) async fn read(&self, instance: &Instance<'_, '_>) -> Outcome<Value> {
        let (change, config) = (self.changes[instance.object()], instance.config()?);
        let client = match instance.client().await {
            Err(Unusable::Hole(entry)) if instance.is_in_check() => {
                return Ok(instance.check_unread(&entry, instance.unknown()));
            }
            client => self.usable(change, client)?,
        };
        client.validate(&known(&config)?).await?;
        match client.read_data(&config).await {
            Seen::Present(snapshot) => {
                self.store(instance.object(), Some(client.record(&snapshot)?));
                Ok(snapshot.value)
            }
            Seen::Hole(entry) if instance.is_in_check() => {
                self.store(instance.object(), None);
                Ok(instance.check_unread(&entry, instance.unknown()))
            }
            Seen::Hole(entry) => Err(self.hole(change, entry)),
            Seen::Absent => Ok(instance.unknown()),
        }
    }

    /// Plans the object again, now that its inputs are known, and applies that if it is what was approved.
    pub(super) async fn put(&self, instance: &Instance<'_, '_>, change: &Change) -> Outcome<Value> {
        let (client, config) = (self.usable(change, instance.client().await)?, instance.config()?);
        let unmarked = known(&config)?;
        let recorded =
            self.plan.prior.objects.get(instance.object()).filter(|_| change.action == Action::Update);
        let prior =
            recorded.map(|record| Snapshot { value: change.before.clone(), private: record.private.clone() });
        let desired = Desired {
            config: &config,
            ignore: &instance.resource.block.lifecycle.ignore_changes,
            replace: false,
        };
        let diff = client.diff(prior.as_ref(), desired).await?;
        let planned = diff.after.value.unmarked_deep();
        let faults = check_compatible(&client.schema.block, &change.after.unmarked_deep(), &planned);
        if diff.action.is_replace() || !faults.is_empty() {
            return Err(unapproved(&client, &faults).into());
        }
        let before = prior.as_ref().map_or_else(|| client.null(), |prior| prior.value.unmarked_deep());
        if planned.same(&before) {
            self.store(instance.object(), Some(self.record(instance, &client, &diff.after, false)?));
            self.totals.borrow_mut().change += usize::from(diff.action == Action::Update);
            return Ok(diff.after.value);
        }
        let activity = if prior.is_some() { Activity::Update } else { Activity::Create };
        let underway = self.walk.begin(instance.object(), activity, prior.as_ref().map(|prior| &prior.value));
        let request = ApplyRequest {
            type_name: client.type_name(),
            prior: &before,
            planned: &planned,
            config: &unmarked,
            private: &diff.after.private,
            meta: client.meta(),
            stamp: None,
        };
        let answer = client.provider.apply(request).await;
        let mut errors = client.errors(&answer.problems);
        let Some(object) = answer.value.filter(|object| !object.value.is_null()) else {
            return Err(if errors.is_empty() {
                client.bug("no object, and no error", &[]).into()
            } else {
                errors
            });
        };
        if errors.is_empty() {
            errors = check_result(&client, &planned, &object);
        }
        let object = Object { value: object.value.unknown_as_null(), ..object };
        let made = client.snapshot(object, &diff.after.value.marked_paths(Marks::SENSITIVE));
        let provisioners = if prior.is_none() { &instance.resource.block.provisioners[..] } else { &[] };
        // A new object counts as tainted until all of its creation has worked.
        let is_unfinished =
            prior.is_none() && (!errors.is_empty() || provisioners.iter().any(|it| !it.on_destroy));
        let mut record = self.record(instance, &client, &made, is_unfinished)?;
        if let (Some(old), false) = (recorded, errors.is_empty()) {
            record.dependencies = old.dependencies.clone();
        }
        self.depose(change);
        self.store(instance.object(), Some(record.clone()));
        if !errors.is_empty() {
            return Err(errors);
        }
        if is_unfinished {
            provision(provisioners, false, instance.object(), &instance.frame().with_self(&made.value))
                .await?;
            self.store(instance.object(), Some(Record { tainted: false, ..record }));
        }
        underway.finish(Some(&made.value));
        let totals = &mut *self.totals.borrow_mut();
        *if prior.is_some() { &mut totals.change } else { &mut totals.add } += 1;
        Ok(made.value)
    }

    fn record(
        &self,
        instance: &Instance,
        client: &Client,
        snapshot: &Snapshot,
        tainted: bool,
    ) -> Outcome<Record> {
        let (graph, node) = (self.walk.graph, instance.resource.id);
        let (dependencies, create_before_destroy) =
            (graph.dependencies(node).clone(), graph.creates_before_destroying(node));
        Ok(Record { dependencies, create_before_destroy, tainted, ..client.record(snapshot)? })
    }

    /// Moves the record of a replaced object aside, now that its successor exists.
    fn depose(&self, change: &Change) {
        let objects = &mut self.state.borrow_mut().objects;
        let Some(old) =
            objects.get(&change.address).filter(|_| change.action == Action::CreateThenDelete).cloned()
        else {
            return;
        };
        let instance = &change.address.instance;
        let keys = std::iter::repeat_with(|| uuid::Uuid::new_v4().simple().to_string()[..8].into());
        let mut addresses = keys.map(|key| ObjectAddress { instance: instance.clone(), deposed: Some(key) });
        if let Some(address) = addresses.find(|address| !objects.contains_key(address)) {
            self.deposed.borrow_mut().insert(instance.clone(), address.clone());
            objects.insert(address, old);
        }
    }
}

/// The configuration without its marks. Only a targeted run can still have unknowns in it.
fn known(config: &Value) -> Outcome<Value> {
    let detail = "It refers to something that this run left out. Apply again without -target or -exclude.";
    let unknown = || Diagnostic::error("Configuration contains unknown value", detail).into();
    config.is_wholly_known().then(|| config.unmarked_deep()).ok_or_else(unknown)
}

fn unapproved(client: &Client, faults: &[trueform_value::PathError]) -> Diagnostic {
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
