//! The changes that no snapshot has yet, in a SQLite database for each state.
//!
//! The database exists only from a run's first entry to its orderly end, so finding one means that a
//! run is alive or was killed. It appears whole, by a rename, so one that makes no sense is damaged.
//! Where the state is encrypted, so is each entry.

use std::error::Error;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension, params};
use sha2::{Digest, Sha256};
use trueform_encryption::Cipher;
use trueform_state::Entry;

const VERSION: u32 = 1;

const TABLES: &str = "
    CREATE TABLE base (lineage TEXT NOT NULL, serial TEXT NOT NULL, digest TEXT NOT NULL, successor TEXT);
    CREATE TABLE entries (position INTEGER PRIMARY KEY, entry TEXT NOT NULL, before TEXT);
";

pub(crate) type Failure = Box<dyn Error>;

/// Names one snapshot. A state that was never written has no lineage, and the digest of no bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SnapshotId {
    pub lineage: String,
    pub serial: u64,
    pub digest: String,
}

pub(crate) struct Logged {
    pub entry: Entry,
    /// What the base has in its place, if anything. By this, recovery tells what others have changed since.
    pub before: Option<Entry>,
}

pub(crate) struct Contents {
    /// The snapshot that the entries follow.
    pub base: SnapshotId,
    /// The digest of a snapshot that has all of the entries, and that may or may not have been written.
    pub successor: Option<String>,
    pub entries: Vec<Logged>,
}

pub(crate) struct Journal {
    path: PathBuf,
    cipher: Cipher,
    writer: Option<Writer>,
}

struct Writer {
    database: Connection,
    /// Whether it holds entries that no snapshot has.
    is_ahead: bool,
    /// Whether commits wait for the disk. Those that do not still survive the process.
    syncs: bool,
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

impl Journal {
    /// Touches nothing. The name follows from the state's path within the project, so a project can be moved.
    pub fn of(location: &str, dir: &Path, cipher: Cipher) -> Self {
        let state = Path::new(location);
        let within = dir.parent().and_then(|project| state.strip_prefix(project).ok()).unwrap_or(state);
        let within: PathBuf = within.components().filter(|part| *part != Component::CurDir).collect();
        let name = format!("journal-{}.sqlite", &digest(within.as_os_str().as_encoded_bytes())[..16]);
        Self { path: dir.join(name), cipher, writer: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// One that cannot be looked at may exist.
    pub fn may_exist(&self) -> bool {
        !fs::metadata(&self.path)
            .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
    }

    fn companion(&self, suffix: &str) -> PathBuf {
        self.path.with_extension(format!("sqlite-{suffix}"))
    }

    /// `None` if it has no entries. Safe beside a live writer.
    pub fn read(&self) -> Result<Option<Contents>, Failure> {
        // A writer may end, and the next begin, while the files are being opened.
        match self.read_once().or_else(|_| self.read_once()) {
            Err(_) if !self.may_exist() => Ok(None),
            read => read,
        }
    }

    fn read_once(&self) -> Result<Option<Contents>, Failure> {
        self.check_log_header()?;
        let mut database = Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let view = database.transaction()?;
        match view.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? {
            VERSION => {}
            0 => return Err("it is not a journal".into()),
            later => return Err(format!("it has version {later}, from a later trueform").into()),
        }
        let decode = |text| Ok::<_, Failure>(Entry::decode(&self.cipher.open(text)?.text)?);
        let mut entries = Vec::new();
        let mut select = view.prepare("SELECT entry, before FROM entries ORDER BY position")?;
        for row in select.query_map([], |row| <(String, Option<String>)>::try_from(row))? {
            let (entry, before) = row?;
            entries.push(Logged { entry: decode(entry)?, before: before.map(decode).transpose()? });
        }
        if entries.is_empty() {
            return Ok(None);
        }
        let base = view.query_row("SELECT lineage, serial, digest, successor FROM base", [], |row| {
            <(String, String, String, Option<String>)>::try_from(row)
        });
        let (lineage, serial, digest, successor) = base.optional()?.ok_or("it names no snapshot")?;
        Ok(Some(Contents {
            base: SnapshotId { lineage, serial: serial.parse()?, digest },
            successor,
            entries,
        }))
    }

    /// SQLite takes a write-ahead log that it does not recognise for an empty one.
    fn check_log_header(&self) -> Result<(), Failure> {
        let mut magic = [0; 3];
        let read = File::open(self.companion("wal")).and_then(|mut log| log.read_exact(&mut magic));
        match (read, magic) {
            (Err(_), _) | (Ok(()), [0x37, 0x7f, 0x06] | [0, 0, 0]) => Ok(()),
            _ => Err("its write-ahead log is damaged".into()),
        }
    }

    /// All of the entries or none. The first call replaces whatever an earlier run left.
    pub fn append(&mut self, base: &SnapshotId, entries: &[Logged]) -> Result<(), Failure> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None => self.writer.insert(Writer { database: self.create()?, is_ahead: false, syncs: false }),
        };
        // Only a lost intent can make a duplicate. A lost result leaves its intent open, and is looked up.
        let syncs = entries.iter().any(|logged| matches!(logged.entry, Entry::Creating(_, Some(_))));
        if syncs != writer.syncs {
            writer.database.pragma_update(None, "synchronous", if syncs { "FULL" } else { "NORMAL" })?;
            writer.syncs = syncs;
        }
        let transaction = writer.database.transaction()?;
        if !writer.is_ahead {
            transaction.execute_batch("DELETE FROM entries; DELETE FROM base")?;
            let row = params![base.lineage, base.serial.to_string(), base.digest];
            transaction.execute("INSERT INTO base VALUES (?, ?, ?, NULL)", row)?;
        }
        let encode = |entry: &Entry| Ok::<_, Failure>(self.cipher.seal(entry.encode()?)?);
        let mut insert = transaction.prepare_cached("INSERT INTO entries (entry, before) VALUES (?, ?)")?;
        for Logged { entry, before } in entries {
            insert.execute(params![encode(entry)?, before.as_ref().map(encode).transpose()?])?;
        }
        drop(insert);
        // A snapshot that failed does not have these entries.
        transaction
            .prepare_cached("UPDATE base SET successor = NULL WHERE successor NOT NULL")?
            .execute([])?;
        transaction.commit()?;
        writer.is_ahead = true;
        Ok(())
    }

