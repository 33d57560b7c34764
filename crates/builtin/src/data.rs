//! `terraform_data`: a value with a resource's lifecycle, and nothing outside the state.

use trueform_provider::{Object, Problem, Stamp};
use trueform_schema::Attribute;
use trueform_value::{Refinements, Type, Value};

use crate::provider::{Resource, field, with};

pub struct Data;

impl Resource for Data {
    const NAME: &str = "terraform_data";

    fn attributes() -> Vec<(&'static str, Attribute)> {
        vec![
            ("id", Attribute { computed: true, ..Attribute::new(Type::String) }),
            ("input", Attribute { optional: true, ..Attribute::new(Type::Dynamic) }),
            ("output", Attribute { computed: true, ..Attribute::new(Type::Dynamic) }),
            ("triggers_replace", Attribute { optional: true, ..Attribute::new(Type::Dynamic) }),
        ]
    }

    fn read(&self, current: &Value) -> Result<Option<Object>, Problem> {
        Ok(Some(Object::new(current.clone())))
    }

    fn plan(&self, prior: &Value, proposed: &Value) -> (Value, Option<&'static str>) {
        // As in OpenTofu, even a null that changes its type has changed.
        let changes = |name| {
            let (old, new) = (field(prior, name), field(proposed, name));
            !old.same(&new) || (old.is_null() && old.ty() != new.ty())
        };
        let input = field(proposed, "input");
        if prior.is_null() || changes("triggers_replace") {
            let id = Value::refined(Type::String, Refinements::not_null());
            let output = if input.is_null() { input } else { Value::unknown(input.ty()) };
            (
                with(proposed, &[("id", id), ("output", output)]),
                (!prior.is_null()).then_some("triggers_replace"),
            )
        } else if changes("input") {
            (with(proposed, &[("output", Value::unknown(input.ty()))]), None)
        } else {
            (proposed.clone(), None)
        }
    }

    fn write(&self, _prior: &Value, planned: &Value, _stamp: Option<&Stamp>) -> Result<Value, Problem> {
        let known = |name| planned.get(name).filter(|value| value.is_known()).cloned();
        let id = known("id").unwrap_or_else(|| Value::string(uuid::Uuid::new_v4().to_string()));
        let output = known("output").unwrap_or_else(|| field(planned, "input"));
        Ok(with(planned, &[("id", id), ("output", output)]))
    }

    fn delete(&self, _current: &Value) -> Result<(), Problem> {
        Ok(())
    }

    fn import(&self, empty: &Value, id: &str) -> Value {
        with(empty, &[("id", Value::string(id))])
    }
}
