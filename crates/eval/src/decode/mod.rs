//! A body and a provider's schema to a value of the schema's type.

mod dynamic;
mod locate;

use std::borrow::Cow;
use std::collections::BTreeMap;

pub(crate) use dynamic::{DYNAMIC, iterator_name};
pub use locate::span_of_path;
use trueform_schema::{self as schema, NestedBlock, Nesting};
use trueform_syntax::ast::{Attribute, Block, Body, Name};
use trueform_syntax::{Diagnostics, Span, quote};
use trueform_value::convert::convert;
use trueform_value::{ObjectType, Str, Type, Value};

use crate::expr::Evaluator;
use crate::suggest::suggest_or;
use crate::{Memo, Scope};

/// Evaluates the body of a resource or provider, whose meta-arguments must already be removed.
/// Arguments that it does not set are null.
pub fn decode_body(body: &Body, schema: &schema::Block, scope: &dyn Scope) -> Result<Value, Diagnostics> {
    Evaluator::run(Some(scope), None, |evaluator| evaluator.body(body, schema, Contents::Evaluated))
}

impl Memo {
    /// Like [`decode_body`].
    pub fn decode_body(
        &self,
        body: &Body,
        schema: &schema::Block,
        scope: &dyn Scope,
    ) -> Result<Value, Diagnostics> {
        Evaluator::run(Some(scope), Some(self), |evaluator| evaluator.body(body, schema, Contents::Evaluated))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    Evaluated,
    /// Under an unknown `for_each`: the shape is checked, and every argument that is set is unknown.
    Unknown,
}

/// A written block, or one that a dynamic block generates.
struct Instance {
    value: Value,
    /// The label of a block in a map.
    key: Option<Str>,
    /// Whether it stands for an unknown number of blocks.
    placeholder: bool,
    span: Span,
}

/// What the blocks of one type look like.
#[derive(Clone, Copy)]
struct Shape<'a> {
    schema: &'a schema::Block,
    labelled: bool,
    contents: Contents,
}

