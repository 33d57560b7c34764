//! The canonical layout of native syntax, which is the peers'. Only spaces change, and a few old spellings.

mod layout;
mod spellings;
mod tokens;

use crate::{Diagnostics, FileId, parse_file};

/// A file that does not parse is refused, since its tokens cannot be trusted.
pub fn format(file: FileId, text: &str) -> Result<String, Diagnostics> {
    match parse_file(file, text) {
        (_, errors) if errors.iter().any(|error| error.is_error()) => Err(errors),
        (body, _) => Ok(align(&spellings::modernised(text, &body))),
    }
}

/// Indents and aligns source text that is known to be well formed.
pub fn align(text: &str) -> String {
    layout::lay_out(&tokens::scan(text))
}

/// Whether a bracket, string template or heredoc is still open at the end of `text`.
pub fn is_unfinished(text: &str) -> bool {
    let all = tokens::scan(text);
    let count = |kind| all.iter().filter(|token| token.kind == kind).count();
    all.iter().map(tokens::Token::depth).sum::<isize>() > 0
        || count(tokens::Kind::HeredocStart) > count(tokens::Kind::HeredocEnd)
}
