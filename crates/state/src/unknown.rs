//! The fields of a state that this release does not know. A later peer may depend on them, so they are kept.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use trueform_value::json::write_string;

/// Those of a record, each as `,"name":value`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UnknownFields {
    pub of_instance: String,
    pub of_resource: String,
}

pub(crate) trait Known {
    /// The fields that it reads, and those that are dropped on purpose.
    const FIELDS: &'static [&'static str];
}

/// A JSON object, with the fields that `T` does not know.
pub(crate) struct Open<T> {
    pub known: T,
    pub unknown: String,
}

#[derive(Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Passes on the known fields, and keeps the others.
struct Sieve<A> {
    map: A,
    fields: &'static [&'static str],
    unknown: String,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Sieve<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(Text(name)) = self.map.next_key()? {
            if self.fields.contains(&&*name) {
                return seed.deserialize(StrDeserializer::new(&name)).map(Some);
            }
            self.unknown.push(',');
            write_string(&mut self.unknown, &name);
            self.unknown.extend([":", self.map.next_value::<&RawValue>()?.get()]);
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

struct OpenVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de> + Known> Visitor<'de> for OpenVisitor<T> {
    type Value = Open<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Open<T>, A::Error> {
        let mut sieve = Sieve { map, fields: T::FIELDS, unknown: String::new() };
        let known = T::deserialize(MapAccessDeserializer::new(&mut sieve))?;
        Ok(Open { known, unknown: sieve.unknown })
    }
}

impl<'de, T: Deserialize<'de> + Known> Deserialize<'de> for Open<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(OpenVisitor(PhantomData))
    }
}
