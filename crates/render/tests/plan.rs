//! Plans saved in each format version open whole. That of version 1 reads as `plan.txt` shows.

use serde_json::{Value, json};
use trueform_plan::{FileError, SavedPlan};
use trueform_render::{Style, json, plan};

const SAVED: &str = include_str!("../../plan/fixtures/version-1.json");

#[test]
fn as_text() {
    let saved = SavedPlan::decode(SAVED.as_bytes()).unwrap();
    assert_eq!(plan(&saved.plan, Style::PLAIN), include_str!("plan.txt"));
    assert!(plan(&saved.plan, Style { colour: true }).contains("\x1b[31m# forces replacement"));
    assert!(saved.configuration["."]["main.tf"].contains("trueform_file"));
}

#[test]
fn as_json() {
    let text = json::plan(&SavedPlan::decode(SAVED.as_bytes()).unwrap().plan);
    let shown: Value = serde_json::from_str(&text).unwrap();
    let column = |list: &str, pointer: &str| -> Value {
        shown[list].as_array().unwrap().iter().map(|entry| entry.pointer(pointer).cloned().unwrap()).collect()
    };
    assert_eq!(
        column("resource_changes", "/change/actions"),
        json!([["delete"], ["delete", "create"], ["update"]])
    );
    assert_eq!(column("deferred_changes", "/reason"), json!(["unobserved_prereq", "instance_count_unknown"]));
    assert_eq!(shown["unobserved"]["trueform_file.hole"]["reason"], "read-failed");
    assert_eq!(shown["complete"], false);
    assert!(text.contains(r#""after":24691357802469135781"#));
}

#[test]
fn version_2() {
    let saved = SavedPlan::decode(include_bytes!("../../plan/fixtures/version-2.json")).unwrap();
    assert!(saved.plan.is_strict && saved.plan.unread().count() == 1);
    assert!(plan(&saved.plan, Style::PLAIN).contains("trueform_file.new will be created"));
}

#[test]
fn other_files_are_refused_with_the_cause() {
    let refusal = |text: &str| SavedPlan::decode(text.as_bytes()).unwrap_err();
    assert!(matches!(refusal("PK\x03\x04"), FileError::Foreign));
    assert!(matches!(refusal("{}"), FileError::NotAPlan));
    assert!(matches!(refusal(&SAVED[..SAVED.len() / 2]), FileError::Damaged(_)));
    assert!(matches!(refusal(&SAVED.replacen(r#""version":1"#, r#""version":3"#, 1)), FileError::Later(3)));
}
