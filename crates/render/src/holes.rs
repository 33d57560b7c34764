//! What reads and scans found, and the way out of each hole.

use std::collections::BTreeSet;
use std::fmt::Write as _;

use trueform_observe::Observation;
use trueform_plan::Scan;

use crate::advice::{is_managed, way_out};
use crate::causes::causes;
use crate::style::{counted, inert, listed};
use crate::{Command, Style, Tone};

/// Empty if there is no hole.
pub fn holes(observation: &Observation, command: Command, style: Style) -> String {
    if observation.unobserved().is_empty() {
        return String::new();
    }
    let heading = format!("Could not observe {}:", counted(observation.unobserved().len(), "object"));
    let mut out = format!("\n{}\n", style.paint(Tone::Yellow, &heading));
    for cause in causes(observation) {
        let (first, hole) = cause[0];
        let line = observation.render(first).unwrap_or_default();
        let _ = writeln!(out, "\n  {} {}", style.paint(Tone::Yellow, "?"), inert(&line));
        if let [_, others @ ..] = &cause[..]
            && !others.is_empty()
        {
            let names = listed(others.iter().map(|(name, _)| *name));
            let _ = writeln!(out, "    Likewise {} more: {}", others.len(), inert(&names));
        }
        // A flag helps with a managed object, so one of those speaks for the rest.
        let (name, hole) = cause.iter().copied().find(|(name, _)| is_managed(name)).unwrap_or((first, hole));
        let subject = if cause.len() == 1 { argument(name) } else { "ADDRESS".to_owned() };
        let _ = writeln!(out, "    {}", inert(&way_out(name, hole, &subject, command)));
    }
    out + "\nWhat was not observed keeps its record, and is neither created, changed nor destroyed.\n"
}

/// For holes that have been shown already.
pub fn hole_count(observation: &Observation, style: Style) -> String {
    match observation.unobserved().len() {
        0 => String::new(),
        count => {
            let line = format!("Still not observed, as shown above: {}.", counted(count, "object"));
            format!("\n{}\n", style.paint(Tone::Yellow, &line))
        }
    }
}

/// The address as a shell takes it. A deposed object goes by its instance's.
fn argument(name: &str) -> String {
    match name.split(" (deposed").next().unwrap_or(name) {
        address if address.contains('[') => format!("'{}'", address.replace('\'', r"'\''")),
        address => address.to_owned(),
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
        out.push_str("Nothing is declared or recorded.\n");
    }
    out += &holes(observation, Command::Looking, style);
    out.extend(observation.notes().iter().map(|note| format!("\nNote: {note}\n")));
    out
}
