//! Arguments and blocks.

use std::collections::HashSet;

use super::cursor::{Newlines, Parsed, Parser, error};
use crate::ast::{Attribute, Block, Body, Name};
use crate::{Span, repeated_argument};

/// Up to this many arguments, comparing names is cheaper than hashing them.
const FEW_ARGUMENTS: usize = 24;

/// A file with more is of another kind altogether, and is read no further.
const MOST_ERRORS: usize = 1000;

impl Parser<'_> {
    pub fn file(&mut self) -> Body {
        let mut body = empty_body(self.span(0, 0));
        loop {
            self.items(&mut body);
            if self.diagnostics.len() >= MOST_ERRORS || !self.eat("}") {
                break;
            }
            let span = self.since(self.position - 1);
            self.diagnostics.push(*error(
                "Unexpected closing brace",
                "No block is open here. Remove it.",
                span,
            ));
        }
        self.drop_repeats(&mut body);
        self.diagnostics.sort_by_key(|diagnostic| diagnostic.span);
        body
    }

    /// Reads up to a closing brace or the end of the text, and says whether recovery skipped to that end.
    fn items(&mut self, body: &mut Body) -> bool {
        let depth = self.depth;
        loop {
            while self.eat("\n") {}
            if matches!(self.peek(), None | Some(b'}')) {
                return false;
            }
            let start = self.skip_blank();
            let reported = self.diagnostics.len();
            if let Err(diagnostic) = self.item(body) {
                self.diagnostics.push(*diagnostic);
                (self.depth, self.newlines) = (depth, Newlines::Separate);
                self.skip_item(start);
            }
            if self.diagnostics.len() >= MOST_ERRORS {
                self.position = self.text.len();
            }
            if self.diagnostics.len() > reported && self.position == self.text.len() {
                return true;
            }
        }
    }

    fn item(&mut self, body: &mut Body) -> Parsed<()> {
        let Some(name) = self.name() else {
            let wanted = "the name of an argument or block, without quotes";
            return Err(self.unexpected("Argument or block definition required", wanted));
        };
        if self.eat_assignment() {
            body.attributes.push(self.attribute(name)?);
            self.end_of_line("Missing newline after argument")
        } else {
            self.block(name, body)?;
            self.end_of_line("Missing newline after block definition")
        }
    }

    fn attribute(&mut self, name: Name) -> Parsed<Attribute> {
        Ok(Attribute { name, value: self.expression()?, may_be_blocks: false })
    }

    fn end_of_line(&mut self, summary: &str) -> Parsed<()> {
        if matches!(self.peek(), None | Some(b'\n')) {
            Ok(())
        } else {
            Err(self.unexpected(summary, "a new line"))
        }
    }

    fn block(&mut self, kind: Name, parent: &mut Body) -> Parsed<()> {
        let labels = self.labels()?;
        let mut body = empty_body(labels.last().map_or(kind.span, |last| kind.span.to(last.span)));
        let opening = self.position - 1;
        self.descend()?;
        if matches!(self.peek(), None | Some(b'\n' | b'}')) {
            let skipped_to_end = self.items(&mut body);
            self.drop_repeats(&mut body);
            if !self.eat("}") && !skipped_to_end {
                let detail = "The file ends inside this block. Add the missing \"}\".";
                self.diagnostics.push(*error(
                    "Unclosed configuration block",
                    detail,
                    self.span(opening, opening + 1),
                ));
            }
        } else {
            self.single_line_body(&mut body)?;
        }
        self.depth -= 1;
        parent.blocks.push(Block { kind, labels, body });
        Ok(())
    }

    /// Reads the rest of a block's header, with its opening brace.
    fn labels(&mut self) -> Parsed<Vec<Name>> {
        let mut labels = Vec::new();
        while !self.eat("{") {
            if self.peek() == Some(b'"') {
                let label = self.quoted_template()?;
                let Some(text) = label.as_literal_string() else {
                    let detail = "A label cannot hold \"${\" or \"%{\". Write it as plain text.";
                    return Err(error("Invalid string literal", detail, label.span));
                };
                labels.push(Name { text: text.clone(), span: label.span });
            } else if let Some(label) = self.name() {
                labels.push(label);
            } else if labels.is_empty() {
                let wanted = "\"=\" to set an argument, or \"{\" to open a block";
                return Err(self.unexpected("Argument or block definition required", wanted));
            } else {
                return Err(self.unexpected("Invalid block definition", "a label, or \"{\" on the same line"));
            }
        }
        Ok(labels)
    }

    fn single_line_body(&mut self, body: &mut Body) -> Parsed<()> {
        const SUMMARY: &str = "Invalid single-argument block definition";
        let name =
            self.name().ok_or_else(|| self.unexpected(SUMMARY, "an argument's name, or a new line"))?;
        if !self.eat_assignment() {
            return Err(self.unexpected(SUMMARY, "\"=\" (a nested block needs lines of its own)"));
        }
        body.attributes.push(self.attribute(name)?);
        self.expect(
            "}",
            SUMMARY,
            "\"}\" (a block that starts its content on the first line holds one argument)",
        )
    }

    fn drop_repeats(&mut self, body: &mut Body) {
        let all = &body.attributes;
        let repeats = |index: usize| all[..index].iter().any(|other| other.name.text == all[index].name.text);
        if all.len() <= FEW_ARGUMENTS && !(1..all.len()).any(repeats) {
            return;
        }
        let mut seen = HashSet::with_capacity(all.len());
        body.attributes.retain(|attribute| {
            let first = seen.insert(attribute.name.text.clone());
            if !first {
                self.diagnostics.push(repeated_argument(&attribute.name));
            }
            first
        });
    }
}

fn empty_body(span: Span) -> Body {
    Body { attributes: Vec::new(), blocks: Vec::new(), span }
}
