//! The tree of modules that a root module calls, and which provider configuration each of them uses.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use trueform_address::{ModulePath, ProviderAddress, ProviderSource};
use trueform_syntax::{Diagnostic, Diagnostics, Sources};
use trueform_value::Str;

use crate::body::unexpected;
use crate::{
    Module, ModuleCall, ModuleSource, ProviderBlock, ProviderRef, Repeat, Snapshot, implied_provider,
};

pub type ModuleId = usize;

#[derive(Debug, Default)]
pub struct Config {
    /// The root first, and each module before those that it calls.
    pub modules: Vec<ModuleNode>,
    pub snapshot: Snapshot,
    /// The texts that its spans point into.
    pub sources: Sources,
    /// For sources that name no host, where the host is not the default.
    hosts: HashMap<ProviderSource, ProviderSource>,
}

/// A module as one call reaches it.
#[derive(Debug)]
pub struct ModuleNode {
    pub path: ModulePath,
    /// Empty for the root.
    pub source: ModuleSource,
    /// From the root module's directory.
    pub dir: Str,
    /// The calling module, and the position of the call among its calls.
    pub caller: Option<(ModuleId, usize)>,
    pub module: Arc<Module>,
    /// By the name of the call.
    pub children: HashMap<Str, ModuleId>,
}

impl Config {
    pub fn root(&self) -> &Module {
        &self.modules[0].module
    }

    pub fn find(&self, path: &[Str]) -> Option<ModuleId> {
        path.iter().try_fold(0, |id, call| self.modules[id].children.get(call).copied())
    }

    /// The calling module, and its call.
    pub fn call_of(&self, id: ModuleId) -> Option<(ModuleId, &ModuleCall)> {
        let (parent, position) = self.modules[id].caller?;
        Some((parent, &self.modules[parent].module.calls[position]))
    }

    /// Gives `source`'s host to the same provider wherever it is named without one.
    pub fn prefer_host(&mut self, source: &ProviderSource) {
        self.hosts.insert(source.at_host(ProviderSource::DEFAULT_HOST), source.clone());
    }

    pub fn provider_source(&self, id: ModuleId, local_name: &str) -> ProviderSource {
        let source = match self.modules[id].module.requirements.get(local_name) {
            Some(requirement) if requirement.names_host => return requirement.source.clone(),
            Some(requirement) => requirement.source.clone(),
            None => ProviderSource::implied(local_name),
        };
        self.hosts.get(&source).cloned().unwrap_or(source)
    }

    /// Every provider that is required or used, with its version constraints.
    pub fn required_providers(&self) -> BTreeMap<ProviderSource, Vec<String>> {
        let mut required = BTreeMap::<_, Vec<String>>::new();
        for (id, node) in self.modules.iter().enumerate() {
            let declared = node.module.requirements.iter().map(|(name, it)| (name, it.version.as_ref()));
            let configured =
                node.module.providers.iter().map(|it| (&it.name.local_name, it.version.as_ref()));
            let used = node.module.resources.iter().map(|it| (&it.provider.local_name, None));
            for (name, version) in declared.chain(configured).chain(used) {
                let constraints = required.entry(self.provider_source(id, name)).or_default();
                let new = version.map(Str::to_string).filter(|version| !constraints.contains(version));
                constraints.extend(new);
            }
        }
        for type_name in self.scanned_types() {
            required.entry(self.provider_source(0, implied_provider(type_name))).or_default();
        }
        required
    }

    /// The types that the `project` block lists for orphan scans.
    pub fn scanned_types(&self) -> &[Str] {
        self.root().ownership.as_ref().map_or(&[], |ownership| &ownership.scan)
    }

    /// The configuration that `name` means in a module: its own, one that its caller passes, or an
    /// inherited default. The root has an empty default for every provider.
    pub fn resolve_provider(&self, id: ModuleId, name: &ProviderRef) -> Option<ProviderAddress> {
        self.resolve(id, self.provider_source(id, &name.local_name), name.alias.as_ref())
    }

