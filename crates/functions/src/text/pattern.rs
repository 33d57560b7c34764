//! Regular expressions in Go's syntax, rewritten for the `regex` crate.
//!
//! Every literal is written out as an escape, so nothing that only the crate treats as special survives.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::{Regex, RegexBuilder};

const MAX_REPEAT: usize = 1000;
const MAX_CACHED: usize = 512;
const MAX_COMPILED_BYTES: usize = 64 << 20;

pub(super) struct Pattern {
    pub regex: Regex,
    /// One for each capture group. They are kept apart because Go allows more names than the crate.
    pub names: Vec<Option<String>>,
}

/// The reason never quotes the pattern.
type Parsed<T> = Result<T, &'static str>;

pub(super) fn compile(source: &str) -> Parsed<Arc<Pattern>> {
    static CACHE: LazyLock<Mutex<HashMap<String, Arc<Pattern>>>> = LazyLock::new(Mutex::default);
    let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(pattern) = cache().get(source) {
        return Ok(pattern.clone());
    }
    let mut rewriter = Rewriter { rest: source, out: String::new(), names: Vec::new(), last: Last::Nothing };
    while let Some(c) = rewriter.next() {
        rewriter.element(c)?;
    }
    let regex =
        RegexBuilder::new(&rewriter.out).size_limit(MAX_COMPILED_BYTES).build().map_err(
            |error| match error {
                regex::Error::CompiledTooBig(_) => "it is too large",
                _ => "it has an unmatched parenthesis, a backward range or an unknown class",
            },
        )?;
    let pattern = Arc::new(Pattern { regex, names: rewriter.names });
    let mut cache = cache();
    if cache.len() == MAX_CACHED {
        cache.clear();
    }
    cache.insert(source.into(), pattern.clone());
    Ok(pattern)
}

#[derive(Clone, Copy, PartialEq)]
enum Last {
    Nothing,
    Operand,
    Repetition,
}

struct Rewriter<'a> {
    rest: &'a str,
    out: String,
    names: Vec<Option<String>>,
    last: Last,
}

