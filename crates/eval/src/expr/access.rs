//! Attributes and indexes.

use trueform_syntax::ast::{Access, Expr, Name, TraversalStep};
use trueform_syntax::{Diagnostic, Span, quote};
use trueform_value::convert::convert;
use trueform_value::{Data, Type, Value};

use super::{Evaluator, is_untyped};
use crate::suggest::suggest_or;

/// `try` provokes errors in loops, so a search for similar keys must not grow with the collection.
const MAX_KEYS_TO_SUGGEST_FROM: usize = 128;

/// Applies constant steps to a value.
pub fn traverse(value: Value, steps: &[TraversalStep]) -> Result<Value, Diagnostic> {
    follow(value, steps, false)
}

/// With `discreet`, errors quote nothing from any value.
pub(super) fn follow(value: Value, steps: &[TraversalStep], discreet: bool) -> Result<Value, Diagnostic> {
    steps.iter().try_fold(value, |value, step| take_step(&value, step, discreet))
}

fn take_step(value: &Value, step: &TraversalStep, discreet: bool) -> Result<Value, Diagnostic> {
    match step {
        TraversalStep::Attr(name) => attribute(value, name, discreet),
        TraversalStep::Index(key, span) => index(value, key, *span, discreet),
    }
}

impl Evaluator<'_> {
    pub(super) fn access(&mut self, source: &Expr, steps: &[Access]) -> Value {
        let reported = self.errors.len();
        let source = self.eval(source);
        self.apply_steps(source, steps, reported)
    }

    /// `reported` is the number of errors there were before `value` was evaluated.
    pub(super) fn apply_steps(&mut self, mut value: Value, steps: &[Access], reported: usize) -> Value {
        for step in steps {
            let result = match step {
                Access::Step(step) => take_step(&value, step, self.discreet),
                Access::Index(key) => index(&value, &self.eval(key), key.span, self.discreet),
                Access::Splat(..) if self.errors.len() > reported => Ok(Value::dynamic()),
                Access::Splat(each, span) => Ok(self.splat(&value, each, *span)),
            };
            value = self.recover(result);
        }
        value
    }
}

fn attribute(value: &Value, name: &Name, discreet: bool) -> Result<Value, Diagnostic> {
    let found = match value.data() {
        Data::Unknown(unknown) => match &unknown.ty {
            Type::Dynamic => Some(Value::dynamic()),
            Type::Map(element) => Some(Value::unknown(Type::clone(element))),
            Type::Object(object) => object.get(&name.text).cloned().map(Value::unknown),
            _ => None,
        },
        _ => value.get(&name.text).cloned(),
    };
    match found {
        Some(found) => Ok(found.marked(value.marks())),
        None => Err(no_attribute(value, &name.text, discreet).at(name.span)),
    }
}

fn no_attribute(value: &Value, name: &str, discreet: bool) -> Diagnostic {
    let quoted = quote(name);
    if value.is_null() {
        let detail =
            format!("This is null, so it has no attribute {quoted}. Check for null first, or use try().");
        return Diagnostic::error("Attempt to get attribute from null value", detail);
    }
    let detail = match value.ty() {
        Type::Map(_) => {
            let detail = format!("This map has no key {quoted}. {}", key_advice(value, name, discreet));
            return Diagnostic::error("Missing map element", detail);
        }
        Type::Object(_) => {
            format!("This object has no attribute {quoted}. {}", key_advice(value, name, discreet))
        }
        Type::List(_) | Type::Tuple(_) => format!(
            "This is a sequence, which has no attributes. Pick an element, as in [0].{name}, or take the \
             attribute of each with [*].{name}."
        ),
        Type::Set(_) => {
            format!(
                "This is a set, which has no attributes. Take the attribute of each element with [*].{name}."
            )
        }
        other => format!("This is a {other}, which has no attributes. Remove \".{name}\"."),
    };
    Diagnostic::error("Unsupported attribute", detail)
}