impl Evaluator<'_> {
    fn body(&mut self, body: &Body, schema: &schema::Block, contents: Contents) -> Value {
        let mut entries: Vec<(Str, Value)> =
            Vec::with_capacity(schema.attributes.len() + schema.blocks.len());
        entries.extend(schema.attributes.iter().map(|(name, it)| (name.clone(), Value::null(it.ty.clone()))));
        let mut blocks: Vec<Cow<Block>> = Vec::new();
        for attribute in &body.attributes {
            let name = &attribute.name.text;
            let position = entries.binary_search_by(|(key, _)| key.cmp(name));
            match (position, schema.attributes.get(name), schema.blocks.get(name)) {
                (Ok(position), Some(declared), _) => {
                    entries[position].1 = self.argument(attribute, declared, contents)
                }
                (_, _, Some(nested)) if attribute.may_be_blocks => {
                    match attribute.as_blocks(usize::from(nested.nesting == Nesting::Map)) {
                        Ok(read) => blocks.extend(read.into_iter().map(Cow::Owned)),
                        Err(errors) => self.errors.extend(errors),
                    }
                }
                _ => self.unsupported_argument(&attribute.name, schema),
            }
        }
        blocks.extend(body.blocks.iter().map(Cow::Borrowed));
        let has_converted = matches!(blocks.first(), Some(Cow::Owned(_)));
        if has_converted {
            blocks.sort_by_key(|block| block.kind.span);
        }

        let mut instances = self
            .forgetting(has_converted, |evaluator| evaluator.instances_by_type(&blocks, schema, contents));
        for ((name, declared), (_, value)) in schema.attributes.iter().zip(&mut entries) {
            match instances.remove(&**name).filter(|found| !found.is_empty()) {
                Some(found) => *value = self.blocks_as_argument(name, &declared.ty, found, body),
                None if declared.required && value.is_null() && body.attribute(name).is_none() => {
                    let detail = format!("Add the argument {}, which this block must have.", quote(name));
                    self.fail("Missing required argument", detail, body.span);
                }
                None => {}
            }
        }
        for (name, nested) in &schema.blocks {
            let found = instances.remove(&**name).unwrap_or_default();
            entries.push((name.clone(), self.nest(name, nested, found, body.span)));
        }
        Value::object(entries)
    }

    fn argument(&mut self, attribute: &Attribute, declared: &schema::Attribute, contents: Contents) -> Value {
        let stand_in = || Value::unknown(declared.ty.clone());
        if contents == Contents::Unknown {
            return stand_in();
        }
        self.errors.extend(attribute.check_as_argument().err().unwrap_or_default());
        let Some(value) = self.eval_cleanly(&attribute.value) else { return stand_in() };
        let name = &attribute.name;
        if declared.computed && !declared.optional && !declared.required && !value.is_null() {
            let detail = format!("Only the provider can set {}. Remove this argument.", quote(&name.text));
            self.fail("Value for unconfigurable attribute", detail, name.span);
            return stand_in();
        }
        convert(&value, &accepted_type(declared)).unwrap_or_else(|error| {
            // The path holds map keys, which may be secret.
            let secret = self.discreet || !value.deep_marks().is_empty();
            let problem = if secret { error.message } else { error.to_string() };
            let detail = format!("The value of {} is not suitable: {problem}.", quote(&name.text));
            self.fail("Incorrect attribute value type", detail, attribute.value.span);
            stand_in()
        })
    }

    fn unsupported_argument(&mut self, name: &Name, schema: &schema::Block) {
        let advice = if schema.blocks.contains_key(&name.text) {
            format!("It is a block: write {} {{ ... }}, without \"=\".", name.text)
        } else {
            suggest_or(&name.text, names(schema), "Remove it, or check the provider's version.")
        };
        let detail = format!("There is no argument named {} here. {advice}", quote(&name.text));
        self.fail("Unsupported argument", detail, name.span);
    }

    fn unsupported_block(&mut self, kind: &Name, schema: &schema::Block) {
        let advice = if schema.attributes.contains_key(&kind.text) {
            format!("It is an argument: write {} = ..., with \"=\".", kind.text)
        } else {
            suggest_or(&kind.text, names(schema), "Remove it, or check the provider's version.")
        };
        let detail = format!("There is no block type named {} here. {advice}", quote(&kind.text));
        self.fail("Unsupported block type", detail, kind.span);
    }

    /// Decodes the blocks and expands the dynamic ones, keeping the written order within each type.
    fn instances_by_type<'b>(
        &mut self,
        blocks: &'b [Cow<Block>],
        schema: &schema::Block,
        contents: Contents,
    ) -> BTreeMap<&'b str, Vec<Instance>> {
        let mut instances = BTreeMap::<&str, Vec<Instance>>::new();
        let mut implied = BTreeMap::new();
        for block in blocks {
            let is_dynamic = &*block.kind.text == DYNAMIC;
            if is_dynamic && !self.has_labels(block, true) {
                continue;
            }
            let kind = if is_dynamic { &block.labels[0] } else { &block.kind };
            let shape = if let Some(nested) = schema.blocks.get(&kind.text) {
                Shape { schema: &nested.block, labelled: nested.nesting == Nesting::Map, contents }
            } else if let Some(object) = schema.attributes.get(&kind.text).and_then(element_as_block) {
                let schema = implied.entry(&kind.text).or_insert_with(|| implied_schema(object));
                Shape { schema, labelled: false, contents }
            } else {
                self.unsupported_block(kind, schema);
                continue;
            };
            let found = instances.entry(&kind.text).or_default();
            if is_dynamic {
                self.expand_dynamic(block, shape, found);
            } else if self.has_labels(block, shape.labelled) {
                let key = block.labels.first().map(|label| label.text.clone());
                let value = self.body(&block.body, shape.schema, contents);
                found.push(Instance {
                    value,
                    key,
                    placeholder: contents == Contents::Unknown,
                    span: block.body.span,
                });
            }
        }
        instances
    }

    /// Checks that the block has one label, or none.
    fn has_labels(&mut self, block: &Block, one: bool) -> bool {
        let kind = &block.kind.text;
        if let Some(extra) = block.labels.get(usize::from(one)) {
            let detail = format!(
                "A {kind} block takes {}. Remove this one.",
                if one { "one label" } else { "no labels" }
            );
            self.fail("Extraneous label", detail, extra.span);
        } else if one && block.labels.is_empty() {
            self.fail(
                "Missing label",
                format!("Give this block a label: {kind} \"NAME\" {{ ... }}."),
                block.kind.span,
            );
        }
        block.labels.len() == usize::from(one)
    }

    fn blocks_as_argument(&mut self, name: &str, ty: &Type, found: Vec<Instance>, body: &Body) -> Value {
        if let Some(attribute) = body.attribute(name) {
            let detail =
                format!("{} is written both as an argument and as blocks. Use one form.", quote(name));
            return self.fail("Unsupported argument", detail, attribute.name.span);
        }
        let objects = Value::tuple(found.into_iter().map(|instance| instance.value).collect());
        self.collect(name, &objects, ty, body.span)
    }

    /// The value of all the blocks of one type.
    fn nest(&mut self, name: &str, nested: &NestedBlock, mut found: Vec<Instance>, parent: Span) -> Value {
        let object = &nested.block.ty;
        let counted = matches!(nested.nesting, Nesting::List | Nesting::Set | Nesting::Map);
        if counted && found.iter().any(|instance| instance.placeholder) {
            return Value::unknown(nested.ty());
        }
        self.check_count(name, nested, &found, parent);
        let all_fit = !object.has_dynamic() && self.errors.is_empty();
        let values = |found: Vec<Instance>| found.into_iter().map(|instance| instance.value).collect();
        match nested.nesting {
            Nesting::Single => found.pop().map_or_else(|| Value::null(object.clone()), |only| only.value),
            Nesting::Group => found.pop().map_or_else(|| empty_value(&nested.block), |only| only.value),
            Nesting::List if all_fit => Value::list(object.clone(), values(found)),
            Nesting::List => Value::tuple(values(found)),
            Nesting::Set if all_fit => Value::set(object.clone(), values(found)),
            Nesting::Set => self.collect(name, &Value::tuple(values(found)), &nested.ty(), parent),
            Nesting::Map if all_fit => Value::map(object.clone(), self.by_label(name, found)),
            Nesting::Map => Value::object(self.by_label(name, found)),
        }
    }

    fn check_count(&mut self, name: &str, nested: &NestedBlock, found: &[Instance], parent: Span) {
        let (least, most) = match nested.nesting {
            Nesting::Single => (nested.min_items.min(1), 1),
            Nesting::Group => (0, 1),
            Nesting::List | Nesting::Set => (nested.min_items, nested.max_items),
            Nesting::Map => (0, 0),
        };
        if (found.len() as u64) < least {
            let detail =
                format!("This block needs at least {least}, and has {}. Add {name} {{ ... }}.", found.len());
            self.fail(&format!("Insufficient {name} blocks"), detail, parent);
        } else if let Some(extra) = found.get(most as usize).filter(|_| most > 0) {
            let detail = format!("The limit is {most}, and there are {}. Remove or merge some.", found.len());
            self.fail(&format!("Too many {name} blocks"), detail, extra.span);
        }
    }

    fn collect(&mut self, name: &str, objects: &Value, ty: &Type, span: Span) -> Value {
        if !self.errors.is_empty() {
            return Value::unknown(ty.clone());
        }
        convert(objects, ty).unwrap_or_else(|_| {
            let detail =
                "These blocks form one collection, so give each argument the same type in all of them.";
            self.fail(&format!("Inconsistent argument types in {name} blocks"), detail, span)
        })
    }

    fn by_label(&mut self, name: &str, found: Vec<Instance>) -> BTreeMap<Str, Value> {
        let mut labelled = BTreeMap::new();
        for Instance { value, key, span, .. } in found {
            if labelled.insert(key.unwrap_or_default(), value).is_some() {
                self.fail(
                    &format!("Duplicate {name} block"),
                    "Another one has this label. Make them differ.",
                    span,
                );
            }
        }
        labelled
    }
}

