//! Provider requirements, `provider` blocks, and references to them.

use std::fmt;

use trueform_address::ProviderSource;
use trueform_syntax::ast::{Access, Attribute, Block, Body, Expr, ExprKind, TraversalStep};
use trueform_syntax::{Diagnostic, Diagnostics, Span, is_identifier};
use trueform_value::Str;

use crate::body::{self, Parts};

/// A provider configuration as one module names it: `aws` or `aws.west`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProviderRef {
    pub local_name: Str,
    pub alias: Option<Str>,
}

#[derive(Debug)]
pub struct ProviderBlock {
    pub name: ProviderRef,
    pub version: Option<Str>,
    pub body: Body,
}

/// An entry of `required_providers`.
#[derive(Debug)]
pub struct Requirement {
    pub source: ProviderSource,
    /// Without a host, the one in the state or the lock file applies.
    pub names_host: bool,
    pub version: Option<Str>,
    pub aliases: Vec<ProviderRef>,
    pub span: Span,
}

impl ProviderRef {
    pub(crate) fn decode(expr: Expr, diagnostics: &mut Diagnostics) -> Option<Self> {
        let is_null = |expr: &Expr| matches!(&expr.kind, ExprKind::Literal(value) if value.is_null());
        let parts: Vec<&str> = match &expr.kind {
            // One provider's name is also a keyword.
            _ if is_null(&expr) => vec!["null"],
            ExprKind::Access(base, steps) if is_null(base) => match &steps[..] {
                [Access::Step(TraversalStep::Attr(alias))] => vec!["null", &alias.text],
                _ => Vec::new(),
            },
            ExprKind::Literal(value) => value.as_str().unwrap_or_default().split('.').collect(),
            ExprKind::Traversal(traversal) => {
                let steps = traversal.steps.iter().map(|step| match step {
                    TraversalStep::Attr(name) => &*name.text,
                    TraversalStep::Index(..) => "",
                });
                [&*traversal.root.text].into_iter().chain(steps).collect()
            }
            _ => Vec::new(),
        };
        if matches!(parts.len(), 1 | 2) && parts.iter().all(|part| is_identifier(part)) {
            return Some(Self {
                local_name: parts[0].into(),
                alias: parts.get(1).map(|alias| (*alias).into()),
            });
        }
        let detail = "Write the provider's local name, or NAME.ALIAS.";
        diagnostics.push(Diagnostic::error("Invalid provider configuration reference", detail).at(expr.span));
        None
    }
}

impl fmt::Display for ProviderRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.local_name)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}

impl ProviderBlock {
    pub(crate) fn decode(block: Block, diagnostics: &mut Diagnostics) -> Self {
        let mut parts = Parts::new(block.body, diagnostics);
        parts.unsupported("for_each", "for_each in provider blocks");
        let alias = parts.text("alias");
        if alias.as_ref().is_some_and(|alias| !is_identifier(alias)) {
            let rule = "An alias starts with a letter, and has only letters, digits, underscores and dashes.";
            parts.error("Invalid provider configuration alias", rule, parts.span());
        }
        let name = ProviderRef { local_name: block.labels[0].text.clone(), alias };
        Self { name, version: parts.text("version"), body: parts.rest() }
    }

    /// In a child module, an empty block only says that the caller may pass a configuration.
    pub fn is_empty(&self) -> bool {
        self.body.attributes.is_empty() && self.body.blocks.is_empty()
    }
}

impl Requirement {
    pub(crate) fn decode(entry: Attribute, diagnostics: &mut Diagnostics) -> Self {
        let source = ProviderSource::implied(&entry.name.text);
        let mut requirement =
            Self { source, names_host: false, version: None, aliases: Vec::new(), span: entry.name.span };
        let ExprKind::Object(pairs) = entry.value.kind else {
            requirement.version = body::constant_text(&entry.value, diagnostics);
            return requirement;
        };
        for (key, value) in pairs {
            match body::keyword(&key) {
                Some("source") => requirement.set_source(&value, diagnostics),
                Some("version") => requirement.version = body::constant_text(&value, diagnostics),
                Some("configuration_aliases") => {
                    let items = body::list(value, diagnostics).into_iter();
                    requirement.aliases =
                        items.filter_map(|item| ProviderRef::decode(item, diagnostics)).collect();
                }
                _ => {
                    let detail = "It can have only \"source\", \"version\" and \"configuration_aliases\".";
                    diagnostics
                        .push(Diagnostic::error("Invalid required_providers object", detail).at(key.span));
                }
            }
        }
        requirement
    }

    fn set_source(&mut self, expr: &Expr, diagnostics: &mut Diagnostics) {
        let Some(text) = body::constant_text(expr, diagnostics) else { return };
        match text.parse() {
            Ok(source) => (self.source, self.names_host) = (source, text.matches('/').count() == 2),
            Err(error) => diagnostics
                .push(Diagnostic::error("Invalid provider source", format!("{error}.")).at(expr.span)),
        }
    }
}
