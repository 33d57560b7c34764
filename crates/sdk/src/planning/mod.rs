//! From a configuration and a prior state to a plan. Pure, and on the host's values.

mod changes;
mod draft;
mod inspect;
mod propose;

pub(crate) use changes::Changes;
pub(crate) use draft::Draft;
pub use draft::Plan;
pub(crate) use inspect::inspect;
pub(crate) use propose::{Computed, placeholder, propose, with_defaults, with_write_only};
use trueform_value::Step;

use crate::raw::Raw;
use crate::schema::Member;
use crate::{Block, Nesting};

/// Rebuilds an object from its changed members. Null and unknown stay as they are.
pub(crate) fn map_members(block: &Block, object: &Raw, mut change: impl FnMut(&Member, &Raw) -> Raw) -> Raw {
    if object.entries().is_none() {
        return object.clone();
    }
    Raw::object(block.members().map(|member| (member.name.clone(), change(member, &part(object, member)))))
}

/// Rebuilds a nested attribute or block from its changed objects. Only those of a list or map have a step.
pub(crate) fn map_objects(
    nesting: Nesting,
    value: &Raw,
    mut change: impl FnMut(Option<Step>, &Raw) -> Raw,
) -> Raw {
    if nesting.is_single() { change(None, value) } else { value.map_children(change) }
}

/// The objects of a nested attribute or block, with the same steps.
fn objects(nesting: Nesting, value: &Raw) -> Vec<(Option<Step>, &Raw)> {
    let items = value.items().unwrap_or_default().iter();
    match nesting {
        Nesting::Single | Nesting::Group => vec![(None, value)],
        Nesting::Set => items.map(|item| (None, item)).collect(),
        Nesting::List => items.enumerate().map(|(index, item)| (Some(Step::Index(index)), item)).collect(),
        Nesting::Map => {
            let entries = value.entries().unwrap_or_default().iter();
            entries.map(|(key, item)| (Some(Step::Key(key.clone())), item)).collect()
        }
    }
}

/// A member of an object, which is null if the object has none.
fn part(object: &Raw, member: &Member) -> Raw {
    object.get(&member.name).cloned().unwrap_or_else(|| Raw::null(member.ty.raw.clone()))
}
