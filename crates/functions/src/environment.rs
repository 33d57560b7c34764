//! What functions may learn from outside their arguments.

use std::borrow::Cow;
use std::io::{self, BufReader, Read, Write};
use std::time::SystemTime;

/// For a file that becomes a value. In Base64 it still fits one.
const MAX_FILE_BYTES: u64 = 128 << 20;

/// Files and clocks. Paths use `/`, and relative ones start at the working directory.
pub trait Environment {
    fn open(&self, path: &str) -> io::Result<Box<dyn Read>>;

    /// Follows symbolic links.
    fn file_kind(&self, path: &str) -> io::Result<FileKind>;

    /// A directory's entries, in any order.
    fn list_dir(&self, path: &str) -> io::Result<Vec<DirEntry>>;

    /// An absolute path.
    fn working_dir(&self) -> io::Result<String>;

    fn home_dir(&self) -> Option<String>;

    /// When the plan was made. Without it `plantimestamp()` is unknown, as it is during validation.
    fn plan_time(&self) -> Option<SystemTime>;

    /// `None` while planning, which leaves `timestamp()`, `uuid()` and `bcrypt()` unknown.
    fn now(&self) -> Option<SystemTime>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Directory,
    /// A device, pipe or socket.
    Special,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirEntry {
    pub name: String,
    pub is_symlink: bool,
}

/// An environment with no files and no clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sealed;

impl Environment for Sealed {
    fn open(&self, _: &str) -> io::Result<Box<dyn Read>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn file_kind(&self, _: &str) -> io::Result<FileKind> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn list_dir(&self, _: &str) -> io::Result<Vec<DirEntry>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn working_dir(&self) -> io::Result<String> {
        Ok("/".into())
    }

    fn home_dir(&self) -> Option<String> {
        None
    }

    fn plan_time(&self) -> Option<SystemTime> {
        None
    }

    fn now(&self) -> Option<SystemTime> {
        None
    }
}

/// What `file()` does. The error never quotes the path, which may be secret.
pub fn read_text(environment: &dyn Environment, path: &str) -> Result<String, String> {
    String::from_utf8(read_bytes(environment, path)?).map_err(|error| match error.as_bytes() {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "the file is encoded as UTF-16; save it as UTF-8".into(),
        _ => "the file is not UTF-8 text; filebase64() and the file hash functions read any file".into(),
    })
}

pub(crate) fn read_bytes(environment: &dyn Environment, path: &str) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    copy(environment, path, false, &mut bytes).map(|()| bytes)
}

/// With `is_streamed` a regular file may be of any size. A device may never end.
pub(crate) fn copy(
    environment: &dyn Environment,
    path: &str,
    is_streamed: bool,
    to: &mut dyn Write,
) -> Result<(), String> {
    let path = clean(&expand_home(environment, path)?);
    let is_unbounded = is_streamed && environment.file_kind(&path).is_ok_and(|kind| kind == FileKind::File);
    let limit = if is_unbounded { u64::MAX - 1 } else { MAX_FILE_BYTES };
    match environment.open(&path).and_then(|file| io::copy(&mut BufReader::with_capacity(1 << 16, file).take(limit + 1), to)) {
        Ok(length) if length <= limit => Ok(()),
        Ok(_) => Err(format!("the file exceeds the limit of {} MiB; the file hash functions take any size", limit >> 20)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err("the file does not exist; files are read while planning, so one that a resource writes is not there yet".into())
        }
        Err(error) => Err(format!("the file cannot be read: {}", error.kind())),
    }
}

/// Replaces a leading `~` with the home directory.
pub(crate) fn expand_home<'a>(environment: &dyn Environment, path: &'a str) -> Result<Cow<'a, str>, String> {
    match path.strip_prefix('~') {
        None => Ok(path.into()),
        Some(rest) if rest.is_empty() || rest.starts_with(['/', '\\']) => {
            let home = environment.home_dir().ok_or("the home directory is not known")?;
            Ok(clean(&format!("{home}/{rest}")).into())
        }
        Some(_) => Err("`~` can stand only for your own home directory".into()),
    }
}

/// The shortest equivalent path, by its text alone.
pub(crate) fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.pop_if(|last| *last != "..").is_some() || is_absolute => {}
            _ => parts.push(part),
        }
    }
    match parts.join("/") {
        joined if is_absolute => format!("/{joined}"),
        joined if joined.is_empty() => ".".into(),
        joined => joined,
    }
}