fn key_advice(value: &Value, key: &str, discreet: bool) -> String {
    const ADVICE: &str = "If it may be absent, use lookup() or try().";
    match value.entries() {
        _ if discreet || !value.marks().is_empty() => ADVICE.into(),
        Some(entries) if entries.len() > MAX_KEYS_TO_SUGGEST_FROM => ADVICE.into(),
        Some(entries) => suggest_or(key, entries.iter().map(|(name, _)| &**name), ADVICE),
        None => match value.ty() {
            Type::Object(object) => {
                suggest_or(key, object.attributes().iter().map(|(name, _)| &**name), ADVICE)
            }
            _ => ADVICE.into(),
        },
    }
}

fn index(collection: &Value, key: &Value, span: Span, discreet: bool) -> Result<Value, Diagnostic> {
    if collection.is_null() {
        let detail = "This is null, so it has no elements. Check for null first, or use try().";
        return Err(Diagnostic::error("Attempt to index null value", detail).at(span));
    }
    let discreet = discreet || !(collection.marks() | key.marks()).is_empty();
    let found = match collection.data() {
        _ if key.is_null() => Err("The key is null. Check for null first, or give it a default.".into()),
        _ if is_untyped(collection) || is_untyped(key) => Ok(Value::dynamic()),
        Data::List(_) | Data::Tuple(_) => by_position(collection, key, discreet),
        Data::Map(_) | Data::Object(_) => by_name(collection, key, discreet),
        _ => match collection.ty() {
            Type::List(_) | Type::Tuple(_) => by_position(collection, key, discreet),
            Type::Map(_) | Type::Object(_) => by_name(collection, key, discreet),
            Type::Set(_) => {
                Err("A set's elements have no positions. Use a for expression, one(), or tolist().".into())
            }
            other => Err(format!("This is a {other}, which has no elements. Remove the index.")),
        },
    };
    match found {
        Ok(found) => Ok(found.marked(collection.marks())),
        Err(detail) => Err(Diagnostic::error("Invalid index", detail).at(span)),
    }
}

fn by_position(sequence: &Value, key: &Value, discreet: bool) -> Result<Value, String> {
    let key =
        convert(key, &Type::Number).map_err(|error| format!("Elements are picked by position: {error}."))?;
    let Some(number) = key.as_number() else { return Ok(some_element(sequence)) };
    let position = number.to_usize();
    let (found, length) = match (sequence.items(), sequence.as_unknown().map(|unknown| &unknown.ty)) {
        (Some(items), _) => (position.and_then(|position| items.get(position)).cloned(), items.len()),
        (None, Some(Type::Tuple(types))) => {
            (position.and_then(|position| types.get(position)).cloned().map(Value::unknown), types.len())
        }
        (None, _) => return Ok(some_element(sequence)),
    };
    found.map(|found| found.marked(key.marks())).ok_or_else(|| match length {
        _ if discreet => "No element has this index. Check the length first, or use try().".into(),
        0 => "The collection is empty. Check its length first, or use try().".into(),
        _ if !number.is_integer() => {
            "An index must be a whole number. Round it with floor() or ceil().".into()
        }
        _ => format!("No element has this index. Use one from 0 to {}.", length - 1),
    })
}

fn by_name(mapping: &Value, key: &Value, discreet: bool) -> Result<Value, String> {
    let key =
        convert(key, &Type::String).map_err(|error| format!("Elements are picked by name: {error}."))?;
    let Some(name) = key.as_str().filter(|_| mapping.is_known()) else { return Ok(some_element(mapping)) };
    match (mapping.get(name), mapping.data()) {
        (Some(found), Data::Map(_)) => Ok(found.clone().marked(key.marks())),
        // OpenTofu does not pass the key's marks on to an object's attribute.
        (Some(found), _) => Ok(found.clone()),
        (None, _) => {
            let shown = if discreet { "this key".into() } else { format!("the key {}", quote(name)) };
            Err(format!("No element has {shown}. {}", key_advice(mapping, name, discreet)))
        }
    }
}

/// An element that is not known because the collection or the key is not.
fn some_element(collection: &Value) -> Value {
    Value::unknown(collection.ty().element().cloned().unwrap_or(Type::Dynamic))
}
