//! The decision, from all the evidence. The first row that applies decides.

use std::collections::BTreeSet;
use std::fmt;

use crate::{BUNDLE, Binding, Current, Identity, Standing};

#[derive(Clone, Copy, Debug)]
pub struct Evidence<'a> {
    /// The default one where none is recorded.
    pub recorded: &'a Binding,
    /// What the repository says that it must be.
    pub expected: &'a Identity,
    pub current: &'a Current,
    /// Whether any recorded object lies in a region, which makes the recorded region part of the identity.
    pub is_regional: bool,
    pub reads: Reads,
}

/// How the recorded objects read in the current target. Each is counted once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    /// Present, with the recorded id that its server assigned. No other target could have it.
    pub identified: usize,
    /// Present by a name, which another target may have too.
    pub present: usize,
    pub missing: usize,
    /// Not read, or the read failed.
    pub unread: usize,
    /// Not found, and it need not exist: its create was interrupted, or is only planned.
    pub intended: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Confirmed,
    /// "Missing" is a hole there, and nothing is changed or forgotten.
    InDoubt(Doubt),
    /// Every object is a hole.
    Wrong(Mismatch),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub was: String,
    pub now: String,
    /// `was` is what the repository expects, rather than what is recorded.
    pub is_expected: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Its identity should be `was`, and cannot be read.
    Unidentified {
        was: String,
        is_expected: bool,
        cause: Option<String>,
    },
    /// Its address has changed, and not all of its objects were found there.
    Moved(Vec<Difference>),
    AllMissing(usize),
}

/// One part of an address. `None` where it is not set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub part: String,
    pub was: Option<String>,
    pub now: Option<String>,
}

pub fn decide(evidence: &Evidence) -> Verdict {
    let Evidence { recorded, expected, current, reads, .. } = *evidence;
    if let Some(mismatch) = evidence.mismatch() {
        return Verdict::Wrong(mismatch);
    }
    let wanted = expected.name.as_ref().or(recorded.identity.name.as_ref());
    if (wanted.is_some() && wanted == current.binding.identity.name.as_ref()) || reads.identified > 0 {
        return Verdict::Confirmed;
    }
    if let Some(doubt) = evidence.unidentified() {
        return Verdict::InDoubt(doubt);
    }
    if reads == Reads::default() {
        return Verdict::Confirmed;
    }
    let differences = differences(recorded, &current.binding);
    if !differences.is_empty() && reads.missing + reads.unread + reads.intended > 0 {
        return Verdict::InDoubt(Doubt::Moved(differences));
    }
    // A read that failed does not speak for the target.
    if reads.missing >= 2 && reads.present == 0 && recorded.standing != Standing::New {
        return Verdict::InDoubt(Doubt::AllMissing(reads.missing));
    }
    Verdict::Confirmed
}

