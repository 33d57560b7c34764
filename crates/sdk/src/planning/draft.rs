//! A plan while its hook may still adjust it.

use std::sync::Arc;

use trueform_value::Step;

use super::{Changes, Computed, propose};
use crate::raw::Raw;
use crate::schema::Compiled;
use crate::{Diagnostic, Field, Maybe, Path, Resource, Result, Type, Value, codec};

pub(crate) struct Draft {
    pub schema: Arc<Compiled>,
    pub prior: Raw,
    pub config: Raw,
    pub planned: Raw,
    pub changes: Changes,
}

impl Draft {
    /// `prior` is null for a create.
    pub fn new(schema: Arc<Compiled>, prior: Raw, config: Raw) -> Self {
        let block = &schema.block;
        let mut planned = propose(block, Some(&prior), &config, Computed::Kept);
        let mut changes = Changes::between(block, &prior, &planned);
        if prior.is_null() {
            changes.replacing.clear();
        } else if !changes.changed.is_empty() {
            planned = propose(block, Some(&prior), &config, Computed::Reopened);
        }
        Self { schema, prior, config, planned, changes }
    }

    /// What the plan was told, and the values that its hook decided.
    pub fn changes_at_apply(schema: &Compiled, prior: &Raw, config: &Raw, planned: &Raw) -> Changes {
        let block = &schema.block;
        let mut changes =
            Changes::between(block, prior, &propose(block, Some(prior), config, Computed::Kept));
        let decided = Changes::between(block, prior, planned).changed.into_iter();
        let by_hook = decided.filter(|path| planned.at(path).is_some_and(Raw::is_wholly_known));
        changes.changed.extend(by_hook);
        changes.changed.sort();
        changes.changed.dedup();
        changes
    }

    fn type_at(&self, path: &Path) -> Result<&Type> {
        let ty = path.0.0.iter().try_fold(&self.schema.ty, Type::child);
        ty.ok_or_else(|| {
            Diagnostic::error(
                "Invalid path",
                format!("The schema has no {path}. This is a bug in the provider."),
            )
        })
    }

    fn read<T: Field>(&self, object: &Raw, path: &Path) -> Result<T> {
        let ty = self.type_at(path)?;
        let found = path.0.0.iter().try_fold(object, |value, step| value.child(step).ok_or(value));
        let value = match found {
            Ok(value) => codec::decode(ty, value),
            Err(container) => Ok(if container.is_known() { Value::Null } else { Value::Unknown }),
        };
        value.and_then(T::from_value).map_err(|error| within(error, path))
    }
}

fn within(error: Diagnostic, path: &Path) -> Diagnostic {
    path.0.0.iter().rev().cloned().fold(error, Diagnostic::within)
}

/// The planned create or update of one object.
///
/// Any value may be unknown here, so they are read one by one: `plan.get::<String>("name")?`.
pub struct Plan<R: Resource> {
    pub(crate) draft: Draft,
    pub(crate) client: Option<Arc<R::Client>>,
}

impl<R: Resource> Plan<R> {
    /// Whether there is no object yet. A replacement is planned twice, the second time as a create.
    pub fn is_create(&self) -> bool {
        self.draft.prior.is_null()
    }

    /// The object as it is now.
    pub fn prior(&self) -> Result<Option<R>> {
        Field::from_value(codec::decode(&self.draft.schema.ty, &self.draft.prior)?)
    }

    /// The whole planned object, which is unknown if `R` has no room for one of its unknown values.
    pub fn planned(&self) -> Result<Maybe<R>> {
        Field::from_value(codec::decode(&self.draft.schema.ty, &self.draft.planned)?)
    }

    /// A planned value.
    pub fn get<T: Field>(&self, path: impl Into<Path>) -> Result<Maybe<T>> {
        self.draft.read(&self.draft.planned, &path.into())
    }

    /// A value as the user wrote it: without defaults, and with write-only values.
    pub fn configured<T: Field>(&self, path: impl Into<Path>) -> Result<Maybe<T>> {
        self.draft.read(&self.draft.config, &path.into())
    }

    /// A planned dynamic value, with its type even if it is unknown.
    pub fn get_dynamic(&self, path: impl Into<Path>) -> Result<crate::Dynamic> {
        self.draft.read(&self.draft.planned, &path.into())
    }

    /// Plans a value, which may be [`Maybe::Unknown`]. Hosts allow that for computed attributes that the
    /// user left unset.
    pub fn set(&mut self, path: impl Into<Path>, value: impl Field) -> Result<()> {
        let (path, draft) = (path.into(), &mut self.draft);
        let ty = draft.type_at(&path)?;
        let member = path.0.0.split_last().and_then(|(last, outer)| match last {
            Step::Attr(name) => outer.iter().try_fold(&draft.schema.ty, Type::child)?.block()?.member(name),
            _ => None,
        });
        let mut encoded = match (value.to_value(), member) {
            (Value::Unknown, Some(member)) => codec::unknown(member),
            (value, _) => codec::encode(ty, &value).map_err(|error| within(error, &path))?,
        };
        if let Some(earlier) = draft.prior.at(&path.0).filter(|earlier| codec::equal(ty, earlier, &encoded)) {
            encoded = earlier.clone();
        }
        if draft.planned.at(&path.0).is_none() {
            let detail =
                format!("The plan has nothing that could hold {path}. This is a bug in the provider.");
            return Err(Diagnostic::error("Invalid path", detail));
        }
        draft.planned = replaced(&draft.planned, &path.0.0, &encoded);
        Ok(())
    }

    /// Whether the configuration changes anything at, above or below `path`.
    pub fn changed(&self, path: impl Into<Path>) -> bool {
        self.draft.changes.touch(&path.into().0)
    }

    /// All the places that the configuration changes.
    pub fn changes(&self) -> Vec<Path> {
        self.draft.changes.changed.iter().cloned().map(Path).collect()
    }

    /// Whether the object is to be replaced.
    pub fn replaces(&self) -> bool {
        !self.draft.changes.replacing.is_empty()
    }

    /// Replaces the object if the value at `path` changes.
    pub fn require_replace(&mut self, path: impl Into<Path>) -> Result<()> {
        let path = path.into();
        self.draft.type_at(&path)?;
        if !self.is_create() && !self.draft.changes.replacing.contains(&path.0) {
            self.draft.changes.replacing.push(path.0);
        }
        Ok(())
    }

    /// `None` while the provider's own configuration is not known.
    pub fn client(&self) -> Option<&R::Client> {
        self.client.as_deref()
    }
}

fn replaced(value: &Raw, path: &[Step], new: &Raw) -> Raw {
    let Some((first, rest)) = path.split_first() else { return new.clone() };
    value.map_children(
        |step, child| if step.as_ref() == Some(first) { replaced(child, rest, new) } else { child.clone() },
    )
}
