//! Providers and commands quote what they were given. Sensitive values are masked in such text.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, MatchKind};
use trueform_value::{Data, Str, Value};

/// Masking anything shorter would mangle ordinary words.
const SHORTEST: usize = 6;
const MASK: &str = "(sensitive value)";

/// Shared between threads, since providers in this process log from their own.
#[derive(Debug, Default)]
pub struct Secrets(Mutex<Memory>);

#[derive(Debug, Default)]
struct Memory {
    known: HashSet<Str>,
    revealed: BTreeSet<Str>,
    /// Built when it is first needed after a change.
    matcher: Option<Option<AhoCorasick>>,
}

/// Visits each string that is long enough to mask. With `all` false, only those under a mark.
fn strings(value: &Value, all: bool, visit: &mut dyn FnMut(&Str)) {
    if !all && value.deep_marks().is_empty() {
        return;
    }
    let all = all || !value.marks().is_empty();
    match value.data() {
        Data::String(text) if text.chars().nth(SHORTEST - 1).is_some() => visit(text),
        Data::List(items) | Data::Set(items) | Data::Tuple(items) => {
            items.iter().for_each(|item| strings(item, all, visit))
        }
        Data::Map(entries) | Data::Object(entries) => {
            entries.iter().for_each(|(_, item)| strings(item, all, visit))
        }
        _ => {}
    }
}

/// As it is, and as it reads inside quotes: in a message, in JSON, and in the JSON that Go writes.
fn spellings(secret: &str) -> [String; 4] {
    let inner = |quoted: String| quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or(secret).to_owned();
    let json = inner(serde_json::to_string(secret).unwrap_or_default());
    let for_html = json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
    [secret.to_owned(), inner(format!("{secret:?}")), json, for_html]
}

impl Secrets {
    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Remembers the marked strings in `value`.
    pub fn learn(&self, value: &Value) {
        strings(value, false, &mut |text| {
            let mut memory = self.memory();
            if memory.known.insert(text.clone()) {
                memory.matcher = None;
            }
        });
    }

    /// The user has said that these strings may be shown, whatever secret they hold.
    pub fn reveal(&self, value: &Value) {
        strings(value, true, &mut |text| _ = self.memory().revealed.insert(text.clone()));
    }

    pub fn revealed(&self) -> Vec<Str> {
        self.memory().revealed.iter().cloned().collect()
    }

    pub fn mask(&self, text: &str) -> String {
        let Memory { known, revealed, matcher } = &mut *self.memory();
        if known.is_empty() {
            return text.to_owned();
        }
        let build = || {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(known.iter().flat_map(|it| spellings(it)))
                .ok()
        };
        let mut masked = String::new();
        // With more secrets than the matcher can hold, nothing is shown.
        let Some(matcher) = matcher.get_or_insert_with(build) else { return MASK.to_owned() };
        matcher.replace_all_with(text, &mut masked, |_, secret, masked| {
            let is_open = revealed.iter().any(|open| open.contains(secret) && text.contains(&**open));
            masked.push_str(if is_open { secret } else { MASK });
            true
        });
        masked
    }

    /// `value` for display: a string stands in for each marked part, so collections become tuples and objects.
    pub fn redact(&self, value: &Value) -> Value {
        match (value.as_str(), value.items(), value.entries()) {
            _ if !value.marks().is_empty() => Value::string(MASK),
            (Some(text), ..) => Value::string(self.mask(text)),
            (_, Some(items), _) => Value::tuple(items.iter().map(|item| self.redact(item)).collect()),
            (.., Some(entries)) => {
                Value::object(entries.iter().map(|(key, item)| (self.mask(key), self.redact(item))))
            }
            _ => value.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use trueform_value::Marks;

    use super::*;

    fn knowing(texts: &[&str]) -> Secrets {
        let secrets = Secrets::default();
        secrets.learn(
            &Value::tuple(texts.iter().map(|text| Value::string(*text)).collect()).marked(Marks::SENSITIVE),
        );
        secrets
    }

    #[test]
    fn a_secret_is_masked_however_it_is_quoted() {
        let secrets = knowing(&["a\"b<cdef", "short"]);
        for text in [r#"a"b<cdef"#, r#"a\"b<cdef"#, r#"a\"b\u003ccdef"#] {
            assert_eq!(secrets.mask(&format!("[{text}] short")), "[(sensitive value)] short");
        }
    }

    #[test]
    fn only_what_was_revealed_is_shown() {
        let secrets = knowing(&["hunter2"]);
        secrets.reveal(&Value::string("user:hunter2"));
        assert_eq!(secrets.mask("user:hunter2"), "user:hunter2");
        assert_eq!(secrets.mask("password hunter2"), "password (sensitive value)");
    }
}
