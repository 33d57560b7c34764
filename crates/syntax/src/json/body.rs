//! JSON values to arguments and blocks.

use std::collections::{HashMap, HashSet};

use trueform_value::{Str, Value};

use super::layout::{Layout, PROVIDER_DEFINED, Strings};
use crate::ast::{Attribute, Block, Body, Expr, ExprKind, Name};
use crate::native::{embedded_expression, embedded_template};
use crate::{Diagnostic, Diagnostics, Span, quote, repeated_argument};

/// In a body, the property of this name is a comment.
const COMMENT: &str = "//";

pub(super) struct Builder {
    pub diagnostics: Diagnostics,
    /// Whether strings have been parsed as templates already, which must not happen twice.
    templates_parsed: bool,
}

impl Builder {
    pub fn for_literals() -> Self {
        Self { diagnostics: Diagnostics::new(), templates_parsed: false }
    }

    pub fn for_templates() -> Self {
        Self { diagnostics: Diagnostics::new(), templates_parsed: true }
    }

    pub fn body(&mut self, json: Expr, layout: &Layout, span: Span) -> Body {
        let mut body = Body { attributes: Vec::new(), blocks: Vec::new(), span };
        let properties = self.properties(json, "arguments and blocks");
        let mut counts = HashMap::<Str, usize>::new();
        properties.iter().for_each(|(name, _)| *counts.entry(name.text.clone()).or_default() += 1);
        let mut seen = HashSet::new();
        for (name, mut value) in properties.into_iter().filter(|(name, _)| &*name.text != COMMENT) {
            if let Some((_, labels, inner)) = layout.blocks.iter().find(|(kind, ..)| **kind == *name.text) {
                self.blocks(&name, value, *labels, inner, &mut body.blocks);
                continue;
            }
            let listed = layout.arguments.iter().find(|(argument, _)| **argument == *name.text);
            let strings = listed.map_or(layout.other_arguments, |(_, strings)| *strings);
            let may_be_blocks = strings == Strings::ProviderDefined;
            let holds_objects = matches!(value.kind, ExprKind::Object(_) | ExprKind::Tuple(_));
            if may_be_blocks && holds_objects && counts.get(&name.text) > Some(&1) {
                // Only a block's name can be repeated.
                self.blocks(&name, value, 0, &PROVIDER_DEFINED, &mut body.blocks);
            } else if seen.insert(name.text.clone()) {
                if !may_be_blocks {
                    report_repeated_keys(&value, &mut self.diagnostics);
                }
                self.parse_strings(&mut value, strings, 0);
                body.attributes.push(Attribute { name, value, may_be_blocks });
            } else {
                self.diagnostics.push(repeated_argument(&name));
            }
        }
        body
    }

    /// Adds the blocks that `json` holds under `labels` levels of objects.
    pub fn blocks(
        &mut self,
        kind: &Name,
        json: Expr,
        labels: usize,
        layout: &Layout,
        blocks: &mut Vec<Block>,
    ) {
        let mut found = vec![(Vec::<Name>::new(), json)];
        for _ in 0..labels {
            for (outer, json) in std::mem::take(&mut found) {
                let (span, reported) = (json.span, self.diagnostics.len());
                let properties = self.properties(json, "block labels");
                if properties.is_empty() && self.diagnostics.len() == reported {
                    let detail = format!("Add a property here, named by a label of the {} block.", kind.text);
                    self.diagnostics.push(Diagnostic::error("Missing block label", detail).at(span));
                }
                found.extend(
                    properties.into_iter().map(|(label, json)| ([&outer[..], &[label]].concat(), json)),
                );
            }
        }
        for (labels, json) in found {
            let span = labels.last().unwrap_or(kind).span;
            let bodies = match json.kind {
                ExprKind::Tuple(bodies) => bodies,
                ExprKind::Literal(value) if value.is_null() => Vec::new(),
                _ => vec![json],
            };
            for json in bodies {
                blocks.push(Block {
                    kind: kind.clone(),
                    labels: labels.clone(),
                    body: self.body(json, layout, span),
                });
            }
        }
    }

