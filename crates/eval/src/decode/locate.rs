//! From a place in a decoded value back to the text.

use trueform_syntax::Span;
use trueform_syntax::ast::{Block, Body, Expr, ExprKind};
use trueform_value::{Path, Step};

use super::DYNAMIC;

/// The narrowest text that is sure to hold what `path` names, or `None` if the body does not mention it.
pub fn span_of_path(body: &Body, path: &Path) -> Option<Span> {
    in_body(body, &path.0)
}

fn in_body(body: &Body, steps: &[Step]) -> Option<Span> {
    let (Step::Attr(name) | Step::Key(name), rest) = steps.split_first()? else { return None };
    if let Some(attribute) = body.attribute(name) {
        return Some(in_expr(&attribute.value, rest));
    }
    let is_dynamic = |block: &Block| &*block.kind.text == DYNAMIC;
    let of_this_type = |block: &&Block| {
        block.kind.text == *name
            || (is_dynamic(block) && block.labels.first().is_some_and(|it| it.text == *name))
    };
    let blocks: Vec<&Block> = body.blocks.iter().filter(of_this_type).collect();
    let first = *blocks.first()?;
    let (block, rest) = match rest {
        // Positions are certain only up to the first dynamic block.
        [Step::Index(index), rest @ ..] => match blocks.iter().position(|block| is_dynamic(block)) {
            Some(dynamic) if dynamic <= *index && dynamic + 1 < blocks.len() => {
                return Some(blocks[dynamic].body.span);
            }
            Some(dynamic) if dynamic <= *index => (blocks[dynamic], rest),
            _ => (blocks.get(*index).copied().unwrap_or(first), rest),
        },
        [Step::Key(key), rest @ ..] => {
            let labelled = blocks.iter().find(|block| block.labels.first().is_some_and(|it| it.text == *key));
            match labelled.or_else(|| blocks.iter().find(|block| is_dynamic(block))) {
                Some(block) => (*block, rest),
                None => return Some(first.body.span),
            }
        }
        _ => (first, rest),
    };
    let content = block.body.blocks.first().filter(|_| is_dynamic(block)).unwrap_or(block);
    Some(in_body(&content.body, rest).unwrap_or(block.body.span))
}

fn in_expr(expr: &Expr, steps: &[Step]) -> Span {
    let inner = match (steps.first(), &expr.kind) {
        (Some(Step::Index(index)), ExprKind::Tuple(items)) => items.get(*index),
        (Some(Step::Attr(name) | Step::Key(name)), ExprKind::Object(entries)) => {
            entries.iter().rfind(|(key, _)| key.as_literal_string() == Some(name)).map(|(_, value)| value)
        }
        _ => None,
    };
    inner.map_or(expr.span, |inner| in_expr(inner, &steps[1..]))
}
