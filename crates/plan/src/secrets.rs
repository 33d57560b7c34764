//! Providers and commands quote what they were given. Sensitive values are masked in such text.

use std::cell::RefCell;
use std::collections::HashSet;

use trueform_value::{Data, Str, Value};

/// Masking anything shorter would mangle ordinary words.
const SHORTEST: usize = 6;
const MASK: &str = "(sensitive value)";

#[derive(Clone, Default)]
pub struct Secrets(RefCell<HashSet<Str>>);

impl Secrets {
    /// Remembers the marked strings in `value`.
    pub fn learn(&self, value: &Value) {
        self.collect(value, false);
    }

    fn collect(&self, value: &Value, inside_marked: bool) {
        if !inside_marked && value.deep_marks().is_empty() {
            return;
        }
        let marked = inside_marked || !value.marks().is_empty();
        match value.data() {
            Data::String(text) if text.chars().count() >= SHORTEST => {
                drop(self.0.borrow_mut().insert(text.clone()))
            }
            Data::List(items) | Data::Set(items) | Data::Tuple(items) => {
                items.iter().for_each(|item| self.collect(item, marked));
            }
            Data::Map(entries) | Data::Object(entries) => {
                entries.iter().for_each(|(_, item)| self.collect(item, marked))
            }
            _ => {}
        }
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

    pub fn mask(&self, text: &str) -> String {
        // Messages often quote a value, which escapes some of its characters.
        let spellings =
            |secret: &Str| [secret.to_string(), format!("{secret:?}").trim_matches('"').to_owned()];
        let mut found: Vec<String> =
            self.0.borrow().iter().flat_map(spellings).filter(|it| text.contains(it)).collect();
        // The longest first, since one secret may hold another.
        found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        found.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }
}
