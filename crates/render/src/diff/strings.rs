//! Strings: in quotes, line by line, or as the JSON that they hold.

use similar::{Algorithm, ChangeTag, capture_diff_slices};
use trueform_value::{Value, json};

use super::{Differ, Pair, Sign};
use crate::Tone;
use crate::style::inert;

/// In quotes, with `${` left as it is: this is a value, not a template.
pub(crate) fn quoted(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            _ if c.is_control() => out += &format!("\\u{:04x}", u32::from(c)),
            _ => out.push(c),
        }
    }
    out + "\""
}

fn as_json(text: &str) -> Option<Value> {
    text.trim_start().starts_with(['{', '[']).then(|| json::decode_implied(text).ok()).flatten()
}

fn lines(text: Option<&String>) -> Vec<&str> {
    text.map(|text| text.strip_suffix('\n').unwrap_or(text).split('\n').collect()).unwrap_or_default()
}

fn is_group(pair: &Pair) -> bool {
    let texts = || pair.sides().filter_map(Value::as_str);
    texts().all(|text| as_json(text).is_some()) || texts().any(|text| text.contains('\n'))
}

impl Differ<'_> {
    /// The remark of a string on one line, which goes after everything else there.
    pub(super) fn trailing(&self, pair: &Pair, forces: &str) -> String {
        if forces.is_empty() || is_group(pair) { String::new() } else { forces.to_owned() }
    }

    pub(super) fn string(&self, pair: &Pair, forces: &str) -> String {
        let raw = [pair.before, pair.after].map(|side| side.and_then(Value::as_str));
        let [before, after] = raw.map(|side| side.map(|text| self.secrets.mask(text)));
        if !is_group(pair) {
            return match (&before, &after, pair.sign()) {
                (Some(before), Some(after), Sign::Change) => {
                    format!("{} {} {}", quoted(before), self.style.paint(Tone::Yellow, "->"), quoted(after))
                }
                _ => quoted(before.or(after).as_deref().unwrap_or_default()),
            };
        }
        match raw.map(|side| side.map(as_json)) {
            [Some(None), _] | [_, Some(None)] => {
                self.heredoc(pair, &lines(before.as_ref()), &lines(after.as_ref()), forces)
            }
            [before, after] => self.json(pair, before.flatten().as_ref(), after.flatten().as_ref(), forces),
        }
    }

    fn json(&self, pair: &Pair, before: Option<&Value>, after: Option<&Value>, forces: &str) -> String {
        let inner = Pair {
            before,
            after,
            path: None,
            block: None,
            depth: pair.depth + 1,
            terse: true,
            forced: false,
            whole: pair.whole,
        };
        let is_respelt = pair.sign() == Sign::Change && inner.sign() == Sign::Same;
        let remark = if is_respelt { format!(" # whitespace changes{forces}") } else { forces.to_owned() };
        let text = self.value(&Pair { whole: inner.whole || is_respelt, ..inner.clone() });
        if !text.contains('\n') {
            return format!("jsonencode({text}){remark}");
        }
        let sign = if inner.sign() == Sign::Change { Sign::Change } else { Sign::Same };
        self.group(pair, ("jsonencode(", ")"), &remark, &self.line(inner.depth, sign, &text))
    }

    fn heredoc(&self, pair: &Pair, before: &[&str], after: &[&str], forces: &str) -> String {
        let operations = capture_diff_slices(Algorithm::Myers, before, after);
        let lines =
            operations.iter().flat_map(|operation| operation.iter_changes(before, after)).map(|change| {
                let sign = match change.tag() {
                    ChangeTag::Delete if pair.sign() == Sign::Change => Sign::Remove,
                    ChangeTag::Insert if pair.sign() == Sign::Change => Sign::Add,
                    _ => Sign::Same,
                };
                self.line(pair.depth + 1, sign, &inert(change.value()))
            });
        self.group(pair, ("<<-EOT", "EOT"), forces, &lines.collect::<String>())
    }
}
