//! Taking apart values that may be null or unknown, and noting faults on the way.

use trueform_value::{Data, Path, PathError, Step, Type, Value};

use crate::Nesting;

/// The child at `step`. Every child of an unknown is unknown, and one that is missing is null.
pub fn part(container: &Value, step: &Step, ty: &Type) -> Value {
    match container.child(step) {
        Some(child) => child.clone(),
        None if container.is_known() => Value::null(ty.clone()),
        None => Value::unknown(ty.clone()),
    }
}

/// The children of any container. A set's are numbered like a list's.
pub fn children(container: &Value) -> impl Iterator<Item = (Step, &Value)> {
    let is_object = matches!(container.data(), Data::Object(_));
    let keyed = container.entries().unwrap_or_default().iter().map(move |(key, child)| {
        (if is_object { Step::Attr(key.clone()) } else { Step::Key(key.clone()) }, child)
    });
    let numbered = container.items().unwrap_or_default().iter().enumerate();
    keyed.chain(numbered.map(|(index, child)| (Step::Index(index), child)))
}

/// The number of children. Nulls and unknowns have none.
pub fn count(container: &Value) -> usize {
    container.items().map(<[_]>::len).or(container.entries().map(<[_]>::len)).unwrap_or(0)
}

/// Equality in which an unknown matches an unknown, whatever each promises: providers drop promises.
pub fn identical(a: &Value, b: &Value) -> bool {
    match (a.data(), b.data()) {
        _ if a.is_wholly_known() || b.is_wholly_known() => a.same(b),
        (Data::Unknown(a), Data::Unknown(b)) => a.ty == b.ty,
        (x, y) => {
            std::mem::discriminant(x) == std::mem::discriminant(y)
                && count(a) == count(b)
                && children(a).zip(children(b)).all(|(a, b)| a.0 == b.0 && identical(a.1, b.1))
        }
    }
}

/// The objects that a nested attribute or block holds.
pub fn objects(nesting: Nesting, value: &Value) -> impl Iterator<Item = &Value> {
    let many = (!nesting.is_single()).then(|| children(value).map(|(_, object)| object));
    nesting.is_single().then_some(value).into_iter().chain(many.into_iter().flatten())
}

/// Rebuilds a nested attribute or block from its changed objects.
pub fn map_objects(nesting: Nesting, value: &Value, change: impl Fn(&Value) -> Value) -> Value {
    if nesting.is_single() { change(value) } else { value.map_children(|_, object| change(object)) }
}

/// The faults that a walk has found, and the place that it has reached.
#[derive(Default)]
pub struct Faults {
    here: Path,
    pub found: Vec<PathError>,
}

impl Faults {
    pub fn add(&mut self, message: impl Into<String>) {
        self.found.push(PathError { path: self.here.clone(), message: message.into() });
    }

    pub fn at(&mut self, step: Step, walk: impl FnOnce(&mut Self)) {
        self.here.0.push(step);
        walk(self);
        self.here.0.pop();
    }
}
