//! Schemas on disk. A cache that cannot be read or written only costs time.
//!
//! An entry is named after the executable's path, inode, size and times. No change to a file keeps its
//! change time, so there is no need to read a binary that may be a gigabyte long. The entry holds the
//! protocol's number, the replies, and a CRC-32 of both.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prost::Message;
use prost::bytes::Bytes;
use sha2::{Digest, Sha256};
use tokio::sync::OwnedMutexGuard;
use trueform_os::files::{Revision, changed_at};
use trueform_provider_protocol::Protocol;

use crate::catalog::Replies;

/// Changes with the layout, and when a reply gains a field.
const DIRECTORY: &str = "schemas-v4";
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct CacheEntry {
    dir: PathBuf,
    executable: PathBuf,
    key: String,
}

impl CacheEntry {
    /// A script gets none, since what it runs may change while it stays the same.
    pub fn new(cache_dir: &Path, executable: &Path) -> Option<Self> {
        let key = key(executable)?;
        let mut start = [0; 2];
        File::open(executable).ok()?.read_exact(&mut start).ok()?;
        (start != *b"#!").then(|| Self { dir: cache_dir.join(DIRECTORY), executable: executable.into(), key })
    }

    /// To be held while it is filled. A large provider takes seconds and most of a gigabyte to give its schemas, so
    /// the runs of one process must not all ask at once.
    ///
    /// Its holder sets it if the provider allows no entry. From then on nobody waits, and this is `None`.
    pub async fn take_turn(&self) -> Option<OwnedMutexGuard<bool>> {
        static TURNS: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<bool>>>> = Mutex::new(BTreeMap::new());
        let turn = trueform_os::locked(&TURNS).entry(self.key.clone()).or_default().clone();
        Some(turn.lock_owned().await).filter(|is_in_vain| !**is_in_vain)
    }

    pub fn read(&self) -> Option<(Protocol, Replies)> {
        let stored = Bytes::from(fs::read(self.dir.join(&self.key)).ok()?);
        let (body, checksum) = stored.split_last_chunk()?;
        let (protocol, reply) =
            body.split_first().filter(|_| crc32fast::hash(body).to_le_bytes() == *checksum)?;
        Some((Protocol::from_number(*protocol)?, Replies::decode(stored.slice_ref(reply)).ok()?))
    }

    pub fn write(&self, protocol: Protocol, reply: &Replies) {
        // The executable may have been replaced since this entry was named.
        if key(&self.executable).as_ref() == Some(&self.key) {
            let _ = self.try_write(protocol, reply);
        }
    }

    fn try_write(&self, protocol: Protocol, reply: &Replies) -> io::Result<()> {
        let mut stored = vec![protocol as u8];
        reply.encode(&mut stored)?;
        stored.extend(crc32fast::hash(&stored).to_le_bytes());
        fs::create_dir_all(&self.dir)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(&stored)?;
        file.persist(self.dir.join(&self.key))?;
        for other in fs::read_dir(&self.dir)?.flatten() {
            if other.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR) {
                fs::remove_file(other.path())?;
            }
        }
        Ok(())
    }
}

fn key(executable: &Path) -> Option<String> {
    let path = fs::canonicalize(executable).ok()?;
    let file = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
    Some(format!(
        "{:x}",
        Sha256::digest(format!("{path:?} {:?} {:?}", Revision::of(&file), changed_at(&file)))
    ))
}
