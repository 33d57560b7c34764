//! An [`Entry`] as a log stores it: one JSON object, with records in their tfstate form.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use trueform_address::{InstanceAddress, ObjectAddress, ProviderAddress};
use trueform_binding::Binding;
use trueform_value::Str;

use crate::read::Shared;
use crate::write::write_object;
use crate::{Entry, FormatError, Intent, Released};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Stored {
    Creating {
        address: InstanceAddress,
        intent: Intent,
    },
    Answered {
        address: InstanceAddress,
    },
    Object {
        address: InstanceAddress,
        deposed: Option<Str>,
        provider: ProviderAddress,
        record: Box<RawValue>,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        resource_fields: String,
    },
    Gone {
        address: InstanceAddress,
        deposed: Option<Str>,
    },
    Gate {
        address: InstanceAddress,
        pending: bool,
    },
    Release(Released),
    Binding {
        provider: ProviderAddress,
        binding: Binding,
    },
}

impl Entry {
    pub fn encode(&self) -> Result<String, FormatError> {
        let stored = match self.clone() {
            Self::Creating(address, Some(intent)) => Stored::Creating { address, intent },
            Self::Creating(address, None) => Stored::Answered { address },
            Self::Object(at, Some(record)) => {
                let mut text = String::new();
                write_object(&mut text, &at, &record)?;
                Stored::Object {
                    address: at.instance,
                    deposed: at.deposed,
                    provider: ProviderAddress::clone(&record.provider),
                    record: RawValue::from_string(text)?,
                    resource_fields: record.unknown.iter().map(|it| &*it.of_resource).collect(),
                }
            }
            Self::Object(at, None) => Stored::Gone { address: at.instance, deposed: at.deposed },
            Self::Gate(address, pending) => Stored::Gate { address, pending },
            Self::Release(released) => Stored::Release(released),
            Self::Binding(provider, binding) => Stored::Binding { provider, binding },
        };
        Ok(serde_json::to_string(&stored)?)
    }

    pub fn decode(text: &str) -> Result<Self, String> {
        Ok(match serde_json::from_str(text).map_err(|error| error.to_string())? {
            Stored::Creating { address, intent } => Self::Creating(address, Some(intent)),
            Stored::Answered { address } => Self::Creating(address, None),
            Stored::Object { address, deposed, provider, record, resource_fields } => {
                let stored = serde_json::from_str(record.get()).map_err(|error| error.to_string())?;
                let record = Shared::default().record(stored, &provider.to_string(), &resource_fields)?;
                Self::Object(ObjectAddress { instance: address, deposed }, Some(record))
            }
            Stored::Gone { address, deposed } => {
                Self::Object(ObjectAddress { instance: address, deposed }, None)
            }
            Stored::Gate { address, pending } => Self::Gate(address, pending),
            Stored::Release(released) => Self::Release(released),
            Stored::Binding { provider, binding } => Self::Binding(provider, binding),
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::{Entry, decode};

    #[test]
    fn every_kind_of_entry_survives_being_stored() {
        let state = decode(include_str!("../fixtures/version-4.json")).unwrap();
        let mut entries = Vec::from_iter(state.extension.released.into_iter().map(Entry::Release));
        entries.extend(state.extension.bindings.into_iter().map(|(at, it)| Entry::Binding(at, it)));
        for (at, record) in state.objects {
            entries.push(Entry::Gate(at.instance.clone(), record.tainted));
            entries.extend([Entry::Object(at.clone(), Some(record)), Entry::Object(at, None)]);
        }
        for (at, intent) in state.extension.interrupted {
            entries.extend([Entry::Creating(at.clone(), Some(intent)), Entry::Creating(at, None)]);
        }
        for entry in entries {
            assert_eq!(Entry::decode(&entry.encode().unwrap()), Ok(entry));
        }
    }
}
