//! Values to compact JSON. Marks are ignored, and unknowns and infinities are errors.

use std::fmt::Write;

use super::types::write_type;
use crate::codec::{conforming, member_type};
use crate::{Data, PathError, Step, Type, Value};

/// Where `ty` is `Dynamic`, writes `{"value":…,"type":…}` so that decoding restores the type.
pub fn encode(value: &Value, ty: &Type) -> Result<String, PathError> {
    let mut out = String::new();
    write_value(&mut out, &*conforming(value, ty)?, Some(ty))?;
    Ok(out)
}

/// Writes the value alone, with no types.
pub fn encode_plain(value: &Value) -> Result<String, PathError> {
    let mut out = String::new();
    write_value(&mut out, value, None)?;
    Ok(out)
}

fn write_value(out: &mut String, value: &Value, ty: Option<&Type>) -> Result<(), PathError> {
    if ty == Some(&Type::Dynamic) && !value.has_type(&Type::Dynamic) {
        out.push_str(r#"{"value":"#);
        write_value(out, value, None)?;
        out.push_str(r#","type":"#);
        write_type(out, &value.ty());
        out.push('}');
        return Ok(());
    }
    match value.data() {
        Data::Null(_) => out.push_str("null"),
        Data::Unknown(_) => return Err(PathError::new("the value is not known yet")),
        Data::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
        Data::Number(number) if number.is_infinite() => {
            return Err(PathError::new("JSON cannot hold infinity"));
        }
        Data::Number(number) => out.push_str(&number.to_string()),
        Data::String(text) => write_string(out, text),
        Data::List(seq) | Data::Set(seq) | Data::Tuple(seq) => {
            out.push('[');
            for (index, item) in seq.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_value(out, item, ty.map(|ty| member_type(ty, index)))
                    .map_err(|error| error.within(Step::Index(index)))?;
            }
            out.push(']');
        }
        Data::Map(dict) | Data::Object(dict) => {
            let step = if dict.element().is_some() { Step::Key } else { Step::Attr };
            out.push('{');
            for (index, (key, item)) in dict.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_string(out, key);
                out.push(':');
                write_value(out, item, ty.map(|ty| member_type(ty, index)))
                    .map_err(|error| error.within(step(key.clone())))?;
            }
            out.push('}');
        }
    }
    Ok(())
}

/// Appends a quoted string. As the peers do, it also escapes what is special in HTML and JavaScript.
pub fn write_string(out: &mut String, text: &str) {
    out.reserve(text.len() + 2);
    out.push('"');
    let is_special = |byte: u8| matches!(byte, ..b' ' | b'"' | b'\\' | b'<' | b'>' | b'&' | 0x80..);
    let (plain, rest) = text.split_at(text.bytes().position(is_special).unwrap_or(text.len()));
    out.push_str(plain);
    for c in rest.chars() {
        match c {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\x08' => out.push_str("\\b"),
            '\x0c' => out.push_str("\\f"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                // Writing to a string cannot fail.
                let _ = write!(out, "\\u{:04x}", c as u32);
            }
            _ => out.push(c),
        }
    }
    out.push('"');
}
