//! The answer to one read.

use serde::{Deserialize, Serialize};

use crate::{Metadata, Reason};

/// The state of one entity. There is no fourth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State<'a> {
    /// It may be compared and changed.
    Present(&'a Metadata),
    /// The platform itself said that it is not there.
    Absent,
    /// It is to be shown, and neither created nor deleted.
    Unobserved(&'a Unobserved),
}

impl State<'_> {
    /// Of two states for one name, the higher rank stands.
    pub(crate) fn rank(self) -> u8 {
        match self {
            Self::Absent => 0,
            Self::Unobserved(_) => 1,
            Self::Present(_) => 2,
        }
    }
}

/// Why an entity was not observed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unobserved {
    /// The cause, for programs.
    pub reason: Reason,
    /// The entity's declared type.
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    /// The cause, for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The address that was really asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queried: Option<String>,
    /// A few words to show in place of the reason's, where those would mislead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
}

impl Unobserved {
    /// An entry with only its reason.
    pub fn new(reason: Reason) -> Self {
        Self { reason, type_name: None, detail: None, queried: None, summary: None }
    }

    /// Adds the declared type.
    #[must_use]
    pub fn type_name(self, type_name: impl Into<String>) -> Self {
        Self { type_name: Some(type_name.into()), ..self }
    }

    /// Adds the cause in words.
    #[must_use]
    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    /// Adds the address that was really asked.
    #[must_use]
    pub fn queried(self, address: impl Into<String>) -> Self {
        Self { queried: Some(address.into()), ..self }
    }

    /// Adds the words to show in place of the reason's.
    #[must_use]
    pub fn summary(self, summary: impl Into<String>) -> Self {
        Self { summary: Some(summary.into()), ..self }
    }

    /// One line: `<name> — <summary or reason text> (<detail>) [queried <address>]`.
    pub fn render(&self, name: &str) -> String {
        let mut line = format!("{name} — {}", self.summary.as_deref().unwrap_or(self.reason.text()));
        if let Some(detail) = on_one_line(self.detail.as_deref()) {
            line += &format!(" ({detail})");
        }
        if let Some(address) = on_one_line(self.queried.as_deref()) {
            line += &format!(" [queried {address}]");
        }
        line
    }
}

fn on_one_line(text: Option<&str>) -> Option<String> {
    let lines: Vec<_> = text?.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).collect();
    (!lines.is_empty()).then(|| lines.join(" "))
}

/// What one read answers, with the address that it asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    pub(crate) verdict: Verdict,
    pub(crate) queried: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Present(Metadata),
    Absent,
    Unobserved(Unobserved),
}

impl Reading {
    /// The entity is there.
    pub fn present(metadata: Metadata) -> Self {
        Self { verdict: Verdict::Present(metadata), queried: None }
    }

    /// The platform itself said that the entity is not there. An error that says "not found" is not enough.
    pub fn absent() -> Self {
        Self { verdict: Verdict::Absent, queried: None }
    }

    /// The read could not tell.
    pub fn unobserved(reason: Reason) -> Self {
        Unobserved::new(reason).into()
    }

    /// Adds the cause in words. Only an unobserved reading keeps one.
    #[must_use]
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        if let Verdict::Unobserved(entry) = &mut self.verdict {
            entry.detail = Some(detail.into());
        }
        self
    }

    /// Adds the address that was really asked, with defaults filled in.
    #[must_use]
    pub fn queried(mut self, address: impl Into<String>) -> Self {
        self.queried = Some(address.into());
        if let Verdict::Unobserved(entry) = &mut self.verdict {
            entry.queried.clone_from(&self.queried);
        }
        self
    }

    /// What the read concluded.
    pub fn state(&self) -> State<'_> {
        match &self.verdict {
            Verdict::Present(metadata) => State::Present(metadata),
            Verdict::Absent => State::Absent,
            Verdict::Unobserved(entry) => State::Unobserved(entry),
        }
    }

    /// The address that was really asked.
    pub fn address(&self) -> Option<&str> {
        self.queried.as_deref()
    }
}

impl From<Unobserved> for Reading {
    fn from(entry: Unobserved) -> Self {
        Self { queried: entry.queried.clone(), verdict: Verdict::Unobserved(entry) }
    }
}
