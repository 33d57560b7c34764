//! Which steps deploy a named thing. The table knows the kinds of step; the walk knows none.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{Component, Step};

/// Kind, field, lexicon.
const BUILT_IN: [(&str, &str, &str); 7] = [
    ("cfn-deploy", "stack", "aws"),
    ("kubectl-apply", "stack", "k8s"),
    ("helm-upgrade", "release", "helm"),
    ("kustomize-apply", "stack", "k8s"),
    ("argo-app", "stack", "k8s"),
    ("flux-reconcile", "stack", "k8s"),
    ("reconcile", "dir", "trueform"),
];

/// The named thing on a platform that a step deploys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeployUnit {
    /// Its name.
    pub unit: String,
    /// Its platform.
    pub lexicon: String,
}

/// Says that steps of one kind deploy the unit that one of their inputs names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rule {
    /// The kind of step.
    pub kind: String,
    /// The input that holds the unit's name.
    pub field: String,
    /// The unit's platform.
    pub lexicon: String,
}

/// A table with at most one rule for each kind. The default has the built-in kinds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Rules(Vec<Rule>);

impl DeployUnit {
    /// A unit from its two parts.
    pub fn new(unit: impl Into<String>, lexicon: impl Into<String>) -> Self {
        Self { unit: unit.into(), lexicon: lexicon.into() }
    }
}

impl Rule {
    /// A rule from its three parts.
    pub fn new(kind: impl Into<String>, field: impl Into<String>, lexicon: impl Into<String>) -> Self {
        Self { kind: kind.into(), field: field.into(), lexicon: lexicon.into() }
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self(BUILT_IN.map(|(kind, field, lexicon)| Rule::new(kind, field, lexicon)).into())
    }
}

impl Rules {
    /// Adds a rule, in place of any for the same kind.
    #[must_use]
    pub fn with(mut self, rule: Rule) -> Self {
        self.0.retain(|other| other.kind != rule.kind);
        self.0.push(rule);
        self
    }

    /// The table's rows.
    pub fn iter(&self) -> impl Iterator<Item = &Rule> {
        self.0.iter()
    }

    /// The rule for a kind of step.
    pub fn get(&self, kind: &str) -> Option<&Rule> {
        self.iter().find(|rule| rule.kind == kind)
    }

    /// The step's unit, if its kind has a rule and the rule's field holds a string that is not empty.
    pub fn unit(&self, step: &Step) -> Option<DeployUnit> {
        let rule = self.get(&step.kind)?;
        let name = step.inputs.get(&rule.field)?.as_str().filter(|name| !name.is_empty())?;
        Some(DeployUnit::new(name, &rule.lexicon))
    }

    /// The distinct units of the component's `deploy` phases, each where it first occurs.
    pub fn units(&self, component: &Component) -> Vec<DeployUnit> {
        let mut seen = HashSet::new();
        let all = component.deploy_steps().into_iter().filter_map(|step| self.unit(step));
        all.filter(|unit| seen.insert(unit.clone())).collect()
    }
}
