//! Finds files by a pattern with `*`, `**`, `?`, `[a-z]` and `{a,b}`.

use std::collections::HashSet;

use crate::{Environment, FileKind};

const MAX_ALTERNATIVES: usize = 10_000;
/// How many symbolic links one `**` follows on a path, which bounds the walk of a loop.
const MAX_LINKS: usize = 4;

type Parsed<T> = Result<T, &'static str>;

/// The regular files that match. A directory that cannot be listed has none.
pub(super) fn files(environment: &dyn Environment, pattern: &str) -> Parsed<Vec<String>> {
    let mut walk = Walk { environment, found: Vec::new(), visited: HashSet::new() };
    for pattern in alternatives(pattern)? {
        let parts = pattern.split('/').filter(|part| !part.is_empty());
        let mut segments = parts.map(Segment::parse).collect::<Parsed<Vec<_>>>()?;
        if let Some(Segment::AnyDepth) = segments.last() {
            segments.push(Segment::parse("*")?);
        }
        walk.visited.clear();
        walk.visit(if pattern.starts_with('/') { "/" } else { "." }, &segments, 0);
    }
    Ok(walk.found)
}

/// Every pattern that the braces stand for.
fn alternatives(pattern: &str) -> Parsed<Vec<String>> {
    let (mut pending, mut done) = (vec![pattern.to_string()], Vec::new());
    while let Some(pattern) = pending.pop() {
        match &first_braces(&pattern)?[..] {
            cuts @ [open, .., close] => pending.extend(cuts.windows(2).map(|cut| {
                [&pattern[..*open], &pattern[cut[0] + 1..cut[1]], &pattern[close + 1..]].concat()
            })),
            _ => done.push(pattern),
        }
        if pending.len() + done.len() > MAX_ALTERNATIVES {
            return Err("the braces stand for more than the limit of 10000 patterns");
        }
    }
    Ok(done)
}

/// Where the first `{`, its own commas and its `}` are.
fn first_braces(pattern: &str) -> Parsed<Vec<usize>> {
    let (mut cuts, mut depth) = (Vec::new(), 0);
    let mut chars = pattern.char_indices();
    while let Some((at, c)) = chars.next() {
        match (c, depth) {
            ('\\', _) => drop(chars.next()),
            ('{', 0) | (',' | '}', 1) => cuts.push(at),
            _ => {}
        }
        depth += i32::from(c == '{') - i32::from(c == '}');
        if c == '}' && depth <= 0 {
            break;
        }
    }
    if depth == 0 { Ok(cuts) } else { Err("its braces do not match") }
}

enum Segment {
    Name(String),
    Wildcard(Vec<Token>),
    AnyDepth,
}

enum Token {
    Star,
    /// One character that is within these ranges, or else outside them all.
    One {
        ranges: Vec<(char, char)>,
        inside: bool,
    },
}

impl Segment {
    fn parse(text: &str) -> Parsed<Self> {
        if text == "**" {
            return Ok(Self::AnyDepth);
        } else if !text.contains(['*', '?', '[', '\\']) {
            return Ok(Self::Name(text.into()));
        }
        let (mut chars, mut tokens) = (text.chars(), Vec::new());
        while let Some(c) = chars.next() {
            tokens.push(match c {
                '*' => Token::Star,
                '?' => Token::One { ranges: Vec::new(), inside: false },
                '[' => class(&mut chars).ok_or("a `[` is empty or never closed")?,
                _ => {
                    let c = unescape(c, &mut chars).ok_or("a backslash escapes nothing")?;
                    Token::One { ranges: vec![(c, c)], inside: true }
                }
            });
        }
        Ok(Self::Wildcard(tokens))
    }
}

fn unescape(c: char, rest: &mut std::str::Chars) -> Option<char> {
    if c == '\\' { rest.next() } else { Some(c) }
}

fn class(chars: &mut std::str::Chars) -> Option<Token> {
    let inside = !chars.as_str().starts_with(['^', '!']);
    if !inside {
        chars.next();
    }
    let mut ranges = Vec::new();
    loop {
        let low = match chars.next()? {
            ']' => return (!ranges.is_empty()).then_some(Token::One { ranges, inside }),
            c => unescape(c, chars)?,
        };
        let is_range = chars.as_str().starts_with('-') && !chars.as_str().starts_with("-]");
        ranges.push((low, if is_range { unescape(chars.nth(1)?, chars)? } else { low }));
    }
}

/// On a mismatch only the latest `*` needs to take one more character.
fn matches(tokens: &[Token], name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    let (mut token, mut at, mut retry) = (0, 0, None);
    while let Some(c) = name.get(at) {
        (token, at) = match (tokens.get(token), retry) {
            (Some(Token::Star), _) => *retry.insert((token + 1, at)),
            (Some(Token::One { ranges, inside }), _)
                if ranges.iter().any(|(low, high)| (low..=high).contains(&c)) == *inside =>
            {
                (token + 1, at + 1)
            }
            (_, Some((token, at))) => *retry.insert((token, at + 1)),
            (_, None) => return false,
        };
    }
    tokens[token..].iter().all(|token| matches!(token, Token::Star))
}

struct Walk<'a> {
    environment: &'a dyn Environment,
    found: Vec<String>,
    /// Paths, each with the number of segments left. Several `**` reach one state in many ways.
    visited: HashSet<(String, usize)>,
}

impl Walk<'_> {
    fn visit(&mut self, path: &str, segments: &[Segment], links: usize) {
        if !self.visited.insert((path.into(), segments.len())) {
            return;
        }
        let entries = || self.environment.list_dir(path).unwrap_or_default();
        match segments {
            [] if matches!(self.environment.file_kind(path), Ok(FileKind::File)) => {
                self.found.push(path.into())
            }
            [] => {}
            [Segment::Name(name), rest @ ..] => self.visit(&format!("{path}/{name}"), rest, links),
            [Segment::Wildcard(tokens), rest @ ..] => {
                for entry in entries().iter().filter(|entry| matches(tokens, &entry.name)) {
                    self.visit(&format!("{path}/{}", entry.name), rest, links);
                }
            }
            [Segment::AnyDepth, rest @ ..] => {
                for entry in entries().iter().filter(|entry| !entry.is_symlink || links < MAX_LINKS) {
                    self.visit(
                        &format!("{path}/{}", entry.name),
                        segments,
                        links + usize::from(entry.is_symlink),
                    );
                }
                self.visit(path, rest, links);
            }
        }
    }
}
