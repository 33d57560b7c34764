//! `dynamic` blocks.

use trueform_syntax::ast::{Block, Body, Expr, ExprKind};
use trueform_syntax::{Diagnostic, quote};
use trueform_value::{Marks, Step, Str, Type, Value};

use super::{Contents, Instance, Shape};
use crate::expr::{Evaluator, elements, is_iterable};
use crate::suggest::suggest_or;

pub(crate) const DYNAMIC: &str = "dynamic";

/// The name under which a dynamic block's content sees the current element.
pub(crate) fn iterator_name(block: &Block) -> Option<&Str> {
    match block.body.attribute("iterator") {
        Some(iterator) => iterator.value.as_keyword(),
        None => block.labels.first().map(|label| &label.text),
    }
}

struct Dynamic<'a> {
    for_each: &'a Expr,
    iterator: &'a Str,
    label: Option<&'a Expr>,
    content: &'a Body,
}

impl<'a> Dynamic<'a> {
    fn read(block: &'a Block, labelled: bool) -> Result<Self, Diagnostic> {
        let body = &block.body;
        let error = |summary: &str, detail: &str, span| Diagnostic::error(summary, detail).at(span);
        let allowed = &["for_each", "iterator", "labels"][..2 + usize::from(labelled)];
        if let Some(other) =
            body.attributes.iter().find(|attribute| !allowed.contains(&&*attribute.name.text))
        {
            let name = &other.name;
            let advice = suggest_or(&name.text, allowed.iter().copied(), "Move it into the content block.");
            let detail = format!("This dynamic block has no argument named {}. {advice}", quote(&name.text));
            return Err(error("Unsupported argument", &detail, name.span));
        }
        if let Some(other) =
            body.blocks.iter().find(|it| &*it.kind.text != "content" || !it.labels.is_empty())
        {
            let detail = "A dynamic block holds only content { ... }, without labels. Move this inside it.";
            return Err(error("Unsupported block type", detail, other.body.span));
        }
        let content = match body.blocks.as_slice() {
            [content] => &content.body,
            [] => return Err(error("Missing dynamic content block", "Add content { ... }.", body.span)),
            [_, extra, ..] => {
                return Err(error("Extraneous dynamic content block", "Keep only one.", extra.body.span));
            }
        };
        let required = |name: &str| {
            let missing =
                || error("Missing required argument", &format!("Add the argument {name}."), body.span);
            body.attribute(name).map(|attribute| &attribute.value).ok_or_else(missing)
        };
        let label = match labelled.then(|| required("labels")).transpose()? {
            None => None,
            Some(Expr { kind: ExprKind::Tuple(labels), .. }) if labels.len() == 1 => labels.first(),
            Some(other) => {
                return Err(error(
                    "Invalid dynamic block labels",
                    "Write one label in brackets.",
                    other.span,
                ));
            }
        };
        let iterator = iterator_name(block).ok_or_else(|| {
            let span = body.attribute("iterator").map_or(body.span, |iterator| iterator.value.span);
            error("Invalid dynamic iterator name", "Write a single name, without quotes.", span)
        })?;
        Ok(Self { for_each: required("for_each")?, iterator, label, content })
    }
}

impl Evaluator<'_> {
    /// An unknown `for_each` generates a single placeholder. As in OpenTofu, a sensitive one marks the
    /// arguments that the content sets, and not those of blocks nested in it.
    pub(super) fn expand_dynamic(&mut self, block: &Block, shape: Shape, found: &mut Vec<Instance>) {
        let dynamic = Dynamic::read(block, shape.labelled).map_err(|error| self.errors.push(error)).ok();
        let Some((collection, dynamic)) = dynamic.and_then(|it| Some((self.for_each(it.for_each)?, it)))
        else {
            // It keeps the error from being followed by one about too few blocks.
            found.push(Instance {
                value: Value::dynamic(),
                key: None,
                placeholder: true,
                span: block.body.span,
            });
            return;
        };
        let (marks, discreet) = (collection.marks(), self.discreet);
        self.discreet |= !marks.is_empty();
        let (mut pace, mut size) = (self.begin_loop(&collection), 0);
        // Returns whether to go on.
        let mut generate = |key: Value, value: Value, contents: Contents| {
            let element =
                Value::object([("key", key), ("value", value)]).marked(marks.without(Marks::SENSITIVE));
            self.bindings.push((dynamic.iterator.clone(), element));
            let key = dynamic.label.and_then(|label| self.label(label, marks));
            let value =
                mark_arguments(self.body(dynamic.content, shape.schema, contents), dynamic.content, marks);
            self.bindings.pop();
            self.spend_on(&value, block.body.span);
            size += value.size();
            found.push(Instance {
                value,
                key,
                placeholder: contents == Contents::Unknown,
                span: block.body.span,
            });
            self.end_turn(&mut pace, size, block.body.span)
        };
        if collection.is_known() {
            elements(&collection).all(|(key, value)| generate(key, value.clone(), shape.contents));
        } else {
            generate(Value::dynamic(), Value::dynamic(), Contents::Unknown);
        }
        self.discreet = discreet;
    }

    fn for_each(&mut self, expr: &Expr) -> Option<Value> {
        let collection = self.eval_cleanly(expr)?;
        if is_iterable(&collection) {
            return Some(collection);
        }
        let found = if collection.is_null() { "null".into() } else { format!("a {}", collection.ty()) };
        let detail = format!("for_each needs a collection, but this is {found}. For no blocks, use [].");
        self.fail("Invalid dynamic for_each value", detail, expr.span);
        None
    }

    fn label(&mut self, expr: &Expr, of_for_each: Marks) -> Option<Str> {
        const SUMMARY: &str = "Invalid dynamic block label";
        let value = self.eval_cleanly(expr)?;
        let value = self.require(&value, &Type::String, SUMMARY, "This label", expr.span)?;
        let label = value.as_str().filter(|_| (value.marks() | of_for_each).is_empty()).map(Str::from);
        if label.is_none() {
            let detail = "A label must be known while planning, and neither sensitive nor ephemeral. Use \
                          another value.";
            self.fail(SUMMARY, detail, expr.span);
        }
        label
    }
}

fn mark_arguments(object: Value, content: &Body, marks: Marks) -> Value {
    if marks.is_empty() {
        return object;
    }
    object.map_children(|step, value| match step {
        Some(Step::Attr(name)) if content.attribute(&name).is_some() => value.clone().marked(marks),
        _ => value.clone(),
    })
}
