//! Functions over strings.

pub(crate) mod format;
mod pattern;
pub(crate) mod regex;
pub(crate) mod strings;
mod verb;

use unicode_segmentation::UnicodeSegmentation;

/// What the language counts as characters: the grapheme clusters of Unicode 15.0.
pub(crate) fn characters(text: &str) -> impl Iterator<Item = &str> {
    text.graphemes(true).flat_map(|mut cluster| {
        std::iter::from_fn(move || {
            let (first, rest) = cluster.split_at(conjunct_joint(cluster).unwrap_or(cluster.len()));
            cluster = rest;
            Some(first).filter(|first| !first.is_empty())
        })
    })
}

/// Later versions of Unicode join Indic consonants across a virama. This finds the first such joint.
fn conjunct_joint(cluster: &str) -> Option<usize> {
    let are_apart = |a: char, b: char| String::from_iter([a, b]).graphemes(true).count() == 2;
    let is_indic_letter =
        |c| matches!(c, '\u{900}'..='\u{109f}' | '\u{1780}'..='\u{1bff}') && are_apart('a', c);
    let mut pairs = cluster.chars().zip(cluster.char_indices().skip(1));
    pairs.find(|(before, (_, c))| is_indic_letter(*c) && are_apart(*before, 'a')).map(|(_, (at, _))| at)
}
