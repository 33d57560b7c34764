//! A workspace's current state version. The id of that is its version.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};
use trueform_net::Method;
use trueform_os::{Error, ErrorKind, Result};
use trueform_state_store::{APPLY_OPERATION, LockError, LockInfo};

use super::api::Workspace;
use super::lock;
use crate::lease::LockRequest;
use crate::object::{Object, Stored, md5_hex};

pub struct State {
    workspace: Workspace,
    is_locked: bool,
    /// Of what was last read or written.
    lineage: Option<String>,
}

/// What the service wants to be told beside a state. An encrypted one has no outputs.
#[derive(Deserialize)]
struct Summary<'s> {
    serial: u64,
    lineage: String,
    #[serde(borrow)]
    outputs: Option<&'s RawValue>,
}

impl State {
    pub fn boxed(workspace: Workspace, is_locked: bool) -> Box<dyn Object> {
        Box::new(Self { workspace, is_locked, lineage: None })
    }

    /// `found` is the workspace.
    fn current(&self, found: &Json) -> Result<Option<Json>> {
        let reply = self.workspace.send(found, Method::GET, "/current-state-version", None)?;
        if reply.status() != 404 {
            return Ok(Some(self.workspace.api.document(&reply)?["data"].take()));
        }
        // A token that may not read states gets the same answer.
        let is_hidden = found["attributes"]["permissions"]["can-read-state-versions"] == false
            || !found["relationships"]["current-state-version"]["data"].is_null();
        match is_hidden {
            true => {
                Err(Error::new(ErrorKind::Denied, "the token may not read its state. Give it that right"))
            }
            false => Ok(None),
        }
    }

    fn upload(&mut self, bytes: &[u8], expected: Option<&str>) -> Result<Option<String>> {
        let found = self.workspace.read()?;
        let current = self.current(&found)?;
        if current.as_ref().and_then(|it| it["id"].as_str()) != expected {
            return Ok(None);
        }
        let Summary { serial, lineage, outputs } =
            serde_json::from_slice(bytes).map_err(|_| "it is no state")?;
        let mut attributes = json!({
            "serial": serial,
            "lineage": lineage,
            "md5": md5_hex(bytes),
            "state": BASE64_STANDARD.encode(bytes),
            // The version is the expected one, so another lineage or an earlier serial is meant, as by a migration.
            "force": current.is_some_and(|it| {
                it["attributes"]["serial"].as_u64() >= Some(serial) || self.lineage.as_ref() != Some(&lineage)
            }),
        });
        if let Some(outputs) = outputs {
            attributes["json-state-outputs"] = BASE64_STANDARD.encode(outputs.get()).into();
        }
        let body = json!({ "data": { "type": "state-versions", "attributes": attributes } });
        let reply = self.workspace.send(&found, Method::POST, "/state-versions", Some(body))?;
        // A request that was repeated is refused for its serial.
        if reply.status() == 409
            && self.current(&found)?.as_ref().and_then(|it| it["id"].as_str()) != expected
        {
            return Ok(None);
        }
        let id = self.workspace.api.document(&reply)?["data"]["id"].as_str().map(str::to_owned);
        self.lineage = Some(lineage);
        Ok(Some(id.ok_or("the service gave no id for the new state")?))
    }
}

impl Object for State {
    fn read(&mut self) -> Result<Option<Stored>> {
        let Some(current) = self.current(&self.workspace.read()?)? else { return Ok(None) };
        let place = current["id"].as_str().zip(current["attributes"]["hosted-state-download-url"].as_str());
        let (id, link) = place.ok_or("the service gave no link to it. Check the token's rights")?;
        let reply = self.workspace.api.send(Method::GET, link, None)?;
        if reply.status() != 200 {
            return Err(self.workspace.api.refusal(&reply));
        }
        if reply.body().is_empty() {
            return Err(Error::new(
                ErrorKind::Unavailable,
                "it has a state, but the download of that is empty",
            ));
        }
        self.lineage = serde_json::from_slice(reply.body()).ok().map(|it: Summary| it.lineage);
        Ok(Some(Stored { version: id.to_owned(), bytes: reply.into_body() }))
    }

    fn write(&mut self, bytes: &[u8], expected: Option<&str>) -> Result<Option<String>> {
        if self.is_locked {
            return self.upload(bytes, expected);
        }
        // The service takes a state only under the lock.
        let request =
            LockRequest::new(LockInfo::new(self.workspace.lock_id(), APPLY_OPERATION), Duration::ZERO);
        let _lock = lock::acquire(&self.workspace, &request).map_err(|error| match error {
            LockError::Held { holder, .. } => {
                Error::new(ErrorKind::Conflict, format!("its lock is held by {holder}"))
            }
            LockError::Failed(error) => error,
        })?;
        self.upload(bytes, expected)
    }

    fn delete(&mut self, _expected: &str) -> Result<()> {
        self.remove()
    }

    fn remove(&mut self) -> Result<()> {
        let (workspace, found) = (&self.workspace, self.workspace.read()?);
        let mut reply = workspace.send(&found, Method::DELETE, "", None)?;
        // An organisation may allow only the delete that the service checks, which takes no locked workspace.
        if matches!(reply.status().as_u16(), 403 | 404) {
            if self.is_locked {
                lock::release(workspace, &found)?;
            }
            reply = workspace.send(&found, Method::POST, "/actions/safe-delete", None)?;
        }
        if reply.status().is_success() { Ok(()) } else { Err(self.workspace.api.refusal(&reply)) }
    }
}
