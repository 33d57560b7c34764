//! The type that a YAML scalar has: YAML 1.2's numbers, with YAML 1.1's booleans and timestamps.

use trueform_value::convert::convert;
use trueform_value::{Number, Type, Value};
use trueform_yaml::ScalarStyle;

use super::TAG_PREFIX;
use crate::encoding::from_base64;
use crate::time::{Dialect, Moment};

pub(super) fn resolve(text: &str, tag: Option<&str>, style: ScalarStyle) -> Result<Value, &'static str> {
    let tag = tag.map(|tag| tag.strip_prefix(TAG_PREFIX).unwrap_or("unsupported"));
    let timestamp = || Moment::parse(text, Dialect::Yaml).map(|moment| Value::string(moment.to_string()));
    let resolved = match tag {
        Some("str") => Some(Value::string(text)),
        Some("binary") => from_base64(text).map(|_| Value::string(text)),
        Some(tag) if !matches!(tag, "bool" | "int" | "float" | "null" | "timestamp") => {
            return Err("the tag is not supported");
        }
        _ if matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted) => {
            Some(Value::string(text))
        }
        None if style != ScalarStyle::Plain => {
            convert(&resolve(text, None, ScalarStyle::Plain)?, &Type::String).ok()
        }
        _ if let Some(value) = keyword(text) => Some(value),
        None if matches!(text, ".nan" | ".NaN" | ".NAN") => return Err("NaN is not supported"),
        _ if is_number(text) => number(text),
        None => timestamp().or(Some(Value::string(text))),
        Some("int" | "float") => number(&text.replace('_', "")),
        Some("timestamp") => timestamp(),
        Some("null") => Some(Value::null(Type::Dynamic)),
        Some(_) => None,
    };
    resolved.ok_or("the scalar is not valid for its type")
}

fn keyword(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::null(Type::Dynamic),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Value::bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Value::bool(false)
        }
        _ if matches!(text.strip_prefix(['-', '+']).unwrap_or(text), ".inf" | ".Inf" | ".INF") => {
            Value::number(Number::infinity(text.starts_with('-')))
        }
        _ => return None,
    })
}

fn is_number(text: &str) -> bool {
    let has_digits = |prefix, base| {
        text.strip_prefix(prefix)
            .is_some_and(|rest| !rest.is_empty() && rest.chars().all(|c| c.is_digit(base)))
    };
    let is_decimal =
        text.bytes().all(|byte| b"0123456789+-.eE".contains(&byte)) && text.parse::<f64>().is_ok();
    is_decimal || has_digits("0x", 16) || has_digits("0o", 8)
}

fn number(text: &str) -> Option<Value> {
    let in_base =
        |(prefix, base)| u64::from_str_radix(text.strip_prefix(prefix)?, base).ok().map(Number::from);
    Number::parse(text)
        .or_else(|| [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(in_base))
        .map(Value::number)
}
