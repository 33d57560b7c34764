//! The peers' machine-readable formats. Sensitive values are in them, flagged as such.

mod plan;
mod state;
mod values;

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use trueform_state::Output;
use trueform_syntax::{Diagnostic, Sources, Span};
use trueform_value::Str;

pub use plan::plan;
pub use state::state;

/// For types whose keys are all text, which cannot fail to serialise.
fn text(document: &impl serde::Serialize) -> String {
    serde_json::to_string(document).unwrap_or_default() + "\n"
}

/// As `output -json` prints them.
pub fn outputs(outputs: &BTreeMap<Str, Output>) -> String {
    serde_json::to_string_pretty(&state::recorded_outputs(outputs)).unwrap_or_default() + "\n"
}

/// As `validate -json` prints it.
pub fn validation(diagnostics: &[Diagnostic], sources: &Sources) -> String {
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    let entry = |diagnostic: &Diagnostic| {
        let severity = if diagnostic.is_error() { "error" } else { "warning" };
        let mut entry =
            json!({ "severity": severity, "summary": diagnostic.summary, "detail": diagnostic.detail });
        if let Some(range) = diagnostic.span.and_then(|span| range(span, sources)) {
            entry["range"] = range;
        }
        entry
    };
    text(&json!({
        "format_version": "1.0",
        "valid": errors == 0,
        "error_count": errors,
        "warning_count": diagnostics.len() - errors,
        "diagnostics": diagnostics.iter().map(entry).collect::<Vec<_>>(),
    }))
}

fn range(span: Span, sources: &Sources) -> Option<Json> {
    let source = sources.get(span.file)?;
    let position = |byte: u32| {
        let before = source.text.get(..byte as usize)?;
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        Some(json!({ "line": before.matches('\n').count() + 1, "column": column, "byte": byte }))
    };
    Some(json!({ "filename": source.name, "start": position(span.start)?, "end": position(span.end)? }))
}
