//! Semantic versions.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

/// `MAJOR.MINOR.PATCH[-PRERELEASE][+BUILD]`. Numbers that are left out are 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Version {
    pub numbers: [u64; 3],
    pub prerelease: String,
    pub build: String,
}

impl Version {
    pub fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self { numbers: [major, minor, patch], ..Self::default() }
    }

    /// Also tells how many numbers were written.
    pub(crate) fn parse_counting(text: &str) -> Option<(Self, usize)> {
        let (text, build) = split_label(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (text, prerelease) = split_label(text, '-')?;
        let mut numbers = [0; 3];
        for (position, digits) in text.split('.').enumerate() {
            *numbers.get_mut(position)? = digits.parse().ok()?;
        }
        Some((Self { numbers, prerelease, build }, text.split('.').count()))
    }

    /// What follows the numbers.
    pub(crate) fn labels(&self) -> String {
        let signed =
            |sign: &str, label: &str| if label.is_empty() { String::new() } else { format!("{sign}{label}") };
        signed("-", &self.prerelease) + &signed("+", &self.build)
    }

    /// The order that constraints use, in which the build does not count.
    pub(crate) fn precedence(&self, other: &Self) -> Ordering {
        fn identifiers(label: &str) -> impl Iterator<Item = Result<u64, &str>> {
            label.split('.').map(|identifier| identifier.parse().map_err(|_| identifier))
        }
        (self.numbers, self.prerelease.is_empty())
            .cmp(&(other.numbers, other.prerelease.is_empty()))
            .then_with(|| identifiers(&self.prerelease).cmp(identifiers(&other.prerelease)))
    }
}

fn split_label(text: &str, separator: char) -> Option<(&str, String)> {
    let Some((rest, label)) = text.split_once(separator) else { return Some((text, String::new())) };
    let is_identifier =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    label.split('.').all(is_identifier).then(|| (rest, label.into()))
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.precedence(other)
            .then_with(|| (&self.prerelease, &self.build).cmp(&(&other.prerelease, &other.build)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = Self::parse_counting(text).map(|(version, _)| version);
        parsed.ok_or_else(|| format!("{text:?} is not a version such as 1.2.3"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(f, "{major}.{minor}.{patch}{}", self.labels())
    }
}
