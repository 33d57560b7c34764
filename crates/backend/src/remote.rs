//! What all remote backends do alike: conditional writes, under a lock that is kept alive.

use std::time::Duration;

use trueform_store::{Backend, Change, DEFAULT_WORKSPACE, LockError, Note, Slot};

use crate::lease::{Claim, Hold, Keeper};
use crate::object::{self, Object, Stored, version};
use crate::options::Options;

const LEASE_VARIABLE: &str = "TRUEFORM_LEASE_SECONDS";
const LEASE_SECONDS: u32 = 60;
/// Each failed attempt means that another writer got through.
const SIDE_ATTEMPTS: u64 = 100;

/// What differs between them.
pub trait Service: Send + Sync {
    fn location(&self, workspace: &str) -> String;

    /// Whether it has workspaces and side files.
    fn is_roomy(&self) -> bool {
        true
    }

    fn workspaces(&self) -> Result<Vec<String>, String>;

    fn state(&self, workspace: &str) -> Result<Box<dyn Object>, String>;

    fn side(&self, workspace: &str) -> Result<Box<dyn Object>, String>;

    fn lock(&self, workspace: &str, claim: &Claim) -> Result<Locked, LockError>;

    fn force_unlock(&self, workspace: &str, id: &str) -> Result<(), String>;
}

pub struct Locked {
    pub state: Box<dyn Object>,
    /// Empty if no lock is configured.
    pub holds: Vec<Box<dyn Hold>>,
}

pub struct Remote<S> {
    service: S,
    lease: Duration,
}

impl<S: Service> Remote<S> {
    pub fn new(service: S, options: &Options) -> Result<Self, String> {
        let seconds = options.count(LEASE_VARIABLE, LEASE_VARIABLE)?.unwrap_or(LEASE_SECONDS);
        match seconds {
            ..3 => Err(format!("{LEASE_VARIABLE} must be at least 3")),
            _ => Ok(Self { service, lease: Duration::from_secs(seconds.into()) }),
        }
    }

    fn check(&self, workspace: &str) -> Result<(), String> {
        match self.is_roomy() || workspace == DEFAULT_WORKSPACE {
            true => Ok(()),
            false => Err(format!(
                "this backend has no workspaces, and {workspace:?} is selected. Select \"default\""
            )),
        }
    }

    fn slot_of(&self, workspace: &str, state: Box<dyn Object>, keeper: Option<Keeper>) -> Box<dyn Slot> {
        let side = self.service.side(workspace).ok();
        Box::new(RemoteSlot { state, side, last: None, unanswered: Vec::new(), keeper })
    }
}

impl<S: Service> Backend for Remote<S> {
    fn location(&self, workspace: &str) -> String {
        self.service.location(workspace)
    }

    fn is_roomy(&self) -> bool {
        self.service.is_roomy()
    }

    fn workspaces(&self) -> Result<Vec<String>, String> {
        self.service.workspaces()
    }

    fn slot(&self, workspace: &str) -> Result<Box<dyn Slot>, String> {
        self.check(workspace)?;
        Ok(self.slot_of(workspace, self.service.state(workspace)?, None))
    }

    fn locked_slot(&self, workspace: &str, operation: &str) -> Result<Box<dyn Slot>, LockError> {
        self.check(workspace)?;
        let claim = Claim::new(Note::new(self.location(workspace), operation), self.lease);
        let Locked { state, holds } = self.service.lock(workspace, &claim)?;
        let keeper = (!holds.is_empty()).then(|| Keeper::start(holds, &claim)).transpose()?;
        Ok(self.slot_of(workspace, state, keeper))
    }

    fn force_unlock(&self, workspace: &str, id: &str) -> Result<(), String> {
        self.check(workspace)?;
        self.service.force_unlock(workspace, id)
    }

    fn read_side(&self, workspace: &str) -> Result<Option<Vec<u8>>, String> {
        Ok(self.service.side(workspace)?.read()?.map(|stored| stored.bytes))
    }

