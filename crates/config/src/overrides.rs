//! Override files: their arguments replace those of the same name, and their blocks those of the same kind.

use trueform_syntax::ast::{Attribute, Block, Body};
use trueform_syntax::{Diagnostic, Diagnostics, Span};

use crate::body::keyword;

/// Nested blocks whose arguments merge one by one.
const MERGED: [&str; 2] = ["lifecycle", "required_providers"];

pub(crate) fn merge(blocks: &mut Vec<Block>, over: Block, diagnostics: &mut Diagnostics) {
    match &*over.kind.text {
        "locals" => {
            over.body.attributes.into_iter().for_each(|local| merge_local(blocks, local, diagnostics))
        }
        "terraform" => merge_settings(blocks, over),
        "moved" | "removed" | "import" | "check" => {
            let summary = format!("Cannot override {} blocks", over.kind.text);
            diagnostics.push(Diagnostic::error(summary, "Move it to an ordinary file.").at(over.body.span));
        }
        _ => match blocks.iter_mut().find(|base| is_same_object(base, &over)) {
            Some(base) => merge_body(&mut base.body, over.body),
            None if &*over.kind.text == "provider" && alias(&over).is_none() => blocks.push(over),
            None => diagnostics.push(missing_base(&over.kind.text, over.body.span)),
        },
    }
}

fn missing_base(what: &str, span: Span) -> Diagnostic {
    let detail = "An override file can only change what an ordinary file declares. Declare it there.";
    Diagnostic::error(format!("Missing base {what} to override"), detail).at(span)
}

fn merge_local(blocks: &mut [Block], local: Attribute, diagnostics: &mut Diagnostics) {
    let locals = blocks.iter_mut().filter(|block| &*block.kind.text == "locals");
    match locals.flat_map(|block| &mut block.body.attributes).find(|base| base.name.text == local.name.text) {
        Some(base) => *base = local,
        None => diagnostics.push(missing_base("local value", local.name.span)),
    }
}

/// A module may have several `terraform` blocks, so they are joined first.
fn merge_settings(blocks: &mut Vec<Block>, over: Block) {
    let mut settings =
        blocks.extract_if(.., |block| block.kind.text == over.kind.text).reduce(|mut all, next| {
            all.body.attributes.extend(next.body.attributes);
            all.body.blocks.extend(next.body.blocks);
            all
        });
    match &mut settings {
        Some(base) => merge_body(&mut base.body, over.body),
        None => settings = Some(over),
    }
    blocks.extend(settings);
}

fn is_same_object(a: &Block, b: &Block) -> bool {
    a.kind.text == b.kind.text
        && a.labels.iter().map(|label| &label.text).eq(b.labels.iter().map(|label| &label.text))
        && (&*a.kind.text != "provider" || alias(a) == alias(b))
}

fn alias(block: &Block) -> Option<&str> {
    keyword(&block.body.attribute("alias")?.value)
}

fn merge_body(base: &mut Body, over: Body) {
    let (merged, replacing): (Vec<_>, Vec<_>) =
        over.blocks.into_iter().partition(|block| MERGED.contains(&&*block.kind.text));
    // A JSON file writes nested blocks as arguments, so either form replaces the other.
    let names = over.attributes.iter().map(|attribute| &*attribute.name.text);
    let replaced: Vec<&str> = names.chain(replacing.iter().map(generated_kind)).collect();
    base.attributes.retain(|attribute| !replaced.contains(&&*attribute.name.text));
    base.blocks.retain(|block| !replaced.contains(&generated_kind(block)));
    base.attributes.extend(over.attributes);
    base.blocks.extend(replacing);
    for block in merged {
        match base.blocks.iter_mut().find(|own| own.kind.text == block.kind.text) {
            Some(own) => merge_body(&mut own.body, block.body),
            None => base.blocks.push(block),
        }
    }
}

fn generated_kind(block: &Block) -> &str {
    match (&*block.kind.text, block.labels.first()) {
        ("dynamic", Some(label)) => &label.text,
        (kind, _) => kind,
    }
}
