//! What reads and scans found, and the way out of each hole.

use std::collections::BTreeSet;
use std::fmt::Write as _;

use trueform_observe::{Observation, Reason};
use trueform_plan::Scan;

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
            "Check which target the provider leads to, and that it can be reached. To accept a new target, give -rebind."
        }
        Reason::UnsupportedKind => {
            "Look for the object yourself. If it is there, import it; if not, give -accept-absent=ADDRESS."
        }
        Reason::Filtered => {
            "To manage an object that exists, give -adopt or -adopt=ADDRESS. Otherwise choose another name."
        }
        Reason::ReadFailed => {
            "Remove the cause shown above, then run again. If the object is gone, give -accept-absent=ADDRESS."
        }
    }
}

/// What a scan found, and what it could not tell.
pub fn orphans(scan: &Scan, style: Style) -> String {
    let mut out = match scan.orphans.len() {
        0 => "\nNo orphan was found.\n".to_owned(),
        count => {
            format!("\n{}\n\n", style.paint(Tone::Bold, &format!("Found {}:", counted(count, "orphan"))))
        }
    };
    for orphan in &scan.orphans {
        let evidence = if orphan.is_stamped {
            format!("stamped as {}", orphan.id)
        } else {
            "known by its tags".to_owned()
        };
        let skipped = orphan.skip_reason.map(|reason| format!("; skipped: {reason}")).unwrap_or_default();
        let name = if orphan.is_stamped { &orphan.name } else { &orphan.id };
        let _ = writeln!(
            out,
            "  {} {} {name:?} ({}{skipped})",
            style.paint(Tone::Red, "-"),
            orphan.type_name,
            inert(&evidence)
        );
    }
    if !scan.unscanned.is_empty() {
        let _ = writeln!(out, "\n{}\n", style.paint(Tone::Yellow, "These types could not be scanned:"));
        out.extend(
            scan.unscanned
                .iter()
                .map(|(name, cause)| format!("  ? {name} ({})\n", inert(cause).replace('\n', " "))),
        );
    }
    out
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
