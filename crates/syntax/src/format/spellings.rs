//! Spellings from before version 0.12, which formatting replaces.

use std::ops::Range;

use super::tokens::{Kind, Token, scan};
use crate::ast::Body;
use crate::{Span, quote};

pub(super) fn modernised(text: &str, body: &Body) -> String {
    let mut edits = Vec::new();
    collect(text, body, false, true, &mut edits);
    edits.sort_by_key(|(range, _)| range.start);
    let (mut out, mut done) = (String::with_capacity(text.len()), 0);
    for (range, new) in edits {
        out.extend([&text[done..range.start], &new]);
        done = range.end;
    }
    out + &text[done..]
}

fn range(span: Span) -> Range<usize> {
    span.start as usize..span.end as usize
}

fn collect(
    text: &str,
    body: &Body,
    is_variable: bool,
    is_top: bool,
    edits: &mut Vec<(Range<usize>, String)>,
) {
    for attribute in &body.attributes {
        let place = range(attribute.value.span);
        let is_type = is_variable && &*attribute.name.text == "type";
        let new = if is_type { type_name(&text[place.clone()]) } else { unwrapped(&text[place.clone()]) };
        edits.extend(new.map(|new| (place, new)));
    }
    for block in &body.blocks {
        if let Some(last) = block.labels.last() {
            let labels = block.labels.iter().map(|label| format!(" {}", quote(&label.text)));
            edits.push((range(block.kind.span).end..range(last.span).end, labels.collect()));
        }
        collect(text, &block.body, is_top && &*block.kind.text == "variable", false, edits);
    }
}

fn type_name(written: &str) -> Option<String> {
    Some(match written {
        "list" | "map" | "set" => format!("{written}(any)"),
        "\"string\"" => "string".to_owned(),
        "\"list\"" | "\"map\"" => format!("{}(string)", written.trim_matches('"')),
        _ => return None,
    })
}

/// `"${x}"` is `x`.
fn unwrapped(written: &str) -> Option<String> {
    let tokens = written.starts_with("\"${").then(|| scan(written))?;
    let [_, _, inner @ .., end, quote] = &tokens[..] else { return None };
    let mut quotes = 0_isize;
    let mut is_outer_part = |token: &Token| {
        quotes += isize::from(token.kind == Kind::QuoteStart) - isize::from(token.kind == Kind::QuoteEnd);
        quotes <= 0 && matches!(token.kind, Kind::TemplateStart | Kind::TemplateEnd | Kind::Text)
    };
    if (end.kind, quote.kind) != (Kind::TemplateEnd, Kind::QuoteEnd) || inner.iter().any(&mut is_outer_part) {
        return None;
    }
    let is_code = |token: &&Token| token.kind != Kind::Newline;
    let (first, last) = (inner.iter().find(is_code)?, inner.iter().rfind(is_code)?);
    let code = &written[first.start..last.start + last.text.len()];
    // Outside the template, only parentheses let an expression go on over several lines.
    let needs_parentheses = code.contains('\n') && !(first.is("(") && last.is(")"));
    Some(if needs_parentheses { format!("({code})") } else { code.to_owned() })
}
