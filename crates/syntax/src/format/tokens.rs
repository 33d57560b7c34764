//! Splits source text into the pieces between which spaces are free to change. It accepts any text.

use crate::text::identifier_length;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    Number,
    /// An operator, bracket or other punctuation.
    Symbol,
    Newline,
    /// One that runs to the end of its line includes the line break.
    Comment,
    QuoteStart,
    QuoteEnd,
    HeredocStart,
    HeredocEnd,
    /// Literal text in a string or heredoc.
    Text,
    /// `${` or `%{`, and the `}` that ends it.
    TemplateStart,
    TemplateEnd,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'t> {
    pub kind: Kind,
    pub text: &'t str,
    /// Its offset in the scanned text.
    pub start: usize,
}

impl Token<'_> {
    pub fn is(&self, symbol: &str) -> bool {
        self.kind == Kind::Symbol && self.text == symbol
    }

    /// 1 if it opens something, -1 if it closes something.
    pub fn depth(&self) -> isize {
        match (self.kind, self.text) {
            (Kind::TemplateStart, _) | (Kind::Symbol, "(" | "[" | "{") => 1,
            (Kind::TemplateEnd, _) | (Kind::Symbol, ")" | "]" | "}") => -1,
            _ => 0,
        }
    }

    pub fn ends_line(&self) -> bool {
        matches!(self.kind, Kind::Newline | Kind::Comment) && self.text.ends_with('\n')
    }
}

/// What the scanner is inside of.
#[derive(Clone, Copy, PartialEq)]
enum Inside<'t> {
    Braces,
    Interpolation,
    Quotes,
    Heredoc(&'t str),
}

const LONG_SYMBOLS: [&str; 9] = ["...", "::", "==", "!=", "<=", ">=", "&&", "||", "=>"];

pub(super) fn scan(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut inside, mut start) = (Vec::new(), Vec::new(), 0);
    loop {
        let is_code = !matches!(inside.last(), Some(Inside::Quotes | Inside::Heredoc(_)));
        let rest = if is_code { text[start..].trim_start_matches([' ', '\t']) } else { &text[start..] };
        start = text.len() - rest.len();
        if rest.is_empty() {
            return tokens;
        }
        let (kind, length) = match is_code {
            true => code(rest, &mut inside),
            false => template(rest, text[..start].ends_with('\n'), &mut inside),
        };
        tokens.push(Token { kind, text: &rest[..length], start });
        start += length;
    }
}

fn line_length(text: &str) -> usize {
    text.find('\n').map_or(text.len(), |at| at + 1)
}

fn code<'t>(rest: &'t str, inside: &mut Vec<Inside<'t>>) -> (Kind, usize) {
    if let Some(marker) = heredoc_marker(rest) {
        inside.push(Inside::Heredoc(marker));
        return (Kind::HeredocStart, line_length(rest));
    }
    match rest.as_bytes() {
        [b'\n', ..] | [b'\r', b'\n', ..] => (Kind::Newline, line_length(rest)),
        [b'#', ..] | [b'/', b'/', ..] => (Kind::Comment, line_length(rest)),
        [b'/', b'*', ..] => (Kind::Comment, rest[2..].find("*/").map_or(rest.len(), |at| at + 4)),
        [b'"', ..] => {
            inside.push(Inside::Quotes);
            (Kind::QuoteStart, 1)
        }
        [b'{', ..] => {
            inside.push(Inside::Braces);
            (Kind::Symbol, 1)
        }
        [b'~', b'}', ..] | [b'}', ..] => {
            let kind =
                if inside.pop() == Some(Inside::Interpolation) { Kind::TemplateEnd } else { Kind::Symbol };
            (kind, 1 + usize::from(rest.starts_with('~')))
        }
        [b'0'..=b'9', ..] => (Kind::Number, number_length(rest.as_bytes())),
        _ if identifier_length(rest) > 0 => (Kind::Word, identifier_length(rest)),
        _ => {
            let long = LONG_SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
            (Kind::Symbol, long.map_or_else(|| rest.ceil_char_boundary(1), |symbol| symbol.len()))
        }
    }
}

fn heredoc_marker(rest: &str) -> Option<&str> {
    let line = rest.strip_prefix("<<")?;
    let marker = line[..line.find('\n')?].trim_end_matches('\r');
    Some(marker.strip_prefix('-').unwrap_or(marker)).filter(|marker| crate::is_identifier(marker))
}

fn number_length(bytes: &[u8]) -> usize {
    let mut length = 0;
    loop {
        length += match bytes[length..] {
            [b'0'..=b'9', ..] => 1,
            [b'.' | b'e' | b'E', b'0'..=b'9', ..] => 2,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 3,
            _ => return length,
        };
    }
}

fn template(rest: &str, starts_line: bool, inside: &mut Vec<Inside>) -> (Kind, usize) {
    let is_quoted = inside.last() == Some(&Inside::Quotes);
    if let (Some(Inside::Heredoc(marker)), true) = (inside.last(), starts_line) {
        let line = rest[..line_length(rest)].trim_end_matches(['\r', '\n']);
        if line.trim() == *marker {
            inside.pop();
            return (Kind::HeredocEnd, line.len());
        }
    }
    let (bytes, mut length) = (rest.as_bytes(), 0);
    loop {
        length += match (&bytes[length..], length) {
            ([b'"', ..], 0) if is_quoted => {
                inside.pop();
                return (Kind::QuoteEnd, 1);
            }
            ([b'$' | b'%', b'{', after @ ..], 0) => {
                inside.push(Inside::Interpolation);
                return (Kind::TemplateStart, 2 + usize::from(after.first() == Some(&b'~')));
            }
            ([b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..], _) => 3,
            ([b'\\', b'"' | b'\\', ..], _) if is_quoted => 2,
            ([b'"', ..], _) if is_quoted => return (Kind::Text, length),
            ([] | [b'$' | b'%', b'{', ..], _) => return (Kind::Text, length),
            ([b'\n', ..], _) => return (Kind::Text, length + 1),
            _ => 1,
        };
    }
}
