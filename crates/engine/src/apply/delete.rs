//! Deletes, which need only the record and the provider.

use trueform_plan::{Action, Activity, Change};
use trueform_provider::{ApplyRequest, Object};
use trueform_state::Record;
use trueform_value::Marks;

use super::Applier;
use crate::plan::removal;
use crate::resource::{Client, provision};
use crate::walk::{Each, Frame, Outcome};

impl Applier<'_, '_> {
    pub(super) async fn delete(&self, change: &Change) -> Outcome<()> {
        let deposed = self
            .deposed
            .borrow()
            .get(&change.address.instance)
            .filter(|_| change.action == Action::CreateThenDelete)
            .cloned();
        let (address, graph) = (deposed.as_ref().unwrap_or(&change.address), self.walk.graph);
        let Some(record) = self.state.borrow().objects.get(address).cloned() else { return Ok(()) };
        if change.action == Action::Forget {
            self.store(address, None);
            self.totals.borrow_mut().forget += 1;
            return Ok(());
        }
        self.walk.engine.secrets.learn(&change.before);
        let block = graph.declaration(&address.instance).map(|it| &**it);
        let client = self.usable(
            change,
            Client::connect(self.walk, graph.providers[&*change.provider], address, block).await,
        )?;
        let underway = self.walk.begin(address, Activity::Delete, Some(&change.before));
        // A tainted object may never have worked, and a deposed one has handed over to its successor.
        if !record.tainted && address.deposed.is_none() {
            self.run_destroy_provisioners(change).await?;
        }
        let (prior, null) = (&change.before.unmarked_deep(), &client.null());
        let private = if change.action == Action::Delete { &change.private } else { &record.private };
        let request = ApplyRequest {
            type_name: client.type_name(),
            prior,
            planned: null,
            config: null,
            private,
            meta: client.meta(),
            stamp: None,
        };
        let answer = client.provider.apply(request).await;
        let errors = client.errors(&answer.problems);
        match answer.value.filter(|left| !left.value.is_null()) {
            Some(left) if !errors.is_empty() => {
                let left = client.snapshot(
                    Object { value: left.value.unknown_as_null(), ..left },
                    &change.before.marked_paths(Marks::SENSITIVE),
                );
                let Record { attributes, private, .. } = client.record(&left)?;
                self.store(address, Some(Record { attributes, private, ..record }));
                Err(errors)
            }
            Some(_) => Err(client.bug("an object after destroying it", &[]).into()),
            None if !errors.is_empty() => Err(errors),
            None => {
                self.store(address, None);
                self.totals.borrow_mut().destroy += 1;
                underway.finish(None);
                Ok(())
            }
        }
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
