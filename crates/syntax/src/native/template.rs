//! Quoted strings, heredocs and template files.
//!
//! A template is first cut into flat pieces, because `~` and the indentation of `<<-` act on neighbouring
//! pieces whatever their nesting. No piece of text goes past the end of a line, so neither does `~`.

use std::borrow::Cow;

use trueform_value::Value;

use super::cursor::{Newlines, Parsed, Parser, error};
use super::expression::ForHeader;
use crate::Span;
use crate::ast::{Conditional, Expr, ExprKind};
use crate::text::identifier_length;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form<'a> {
    Quoted,
    /// With its closing marker.
    Heredoc(&'a str),
    Bare,
}

enum Piece<'a> {
    Text(Cow<'a, str>),
    Interpolation(Box<Expr>),
    If(Box<Expr>),
    For(Box<ForHeader>),
    /// `else`, `endif` or `endfor`.
    Closing(&'a str),
}

type Pieces<'a> = Vec<(Piece<'a>, Span)>;

pub(super) struct HeredocHeader<'a> {
    pub marker: &'a str,
    pub indented: bool,
    /// With the newline.
    pub length: usize,
}

/// The `<<MARKER` or `<<-MARKER` line that `text` starts with.
pub(super) fn heredoc_header(text: &str) -> Option<HeredocHeader<'_>> {
    let rest = text.strip_prefix("<<")?;
    let (indented, rest) = rest.strip_prefix('-').map_or((false, rest), |rest| (true, rest));
    let (marker, rest) = rest.split_at(identifier_length(rest));
    let content = rest.strip_prefix('\n').or_else(|| rest.strip_prefix("\r\n"))?;
    (!marker.is_empty()).then_some(HeredocHeader { marker, indented, length: text.len() - content.len() })
}

impl<'a> Parser<'a> {
    pub fn quoted_template(&mut self) -> Parsed<Expr> {
        let start = self.skip_blank();
        self.position += 1;
        let rest = self.rest();
        let plain = rest.bytes().position(|byte| matches!(byte, b'"' | b'\\' | b'$' | b'%' | b'\n' | b'\r'));
        if let Some(length) = plain.filter(|&length| rest.as_bytes()[length] == b'"') {
            self.position += length + 1;
            return Ok(literal(&rest[..length], self.since(start)));
        }
        let pieces = self.pieces(Form::Quoted, start)?;
        assemble(pieces, self.since(start))
    }

    pub fn heredoc(&mut self) -> Parsed<Expr> {
        let start = self.position;
        let Some(header) = heredoc_header(self.rest()) else {
            let detail =
                "Follow \"<<\" or \"<<-\" with a marker such as EOT, and end the line right after it.";
            return Err(error("Invalid heredoc", detail, self.span(start, start + 2)));
        };
        self.position += header.length;
        let mut pieces = self.pieces(Form::Heredoc(header.marker), start)?;
        if header.indented {
            unindent(&mut pieces);
        }
        assemble(pieces, self.since(start))
    }

    pub fn bare_template(&mut self) -> Parsed<Expr> {
        let start = self.position;
        let pieces = self.pieces(Form::Bare, start)?;
        assemble(pieces, self.since(start))
    }

