//! What a step's inputs may refer to.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::Fields;

/// The output that holds a stack's named values.
const NAMED: &str = "outputs";
const PUBLISHED: [&str; 4] = [NAMED, "uri", "digest", "key"];

pub struct Wiring<'w> {
    /// The outputs of the component's own finished phases, by name.
    pub phases: &'w BTreeMap<String, Fields>,
    /// What each component that has succeeded publishes.
    pub components: &'w BTreeMap<String, Fields>,
}

/// The later wins, name by name, so that two stacks in one phase both keep their named outputs.
pub fn merge(earlier: &mut Fields, later: &Fields) {
    for (name, value) in later {
        match (earlier.get_mut(name), value) {
            (Some(Value::Object(known)), Value::Object(new)) if name == NAMED => known.extend(new.clone()),
            _ => drop(earlier.insert(name.clone(), value.clone())),
        }
    }
}

/// The part of a component's merged outputs that other components may refer to.
pub fn published(mut outputs: Fields) -> Fields {
    outputs.retain(|name, _| PUBLISHED.contains(&&**name));
    outputs
}