fn names(schema: &schema::Block) -> impl Iterator<Item = &str> {
    schema.attributes.keys().chain(schema.blocks.keys()).map(|name| &**name)
}

/// The attribute's type, in which the members of nested objects are optional unless they are required.
fn accepted_type(declared: &schema::Attribute) -> Cow<'_, Type> {
    let Some(nested) = &declared.nested else { return Cow::Borrowed(&declared.ty) };
    let members = &nested.block.attributes;
    let types = members.iter().map(|(name, member)| (name.clone(), accepted_type(member).into_owned()));
    let optional = members.iter().filter(|(_, member)| !member.required).map(|(name, _)| name.clone());
    Cow::Owned(nested.nesting.of(Type::object_with_optional(types, optional.collect())))
}

/// A plain list or set of objects may also be written as blocks, as older providers document it.
fn element_as_block(declared: &schema::Attribute) -> Option<&ObjectType> {
    match (&declared.ty, declared.ty.element()) {
        (Type::List(_) | Type::Set(_), Some(Type::Object(object))) if declared.nested.is_none() => {
            Some(object)
        }
        _ => None,
    }
}

fn implied_schema(object: &ObjectType) -> schema::Block {
    let optional = |ty: &Type| schema::Attribute { optional: true, ..schema::Attribute::new(ty.clone()) };
    let attributes = object.attributes().iter().map(|(name, ty)| (name.clone(), optional(ty)));
    schema::Block::new(attributes.collect(), BTreeMap::new())
}

/// The value of a block with nothing in it.
fn empty_value(schema: &schema::Block) -> Value {
    let attributes = schema.attributes.iter().map(|(name, it)| (name.clone(), Value::null(it.ty.clone())));
    let blocks = schema.blocks.iter().map(|(name, nested)| {
        let object = nested.block.ty.clone();
        let value = match nested.nesting {
            Nesting::Single => Value::null(object),
            Nesting::Group => empty_value(&nested.block),
            Nesting::List if object.has_dynamic() => Value::tuple(Vec::new()),
            Nesting::List => Value::list(object, Vec::new()),
            Nesting::Set => Value::set(object, Vec::new()),
            Nesting::Map if object.has_dynamic() => Value::object::<Str>([]),
            Nesting::Map => Value::map::<Str>(object, []),
        };
        (name.clone(), value)
    });
    Value::object(attributes.chain(blocks))
}
