//! Makes a provider of one resource type.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::value::RawValue;
use trueform_provider::{
    Answer, ApplyRequest, Catalog, Factory, ListRequest, Listed, Listing, Object, PlanRequest, Planned,
    Problem, Provider, ReadRequest, Repetition, Stamp, StoredObject, TypeKind,
};
use trueform_schema::{Attribute, Block, Schema};
use trueform_value::{Path, Step, Type, Value, json};

/// A resource type. Only `prior` arguments may be null.
pub trait Resource: Send + Sync + 'static {
    const NAME: &str;

    fn attributes() -> Vec<(&'static str, Attribute)>;

    fn validate(&self, _config: &Value) -> Vec<Problem> {
        Vec::new()
    }

    /// `None` if the object is gone.
    fn read(&self, current: &Value) -> Result<Option<Object>, Problem>;

    /// The planned object, and the attribute that forces a new one, if any does.
    fn plan(&self, prior: &Value, proposed: &Value) -> (Value, Option<&'static str>);

    fn write(&self, prior: &Value, planned: &Value, stamp: Option<&Stamp>) -> Result<Value, Problem>;

    fn delete(&self, current: &Value) -> Result<(), Problem>;

    /// Fills in, on an object of nulls, enough to read the one that `id` names.
    fn import(&self, empty: &Value, id: &str) -> Value;

    /// The id under which it would be imported, if a name identifies objects of this type.
    fn lookup_id(&self, _object: &Value) -> Option<String> {
        None
    }

    /// The ids of the live objects that bear a stamp.
    fn stamped(&self) -> Result<Vec<String>, Problem> {
        Ok(Vec::new())
    }
}

/// An attribute of an object; null if the object is.
pub fn field(object: &Value, name: &str) -> Value {
    object.get(name).cloned().unwrap_or_else(|| Value::null(Type::Dynamic))
}

/// `object` with new values for some attributes.
pub fn with(object: &Value, changes: &[(&str, Value)]) -> Value {
    object.map_children(|step, old| {
        let change =
            changes.iter().find(|(name, _)| matches!(&step, Some(Step::Attr(own)) if **own == **name));
        change.map_or(old, |(_, new)| new).clone()
    })
}

pub fn invalid(attribute: &str, summary: &str, detail: impl Into<String>) -> Problem {
    Problem { path: Some(Path::attr(attribute)), ..Problem::error(summary, detail) }
}

pub struct Builtin<R> {
    resource: Arc<R>,
    schema: Arc<Schema>,
}

impl<R: Resource> Builtin<R> {
    pub fn new(resource: R) -> Self {
        let attributes = R::attributes().into_iter().map(|(name, attribute)| (name.into(), attribute));
        let block = Block::new(attributes.collect(), BTreeMap::new());
        Self { resource: Arc::new(resource), schema: Arc::new(Schema { version: 0, block }) }
    }

    fn share(&self) -> Arc<Self> {
        Arc::new(Self { resource: self.resource.clone(), schema: self.schema.clone() })
    }

    fn answer<T>(&self, type_name: &str, work: impl FnOnce(&R) -> Result<T, Problem>) -> Answer<T> {
        if type_name == R::NAME { work(&self.resource).into() } else { unknown_type(type_name).into() }
    }

    fn nothing(&self) -> Value {
        Value::null(self.schema.block.ty.clone())
    }

    fn find(&self, id: &str) -> Result<Option<Object>, Problem> {
        self.resource.read(&self.resource.import(&self.schema.block.empty_value(), id))
    }

    fn list_stamped(&self) -> Result<Vec<Listed>, Problem> {
        let mut listed = Vec::new();
        for id in self.resource.stamped()? {
            if let Some(object) = self.find(&id)? {
                listed.push(Listed { id, object, tags: BTreeMap::new(), has_controller: false });
            }
        }
        Ok(listed)
    }

    /// Attributes that another engine's version of the type has are dropped.
    fn decode_known_attributes(&self, stored: &str) -> Option<Value> {
        let mut attributes: BTreeMap<String, &RawValue> = serde_json::from_str(stored).ok()?;
        attributes.retain(|name, _| self.schema.block.attributes.contains_key(name.as_str()));
        json::decode(&serde_json::to_string(&attributes).ok()?, &self.schema.block.ty).ok()
    }
}

fn unknown_type(name: &str) -> Problem {
    Problem::error("Unknown type", format!("The built-in provider has nothing called {name:?}."))
}

#[async_trait]
impl<R: Resource> Factory for Builtin<R> {
    async fn catalog(&self) -> Result<Arc<dyn Catalog>, Problem> {
        Ok(self.share())
    }

    async fn start(&self) -> Result<Arc<dyn Provider>, Problem> {
        Ok(self.share())
    }
}

impl<R: Resource> Catalog for Builtin<R> {
    fn config(&self) -> Arc<Schema> {
        Arc::new(Schema { version: 0, block: Block::default() })
    }

    fn schema(&self, kind: TypeKind, name: &str) -> Option<Arc<Schema>> {
        (kind == TypeKind::Resource && name == R::NAME).then(|| self.schema.clone())
    }

    fn names(&self, kind: TypeKind) -> Vec<String> {
        (kind == TypeKind::Resource).then(|| R::NAME.into()).into_iter().collect()
    }
}

#[async_trait]
impl<R: Resource> Provider for Builtin<R> {
    async fn validate_config(&self, _config: &Value) -> Answer<()> {
        Answer::ok(())
    }

    async fn configure(&self, _config: &Value) -> Answer<()> {
        Answer::ok(())
    }

    async fn validate(&self, kind: TypeKind, type_name: &str, config: &Value) -> Answer<()> {
        if kind != TypeKind::Resource || type_name != R::NAME {
            return unknown_type(type_name).into();
        }
        let mut problems = self.resource.validate(config);
        for (name, attribute) in &self.schema.block.attributes {
            if attribute.computed && !attribute.optional && !field(config, name).is_null() {
                problems.push(invalid(
                    name,
                    "Read-only attribute",
                    format!("{name:?} is computed. Remove it."),
                ));
            }
        }
        Answer { value: problems.is_empty().then_some(()), problems }
    }

    async fn upgrade(&self, type_name: &str, stored: StoredObject<'_>) -> Answer<Value> {
        self.answer(type_name, |_| {
            json::decode(stored.json, &self.schema.block.ty).or_else(|error| {
                self.decode_known_attributes(stored.json).ok_or_else(|| {
                    Problem::error(
                        "Unreadable state",
                        format!("The stored object is not a {type_name}: {error}."),
                    )
                })
            })
        })
    }

    async fn read(&self, request: ReadRequest<'_>) -> Answer<Object> {
        self.answer(request.type_name, |resource| {
            let found = if request.current.is_null() { None } else { resource.read(request.current)? };
            Ok(found.unwrap_or_else(|| Object::new(self.nothing())))
        })
    }

    async fn read_data(&self, type_name: &str, _config: &Value, _meta: Option<&Value>) -> Answer<Value> {
        unknown_type(type_name).into()
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Answer<Planned> {
        self.answer(request.type_name, |resource| {
            let (value, forces_new) = match request.proposed.is_null() {
                true => (self.nothing(), None),
                false => resource.plan(request.prior, request.proposed),
            };
            Ok(Planned {
                object: Object::new(value),
                requires_replace: Vec::from_iter(forces_new.map(Path::attr)),
                update_reason: None,
            })
        })
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Answer<Object> {
        let mut answer = self.answer(request.type_name, |resource| match request.planned.is_null() {
            true => resource.delete(request.prior).map(|()| Object::new(self.nothing())),
            false => resource.write(request.prior, request.planned, request.stamp).map(Object::new),
        });
        // Each change is atomic, so one that fails leaves the object as it was.
        answer.value.get_or_insert_with(|| Object::new(request.prior.clone()));
        answer
    }

    async fn import(&self, type_name: &str, id: &str) -> Answer<Vec<Object>> {
        self.answer(type_name, |resource| {
            Ok(vec![Object::new(resource.import(&self.schema.block.empty_value(), id))])
        })
    }

    fn lookup_id(&self, type_name: &str, object: &Value) -> Option<String> {
        self.resource.lookup_id(object).filter(|_| type_name == R::NAME)
    }

    async fn look_up(&self, type_name: &str, id: &str) -> Result<Option<Object>, Problem> {
        if type_name == R::NAME { self.find(id) } else { Err(unknown_type(type_name)) }
    }

    fn repetition(&self, _type_name: &str) -> Repetition {
        Repetition::Harmless
    }

    async fn list(&self, request: ListRequest<'_>) -> Listing {
        (request.type_name == R::NAME).then(|| self.list_stamped())
    }
}
