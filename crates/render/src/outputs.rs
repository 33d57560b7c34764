//! Values written as expressions, as `output` shows them.

use std::collections::BTreeMap;

use trueform_plan::Secrets;
use trueform_state::Output;
use trueform_syntax::quote;
use trueform_value::{Data, Str, Type, Value};

use crate::style::inert;

/// One `name = value` each. Sensitive values are withheld.
pub fn outputs(outputs: &BTreeMap<Str, Output>, secrets: &Secrets) -> String {
    let shown = |output: &Output| {
        if output.sensitive { "<sensitive>".to_owned() } else { expression(&output.value, secrets, 0) }
    };
    outputs.iter().map(|(name, output)| format!("{name} = {}\n", shown(output))).collect()
}

pub fn value(value: &Value) -> String {
    expression(value, &Secrets::default(), 0)
}

fn expression(value: &Value, secrets: &Secrets, depth: usize) -> String {
    let group = |open: &str, lines: Vec<String>, close: &str| match lines.is_empty() {
        true => format!("{open}{close}"),
        false => {
            let pad = "  ".repeat(depth);
            format!(
                "{open}\n{}{pad}{close}",
                lines.iter().map(|line| format!("{pad}  {line}\n")).collect::<String>()
            )
        }
    };
    let items =
        |items: &[Value]| items.iter().map(|item| expression(item, secrets, depth + 1) + ",").collect();
    let entries = |entries: &[(Str, Value)]| {
        entries
            .iter()
            .map(|(key, item)| {
                format!("{} = {}", quote(&secrets.mask(key)), expression(item, secrets, depth + 1))
            })
            .collect()
    };
    match value.data() {
        _ if value.marks().is_sensitive() || secrets.is_copy(value) => "(sensitive value)".to_owned(),
        _ if value.marks().is_ephemeral() => "(ephemeral value)".to_owned(),
        Data::Unknown(_) => "(known after apply)".to_owned(),
        Data::Null(ty) => null(ty),
        Data::Bool(value) => value.to_string(),
        Data::Number(number) => secrets.mask(&number.to_string()),
        Data::String(text) => match secrets.mask(text) {
            text if text.contains('\n') => heredoc(&text, depth),
            text => crate::diff::quoted(&text),
        },
        Data::Tuple(all) => group("[", items(all), "]"),
        Data::List(all) => group("tolist([", items(all), "])"),
        Data::Set(all) => group("toset([", items(all), "])"),
        Data::Object(all) => group("{", entries(all), "}"),
        Data::Map(all) => group("tomap({", entries(all), "})"),
    }
}

/// As `type()` shows it in the console.
pub fn type_name(ty: &Type) -> String {
    let inner = |ty: &Type| type_name(ty).replace('\n', "\n    ");
    let group = |open: &str, lines: Vec<String>, close: &str| match lines.is_empty() {
        true => format!("{open}{close}"),
        false => format!(
            "{open}\n{}{close}",
            lines.iter().map(|line| format!("    {line},\n")).collect::<String>()
        ),
    };
    let collection = |name: &str, element: &Type| match element {
        Type::Bool | Type::Number | Type::String | Type::Dynamic => format!("{name}({})", inner(element)),
        _ => group(&format!("{name}("), vec![inner(element)], ")"),
    };
    match ty {
        Type::Dynamic => "dynamic".to_owned(),
        Type::Bool | Type::Number | Type::String => ty.to_string(),
        Type::List(element) => collection("list", element),
        Type::Set(element) => collection("set", element),
        Type::Map(element) => collection("map", element),
        Type::Tuple(elements) => group("tuple([", elements.iter().map(inner).collect(), "])"),
        Type::Object(object) => group(
            "object({",
            object.attributes().iter().map(|(name, ty)| format!("{}: {}", inert(name), inner(ty))).collect(),
            "})",
        ),
    }
}

fn null(ty: &Type) -> String {
    match ty {
        Type::Dynamic => "null".to_owned(),
        Type::Bool | Type::Number | Type::String => format!("to{ty}(null)"),
        Type::List(element) => format!("tolist(null) /* of {element} */"),
        Type::Set(element) => format!("toset(null) /* of {element} */"),
        Type::Map(element) => format!("tomap(null) /* of {element} */"),
        Type::Tuple(_) | Type::Object(_) => format!("null /* {ty} */"),
    }
}

fn heredoc(text: &str, depth: usize) -> String {
    let mut marker = "EOT".to_owned();
    while text.split('\n').any(|line| line.trim() == marker) {
        marker.push('_');
    }
    let pad = "  ".repeat(depth);
    let lines: String = inert(text).split('\n').map(|line| format!("{pad}{line}\n")).collect();
    format!("<<{}{marker}\n{lines}{pad}{marker}", if depth == 0 { "" } else { "-" })
}
