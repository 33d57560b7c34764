//! The normalised result of a read.

use std::collections::BTreeMap;

use crate::reading::Verdict;
use crate::{Exports, Metadata, Reading, Reason, State, Unobserved};

/// What a lexicon saw. No name is both present and unobserved, and no note repeats.
///
/// A name that is neither is absent, so the default value **means that everything is absent**. Report a
/// failure with [`Observation::mark_all`]. Serde reads either JSON form and writes the envelope.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Observation {
    pub(crate) resources: BTreeMap<String, Metadata>,
    pub(crate) unobserved: BTreeMap<String, Unobserved>,
    pub(crate) queried: BTreeMap<String, String>,
    pub(crate) notes: Vec<String>,
    pub(crate) stack_exports: BTreeMap<String, Exports>,
}

impl Observation {
    /// The result of a read that failed as a whole: each name, with its type if known, is unobserved.
    pub fn mark_all<'a>(
        entities: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
        reason: Reason,
        detail: Option<&str>,
    ) -> Self {
        let template = Unobserved { detail: detail.map(Into::into), ..Unobserved::new(reason) };
        let entries = entities.into_iter().map(|(name, type_name)| {
            (name.to_owned(), Unobserved { type_name: type_name.map(Into::into), ..template.clone() })
        });
        Self { unobserved: entries.collect(), ..Self::default() }
    }

    /// Sets what is known of `name`, in place of any earlier reading of it.
    pub fn record(&mut self, name: impl Into<String>, declared_type: &str, reading: Reading) {
        let name = name.into();
        self.resources.remove(&name);
        self.unobserved.remove(&name);
        match reading.queried {
            Some(address) => self.queried.insert(name.clone(), address),
            None => self.queried.remove(&name),
        };
        match reading.verdict {
            Verdict::Present(metadata) => drop(self.resources.insert(name, metadata)),
            Verdict::Unobserved(entry) => drop(self.unobserved.insert(name, entry.type_name(declared_type))),
            Verdict::Absent => {}
        }
    }

    /// Adds a remark about the whole read, unless it is there already.
    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Sets all that `stack` exports.
    pub fn export(&mut self, stack: impl Into<String>, exports: Exports) {
        self.stack_exports.insert(stack.into(), exports);
    }

    /// Joins a later part of one lexicon's read to this one; `collect` joins any number.
    ///
    /// Present outranks unobserved, which outranks absent. Between equal ranks the later entry wins. So
    /// does the later address, unless this part supplied the winning state.
    pub fn merge(&mut self, mut later: Self) {
        for (name, address) in std::mem::take(&mut later.queried) {
            if later.state(&name).rank() >= self.state(&name).rank() || !self.queried.contains_key(&name) {
                self.queried.insert(name, address);
            }
        }
        for (name, metadata) in later.resources {
            self.unobserved.remove(&name);
            self.resources.insert(name, metadata);
        }
        self.unobserved
            .extend(later.unobserved.into_iter().filter(|(name, _)| !self.resources.contains_key(name)));
        later.notes.into_iter().for_each(|note| self.note(note));
        self.stack_exports.extend(later.stack_exports);
    }

    /// The state of an entity that was asked about.
    pub fn state(&self, name: &str) -> State<'_> {
        match (self.resources.get(name), self.unobserved.get(name)) {
            (Some(metadata), _) => State::Present(metadata),
            (None, Some(entry)) => State::Unobserved(entry),
            (None, None) => State::Absent,
        }
    }

    /// The address that was asked for `name`: its unobserved entry's, else the one in [`Self::queried`].
    pub fn address(&self, name: &str) -> Option<&str> {
        let own = self.unobserved.get(name).and_then(|entry| entry.queried.as_ref());
        own.or_else(|| self.queried.get(name)).map(String::as_str)
    }

    /// The line that tells why `name` was not observed, if it was not.
    pub fn render(&self, name: &str) -> Option<String> {
        let entry = self.unobserved.get(name)?.clone();
        Some(Unobserved { queried: self.address(name).map(Into::into), ..entry }.render(name))
    }

    /// The present entities.
    pub fn resources(&self) -> &BTreeMap<String, Metadata> {
        &self.resources
    }

    /// The entities that were not observed.
    pub fn unobserved(&self) -> &BTreeMap<String, Unobserved> {
        &self.unobserved
    }

    /// The addresses that were really asked. They influence no state, and are all that absence leaves.
    pub fn queried(&self) -> &BTreeMap<String, String> {
        &self.queried
    }

    /// Remarks about the whole read, in the order first made. The caller prints them.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Exported values, by stack.
    pub fn stack_exports(&self) -> &BTreeMap<String, Exports> {
        &self.stack_exports
    }
}

impl FromIterator<Observation> for Observation {
    fn from_iter<I: IntoIterator<Item = Observation>>(parts: I) -> Self {
        let mut whole = Self::default();
        parts.into_iter().for_each(|part| whole.merge(part));
        whole
    }
}
