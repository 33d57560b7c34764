//! Evaluates a file of expressions with both engines, as the outputs of as few runs as possible.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Mismatches;
use super::facts::{Facts, differences, flatten};
use super::side::{Failure, Side};
use crate::support::Engine;

/// Each expression is in a file named after its line, so an error says which one it is about.
static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\bline(\d+)\.tf").unwrap());

/// A line's number and its text.
type Line<'a> = (usize, &'a str);

pub fn check(path: &Path) -> Mismatches {
    let text = fs::read_to_string(path).unwrap();
    let lines =
        (1..).zip(text.split('\n')).filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('#'));
    let lines = Vec::from_iter(lines);
    let files = path.with_file_name("files");

    let expected = evaluate(Engine::OpenTofu, &lines, &files);
    // Apart, so that our report of the errors cannot hide a value.
    let (invalid, valid): (Vec<Line>, Vec<Line>) =
        lines.iter().partition(|(number, _)| expected[number] == error());
    let mut actual = evaluate(Engine::Trueform, &valid, &files);
    actual.extend(evaluate(Engine::Trueform, &invalid, &files));

    let mismatches = lines.iter().filter_map(|(number, text)| {
        let found = differences("  result", &expected[number], &actual[number]);
        (!found.is_empty())
            .then(|| format!("line {number}: {text}\n{}", found[..found.len().min(4)].join("\n")))
    });
    mismatches.collect()
}

fn error() -> Facts {
    [("failure".into(), "an error".into())].into()
}

/// After a failure, goes on without the lines that were blamed, or else with each half.
fn evaluate(engine: Engine, lines: &[Line], files: &Path) -> BTreeMap<usize, Facts> {
    if lines.is_empty() {
        return BTreeMap::new();
    }
    let failure = match outputs(engine, lines, files) {
        Ok(outputs) => {
            return lines
                .iter()
                .map(|(number, _)| (*number, flatten(&outputs[format!("line{number}")])))
                .collect();
        }
        Err(failure) => failure,
    };
    let is_error = failure.0.status.code() == Some(1);
    if let [(number, _)] = lines {
        let crash = || [("failure".into(), format!("a crash ({})", failure.0.status))].into();
        return [(*number, if is_error { error() } else { crash() })].into();
    }
    let named: BTreeSet<usize> =
        FILE_NAME.captures_iter(&failure.0.stderr).map(|found| found[1].parse().unwrap()).collect();
    let (blamed, rest): (Vec<Line>, Vec<Line>) =
        lines.iter().partition(|(number, _)| is_error && named.contains(number));
    let (first, second) = rest.split_at(if blamed.is_empty() { rest.len() / 2 } else { 0 });
    let errors = blamed.iter().map(|(number, _)| (*number, error()));
    errors.chain(evaluate(engine, first, files)).chain(evaluate(engine, second, files)).collect()
}

fn outputs(engine: Engine, lines: &[Line], files: &Path) -> Result<Value, Failure> {
    let side = Side::new(engine);
    if files.is_dir() {
        side.project.copy_in(files, "files", &[]);
    }
    for (number, text) in lines {
        // The brackets keep a null, and its type.
        let output = format!("output \"line{number}\" {{\n  sensitive = true\n  value = [{text}]\n}}\n");
        side.project.write(&format!("line{number}.tf"), &output);
    }
    side.run("apply -auto-approve", &[])?;
    side.json("output -json")
}