    /// The properties of an object, or of all the objects in an array.
    fn properties(&mut self, json: Expr, meaning: &str) -> Vec<(Name, Expr)> {
        let objects = match json.kind {
            ExprKind::Tuple(items) => items,
            ExprKind::Literal(value) if value.is_null() => Vec::new(),
            _ => vec![json],
        };
        let mut properties = Vec::new();
        for object in objects {
            let ExprKind::Object(entries) = object.kind else {
                let detail = format!("Write a JSON object here, whose properties are {meaning}.");
                self.diagnostics.push(Diagnostic::error("Incorrect JSON value type", detail).at(object.span));
                continue;
            };
            for (key, value) in entries {
                match key.as_literal_string() {
                    Some(text) => properties.push((Name { text: text.clone(), span: key.span }, value)),
                    None => {
                        let detail = format!("The names of {meaning} cannot be templates. Write plain text.");
                        self.diagnostics.push(Diagnostic::error("Invalid name", detail).at(key.span));
                    }
                }
            }
        }
        properties
    }

    /// Replaces each string in `json`, keys included, by what it stands for.
    fn parse_strings(&mut self, json: &mut Expr, strings: Strings, depth: usize) {
        match &mut json.kind {
            _ if strings == Strings::Literal => {}
            ExprKind::Tuple(items) => {
                items.iter_mut().for_each(|item| self.parse_strings(item, strings, depth + 1))
            }
            ExprKind::Object(entries) => {
                entries.iter_mut().for_each(|(key, value)| self.parse_entry(key, value, strings, depth + 1));
            }
            ExprKind::Literal(value) => {
                let Some(text) = value.as_str() else { return };
                let parsed = match strings {
                    Strings::Expression => embedded_expression(text, json.span, depth),
                    Strings::Template | Strings::ProviderDefined
                        if !self.templates_parsed && text.contains('{') =>
                    {
                        embedded_template(text, json.span, depth)
                    }
                    _ => return,
                };
                match parsed {
                    Ok(expr) => json.kind = expr.kind,
                    Err(diagnostics) => self.diagnostics.extend(diagnostics),
                }
            }
            _ => {}
        }
    }

    fn parse_entry(&mut self, key: &mut Expr, value: &mut Expr, strings: Strings, depth: usize) {
        let reported = self.diagnostics.len();
        match (strings, key.as_literal_string().map(|text| &**text)) {
            (Strings::Requirement, Some("configuration_aliases")) => {
                self.parse_strings(value, Strings::Expression, depth);
            }
            // It may turn out to be a comment, which need not be a valid template.
            (Strings::ProviderDefined, Some(COMMENT)) => {
                self.parse_strings(value, strings, depth);
                self.diagnostics.truncate(reported);
            }
            _ => {
                self.parse_strings(key, strings, depth);
                if let Some(name) = key.as_keyword() {
                    key.kind = ExprKind::Literal(Value::string(name.clone()));
                }
                self.parse_strings(value, strings, depth);
            }
        }
    }
}

/// Unlike the native syntax, JSON does not let the last of two equal keys win.
pub(super) fn report_repeated_keys(json: &Expr, diagnostics: &mut Diagnostics) {
    match &json.kind {
        ExprKind::Tuple(items) => items.iter().for_each(|item| report_repeated_keys(item, diagnostics)),
        ExprKind::Object(entries) => {
            let mut seen = HashSet::new();
            for (key, value) in entries {
                if let Some(text) = key.as_literal_string().filter(|text| !seen.insert(*text)) {
                    let detail =
                        format!("This object already has the key {}. Remove one of the two.", quote(text));
                    diagnostics.push(Diagnostic::error("Duplicate object attribute", detail).at(key.span));
                }
                report_repeated_keys(value, diagnostics);
            }
        }
        _ => {}
    }
}
