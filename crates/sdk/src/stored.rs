//! An object as a state file holds it, under a schema that is not the current one.

use serde::de::DeserializeOwned;

use crate::field::unquoted;
use crate::{Diagnostic, Model, Object, Result, Type, codec, planning};

/// What [`Resource::upgrade`](crate::Resource::upgrade) and [`Resource::move_from`](crate::Resource::move_from) get.
#[derive(Clone)]
pub struct Stored {
    pub(crate) provider: String,
    pub(crate) type_name: String,
    pub(crate) version: u64,
    pub(crate) json: String,
}

impl Stored {
    /// The full address of the provider that wrote it.
    pub fn provider(&self) -> &str {
        &self.provider
    }

    /// Its type, with the provider's prefix.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// The version of the schema that it was written under.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Reads it as a model of that time. Attributes that `M` lacks are dropped, and new ones get their
    /// defaults or null.
    pub fn parse<M: Model>(&self) -> Result<M> {
        let block = M::block();
        let ty = Type::object(block.clone());
        let stored = codec::with_all_blocks(&block, &codec::from_json(&ty, &self.json)?);
        M::from_object(Object::from_value(codec::decode(&ty, &planning::with_defaults(&block, &stored))?)?)
    }

    /// Reads it with serde.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        let unreadable = |error| {
            Diagnostic::error(
                "Unreadable state",
                format!("In the stored {}: {}.", self.type_name, unquoted(&error)),
            )
        };
        serde_json::from_str(&self.json).map_err(unreadable)
    }

    /// Its attributes as they are stored.
    pub fn json(&self) -> &str {
        &self.json
    }
}
