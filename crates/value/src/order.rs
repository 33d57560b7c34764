//! The order of a set's elements, which shows in plans and state.
//!
//! Known values come first, then unknowns, then null. Primitives have their natural order. Anything
//! else sorts by a textual sketch of itself, so `[10]` comes before `[9]`.

use std::collections::HashSet;
use std::fmt::Write;

use crate::{Data, Notation, Number, Str, Value};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Bool(bool),
    Number(Number),
    String(Str),
    Sketch(String),
    Unknown,
    Null,
}

/// Sorts unmarked elements of one type, and drops known duplicates.
pub(crate) fn set_elements(items: Vec<Value>) -> Vec<Value> {
    if items.len() < 2 {
        return items;
    }
    let mut ranked: Vec<_> = items.into_iter().map(|item| (rank(&item), item)).collect();
    ranked.sort_by(|a, b| a.0.0.cmp(&b.0.0));
    let mut elements = Vec::with_capacity(ranked.len());
    for run in ranked.chunk_by(|a, b| a.0.0 == b.0.0) {
        // A sketch keeps only ten digits of a number, so the numbers decide within a run.
        let mut seen = HashSet::new();
        for ((_, numbers), item) in run {
            if run.len() == 1 || !item.is_wholly_known() || seen.insert(numbers) {
                elements.push(item.clone());
            }
        }
    }
    elements
}

/// Whether the two stay in the order in which they were added to a set.
pub(crate) fn ties(a: &Value, b: &Value) -> bool {
    rank(a).0 == rank(b).0
}

fn rank(value: &Value) -> (Rank, Vec<Number>) {
    let mut sketch = Sketch::default();
    let rank = match value.data() {
        Data::Null(_) => Rank::Null,
        Data::Unknown(_) => Rank::Unknown,
        Data::Bool(value) => Rank::Bool(*value),
        Data::Number(number) => Rank::Number(number.clone()),
        Data::String(text) => Rank::String(text.clone()),
        _ => {
            sketch.value(value);
            Rank::Sketch(sketch.text)
        }
    };
    (rank, sketch.numbers)
}

#[derive(Default)]
struct Sketch {
    text: String,
    numbers: Vec<Number>,
}

impl Sketch {
    fn value(&mut self, value: &Value) {
        match value.data() {
            Data::Null(_) => self.text.push('~'),
            Data::Unknown(_) => self.text.push('?'),
            Data::Bool(value) => self.text.push(if *value { 'T' } else { 'F' }),
            Data::Number(number) => {
                self.text.push_str(&number.format(Notation::General, Some(10)));
                self.numbers.push(number.clone());
            }
            Data::String(text) => self.string(text),
            Data::List(seq) | Data::Set(seq) => self.group('[', seq.iter().map(|item| (None, item)), ']'),
            Data::Tuple(seq) => self.group('<', seq.iter().map(|item| (None, item)), '>'),
            Data::Object(dict) => self.group('<', dict.iter().map(|(_, item)| (None, item)), '>'),
            Data::Map(dict) => self.group('{', dict.iter().map(|(key, item)| (Some(key), item)), '}'),
        }
    }

    fn group<'a>(
        &mut self,
        open: char,
        members: impl Iterator<Item = (Option<&'a Str>, &'a Value)>,
        close: char,
    ) {
        self.text.push(open);
        for (key, item) in members {
            if let Some(key) = key {
                self.string(key);
                self.text.push(':');
            }
            self.value(item);
            self.text.push(';');
        }
        self.text.push(close);
    }

    /// As a Go string literal.
    fn string(&mut self, text: &str) {
        self.text.push('"');
        for c in text.chars() {
            // Writing to a string cannot fail.
            let _ = match c {
                '"' | '\\' => write!(self.text, "\\{c}"),
                '\x07'..='\r' => write!(self.text, "\\{}", char::from(b"abtnvfr"[c as usize - 7])),
                _ if c.is_ascii_control() => write!(self.text, "\\x{:02x}", c as u32),
                _ if c.is_ascii() || is_printable(c) => self.text.write_char(c),
                ..='\u{ffff}' => write!(self.text, "\\u{:04x}", c as u32),
                _ => write!(self.text, "\\U{:08x}", c as u32),
            };
        }
        self.text.push('"');
    }
}

/// After a letter, `escape_debug` spares exactly the letters, marks, numbers, punctuation and symbols.
fn is_printable(c: char) -> bool {
    String::from_iter(['a', c]).escape_debug().count() == 2
}
