//! Deletes, which need only the record and the provider.

use trueform_plan::{Action, Activity, Change};
use trueform_state::{Entry, Record};

use super::Applier;
use crate::plan::removal;
use crate::relation::{groups_needed, groups_of};
use crate::resource::{Client, Snapshot, provision};
use crate::walk::{Each, Frame, Outcome};

impl Applier<'_, '_> {
    pub(super) async fn delete(&self, change: &Change) -> Outcome<()> {
        let address = match change.action {
            // Nothing was deposed if the replacement proved needless.
            Action::CreateThenDelete => self.deposed.borrow().get(&change.address.instance).cloned(),
            _ => Some(change.address.clone()),
        };
        let record = address.as_ref().and_then(|address| self.ledger.read().objects.get(address).cloned());
        let (Some(address), Some(record), graph) = (&address, record, self.walk.graph) else { return Ok(()) };
        if change.action == Action::Forget {
            self.ledger.commit(vec![Entry::Object(address.clone(), None)]).await;
            self.totals.borrow_mut().forget += 1;
            return Ok(());
        }
        self.walk.engine.secrets.learn(&change.before);
        let block = graph.declaration(&address.instance).map(|it| &**it);
        let client =
            self.usable(change, Client::connect(self.walk, &change.provider, address, block).await)?;
        self.ledger.check_writable()?;
        let underway = self.walk.begin(address, Activity::Delete, Some(&change.before));
        // A tainted object may never have worked, and a deposed one has handed over to its successor.
        if !record.tainted && address.deposed.is_none() {
            self.run_destroy_provisioners(change).await?;
        }
        let private = if change.action == Action::Delete { &change.private } else { &record.private };
        if let Err((errors, left)) =
            client.delete(&Snapshot::new(change.before.clone(), private.clone())).await
        {
            if let Some(left) = left {
                let Record { attributes, private, .. } = client.record(&left)?;
                self.ledger
                    .commit(vec![Entry::Object(
                        address.clone(),
                        Some(Record { attributes, private, ..record }),
                    )])
                    .await;
            }
            return Err(errors);
        }
        self.ledger.commit(vec![Entry::Object(address.clone(), None)]).await;
        self.totals.borrow_mut().destroy += 1;
        underway.finish(None);
        Ok(())
    }

    /// The delete of a conditional replacement that has proved needed. Those of its dependents have
    /// waited too, and go first.
    pub(super) async fn delete_now(&self, change: &Change) -> Outcome<()> {
        let own = groups_of(&change.address.instance);
        let needs_it = |other: &&Change| {
            let record = self.plan.prior.objects.get(&other.address);
            record.is_some_and(|it| {
                groups_needed(&other.address.instance, &it.dependencies)
                    .iter()
                    .any(|group| own.contains(group))
            })
        };
        let dependents = self
            .dependents
            .borrow_mut()
            .entry(own[0].clone())
            .or_insert_with(|| {
                self.plan
                    .actionable()
                    .filter(|it| it.conditional && it.action == Action::DeleteThenCreate)
                    .filter(needs_it)
                    .collect()
            })
            .clone();
        let mut attempted = self.early_deletes.lock().await;
        for dependent in dependents.iter().rev() {
            if attempted.insert(dependent.address.clone()) {
                self.start(dependent);
                self.delete(dependent).await?;
            } else if self.ledger.read().objects.contains_key(&dependent.address) {
                return Err(Vec::new());
            }
        }
        drop(attempted);
        self.delete(change).await
    }

    async fn run_destroy_provisioners(&self, change: &Change) -> Outcome<()> {
        let (graph, address) = (self.walk.graph, &change.address.instance);
        let declared =
            graph.declaration(address).map(|it| (graph.nodes[it.id].module, &it.block.provisioners));
        let removed =
            || removal(graph.config, address).map(|(module, removed)| (module, &removed.provisioners));
        let Some((module_id, provisioners)) = declared.or_else(removed) else { return Ok(()) };
        let each = &Each::of_key(&address.key);
        let frame = Frame { walk: self.walk, module_id, module: None, each, itself: Some(&change.before) };
        provision(provisioners, true, &change.address, &frame).await
    }
}
