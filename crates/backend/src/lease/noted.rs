//! A lock that is an object holding its note: a file in S3, an item in DynamoDB, a Lease in Kubernetes.

use std::sync::Arc;
use std::time::Duration;

use trueform_store::{LockError, Note, PLAN_OPERATION};

use super::claim::{has_expired, leased};
use super::{Claim, Hold, Pulse, Remains, Trouble, held, taken};
use crate::object::{Object, Stored, version};

struct Noted {
    object: Box<dyn Object>,
    note: Note,
    term: Duration,
    version: String,
    pulse: Arc<Pulse>,
    /// Its remains must last until a second lock of its has been taken over too.
    predecessor: Option<Note>,
}

/// A lock whose note makes no sense is still somebody's.
fn note_in(stored: &Stored) -> Note {
    Note::decode(&stored.bytes).unwrap_or_default()
}

fn is_live(holder: &Note, object: &dyn Object) -> bool {
    !has_expired(holder, object.now()) && Remains::of(holder).is_none()
}

/// An `Err` while a run that may write holds one of the locks. `true` if a dead one does.
pub fn check_unlocked(objects: Vec<Box<dyn Object>>) -> Result<bool, LockError> {
    let mut is_abandoned = false;
    for mut object in objects {
        match object.read().unwrap_or_default().as_ref().map(note_in) {
            Some(holder) if !is_live(&holder, &*object) => is_abandoned = true,
            Some(holder) if holder.operation != PLAN_OPERATION => return Err(held(&holder)),
            _ => {}
        }
    }
    Ok(is_abandoned)
}

/// Takes the lock if it is free, or if its holder was a trueform that is dead or has let its lease run out.
pub fn acquire(mut object: Box<dyn Object>, claim: &Claim) -> Result<Box<dyn Hold>, LockError> {
    // Without the right to list a bucket, reading a missing file is refused. The write then tells.
    let found = object.read().unwrap_or_default();
    let holder = found.as_ref().map(note_in);
    if let Some(live) = holder.as_ref().filter(|it| is_live(it, &*object)) {
        return Err(held(live));
    }
    let note = leased(&claim.note, claim.term, object.now());
    let version = match object.write(&note.encode(), version(&found)).inspect_err(|_| claim.pulse.linger())? {
        Some(version) => version,
        None => match object.read()? {
            // A write that was made and then repeated fails its own condition.
            Some(stored) if note_in(&stored).id == note.id => stored.version,
            other => return Err(held(&other.as_ref().map(note_in).unwrap_or_default())),
        },
    };
    Ok(Box::new(Noted {
        object,
        note,
        term: claim.term,
        version,
        pulse: claim.pulse.clone(),
        predecessor: holder,
    }))
}

/// Removes nothing unless every lock that is held has this id.
pub fn force_unlock(objects: Vec<Box<dyn Object>>, id: &str) -> Result<(), String> {
    let mut found = Vec::new();
    for mut object in objects {
        let Some(stored) = object.read()? else { continue };
        let note = note_in(&stored);
        if note.id != id && !note.id.is_empty() {
            return Err(format!("its lock has another ID. It is held by {}", note.holder()));
        }
        found.push((object, stored));
    }
    if found.is_empty() {
        return Err("it is not locked".to_owned());
    }
    for (mut object, stored) in found {
        object.delete(&stored.version)?;
        // A live holder may have renewed it just then.
        if let Some(renewed) = object.read()?.filter(|stored| note_in(stored).id == id) {
            object.delete(&renewed.version)?;
        }
    }
    Ok(())
}

impl Hold for Noted {
    fn renew(&mut self) -> Result<(), Trouble> {
        for _ in 0..2 {
            let note = leased(&self.note, self.term, self.object.now());
            let written = self.object.write(&note.encode(), Some(&self.version))?;
            match written {
                Some(version) => {
                    self.version = version;
                    return Ok(());
                }
                None => self.confirm()?,
            }
        }
        Err("its lock keeps changing".to_owned().into())
    }

    fn confirm(&mut self) -> Result<(), Trouble> {
        let stored = self.object.read()?.ok_or(Trouble::Lost("someone has removed it".to_owned()))?;
        match note_in(&stored) {
            other if other.id != self.note.id => Err(taken(&other)),
            _ => {
                self.version = stored.version;
                Ok(())
            }
        }
    }
}

impl Drop for Noted {
    fn drop(&mut self) {
        let released = self.confirm().and_then(|()| Ok(self.object.delete(&self.version)?));
        if matches!(released, Err(Trouble::Unanswered(_))) {
            self.pulse.linger();
        }
        self.predecessor.iter().filter_map(Remains::of).for_each(Remains::clear);
    }
}