    /// Reads the content and the closing delimiter of the template that opens at `opening`.
    fn pieces(&mut self, form: Form<'a>, opening: usize) -> Parsed<Pieces<'a>> {
        let depth = self.depth;
        let mut pieces = Pieces::new();
        let mut strip_next = false;
        while !self.template_ends(form, opening)? {
            let start = self.position;
            if let [sign @ (b'$' | b'%'), b'{', after @ ..] = self.rest().as_bytes() {
                let strip_previous = after.first() == Some(&b'~');
                if let (true, Some((Piece::Text(text), _))) = (strip_previous, pieces.last_mut()) {
                    let kept = text.trim_end().len();
                    text.to_mut().truncate(kept);
                }
                self.position += 2 + usize::from(strip_previous);
                let (piece, strips) =
                    self.inside(Newlines::Ignored, |parser| parser.sequence(*sign, start))?;
                match piece {
                    Piece::If(_) | Piece::For(_) => self.descend()?,
                    Piece::Closing("endif" | "endfor") => {
                        self.depth = depth.max(self.depth.saturating_sub(1))
                    }
                    _ => {}
                }
                strip_next = strips;
                pieces.push((piece, self.since(start)));
            } else {
                let mut text = self.text_piece(form)?;
                if std::mem::take(&mut strip_next) {
                    text = text.trim_start().to_owned().into();
                }
                pieces.push((Piece::Text(text), self.since(start)));
            }
        }
        self.depth = depth;
        Ok(pieces)
    }

    /// Reads the closing delimiter, if it is next.
    fn template_ends(&mut self, form: Form, opening: usize) -> Parsed<bool> {
        match (form, self.byte(self.position)) {
            (Form::Bare, next) => Ok(next.is_none()),
            (Form::Quoted, Some(b'"')) => {
                self.position += 1;
                Ok(true)
            }
            (Form::Quoted, None | Some(b'\n' | b'\r')) => {
                let detail = "Close this string on the line where it starts. For a line break, write \\n or \
                              use a heredoc.";
                Err(error("Unterminated template string", detail, self.since(opening)))
            }
            (Form::Heredoc(marker), None) => {
                let detail = format!("End this heredoc with a line that holds only {marker}.");
                Err(error("Unterminated template string", detail, self.span(opening, opening + 2)))
            }
            (Form::Heredoc(marker), Some(_)) if self.text[..self.position].ends_with('\n') => {
                let end = self.line_end(self.position);
                let closes = self.text[self.position..end].trim() == marker;
                if closes {
                    self.position = end;
                }
                Ok(closes)
            }
            _ => Ok(false),
        }
    }

    /// Reads the rest of a `${ }` or `%{ }`, and says whether it ends with `~`.
    fn sequence(&mut self, sign: u8, start: usize) -> Parsed<(Piece<'a>, bool)> {
        let piece =
            if sign == b'$' { Piece::Interpolation(Box::new(self.expression()?)) } else { self.directive()? };
        if self.eat("~}") {
            return Ok((piece, true));
        }
        let wanted = "\"}\" (to keep \"${\" or \"%{\" as text, write \"$${\" or \"%%{\")";
        self.close("}", start, "Extra characters in template sequence", wanted)?;
        Ok((piece, false))
    }

    fn directive(&mut self) -> Parsed<Piece<'a>> {
        let start = self.position;
        match self.identifier() {
            Some("if") => Ok(Piece::If(Box::new(self.expression()?))),
            Some("for") => Ok(Piece::For(Box::new(self.for_header("Invalid 'for' directive")?))),
            Some(keyword @ ("else" | "endif" | "endfor")) => Ok(Piece::Closing(keyword)),
            _ => {
                self.position = start;
                let wanted = "if, else, endif, for or endfor (to keep \"%{\" as text, write \"%%{\")";
                Err(self.unexpected("Invalid template control keyword", wanted))
            }
        }
    }

    /// Reads text up to a sequence, a closing quote or the end of the line, and resolves its escapes.
    fn text_piece(&mut self, form: Form) -> Parsed<Cow<'a, str>> {
        let quoted = form == Form::Quoted;
        let mut decoded = String::new();
        // The text from here to `at` has yet to be copied, and never is if it needs no change.
        let mut verbatim = self.position;
        let mut at = verbatim;
        loop {
            match &self.text.as_bytes()[at..] {
                [] | [b'$' | b'%', b'{', ..] => break,
                [b'"' | b'\n' | b'\r', ..] if quoted => break,
                [b'\n', ..] => {
                    at += 1;
                    break;
                }
                // OpenTofu cuts the line here, so a `~` on the next one leaves this space alone.
                [b'$' | b'%', b' ' | b'\t', b'\n', ..] if !quoted => {
                    at += 2;
                    break;
                }
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => {
                    decoded.push_str(&self.text[verbatim..at]);
                    (verbatim, at) = (at + 1, at + 3);
                }
                [b'\\', ..] if quoted => {
                    decoded.push_str(&self.text[verbatim..at]);
                    let (character, length) = self.escape(at)?;
                    decoded.push(character);
                    (verbatim, at) = (at + length, at + length);
                }
                _ => at += 1,
            }
        }
        self.position = at;
        let tail = &self.text[verbatim..at];
        Ok(if decoded.is_empty() { tail.into() } else { (decoded + tail).into() })
    }

    /// The character that the escape at `start` stands for, and the escape's length.
    fn escape(&self, start: usize) -> Parsed<(char, usize)> {
        let invalid = |detail: &str| error("Invalid escape sequence", detail, self.span(start, start + 1));
        let digits = match self.byte(start + 1) {
            Some(b'n') => return Ok(('\n', 2)),
            Some(b'r') => return Ok(('\r', 2)),
            Some(b't') => return Ok(('\t', 2)),
            Some(same @ (b'"' | b'\\')) => return Ok((same.into(), 2)),
            Some(b'u') => 4,
            Some(b'U') => 8,
            Some(b'$' | b'%') => {
                return Err(invalid("To keep \"${\" or \"%{\" as text, write \"$${\" or \"%%{\"."));
            }
            _ => {
                return Err(invalid(
                    "The escapes are \\n, \\r, \\t, \\\", \\uNNNN and \\UNNNNNNNN. For a backslash, write \
                     \\\\.",
                ));
            }
        };
        let hex = self.text.get(start + 2..start + 2 + digits);
        let code =
            hex.and_then(|hex| hex.chars().try_fold(0, |code, digit| Some(code << 4 | digit.to_digit(16)?)));
        let code =
            code.ok_or_else(|| invalid("Write four hexadecimal digits after \\u, or eight after \\U."))?;
        let character = char::from_u32(code).ok_or_else(|| {
            invalid("No character has this code. Write one above \\uFFFF with \\U, not as a surrogate pair.")
        })?;
        Ok((character, 2 + digits))
    }
}

