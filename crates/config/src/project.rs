//! The `project` block: what holds for a whole root module.

use trueform_syntax::ast::{Block, Expr, ExprKind};
use trueform_syntax::{Diagnostic, Diagnostics, Span};
use trueform_value::{Str, Value};

use crate::ProviderRef;
use crate::body::{self, Parts, has_labels};

#[derive(Debug)]
pub struct ProjectBlock {
    /// For stamps. Without one they name the directory.
    pub name: Option<Str>,
    /// Tags or labels that only this state's objects carry.
    pub owned_by: Option<Expr>,
    /// Resource types to scan for orphans, beside those in the configuration or state.
    pub scan: Vec<Str>,
    pub expectations: Vec<Expectation>,
    /// As if every run had `-strict`.
    pub strict: bool,
    /// As if every run had `-holes=error`.
    pub holes_are_errors: bool,
    pub span: Span,
}

/// An `expect` block: the identity that a provider configuration's target must have.
#[derive(Debug)]
pub struct Expectation {
    pub provider: ProviderRef,
    /// Such as `account` and `region`. Which there may be depends on the provider.
    pub parts: Vec<trueform_syntax::ast::Attribute>,
    pub span: Span,
}

impl ProjectBlock {
    pub(crate) fn decode(block: Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        if !block.labels.is_empty() && !has_labels(&block, 1, diagnostics) {
            return None;
        }
        let mut parts = Parts::new(block.body, diagnostics);
        let scan = parts.list("scan");
        let scan = scan.iter().filter_map(|expr| body::constant_text(expr, parts.diagnostics)).collect();
        let mut expectations: Vec<Expectation> = Vec::new();
        for block in parts.unchecked_blocks("expect") {
            match Expectation::decode(block, parts.diagnostics) {
                Some(new) if expectations.iter().any(|other| other.provider == new.provider) => {
                    let detail = format!("{} has one already. Merge them.", new.provider);
                    parts.error("Duplicate expect block", detail, new.span);
                }
                new => expectations.extend(new),
            }
        }
        let project = Self {
            name: block.labels.first().map(|label| label.text.clone()),
            owned_by: parts.optional("owned_by"),
            scan,
            expectations,
            strict: parts.flag("strict").unwrap_or_default(),
            holes_are_errors: parts.keyword("holes", &["error", "incomplete"]) == Some("error"),
            span: parts.span(),
        };
        parts.finish();
        Some(project)
    }
}

impl Expectation {
    fn decode(block: Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        // Its one label is no plain name if it has an alias.
        if block.labels.len() != 1 && !has_labels(&block, 1, diagnostics) {
            return None;
        }
        let (label, span) = (&block.labels[0], block.body.span);
        let name = Expr { kind: ExprKind::Literal(Value::string(label.text.clone())), span: label.span };
        let provider = ProviderRef::decode(name, diagnostics)?;
        let parts = Parts::new(block.body, diagnostics).attributes();
        if parts.is_empty() {
            let detail =
                "It would check nothing. Give it an account, region, cluster, project or subscription.";
            diagnostics.push(Diagnostic::error("Empty expect block", detail).at(span));
        }
        Some(Self { provider, parts, span })
    }
}