    fn change_side(&self, workspace: &str, change: Change) -> Result<(), String> {
        let mut side = self.service.side(workspace)?;
        for attempt in 1..=SIDE_ATTEMPTS {
            let present = side.read()?;
            let next = change(present.as_ref().map(|stored| stored.bytes.clone()))?;
            if side.write(&next, version(&present))?.is_some() {
                return Ok(());
            }
            let chance = u64::from(uuid::Uuid::new_v4().as_bytes()[0]);
            std::thread::sleep(Duration::from_millis(chance * attempt.min(8) / 8));
        }
        Err("others keep writing to them".to_owned())
    }
}

struct RemoteSlot {
    /// Before `keeper`, so that whatever it does when dropped happens under the lock.
    state: Box<dyn Object>,
    side: Option<Box<dyn Object>>,
    /// What was last read or written.
    last: Option<Stored>,
    /// Writes since then that failed, and may have been made all the same.
    unanswered: Vec<Vec<u8>>,
    keeper: Option<Keeper>,
}

impl RemoteSlot {
    fn write_once(&mut self, bytes: &[u8]) -> Result<bool, String> {
        let written = self.state.write(bytes, version(&self.last));
        let Some(version) = written.inspect_err(|_| self.unanswered.push(bytes.to_vec()))? else {
            return Ok(false);
        };
        self.last = Some(Stored { bytes: bytes.to_vec(), version });
        self.unanswered.clear();
        Ok(true)
    }
}

impl Slot for RemoteSlot {
    fn read(&mut self) -> Result<Option<Vec<u8>>, String> {
        self.last = self.state.read()?;
        Ok(self.last.as_ref().map(|stored| stored.bytes.clone()))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.keeper.iter().try_for_each(Keeper::confirm)?;
        if self.write_once(bytes)? {
            return Ok(());
        }
        // The version also changes by a write of ours whose answer was lost, or by a new label.
        let found = self.state.read()?;
        let is_ours = |found: &Stored| {
            let mut ours = self.last.iter().map(|last| &last.bytes).chain(&self.unanswered);
            found.bytes == bytes || ours.any(|ours| *ours == found.bytes)
        };
        if found.as_ref().map_or(self.last.is_none(), is_ours) {
            self.last = found;
            if self.last.as_ref().is_some_and(|found| found.bytes == bytes) || self.write_once(bytes)? {
                return Ok(());
            }
        }
        Err("someone else has changed it since this run read it".to_owned())
    }

    fn delete(mut self: Box<Self>) -> Result<(), String> {
        self.keeper.iter().try_for_each(Keeper::confirm)?;
        // Whoever may not read side files has made none, and may delete a workspace all the same.
        if let Some(side) = &mut self.side
            && let Ok(Some(stored)) = side.read()
        {
            side.delete(&stored.version)?;
        }
        object::remove(&mut *self.state)
    }

    fn is_locked(&self) -> bool {
        self.keeper.is_some()
    }

    fn check_lock(&self) -> Result<(), String> {
        self.keeper.iter().try_for_each(Keeper::check)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::memory::Memory;

    fn slot(memory: &Memory) -> RemoteSlot {
        let state = Box::new(memory.clone());
        let mut slot = RemoteSlot { state, side: None, last: None, unanswered: Vec::new(), keeper: None };
        slot.read().unwrap();
        slot
    }

    #[test]
    fn a_write_never_covers_that_of_another() {
        let memory = Memory::default();
        for content in [b"first", b"later"] {
            let (mut quick, mut slow) = (slot(&memory), slot(&memory));
            quick.write(content).unwrap();
            assert!(slow.write(b"slow").unwrap_err().contains("someone else"));
            assert_eq!(slot(&memory).read().unwrap().unwrap(), content);
        }
    }

    #[test]
    fn a_write_whose_answer_was_lost_does_not_block_the_next() {
        let memory = Memory::default();
        let mut writer = slot(&memory);
        memory.inner().loses_answers = true;
        assert!(writer.write(b"one").is_err());
        memory.inner().loses_answers = false;
        writer.write(b"two").unwrap();
        assert_eq!(slot(&memory).read().unwrap().unwrap(), b"two");
    }
}