impl Evidence<'_> {
    /// Whether reading `count` of the unread objects could change the verdict.
    pub fn turns_on(&self, count: usize) -> bool {
        let rest = Reads { unread: self.reads.unread.saturating_sub(count), ..self.reads };
        let best = Reads { identified: rest.identified + count, ..rest };
        let worst = Reads { missing: rest.missing + count, ..rest };
        let is_confirmed = |reads| decide(&Self { reads, ..*self }) == Verdict::Confirmed;
        is_confirmed(best) != is_confirmed(worst)
    }

    /// How the address has changed, as a clause, if neither an identity nor a server's id vouches for the new one.
    pub fn unproven_move(&self) -> Option<String> {
        let is_proven = self.current.binding.identity.name.is_some() || self.reads.identified > 0;
        let differences = differences(self.recorded, &self.current.binding);
        (!is_proven && !differences.is_empty()).then(|| clauses(&differences))
    }

    fn mismatch(&self) -> Option<Mismatch> {
        let (recorded, now) = (&self.recorded.identity, &self.current.binding.identity);
        let has_been_moved = self.recorded.standing == Standing::Inherited && self.reads.identified > 0;
        let compare = |label: &str, was: &Option<String>, now: &Option<String>, is_expected| {
            let (was, now) = was.as_ref().zip(now.as_ref()).filter(|(was, now)| was != now)?;
            Some(Mismatch { was: format!("{label}{was}"), now: format!("{label}{now}"), is_expected })
        };
        compare("", &self.expected.name, &now.name, true)
            .or_else(|| compare("region ", &self.expected.region, &now.region, true))
            .or_else(|| compare("", &recorded.name, &now.name, false).filter(|_| !has_been_moved))
            .or_else(|| compare("region ", &recorded.region, &now.region, false).filter(|_| self.is_regional))
    }

    fn unidentified(&self) -> Option<Doubt> {
        let Current { binding: now, failure } = self.current;
        let doubt = |was: String, is_expected| Doubt::Unidentified {
            was,
            is_expected,
            cause: failure.as_ref().map(|failure| failure.cause.clone()),
        };
        if let (Some(region), None) = (&self.expected.region, &now.identity.region) {
            return Some(doubt(format!("region {region}"), true));
        }
        let was = self.expected.name.as_ref().or(self.recorded.identity.name.as_ref())?;
        // The CA vouches for the recorded cluster, which need not be the expected one.
        let is_vouched_for = failure.as_ref().is_some_and(|failure| failure.is_forbidden)
            && !self.recorded.authorities.is_disjoint(&now.authorities)
            && self.recorded.identity.name.as_ref() == Some(was);
        (!is_vouched_for).then(|| doubt(was.clone(), self.expected.name.is_some()))
    }
}

/// What is not known on either side does not differ.
fn differences(recorded: &Binding, now: &Binding) -> Vec<Difference> {
    let mut found = Vec::new();
    if let (Some(was), Some(now)) = (&recorded.address, &now.address) {
        for part in BTreeSet::from_iter(was.keys().chain(now.keys())) {
            let (was, now) = (was.get(part), now.get(part));
            if was != now && was != Some(&None) && now != Some(&None) {
                let (was, now) = (was.cloned().flatten(), now.cloned().flatten());
                found.push(Difference { part: part.clone(), was, now });
            }
        }
    }
    // Two clusters can take turns at one address. One more certificate is no other cluster.
    let first_key =
        |binding: &Binding| binding.authorities.iter().find(|it| !it.starts_with(BUNDLE)).cloned();
    if let (Some(was), Some(key)) = (first_key(recorded), first_key(now))
        && recorded.authorities.is_disjoint(&now.authorities)
    {
        found.push(Difference { part: "CA".to_owned(), was: Some(was), now: Some(key) });
    }
    found
}

/// A clause about the target: `this is account 2, but account 1 is recorded`.
impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "this is {}, but {} is {}", self.now, self.was, source(self.is_expected))
    }
}

fn clauses(differences: &[Difference]) -> String {
    let shown = |value: &Option<String>| value.clone().unwrap_or_else(|| "not set".to_owned());
    let clause = |Difference { part, was, now }: &Difference| {
        format!("{part} is {}, but was {}", shown(now), shown(was))
    };
    Vec::from_iter(differences.iter().map(clause)).join("; ")
}

fn source(is_expected: bool) -> &'static str {
    if is_expected { "expected" } else { "recorded" }
}

/// A clause about the target.
impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unidentified { was, is_expected, cause } => {
                write!(f, "{was} is {}, but the target's identity cannot be read", source(*is_expected))?;
                cause.iter().try_for_each(|cause| write!(f, ": {cause}"))
            }
            Self::Moved(differences) => {
                write!(f, "{}, and no object shows that it is the same target", clauses(differences))
            }
            Self::AllMissing(count) => {
                write!(f, "{count} recorded objects read as missing, and none as present")
            }
        }
    }
}
