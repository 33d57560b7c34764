//! The decision for one declared instance of a managed resource.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use trueform_address::{InstanceAddress, InstanceKey, ObjectAddress};
use trueform_config::{Reference, Subject};
use trueform_eval::traverse;
use trueform_plan::{Action, Change, Goal, Why};
use trueform_syntax::Diagnostic;
use trueform_syntax::ast::{Expr, TraversalStep};
use trueform_value::Str;

use super::Planner;
use crate::resource::{Client, Desired, Instance, Seen, Snapshot};
use crate::walk::{Outcome, resolve_address};

impl Planner<'_, '_> {
    pub(super) async fn managed(&self, instance: &Instance<'_, '_>) -> Outcome<Change> {
        let (mut change, record) = (instance.change(), self.base.objects.get(instance.object()));
        if self.options.goal != Goal::Destroy {
            instance.check_preconditions()?;
        }
        let client = match instance.client().await {
            Ok(client) => client,
            Err(cause) => return self.without_provider(change, cause, instance.recorded(self.base)),
        };
        let import = self.imports.borrow().get(instance.address()).cloned();
        let seen = match (record, import) {
            (Some(record), _) => self.refresh(&client, record).await?,
            (None, Some((id, span))) => {
                change.import_id = Some(id.clone());
                self.import(&client, &id)
                    .await
                    .map_err(|errors| errors.into_iter().map(|it| it.at(span)).collect::<Vec<_>>())?
            }
            (None, None) => {
                change.unrecorded = true;
                Seen::Absent
            }
        };
        let prior = match seen {
            Seen::Hole(entry) => return Ok(self.hole(change, entry, instance.recorded(self.base))),
            Seen::Absent => None,
            Seen::Present(prior) => Some(prior),
        };
        if let Some(prior) = &prior {
            (change.before, change.after) = (prior.value.clone(), prior.value.clone());
        }
        match (self.options.goal, &prior, record) {
            (Goal::Match, ..) => self.converge(instance, &client, prior.as_ref(), &mut change).await?,
            (Goal::Destroy, Some(prior), Some(record))
                if self.walk.selected.has_deletion(None, instance.address(), record) =>
            {
                change = Change {
                    action: Action::Delete,
                    after: client.null(),
                    private: client.plan_delete(prior).await?,
                    ..change
                };
            }
            _ => {}
        }
        if self.options.goal != Goal::Destroy && !change.after.is_null() {
            instance.check_postconditions(&change.after)?;
        }
        Ok(change)
    }

    async fn import(&self, client: &Client<'_>, id: &str) -> Outcome<Seen> {
        let seen = client.import(id).await?;
        match &seen {
            Seen::Present(found) => self.keep(client, found)?,
            Seen::Hole(_) => {}
            Seen::Absent => {
                let detail = format!(
                    "The provider finds no object with the id {id:?}. Check the id, and the provider's target."
                );
                return Err(Diagnostic::error("Cannot import non-existent remote object", detail).into());
            }
        }
        Ok(seen)
    }

