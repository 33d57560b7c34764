//! Holes with one cause are shown once, with a count.

use std::collections::BTreeMap;

use trueform_observe::{Observation, Reason, Unobserved};

/// Past this many, holes are told apart by their kind alone.
const MOST_CAUSES: usize = 6;

/// The holes that share a cause, in order. There is at least one.
pub(crate) type Cause<'o> = Vec<(&'o str, &'o Unobserved)>;

pub(crate) fn causes(observation: &Observation) -> Vec<Cause<'_>> {
    let fine = grouped(observation, |hole| wording(hole.detail.as_deref().unwrap_or_default()));
    if fine.len() <= MOST_CAUSES { fine } else { grouped(observation, |_| String::new()) }
}

fn grouped(observation: &Observation, key: impl Fn(&Unobserved) -> String) -> Vec<Cause<'_>> {
    let mut groups = BTreeMap::<(Reason, Option<&str>, String), Cause>::new();
    for (name, hole) in observation.unobserved() {
        groups.entry((hole.reason, hole.summary.as_deref(), key(hole))).or_default().push((name, hole));
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| group[0].0);
    groups
}

/// An error without what differs from object to object: names in quotes or brackets, ids and paths.
fn wording(detail: &str) -> String {
    let unquoted: String = detail.split('"').step_by(2).collect();
    let plain: String = unquoted.split(['(', ')']).step_by(2).collect();
    let is_word = |word: &&str| word.trim_end_matches([':', ',', '.']).chars().all(char::is_alphabetic);
    Vec::from_iter(plain.split_whitespace().filter(is_word)).join(" ")
}