    fn resolve(&self, id: ModuleId, source: ProviderSource, alias: Option<&Str>) -> Option<ProviderAddress> {
        let is_it = |name: &ProviderRef| {
            name.alias.as_ref() == alias && self.provider_source(id, &name.local_name) == source
        };
        let own = self.modules[id].module.providers.iter().find(|block| is_it(&block.name));
        let here = || ProviderAddress {
            module: self.modules[id].path.clone(),
            source: source.clone(),
            alias: alias.cloned(),
        };
        let Some((parent, call)) = self.call_of(id) else {
            return (own.is_some() || alias.is_none()).then(here);
        };
        match (own, call.providers.iter().find(|(inner, _)| is_it(inner))) {
            (Some(block), _) if !block.is_empty() => Some(here()),
            (_, Some((_, outer))) => self.resolve_provider(parent, outer),
            (Some(_), None) if self.repeating_call(id).is_none() => Some(here()),
            (_, None) => alias.is_none().then(|| self.resolve(parent, source.clone(), None)).flatten(),
        }
    }

    /// The block of a configuration. An empty default has none.
    pub fn provider_block(&self, address: &ProviderAddress) -> Option<&ProviderBlock> {
        let id = self.find(&address.module.0)?;
        let mut blocks = self.modules[id].module.providers.iter();
        blocks.find(|it| {
            it.name.alias == address.alias && self.provider_source(id, &it.name.local_name) == address.source
        })
    }

    pub(crate) fn check_call(&self, id: ModuleId, diagnostics: &mut Diagnostics) {
        let Some((parent, call)) = self.call_of(id) else { return };
        let module = &self.modules[id].module;
        let mut error = |summary: &str, detail: String| {
            diagnostics.push(Diagnostic::error(summary, detail).at(call.span))
        };
        for variable in &module.variables {
            if variable.default.is_none() && call.argument(&variable.name).is_none() {
                error(
                    "Missing required argument",
                    format!("The module needs a value for {:?}. Add it here.", variable.name),
                );
            }
        }
        for (inner, outer) in &call.providers {
            let wanted = self.provider_source(id, &inner.local_name);
            match self.resolve_provider(parent, outer) {
                None => error(
                    "Missing provider configuration",
                    format!("There is no provider {outer} to pass. Declare it."),
                ),
                Some(passed) if passed.source != wanted => error(
                    "Provider type mismatch",
                    format!(
                        "The module's {inner} is {wanted}, but {outer} is {}. Make required_providers agree.",
                        passed.source
                    ),
                ),
                Some(_) => {}
            }
        }
        for alias in module.requirements.values().flat_map(|requirement| &requirement.aliases) {
            if self.resolve_provider(id, alias).is_none() {
                error(
                    "Missing required provider configuration",
                    format!("Pass {alias} in this block's \"providers\"."),
                );
            }
        }
        let names = || module.variables.iter().map(|variable| &*variable.name);
        let unknown =
            call.arguments.iter().filter(|argument| !names().any(|name| name == &*argument.name.text));
        diagnostics.extend(unknown.map(|argument| unexpected("argument", &argument.name, names())));
        diagnostics.extend(module.imports.iter().map(|import| {
            Diagnostic::error("Invalid import configuration", "Move this block to the root module.")
                .at(import.span)
        }));
        if module.providers.iter().any(|block| !block.is_empty()) {
            diagnostics.extend(self.repeating_call(id).map(|call| {
                let detail = format!(
                    "{} has provider blocks of its own. Move them to the root module, and pass them in \"providers\".",
                    self.modules[id].path
                );
                Diagnostic::error("Module is incompatible with count, for_each, enabled and depends_on", detail).at(call.span)
            }));
        }
    }

    /// The nearest call above a module that is repeated or made to wait.
    fn repeating_call(&self, id: ModuleId) -> Option<&ModuleCall> {
        let calls = std::iter::successors(self.call_of(id), |(parent, _)| self.call_of(*parent));
        calls
            .map(|(_, call)| call)
            .find(|call| !matches!(call.repeat, Repeat::Once) || !call.depends_on.is_empty())
    }
}
