//! A set of texts that can be found within another. Adding one costs only its length, however many there are.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

/// Masking anything shorter would mangle ordinary words.
pub(super) const SHORTEST: usize = 6;

#[derive(Debug, Default)]
pub(super) struct Texts {
    all: HashSet<Box<str>>,
    /// The lengths of the texts that begin alike.
    lengths: HashMap<[u8; SHORTEST], BTreeSet<usize>>,
}

impl Texts {
    pub fn add(&mut self, text: &str) {
        if let (Some(start), Some(_)) = (text.as_bytes().first_chunk(), text.chars().nth(SHORTEST - 1))
            && !self.contains(text)
        {
            self.all.insert(text.into());
            self.lengths.entry(*start).or_default().insert(text.len());
        }
    }

    pub fn contains(&self, text: &str) -> bool {
        self.all.contains(text)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Where they are in `text`, in order. Those that overlap count as one.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::<Range<usize>>::new();
        for (at, start) in text.as_bytes().array_windows().enumerate().take_while(|_| !self.is_empty()) {
            let covered = found.last().map_or(0, |last| last.end);
            let ends = self.lengths.get(start).into_iter().flatten().rev().map(|length| at + length);
            let end = ends
                .take_while(|end| *end > covered)
                .find(|end| text.get(at..*end).is_some_and(|it| self.contains(it)));
            match (end, found.last_mut()) {
                (Some(end), Some(last)) if at < last.end => last.end = end,
                (Some(end), _) => found.push(at..end),
                (None, _) => {}
            }
        }
        found
    }
}
