//! JSON text to a tree. Unlike `serde_json`, it keeps each number's text and forgives lone surrogates.

use std::borrow::Cow;

use crate::PathError;
use crate::codec::{MAX_ENCODED_DEPTH, too_deep};

pub(super) enum Node<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    String(Cow<'a, str>),
    Array(Vec<Node<'a>>),
    Object(Vec<(Cow<'a, str>, Node<'a>)>),
}

pub(super) fn parse(text: &str) -> Result<Node<'_>, PathError> {
    parse_until(text, &[])
}

/// After the value comes the end of the text, or one of `stops` and then anything.
pub(super) fn parse_until<'a>(text: &'a str, stops: &[char]) -> Result<Node<'a>, PathError> {
    let mut parser = Parser { text, at: 0 };
    let node = parser.node(0)?;
    parser.skip_space();
    if parser.at == text.len() || text[parser.at..].starts_with(stops) {
        Ok(node)
    } else {
        Err(parser.expected("the end"))
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> PathError {
        PathError::new(format!("invalid JSON: expected {what} at byte {}", self.at))
    }

    fn eat(&mut self, word: &str) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(word.as_bytes());
        self.at += if found { word.len() } else { 0 };
        found
    }

    fn take_while(&mut self, accept: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.text.as_bytes()[start..].iter().take_while(|byte| accept(**byte)).count();
        &self.text[start..self.at]
    }

    fn skip_space(&mut self) {
        self.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
    }

    fn token(&mut self, word: &str) -> bool {
        self.skip_space();
        self.eat(word)
    }

    fn node(&mut self, depth: usize) -> Result<Node<'a>, PathError> {
        if depth > MAX_ENCODED_DEPTH {
            Err(too_deep())
        } else if self.token("\"") {
            self.string().map(Node::String)
        } else if self.eat("{") {
            self.members("}", |parser| parser.entry(depth + 1)).map(Node::Object)
        } else if self.eat("[") {
            self.members("]", |parser| parser.node(depth + 1)).map(Node::Array)
        } else if self.eat("null") {
            Ok(Node::Null)
        } else if self.eat("true") {
            Ok(Node::Bool(true))
        } else if self.eat("false") {
            Ok(Node::Bool(false))
        } else {
            self.number().map(Node::Number)
        }
    }

    fn members<T>(
        &mut self,
        close: &str,
        member: impl Fn(&mut Self) -> Result<T, PathError>,
    ) -> Result<Vec<T>, PathError> {
        let mut members = Vec::new();
        while !self.token(close) {
            if !members.is_empty() && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            members.push(member(self)?);
        }
        Ok(members)
    }

    fn entry(&mut self, depth: usize) -> Result<(Cow<'a, str>, Node<'a>), PathError> {
        let key = if self.token("\"") { self.string()? } else { return Err(self.expected("a key")) };
        if self.token(":") { Ok((key, self.node(depth)?)) } else { Err(self.expected("`:`")) }
    }

    fn digits(&mut self, what: &str) -> Result<(), PathError> {
        if self.take_while(|byte| byte.is_ascii_digit()).is_empty() {
            Err(self.expected(what))
        } else {
            Ok(())
        }
    }

    fn number(&mut self) -> Result<&'a str, PathError> {
        let start = self.at;
        self.eat("-");
        if !self.eat("0") {
            self.digits("a value")?;
        }
        if self.eat(".") {
            self.digits("a digit")?;
        }
        if self.eat("e") || self.eat("E") {
            let _ = self.eat("+") || self.eat("-");
            self.digits("a digit")?;
        }
        Ok(&self.text[start..self.at])
    }

    /// The rest of a string, after its opening quote.
    fn string(&mut self) -> Result<Cow<'a, str>, PathError> {
        let is_plain = |byte| byte >= b' ' && byte != b'"' && byte != b'\\';
        let mut text = Cow::Borrowed(self.take_while(is_plain));
        while self.eat("\\") {
            let text = text.to_mut();
            text.push(self.escape().ok_or_else(|| self.expected("an escape sequence"))?);
            text.push_str(self.take_while(is_plain));
        }
        if self.eat("\"") { Ok(text) } else { Err(self.expected("a closing quote")) }
    }

    fn escape(&mut self) -> Option<char> {
        if !self.eat("u") {
            let letter = self.text.as_bytes().get(self.at)?;
            let index = br#""\/bfnrt"#.iter().position(|known| known == letter)?;
            self.at += 1;
            return Some(b"\"\\/\x08\x0c\n\r\t"[index].into());
        }
        let first = self.code_unit()?;
        if let Some(c) = char::from_u32(first.into()) {
            return Some(c);
        }
        let after_first = self.at;
        let second = if self.eat("\\u") { self.code_unit() } else { None };
        let pair = second.and_then(|second| char::decode_utf16([first, second]).next()?.ok());
        if pair.is_none() {
            self.at = after_first;
        }
        Some(pair.unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn code_unit(&mut self) -> Option<u16> {
        let digits = self.text.get(self.at..self.at + 4).filter(|digits| !digits.starts_with('+'))?;
        let unit = u16::from_str_radix(digits, 16).ok()?;
        self.at += 4;
        Some(unit)
    }
}