    /// Announces the snapshot that is about to take the entries over.
    ///
    /// Like [`Self::retire`] it may fail, on a full disk, without harm: the snapshot matters more, and
    /// recovery also finds out by comparing that a state already has the entries.
    pub fn announce(&self, successor: &str) {
        let announce = |database: &Connection| database.execute("UPDATE base SET successor = ?", [successor]);
        match &self.writer {
            Some(writer) if writer.is_ahead => drop(announce(&writer.database)),
            None if self.may_exist() => drop(self.connect().and_then(|database| announce(&database))),
            _ => {}
        }
    }

    /// A snapshot now has every entry.
    pub fn retire(&mut self) {
        if let Some(writer) = &mut self.writer {
            if std::mem::take(&mut writer.is_ahead) {
                let _ = writer.database.execute("DELETE FROM entries", []);
            }
        } else if self.may_exist() {
            let _ = self.remove();
        }
    }

    /// Keeps the journal to this run, where no lock on the state does. Fails with `WouldBlock` if another has it.
    pub fn claim(&self) -> io::Result<crate::lock::Held> {
        self.make_dir()?;
        Ok(crate::lock::open_locked(&self.companion("claim"), |file| Ok(file.try_lock()?))?.0)
    }

    fn make_dir(&self) -> io::Result<&Path> {
        let dir = self.path.parent().ok_or(ErrorKind::NotFound)?;
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let ignore = dir.join(".gitignore");
        if !fs::metadata(&ignore).is_ok_and(|file| file.len() > 0) {
            fs::write(ignore, "*\n")?;
        }
        Ok(dir)
    }

    fn create(&self) -> Result<Connection, Failure> {
        let dir = self.make_dir()?;
        // The draft is for its owner alone, and SQLite gives its companions the same mode.
        let draft = tempfile::Builder::new().prefix("draft-").tempfile_in(dir)?;
        Connection::open(draft.path())?.execute_batch(&format!(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; {TABLES}
             PRAGMA user_version = {VERSION}; PRAGMA journal_mode = WAL;"
        ))?;
        draft.as_file().sync_all()?;
        self.remove()?;
        draft.persist(&self.path)?;
        for dir in dir.ancestors().take(2) {
            // Some file systems cannot sync a directory.
            let _ = File::open(dir).and_then(|dir| dir.sync_all());
        }
        Ok(self.connect()?)
    }

    fn connect(&self) -> rusqlite::Result<Connection> {
        let database = Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        database.pragma_update(None, "synchronous", "NORMAL")?;
        Ok(database)
    }

    /// The database goes first: without its log it would show entries that were retired.
    fn remove(&self) -> io::Result<()> {
        [self.path.clone(), self.companion("wal"), self.companion("shm")].iter().try_for_each(|path| {
            fs::remove_file(path)
                .or_else(|error| (error.kind() == ErrorKind::NotFound).then_some(()).ok_or(error))
        })
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if self.writer.take().is_some_and(|writer| !writer.is_ahead) {
            let _ = self.remove();
        }
    }
}
