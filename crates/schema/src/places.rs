//! Where in a value the schema's attributes lie.

use trueform_value::{Path, Step, Value};

use crate::parts::{children, map_objects};
use crate::{Attribute, Block, Nesting};

/// An option that attributes may have.
#[derive(Clone, Copy)]
struct Flag {
    is_on: fn(&Attribute) -> bool,
    is_within: fn(&Block) -> bool,
}

impl Block {
    /// The places in `value` that the schema calls sensitive, in order, null ones included. A set stands
    /// for whatever is sensitive in its elements.
    pub fn sensitive_paths(&self, value: &Value) -> Vec<Path> {
        self.flagged(
            Flag { is_on: |attribute| attribute.sensitive, is_within: |block| block.has_sensitive },
            value,
        )
    }

    /// Like [`Block::sensitive_paths`], for write-only attributes. Null ones are included too.
    pub fn write_only_paths(&self, value: &Value) -> Vec<Path> {
        self.flagged(
            Flag { is_on: |attribute| attribute.write_only, is_within: |block| block.has_write_only },
            value,
        )
    }

    /// Makes every write-only attribute an unmarked null. Other marks stay.
    pub fn without_write_only(&self, value: &Value) -> Value {
        if !self.has_write_only {
            return value.clone();
        }
        value.map_children(|step, member| {
            let Some(Step::Attr(name)) = step else { return member.clone() };
            match (self.attributes.get(&name), self.nested(&name)) {
                (Some(attribute), _) if attribute.write_only => Value::null(attribute.ty.clone()),
                (_, Some((nesting, block))) if block.has_write_only => {
                    map_objects(nesting, member, |object| block.without_write_only(object))
                }
                _ => member.clone(),
            }
        })
    }

    /// The innermost attribute that `path` names or leads into. There is none for a path that ends at a
    /// block, or that names something which the schema lacks. Steps into nested collections may be left out.
    pub fn attribute_at(&self, path: &Path) -> Option<&Attribute> {
        let (mut block, mut found) = (self, None);
        let mut steps = path.0.iter().peekable();
        while let Some(step) = steps.next() {
            let (Step::Attr(name) | Step::Key(name)) = step else { return None };
            found = block.attributes.get(name);
            let Some((nesting, inner)) = block.nested(name) else { break };
            block = inner;
            steps.next_if(|step| nesting == Nesting::Map || matches!(step, Step::Index(_)));
        }
        found
    }

    fn flagged(&self, flag: Flag, value: &Value) -> Vec<Path> {
        let mut found = Vec::new();
        self.collect_flagged(flag, value, &Path::default(), &mut found);
        found
    }

    fn collect_flagged(&self, flag: Flag, object: &Value, here: &Path, found: &mut Vec<Path>) {
        if !(flag.is_within)(self) {
            return;
        }
        for (name, member) in object.entries().unwrap_or_default() {
            let path = || here.join(Step::Attr(name.clone()));
            let is_flagged = self.attributes.get(name).is_some_and(flag.is_on);
            if is_flagged {
                found.push(path());
            }
            match self.nested(name).filter(|(_, block)| (flag.is_within)(block)) {
                None => {}
                Some((Nesting::Single | Nesting::Group, block)) => {
                    block.collect_flagged(flag, member, &path(), found)
                }
                Some((Nesting::Set, block)) => {
                    let holds_any =
                        children(member).any(|(_, object)| !block.flagged(flag, object).is_empty());
                    found.extend((holds_any && !is_flagged).then(path));
                }
                Some((Nesting::List | Nesting::Map, block)) => children(member).for_each(|(step, object)| {
                    block.collect_flagged(flag, object, &path().join(step), found)
                }),
            }
        }
    }
}
