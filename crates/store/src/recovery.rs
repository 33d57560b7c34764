//! What the entries of a killed run mean for the state that is there now.
//!
//! | The state is | Then |
//! |---|---|
//! | the snapshot that they follow | All are replayed. |
//! | the snapshot that was announced | It has them already. |
//! | a later one of the series | They count where nobody has changed the same object since. |
//! | older, of another series, or gone | None counts. |
//!
//! If a created object or an open intent would be lost by that, recovery is refused.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value as Json;
use trueform_address::{InstanceAddress, ObjectAddress};
use trueform_state::{Entry, Intent, Record, State};

use crate::journal::{Contents, Logged, SnapshotId};

pub(crate) struct Conflict {
    /// What has happened to the state, as the end of a sentence.
    pub cause: String,
    /// Everything that may exist and that only the journal knows of, for people.
    pub at_stake: Vec<String>,
}

/// The net effect of all entries on one place.
struct Effect<T> {
    before: Option<T>,
    after: Option<T>,
}

#[derive(Default)]
struct Effects {
    /// Without data sources, which are simply read again.
    objects: BTreeMap<ObjectAddress, Effect<Record>>,
    intents: BTreeMap<InstanceAddress, Effect<Intent>>,
    others: Vec<Entry>,
}

/// The entries that `state`, which is the snapshot `id`, still needs.
pub(crate) fn missing_entries(
    journal: Contents,
    state: &State,
    id: &SnapshotId,
) -> Result<Vec<Entry>, Conflict> {
    let Contents { base, successor, entries } = journal;
    if base.digest == id.digest {
        return Ok(entries.into_iter().map(|logged| logged.entry).collect());
    }
    if successor.as_ref() == Some(&id.digest) {
        return Ok(Vec::new());
    }
    let effects = Effects::of(entries);
    let cause = if id.lineage.is_empty() && !base.lineage.is_empty() {
        "is gone".to_owned()
    } else if !base.lineage.is_empty() && base.lineage != id.lineage {
        "has been replaced by one of another lineage".to_owned()
    } else if id.serial < base.serial {
        format!("has gone back from serial {} to {}", base.serial, id.serial)
    } else {
        // If the announced snapshot was written, what the state lacks was removed on purpose. Nothing tells.
        let is_in_doubt = |merged: &[Entry]| {
            successor.is_some() && merged.iter().any(|entry| matches!(entry, Entry::Object(..)))
        };
        match effects.merge(state).filter(|merged| !is_in_doubt(merged)) {
            Some(merged) => return Ok(merged),
            None => "has been changed in ways that may contradict them".to_owned(),
        }
    };
    let at_stake = effects.at_stake(state);
    if at_stake.is_empty() { Ok(Vec::new()) } else { Err(Conflict { cause, at_stake }) }
}

impl Effects {
    fn of(entries: Vec<Logged>) -> Self {
        let mut effects = Self::default();
        for Logged { entry, before } in entries {
            match entry {
                Entry::Object(address, _) if !address.instance.is_managed() => {}
                Entry::Object(address, after) => {
                    let before = if let Some(Entry::Object(_, record)) = before { record } else { None };
                    effects.objects.insert(address, Effect { before, after });
                }
                Entry::Creating(address, after) => {
                    let before = if let Some(Entry::Creating(_, intent)) = before { intent } else { None };
                    effects.intents.insert(address, Effect { before, after });
                }
                other => effects.others.push(other),
            }
        }
        effects
    }

    /// `None` if a created object has no place in `state`.
    fn merge(&self, state: &State) -> Option<Vec<Entry>> {
        let untouched = state.objects.iter().filter(|(address, _)| !self.objects.contains_key(address));
        let elsewhere: HashSet<_> = untouched
            .map(|(address, record)| (&address.instance.resource.type_name, identity(record)))
            .collect();
        let mut merged = Vec::new();
        for (address, effect) in &self.objects {
            let now = state.objects.get(address);
            if says_the_same(now, effect.after.as_ref()) {
                continue;
            }
            let created = effect.created().map(identity);
            if !says_the_same(now, effect.before.as_ref()) {
                // The newer record stands, unless that would leave our object without one.
                if created.is_some() && created != now.map(identity) {
                    return None;
                }
            } else if created
                .is_some_and(|it| elsewhere.contains(&(&address.instance.resource.type_name, it)))
            {
                // Perhaps it was imported there. With two records, dropping one would delete the other's object.
                return None;
            } else {
                merged.push(Entry::Object(address.clone(), effect.after.clone()));
            }
        }
        for (address, Effect { before, after }) in &self.intents {
            let now = state.extension.interrupted.get(address);
            if now != after.as_ref() && (now.is_none() || now == before.as_ref()) {
                merged.push(Entry::Creating(address.clone(), after.clone()));
            }
        }
        // A gate that passed then says nothing of the object now, and costs only another probe.
        merged.extend(self.others.iter().filter(|entry| !matches!(entry, Entry::Gate(_, false))).cloned());
        Some(merged)
    }

    fn at_stake(&self, state: &State) -> Vec<String> {
        let objects = self.objects.iter().filter_map(|(address, effect)| {
            let record = effect.created()?;
            let is_recorded = state.objects.get(address).map(identity) == Some(identity(record));
            let is_secret = record.sensitive_paths.iter().any(|path| path.to_string() == "id");
            let id = id(&attributes(record)).filter(|_| !is_secret).map(|id| format!(" with the id {id}"));
            (!is_recorded).then(|| format!("{address} was created{}", id.unwrap_or_default()))
        });
        let intents = self.intents.iter().filter_map(|(address, effect)| {
            let name = effect.after.as_ref()?.lookup_id.as_ref().map(|id| format!(" as {id:?}"));
            let is_recorded = state.extension.interrupted.contains_key(address);
            (!is_recorded).then(|| format!("{address} was being created{}", name.unwrap_or_default()))
        });
        objects.chain(intents).collect()
    }
}

impl Effect<Record> {
    /// The record of an object that was not in this place before.
    fn created(&self) -> Option<&Record> {
        self.after.as_ref().filter(|after| self.before.as_ref().map(identity) != Some(identity(after)))
    }
}

/// Parsed, since the peers lay the same attributes out differently.
fn attributes(record: &Record) -> Json {
    serde_json::from_str(&record.attributes).unwrap_or_else(|_| Json::from(&*record.attributes))
}

fn id(attributes: &Json) -> Option<Json> {
    attributes.get("id").filter(|id| !id.is_null()).cloned()
}

/// Without an id, any difference may be another object.
fn identity(record: &Record) -> Json {
    let attributes = attributes(record);
    id(&attributes).unwrap_or(attributes)
}

fn says_the_same(a: Option<&Record>, b: Option<&Record>) -> bool {
    let meaning = |record: &Record| (attributes(record), record.tainted);
    a.map(meaning) == b.map(meaning)
}
