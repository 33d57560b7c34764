//! The values that stand for "no blocks".

use trueform_value::{Step, Str, Type, Value};

use crate::parts::map_objects;
use crate::{Block, NestedBlock, Nesting};

impl Block {
    /// The value of a body with nothing in it: null attributes, and no blocks.
    pub fn empty_value(&self) -> Value {
        self.uniform(Value::null, NestedBlock::empty_value)
    }

    fn uniform(&self, attribute: fn(Type) -> Value, blocks: fn(&NestedBlock) -> Value) -> Value {
        let own = self.attributes.iter().map(|(name, schema)| (name.clone(), attribute(schema.ty.clone())));
        Value::object(own.chain(self.blocks.iter().map(|(name, nested)| (name.clone(), blocks(nested)))))
    }
}

impl NestedBlock {
    /// The value when no such block is written.
    pub fn empty_value(&self) -> Value {
        let object = self.block.ty.clone();
        let no_entries: [(Str, Value); 0] = [];
        match self.nesting {
            Nesting::Single => Value::null(object),
            Nesting::Group => self.block.empty_value(),
            Nesting::List if object.has_dynamic() => Value::tuple(Vec::new()),
            Nesting::List => Value::list(object, Vec::new()),
            Nesting::Map if object.has_dynamic() => Value::object(no_entries),
            Nesting::Map => Value::map(object, no_entries),
            Nesting::Set => Value::set(object, Vec::new()),
        }
    }

    /// One block of which nothing is known. A map has no key to put it under.
    fn placeholder(&self) -> Value {
        let block = self.block.uniform(Value::unknown, Self::placeholder);
        match self.nesting {
            Nesting::Single | Nesting::Group => block,
            Nesting::List => Value::list(self.block.ty.clone(), vec![block]),
            Nesting::Set => Value::set(self.block.ty.clone(), vec![block]),
            Nesting::Map => self.empty_value(),
        }
    }
}

/// Repairs what the legacy SDK returns for blocks: null becomes none, and unknown becomes one block whose
/// attributes are unknown. That SDK has no maps of blocks and no dynamic types, so those are left alone.
pub fn normalize_legacy(block: &Block, value: &Value) -> Value {
    if block.blocks.is_empty() {
        return value.clone();
    }
    value.map_children(|step, member| {
        let Some(Step::Attr(name)) = step else { return member.clone() };
        match block.blocks.get(&name) {
            None => member.clone(),
            Some(nested) if nested.nesting == Nesting::Map || nested.block.ty.has_dynamic() => member.clone(),
            Some(nested) if member.is_null() => nested.empty_value(),
            Some(nested) if !member.is_known() => nested.placeholder(),
            Some(nested) => {
                map_objects(nested.nesting, member, |object| normalize_legacy(&nested.block, object))
            }
        }
    })
}
