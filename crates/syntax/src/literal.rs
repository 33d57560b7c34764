//! Values as source text.

use trueform_value::{Data, Str, Value};

use crate::{align, is_identifier, quote};

/// An expression with this value, or `None` if part of it is unknown. Collections become tuples and objects.
pub fn literal(value: &Value) -> Option<String> {
    unaligned(value).map(|text| align(&text))
}

/// One `name = value` line for each entry.
pub fn assignments(entries: &[(Str, Value)]) -> Option<String> {
    lines(entries).map(|text| align(&text))
}

fn lines(entries: &[(Str, Value)]) -> Option<String> {
    let line = |(key, item): &(Str, Value)| {
        // First in an object, a bare `for` would begin a loop.
        let key = if is_identifier(key) && &**key != "for" { key.to_string() } else { quote(key) };
        Some(format!("{key} = {}\n", unaligned(item)?))
    };
    entries.iter().map(line).collect()
}

fn unaligned(value: &Value) -> Option<String> {
    Some(match value.data() {
        Data::Unknown(_) => return None,
        Data::Null(_) => "null".to_owned(),
        Data::Bool(value) => value.to_string(),
        Data::Number(number) => number.to_string(),
        Data::String(text) => quote(text),
        Data::List(items) | Data::Set(items) | Data::Tuple(items) => {
            format!("[{}]", items.iter().map(unaligned).collect::<Option<Vec<_>>>()?.join(", "))
        }
        Data::Map(entries) | Data::Object(entries) if entries.is_empty() => "{}".to_owned(),
        Data::Map(entries) | Data::Object(entries) => format!("{{\n{}}}", lines(entries)?),
    })
}
