//! The native syntax, by recursive descent straight over the text.
//!
//! There is no token stream, because what a character means depends on whether it stands in a template.

mod body;
mod cursor;
mod expression;
mod recovery;
mod template;

use cursor::{Parsed, Parser};

use crate::ast::{Body, Expr};
use crate::{Diagnostics, FileId, Span};

/// Parses a file of arguments and blocks. After an error it goes on with the next argument or block.
pub fn parse_file(file: FileId, text: &str) -> (Body, Diagnostics) {
    let mut parser = Parser::new(file, text);
    let body = parser.file();
    (body, parser.diagnostics)
}

/// Parses a text that is one expression, over any number of lines.
pub fn parse_expression(file: FileId, text: &str) -> Result<Expr, Diagnostics> {
    report(Parser::new(file, text).lone_expression())
}

/// Parses a template without quotes, such as the file of `templatefile`. Line endings stay as they are.
pub fn parse_template(file: FileId, text: &str) -> Result<Expr, Diagnostics> {
    parse_nested_template(file, text, 0)
}

/// Parses a template that will be evaluated `depth` levels deep, which counts towards the nesting limit.
pub fn parse_nested_template(file: FileId, text: &str, depth: usize) -> Result<Expr, Diagnostics> {
    let mut parser = Parser::new(file, text);
    parser.depth = depth;
    report(parser.bare_template())
}

/// Parses the content of the JSON string at `string`, which lies `depth` levels deep, as an expression.
pub(crate) fn embedded_expression(text: &str, string: Span, depth: usize) -> Result<Expr, Diagnostics> {
    report(Parser::embedded(text, string, depth).lone_expression())
}

/// Parses the content of the JSON string at `string`, which lies `depth` levels deep, as a template.
pub(crate) fn embedded_template(text: &str, string: Span, depth: usize) -> Result<Expr, Diagnostics> {
    report(Parser::embedded(text, string, depth).bare_template())
}

fn report(parsed: Parsed<Expr>) -> Result<Expr, Diagnostics> {
    parsed.map_err(|diagnostic| vec![*diagnostic])
}