/// Removes the indentation that all lines share. Blank lines neither count nor change, and a line whose
/// newline before it was stripped by `~` is no longer a line of its own.
fn unindent(pieces: &mut Pieces) {
    let mut shared = usize::MAX;
    let mut indented = Vec::new();
    let mut starts_line = true;
    for (piece, _) in pieces {
        let Piece::Text(text) = piece else {
            if starts_line {
                return;
            }
            continue;
        };
        let ends_line = text.ends_with('\n');
        if starts_line && !(ends_line && text.trim_start().is_empty()) {
            shared = shared.min(text.chars().take_while(|character| character.is_whitespace()).count());
            indented.push(text);
        }
        starts_line = ends_line;
    }
    for text in indented {
        let cut = text.chars().take(shared).map(char::len_utf8).sum();
        match text {
            Cow::Borrowed(text) => *text = &text[cut..],
            Cow::Owned(text) => _ = text.drain(..cut),
        }
    }
}

fn literal(text: &str, span: Span) -> Expr {
    Expr { kind: ExprKind::Literal(Value::string(text)), span }
}

fn assemble(pieces: Pieces, span: Span) -> Parsed<Expr> {
    let lone_interpolation = matches!(pieces.as_slice(), [(Piece::Interpolation(_), _)]);
    let only_text = pieces.iter().all(|(piece, _)| matches!(piece, Piece::Text(_)));
    let (mut parts, closing) = parts_until_closing(&mut pieces.into_iter())?;
    if let Some((keyword, span)) = closing {
        let detail = "No directive is open here. Remove this, or add the directive that it belongs to.";
        return Err(error(&format!("Unexpected {keyword} directive"), detail, span));
    }
    let kind = match parts.pop_if(|_| lone_interpolation || only_text) {
        Some(inner) if lone_interpolation => ExprKind::Wrapped(Box::new(inner)),
        Some(text) => text.kind,
        None if only_text => ExprKind::Literal(Value::string("")),
        None => ExprKind::Template(parts),
    };
    Ok(Expr { kind, span })
}

type Remaining<'a> = std::vec::IntoIter<(Piece<'a>, Span)>;
type Closing<'a> = Option<(&'a str, Span)>;

fn parts_until_closing<'a>(pieces: &mut Remaining<'a>) -> Parsed<(Vec<Expr>, Closing<'a>)> {
    let mut parts = Vec::new();
    while let Some((piece, mut span)) = pieces.next() {
        parts.push(match piece {
            Piece::Text(mut text) => {
                while let Some((Piece::Text(more), last)) = pieces.as_slice().first() {
                    text.to_mut().push_str(more);
                    span = span.to(*last);
                    pieces.next();
                }
                literal(&text, span)
            }
            Piece::Interpolation(expr) => *expr,
            Piece::If(condition) => if_directive(*condition, span, pieces)?,
            Piece::For(header) => for_directive(*header, span, pieces)?,
            Piece::Closing(keyword) => return Ok((parts, Some((keyword, span)))),
        });
    }
    Ok((parts, None))
}

fn if_directive(condition: Expr, opening: Span, pieces: &mut Remaining) -> Parsed<Expr> {
    let (when_true, mut closing) = parts_until_closing(pieces)?;
    let mut when_false = Vec::new();
    if let Some(("else", _)) = closing {
        (when_false, closing) = parts_until_closing(pieces)?;
    }
    let span = closed_by("endif", opening, closing)?;
    let [when_true, when_false] =
        [when_true, when_false].map(|parts| Expr { kind: ExprKind::Template(parts), span });
    Ok(Expr { kind: ExprKind::Conditional(Box::new(Conditional { condition, when_true, when_false })), span })
}

fn for_directive(header: ForHeader, opening: Span, pieces: &mut Remaining) -> Parsed<Expr> {
    let (parts, closing) = parts_until_closing(pieces)?;
    let span = closed_by("endfor", opening, closing)?;
    Ok(Expr { kind: ExprKind::Repeat(header.yielding(Expr { kind: ExprKind::Template(parts), span })), span })
}

/// The span of a whole directive, if the `wanted` keyword closes it.
fn closed_by(wanted: &str, opening: Span, closing: Closing) -> Parsed<Span> {
    match closing {
        Some((keyword, span)) if keyword == wanted => Ok(opening.to(span)),
        Some((keyword, span)) => {
            let detail = format!("The directive that is open here ends with %{{{wanted}}}.");
            Err(error(&format!("Unexpected {keyword} directive"), detail, span))
        }
        None => Err(error("Unexpected end of template", format!("Close this with %{{{wanted}}}."), opening)),
    }
}
