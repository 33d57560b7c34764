//! CSV as in RFC 4180. Stray quotes are errors, where CSV crates forgive them.

use std::collections::HashSet;

use trueform_value::{Str, Type, Value, normalize};

/// A list with an object for each row, whose attributes the first row names.
pub(super) fn decode(text: &str) -> Result<Value, String> {
    let text = text.replace("\r\n", "\n");
    let mut rest = text.strip_suffix('\r').unwrap_or(&text);
    let header = record(&mut rest)
        .map_err(|reason| format!("in the header, {reason}"))?
        .ok_or("the header row is missing")?;
    let header: Vec<Str> = header.into_iter().map(|name| normalize(name.into())).collect();
    if header.iter().collect::<HashSet<_>>().len() < header.len() {
        return Err("two columns have the same name".into());
    }
    let mut rows = Vec::new();
    while let Some(fields) =
        record(&mut rest).map_err(|reason| format!("in row {}, {reason}", rows.len() + 1))?
    {
        if fields.len() != header.len() {
            return Err(format!(
                "row {} has {} fields, but the header has {}",
                rows.len() + 1,
                fields.len(),
                header.len()
            ));
        }
        rows.push(Value::object(header.iter().cloned().zip(fields.into_iter().map(Value::string))));
    }
    Ok(Value::list(Type::object(header.into_iter().map(|name| (name, Type::String))), rows))
}

fn record(rest: &mut &str) -> Result<Option<Vec<String>>, &'static str> {
    *rest = rest.trim_start_matches('\n');
    if rest.is_empty() {
        return Ok(None);
    }
    let mut fields = vec![field(rest)?];
    while let Some(after) = rest.strip_prefix(',') {
        *rest = after;
        fields.push(field(rest)?);
    }
    if rest.is_empty() || rest.starts_with('\n') { Ok(Some(fields)) } else { Err("a quote is out of place") }
}

fn field(rest: &mut &str) -> Result<String, &'static str> {
    if !rest.starts_with('"') {
        let (field, after) = rest.split_at(rest.find([',', '\n', '"']).unwrap_or(rest.len()));
        *rest = after;
        return Ok(field.into());
    }
    // A doubled quote looks like two quoted parts in a row.
    let mut parts = Vec::new();
    while let Some(quoted) = rest.strip_prefix('"') {
        let (part, after) = quoted.split_once('"').ok_or("a quote is never closed")?;
        parts.push(part);
        *rest = after;
    }
    Ok(parts.join("\""))
}
