//! The schemas of the types that a plan or state holds, which rendering needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trueform_address::{Mode, ProviderSource, ResourceName};
use trueform_schema::Schema;
use trueform_value::Str;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Schemas(BTreeMap<ProviderSource, Types>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Types {
    managed: BTreeMap<Str, Arc<Schema>>,
    data: BTreeMap<Str, Arc<Schema>>,
}

impl Schemas {
    pub fn get(&self, provider: &ProviderSource, resource: &ResourceName) -> Option<&Arc<Schema>> {
        let types = self.0.get(provider)?;
        if resource.mode == Mode::Managed { &types.managed } else { &types.data }.get(&resource.type_name)
    }

    pub fn insert(&mut self, provider: &ProviderSource, resource: &ResourceName, schema: Arc<Schema>) {
        let types = self.0.entry(provider.clone()).or_default();
        let by_name = if resource.mode == Mode::Managed { &mut types.managed } else { &mut types.data };
        by_name.insert(resource.type_name.clone(), schema);
    }
}
