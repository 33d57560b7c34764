//! What was not observed, and the way out of each.

use std::collections::BTreeSet;
use std::fmt::Write as _;

use trueform_observe::{Observation, Reason};

use crate::style::{counted, inert};
use crate::{Style, Tone};

/// Empty if there is no hole.
pub fn holes(observation: &Observation, style: Style) -> String {
    let unobserved = observation.unobserved();
    if unobserved.is_empty() {
        return String::new();
    }
    let heading = format!("Could not observe {}:", counted(unobserved.len(), "object"));
    let mut out = format!("\n{}\n\n", style.paint(Tone::Yellow, &heading));
    for line in unobserved.keys().filter_map(|name| observation.render(name)) {
        let _ = writeln!(out, "  {} {}", style.paint(Tone::Yellow, "?"), inert(&line));
    }
    out.push_str(
        "\nWhat was not observed keeps its record, and is neither created, changed nor destroyed.\n",
    );
    for advice in unobserved.values().map(|entry| way_out(entry.reason)).collect::<BTreeSet<_>>() {
        let _ = writeln!(out, "{advice}");
    }
    out
}

fn way_out(reason: Reason) -> &'static str {
    match reason {
        Reason::NoCredentials => "Give the provider credentials that may read it, then run again.",
        Reason::NoBinding => {
            "Check that the provider is configured, and that its target can be reached, then run again."
        }
        Reason::UnsupportedKind => "Install a version of the provider that has the type, then run again.",
        Reason::ReadFailed | Reason::Filtered => "Remove the cause shown above, then run again.",
    }
}

/// One row per object that was asked about, then the holes' details, then the notes.
pub fn observation(observation: &Observation, style: Style) -> String {
    let names: BTreeSet<&String> = observation
        .queried()
        .keys()
        .chain(observation.resources().keys())
        .chain(observation.unobserved().keys())
        .collect();
    let mut out = String::new();
    for name in &names {
        let verdict = match observation.state(name) {
            trueform_observe::State::Present(_) => style.paint(Tone::Green, "present     "),
            trueform_observe::State::Absent => style.paint(Tone::Red, "absent      "),
            trueform_observe::State::Unobserved(_) => style.paint(Tone::Yellow, "not observed"),
        };
        let place =
            observation.address(name).map(|place| format!(" [queried {}]", inert(place))).unwrap_or_default();
        let _ = writeln!(out, "{verdict}  {name}{}", style.paint(Tone::Faint, &place));
    }
    if names.is_empty() {
        out.push_str("The state records nothing to observe.\n");
    }
    out += &holes(observation, style);
    out.extend(observation.notes().iter().map(|note| format!("\nNote: {note}\n")));
    out
}