    /// Fills in what would make the object match its configuration.
    async fn converge(
        &self,
        instance: &Instance<'_, '_>,
        client: &Client<'_>,
        prior: Option<&Snapshot>,
        change: &mut Change,
    ) -> Outcome<()> {
        let (config, graph) = (instance.config()?, self.walk.graph);
        let is_tainted =
            prior.is_some() && self.base.objects.get(instance.object()).is_some_and(|record| record.tainted);
        let forced = match prior {
            None => None,
            Some(_) if is_tainted => Some(Why::ReplaceBecauseTainted),
            Some(_) if self.is_triggered(instance)? => Some(Why::ReplaceByTriggers),
            Some(_) => self.options.replace.contains(instance.address()).then_some(Why::ReplaceByRequest),
        };
        let ignore = &instance.resource.block.lifecycle.ignore_changes;
        let desired = Desired { config: &config, ignore, replace: forced.is_some() };
        let diff = client.diff(prior.filter(|_| !is_tainted), desired).await?;
        let creates_first = graph.creates_before_destroying(instance.resource.id);
        if prior.is_none() || !self.options.settled.contains(instance.address()) {
            (change.action, change.after, change.replace_paths) =
                (diff.action, diff.after.value, diff.replace_paths);
            if is_tainted || diff.action.is_replace() {
                change.action =
                    if creates_first { Action::CreateThenDelete } else { Action::DeleteThenCreate };
                change.why = forced.or(Some(Why::ReplaceBecauseCannotUpdate));
            }
        }
        if let Some(record) = self.prior.borrow_mut().objects.get_mut(instance.object()) {
            let configured = graph.dependencies(instance.resource.id);
            record.create_before_destroy = creates_first;
            record.dependencies = if change.action == Action::Noop || record.dependencies == *configured {
                configured.clone()
            } else {
                self.merged(instance.address(), &record.dependencies, configured)
            };
        }
        Ok(())
    }

    /// Until a change is applied, the object counts as needing both its old and its new dependencies.
    /// A new one that is recorded as needing this block is left out, or no delete could go first.
    fn merged(&self, address: &InstanceAddress, recorded: &[Str], configured: &[Str]) -> Arc<[Str]> {
        let needs = self.recorded_dependencies.get_or_init(|| {
            let mut needs = HashMap::<_, HashSet<Str>>::new();
            for (address, record) in &self.base.objects {
                needs
                    .entry(address.instance.declaration())
                    .or_default()
                    .extend(record.dependencies.iter().cloned());
            }
            needs
        });
        let own = address.declaration();
        let added = configured
            .iter()
            .filter(|block| !needs.get(&***block).is_some_and(|needs| needs.contains(&*own)));
        let mut all: Vec<Str> = recorded.iter().chain(added).cloned().collect();
        all.sort();
        all.dedup();
        all.into()
    }

    fn is_triggered(&self, instance: &Instance) -> Outcome<bool> {
        let triggers = &instance.resource.block.lifecycle.replace_triggered_by;
        triggers.iter().try_fold(false, |triggered, trigger| Ok(self.fires(instance, trigger)? || triggered))
    }

    /// A trigger fires when what it names is updated or replaced, and, if it names an attribute, that changes.
    fn fires(&self, instance: &Instance, trigger: &Expr) -> Outcome<bool> {
        let traversal = resolve_address(trigger, &instance.frame())?;
        let Reference { subject: Subject::Resource(resource), rest } = Reference::parse(&traversal)? else {
            let detail =
                "Only resources can trigger a replacement. For a plain value, put it in a terraform_data.";
            return Err(Diagnostic::error("Invalid replace_triggered_by expression", detail)
                .at(trigger.span)
                .into());
        };
        let (key, attributes) = match rest {
            [TraversalStep::Index(key, _), attributes @ ..] => (InstanceKey::from_value(key), attributes),
            _ => (None, rest),
        };
        let first = InstanceAddress {
            module: instance.module.address.clone(),
            resource,
            key: key.clone().unwrap_or_default(),
        };
        let is_named = |address: &ObjectAddress| {
            let InstanceAddress { module, resource, key: own } = &address.instance;
            (module, resource) == (&first.module, &first.resource)
                && key.as_ref().is_none_or(|key| key == own)
        };
        let entries = self.entries.borrow();
        let changes = entries
            .range(first.current()..)
            .take_while(|(address, _)| is_named(address))
            .map(|(_, entry)| &entry.change);
        Ok(changes.filter(|change| change.action == Action::Update || change.action.is_replace()).any(
            |change| {
                let sides = traverse(change.before.clone(), attributes)
                    .ok()
                    .zip(traverse(change.after.clone(), attributes).ok());
                attributes.is_empty() || sides.is_none_or(|(before, after)| !before.same(&after))
            },
        ))
    }
}
