//! Colour. Every text must read as well without it.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub colour: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Tone {
    Bold,
    Red,
    Green,
    Yellow,
    Cyan,
    Faint,
}

impl Style {
    pub const PLAIN: Self = Self { colour: false };

    pub fn paint<'t>(self, tone: Tone, text: &'t str) -> Cow<'t, str> {
        let code = match tone {
            _ if !self.colour => return text.into(),
            Tone::Bold => 1,
            Tone::Red => 31,
            Tone::Green => 32,
            Tone::Yellow => 33,
            Tone::Cyan => 36,
            Tone::Faint => 90,
        };
        format!("\x1b[{code}m{text}\x1b[0m").into()
    }
}

/// Text from outside, with control characters spelt out so that it cannot drive the terminal.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| c.is_control() && c != '\n' && c != '\t';
    if !text.contains(is_active) {
        return text.into();
    }
    text.chars().map(|c| if is_active(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// "1 object", "2 objects".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of some names, on one line.
pub(crate) fn listed<'n>(mut names: impl Iterator<Item = &'n str>) -> String {
    let shown = Vec::from_iter(names.by_ref().take(MOST_LISTED)).join(", ");
    match names.count() {
        0 => shown,
        rest => format!("{shown} and {}", counted(rest, "other")),
    }
}

const MOST_LISTED: usize = 8;
