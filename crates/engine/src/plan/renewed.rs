//! The targets of providers that are configured from an object which the plan makes anew.

use std::collections::{BTreeSet, HashSet};

use trueform_address::ProviderAddress;
use trueform_binding::{Binding, Standing};
use trueform_plan::Action;
use trueform_provider::BindingRequest;

use super::Planner;
use crate::targets::Bindings;

impl Planner<'_, '_> {
    /// What the apply is to compare each of them with. It is no surprise if their objects are gone. But only
    /// an object that says where the target is can move it: a new password excuses no other port.
    pub(super) async fn renewed_targets(&self) -> Bindings {
        let (targets, renewed) = (&self.walk.targets, self.providers_of_new_objects());
        let mut bindings = Bindings::new();
        if renewed.is_empty() {
            return bindings;
        }
        let confirmed = targets.all_confirmed();
        let recorded = self.base.objects.values().map(|record| &*record.provider);
        let known = recorded.chain(self.base.extension.bindings.keys()).chain(confirmed.keys());
        for provider in
            BTreeSet::from_iter(known).into_iter().filter(|it| renewed.contains(&it.without_key()))
        {
            let kept = confirmed.get(provider).or(self.base.extension.bindings.get(provider));
            let kept = kept.cloned().unwrap_or_default();
            let binding = match self.may_move(provider, &kept).await {
                true => Binding::open(),
                // A peer may have moved its objects, which must still be able to show that.
                false if kept.standing == Standing::Inherited => kept,
                false => Binding { standing: Standing::New, ..kept },
            };
            bindings.insert(provider.clone(), binding);
        }
        bindings
    }

    fn providers_of_new_objects(&self) -> HashSet<&ProviderAddress> {
        let (graph, drift, entries) = (self.walk.graph, self.drift.borrow(), self.entries.borrow());
        let vanished: HashSet<_> =
            drift.iter().filter(|it| it.action == Action::Delete).map(|it| &it.address).collect();
        let renewed = entries.values().filter(|entry| {
            let change = &entry.change;
            let is_made_again = change.action == Action::Create && vanished.contains(&change.address);
            change.hold.is_none() && (change.action.is_replace() || is_made_again)
        });
        let blocks: HashSet<_> = renewed.filter_map(|entry| entry.node).collect();
        let providers = graph.providers.iter();
        let providers = providers
            .filter(|(_, node)| !blocks.is_empty() && graph.ancestors(**node).any(|it| blocks.contains(&it)));
        providers.map(|(address, _)| address).collect()
    }

    async fn may_move(&self, provider: &ProviderAddress, kept: &Binding) -> bool {
        // Under -target it may not have been evaluated, and nothing then says that it moves.
        let Some(config) = self.walk.targets.declared(provider).map(|it| it.config) else { return false };
        let is_cluster = !kept.authorities.is_empty();
        if config.is_wholly_known() {
            // The new object may be the kubeconfig, under its old name.
            return is_cluster;
        }
        let Ok(unconfigured) = self.walk.engine.providers.unconfigured(provider).await else {
            return false;
        };
        let request = BindingRequest { config: &config, needs_identity: false };
        unconfigured.binding(request).await.is_some_and(|current| {
            let Binding { address, authorities, .. } = current.binding;
            address.is_none_or(|parts| parts.values().any(Option::is_none))
                || (is_cluster && authorities.is_empty())
        })
    }
}