impl<'a> Rewriter<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, bytes: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(bytes)?;
        self.rest = rest;
        Some(taken)
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (inside, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(inside)
    }

    fn emit(&mut self, text: &str, last: Last) {
        self.out.push_str(text);
        self.last = last;
    }

    fn literal(&mut self, c: char) {
        self.emit(&format!("\\x{{{:x}}}", c as u32), Last::Operand);
    }

    fn element(&mut self, c: char) -> Parsed<()> {
        match c {
            '(' => self.group()?,
            '[' => self.class()?,
            '\\' => self.escape()?,
            '|' => self.emit("|", Last::Nothing),
            ')' | '.' | '^' | '$' => self.emit(&c.to_string(), Last::Operand),
            '*' | '+' | '?' => self.repeat(&c.to_string())?,
            '{' if let Some(counts) = self.counts()? => self.repeat(&format!("{{{counts}}}"))?,
            _ => self.literal(c),
        }
        Ok(())
    }

    fn repeat(&mut self, operator: &str) -> Parsed<()> {
        if self.last != Last::Operand {
            return Err("a repetition must follow something that can repeat");
        }
        self.emit(operator, Last::Repetition);
        if self.eat("?") {
            self.out.push('?');
        }
        Ok(())
    }

    /// The inside of `{n}`, `{n,}` or `{n,m}`. Any other brace is a literal.
    fn counts(&mut self) -> Parsed<Option<&'a str>> {
        let inside =
            &self.rest[..self.rest.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b',').count()];
        let counts = match inside.split_once(',') {
            Some((least, "")) => [least, least],
            Some((least, most)) => [least, most],
            None => [inside, inside],
        };
        let is_count =
            |count: &&str| *count == "0" || (count.starts_with(|c| c > '0') && !count.contains(','));
        if !counts.iter().all(is_count) || !self.rest[inside.len()..].starts_with('}') {
            return Ok(None);
        }
        if counts.iter().any(|count| count.parse().unwrap_or(usize::MAX) > MAX_REPEAT) {
            return Err("a repetition count may be at most 1000");
        }
        Ok(self.until("}"))
    }

    fn group(&mut self) -> Parsed<()> {
        if self.eat("?P<") || self.eat("?<") {
            let is_name =
                |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let name = self
                .until(">")
                .filter(is_name)
                .ok_or("a group's name is invalid; look-behind is not supported")?;
            self.names.push(Some(name.into()));
        } else if self.eat("?") {
            return self.flags();
        } else {
            self.names.push(None);
        }
        self.emit("(", Last::Nothing);
        Ok(())
    }

    fn flags(&mut self) -> Parsed<()> {
        let written = &self.rest[..self.rest.bytes().take_while(|byte| b"imsU-".contains(byte)).count()];
        self.rest = &self.rest[written.len()..];
        let (on, off) = written.split_once('-').unwrap_or((written, ""));
        let end =
            self.next().filter(|end| ":)".contains(*end) && !off.contains('-') && !written.ends_with('-'));
        let end = end.ok_or("`(?` must start flags or a named group; look-ahead is not supported")?;
        let on: String = "imsU".chars().filter(|flag| on.contains(*flag) && !off.contains(*flag)).collect();
        let off: String = "imsU".chars().filter(|flag| off.contains(*flag)).collect();
        if end == ':' || !written.is_empty() {
            self.emit(&format!("(?{on}{}{off}{end}", if off.is_empty() { "" } else { "-" }), Last::Nothing);
        }
        Ok(())
    }

    fn escape(&mut self) -> Parsed<()> {
        const ANCHORS: [(&str, &str); 4] =
            [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)")];
        if self.eat("Q") {
            let quoted = self.until("\\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            quoted.chars().for_each(|c| self.literal(c));
        } else if let Some((_, anchor)) = ANCHORS.iter().find(|(letter, _)| self.eat(letter)) {
            self.emit(anchor, Last::Operand);
        } else if let Some(class) = self.named_class("")? {
            self.emit(&class, Last::Operand);
        } else {
            let c = self.escaped_char()?;
            self.literal(c);
        }
        Ok(())
    }

    /// A class such as `\d` or `\p{Greek}`, if `lead` and then its letter come next.
    fn named_class(&mut self, lead: &str) -> Parsed<Option<String>> {
        let after = self.rest.strip_prefix(lead).unwrap_or_default();
        let Some(letter) = after.chars().next().filter(|letter| "dDsSwWpP".contains(*letter)) else {
            return Ok(None);
        };
        self.rest = &after[1..];
        let mut negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".into(),
            's' => r"\t\n\f\r ".into(),
            'w' => "0-9A-Za-z_".into(),
            _ => {
                let is_braced = self.eat("{");
                negated ^= is_braced && self.eat("^");
                let name =
                    if is_braced { self.until("}").map(String::from) } else { self.next().map(String::from) };
                let name = name
                    .filter(|name| !name.contains(['=', ':']))
                    .ok_or("a Unicode class's name is invalid")?;
                format!("\\p{{{name}}}")
            }
        };
        Ok(Some(format!("[{}{members}]", if negated { "^" } else { "" })))
    }

    fn escaped_char(&mut self) -> Parsed<char> {
        let octal_digits = self.rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        let code = |digits: Option<&str>, base| {
            char::from_u32(u32::from_str_radix(digits.filter(|digits| !digits.starts_with('+'))?, base).ok()?)
        };
        let c = match octal_digits {
            2.. => code(self.take(octal_digits), 8),
            _ if self.eat("x{") => code(self.until("}"), 16),
            _ if self.eat("x") => code(self.take(2), 16),
            _ => self.next().and_then(|c| match "0aftnrv".find(c) {
                Some(index) => Some(b"\0\x07\x0c\t\n\r\x0b"[index].into()),
                None => (c.is_ascii() && !c.is_ascii_alphanumeric()).then_some(c),
            }),
        };
        c.ok_or("it has an unknown escape; back-references are not supported")
    }

    fn class(&mut self) -> Parsed<()> {
        const POSIX: &str =
            "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        let open = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(open);
        loop {
            if self.rest.starts_with("[:") && self.rest[2..].contains(":]") {
                self.eat("[:");
                let is_known = |name: &&str| {
                    POSIX.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name))
                };
                let name = self.until(":]").filter(is_known).ok_or("it has an unknown `[:class:]`")?;
                self.out.extend(["[:", name, ":]"]);
            } else if let Some(class) = self.named_class("\\")? {
                self.out.push_str(&class);
            } else {
                self.class_char()?;
                if !self.rest.starts_with("-]") && self.eat("-") {
                    self.out.push('-');
                    self.class_char()?;
                }
            }
            if self.eat("]") {
                self.emit("]", Last::Operand);
                return Ok(());
            }
        }
    }

    fn class_char(&mut self) -> Parsed<()> {
        let c =
            if self.eat("\\") { self.escaped_char()? } else { self.next().ok_or("a `[` is never closed")? };
        self.literal(c);
        Ok(())
    }
}
