//! Finds the end of an argument or block that did not parse, so that one mistake gives one error.

use super::cursor::Parser;
use super::template::heredoc_header;

impl Parser<'_> {
    /// Moves to the first newline after the error that is outside the brackets of the item at `start`,
    /// or to the brace that closes the enclosing block. It always moves past `start`.
    pub fn skip_item(&mut self, start: usize) {
        let failed_at = self.position;
        // For each open brace, how many other brackets were open outside it.
        let mut braces: Vec<usize> = Vec::new();
        let mut brackets = 0_usize;
        let mut at = start;
        while let Some(byte) = self.byte(at) {
            let next = self.byte(at + 1);
            at = match byte {
                b'\n' if braces.is_empty() && brackets == 0 && at >= failed_at => break,
                b'#' => self.line_end(at),
                b'/' if next == Some(b'/') => self.line_end(at),
                b'/' if next == Some(b'*') => self.comment_end(at).unwrap_or(self.text.len()),
                b'"' => self.string_end(at),
                b'<' => self.heredoc_end(at).unwrap_or(at + 1),
                b'}' => {
                    match braces.pop() {
                        Some(outer) => brackets = outer,
                        None if at >= failed_at && at > start && self.depth > 0 => break,
                        None => brackets = 0,
                    }
                    at + 1
                }
                _ => {
                    match byte {
                        b'{' => braces.push(std::mem::take(&mut brackets)),
                        b'(' | b'[' => brackets += 1,
                        b')' | b']' => brackets = brackets.saturating_sub(1),
                        _ => {}
                    }
                    at + 1
                }
            };
        }
        self.position = at;
    }

    /// The end of the quoted string at `start`, or of its line. Braces in it are only counted.
    fn string_end(&self, start: usize) -> usize {
        let mut interpolations = 0_usize;
        let mut at = start + 1;
        loop {
            match &self.text.as_bytes()[at..] {
                [] | [b'\n', ..] => return at,
                [b'"', ..] if interpolations == 0 => return at + 1,
                [b'\\', b'"' | b'\\', ..] | [b'$', b'$', ..] | [b'%', b'%', ..] => at += 1,
                [b'$' | b'%', b'{', ..] if interpolations == 0 => (interpolations, at) = (1, at + 1),
                [b'{', ..] if interpolations > 0 => interpolations += 1,
                [b'}', ..] => interpolations = interpolations.saturating_sub(1),
                _ => {}
            }
            at += 1;
        }
    }

    fn heredoc_end(&self, start: usize) -> Option<usize> {
        let header = heredoc_header(&self.text[start..])?;
        let mut line = start + header.length;
        loop {
            let end = self.line_end(line);
            if end == self.text.len() || self.text[line..end].trim() == header.marker {
                return Some(end);
            }
            line = end + 1;
        }
    }
}
