//! `trueform_file`: a local file with given content.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};
use trueform_observe::Reason;
use trueform_provider::{Object, Problem, Stamp};
use trueform_schema::Attribute;
use trueform_value::{Refinements, Type, Value};

use crate::disk::{self, Contents};
use crate::provider::{Resource, field, invalid, with};

const DEFAULT_MODE: u32 = 0o644;

pub struct File {
    pub dir: PathBuf,
}

impl Resource for File {
    const NAME: &str = "trueform_file";

    fn attributes() -> Vec<(&'static str, Attribute)> {
        let text =
            |description: &str| Attribute { description: description.into(), ..Attribute::new(Type::String) };
        vec![
            (
                "path",
                Attribute { required: true, ..text("Where the file is. Changing it replaces the file.") },
            ),
            ("content", Attribute { required: true, ..text("The file's text.") }),
            (
                "mode",
                Attribute {
                    optional: true,
                    computed: true,
                    ..text("Octal permissions; 0644 for a new file.")
                },
            ),
            ("id", Attribute { computed: true, ..text("The same as path.") }),
            ("sha256", Attribute { computed: true, ..text("The SHA-256 of the file, in hexadecimal.") }),
        ]
    }

    fn validate(&self, config: &Value) -> Vec<Problem> {
        let mut problems = Vec::new();
        for name in ["path", "content"].into_iter().filter(|name| field(config, name).is_null()) {
            problems.push(invalid(
                name,
                "Missing value",
                format!("{name:?} is required, and must not be null."),
            ));
        }
        if text(config, "path").is_some_and(|path| !names_a_file(path)) {
            problems.push(invalid("path", "Invalid path", "The path must end in the name of a file."));
        }
        if text(config, "mode").is_some() && mode(config).is_none() {
            problems.push(invalid(
                "mode",
                "Invalid mode",
                "A mode is three or four octal digits, such as \"0644\".",
            ));
        }
        problems
    }

    fn read(&self, current: &Value) -> Result<Option<Object>, Problem> {
        let path = self.locate(current)?;
        let found = disk::read(&path).map_err(|error| failure("read", current, &error))?;
        Ok(found.map(|found| {
            let content = Value::string(String::from_utf8_lossy(&found.bytes));
            let value = with(&describe(current, &found.bytes, found.mode), &[("content", content)]);
            Object { stamp: found.stamp, ..Object::new(value) }
        }))
    }

    fn plan(&self, prior: &Value, proposed: &Value) -> (Value, Option<&'static str>) {
        let later = || Value::refined(Type::String, Refinements::not_null());
        let sha256 = text(proposed, "content").map_or_else(later, |content| digest(content.as_bytes()));
        // A file that is already there with the right content keeps its mode, so no default can be planned.
        let mode = Some(field(proposed, "mode")).filter(|mode| !mode.is_null()).unwrap_or_else(later);
        let path = field(proposed, "path");
        let moves =
            !prior.is_null() && self.lookup_id(proposed).is_none_or(|id| Some(id) != self.lookup_id(prior));
        (with(proposed, &[("id", path), ("mode", mode), ("sha256", sha256)]), moves.then_some("path"))
    }

    fn write(&self, prior: &Value, planned: &Value, stamp: Option<&Stamp>) -> Result<Value, Problem> {
        if let Some(problem) = self.validate(planned).pop() {
            return Err(problem);
        }
        let path = self.locate(planned)?;
        let bytes = text(planned, "content").ok_or_else(|| incomplete("content"))?.as_bytes();
        let failed = |error| failure("write", planned, &error);
        let existing = if prior.is_null() { disk::read(&path).map_err(failed)? } else { None };
        let is_new = prior.is_null() && existing.is_none();
        if prior.is_null() && existing.as_ref().is_some_and(|found| found.bytes != bytes) {
            return Err(occupied(planned));
        }
        let existing_mode = mode(prior).or(existing.as_ref().map(|found| found.mode));
        let contents = Contents {
            bytes: bytes.into(),
            mode: mode(planned).or(existing_mode).unwrap_or(DEFAULT_MODE),
            stamp: stamp.cloned(),
        };
        if is_new { disk::create(&path, &contents) } else { disk::replace(&path, &contents) }
            .map_err(failed)?;
        Ok(describe(planned, bytes, contents.mode))
    }

    fn delete(&self, current: &Value) -> Result<(), Problem> {
        disk::remove(&self.locate(current)?).map_err(|error| failure("delete", current, &error))
    }

    fn import(&self, empty: &Value, id: &str) -> Value {
        with(empty, &[("id", Value::string(id)), ("path", Value::string(id))])
    }

    /// One spelling for each file, relative to the project where it lies inside. Links on the way are
    /// resolved, since a listing finds the file only under its real name.
    fn lookup_id(&self, object: &Value) -> Option<String> {
        let path = resolved(&self.dir.join(text(object, "path")?));
        path.strip_prefix(resolved(&self.dir)).unwrap_or(&path).to_str().map(String::from)
    }

    fn stamped(&self) -> Result<Vec<String>, Problem> {
        let files = disk::stamped_files(&self.dir).map_err(|error| {
            Problem::error("Cannot list the files", format!("{}: {error}.", self.dir.display()))
        })?;
        Ok(files.iter().filter_map(|path| path.to_str().map(String::from)).collect())
    }
}

impl File {
    fn locate(&self, object: &Value) -> Result<PathBuf, Problem> {
        text(object, "path").map(|path| self.dir.join(path)).ok_or_else(|| incomplete("path"))
    }
}

/// The absolute path without links, `.` or `..`, whether or not the file exists.
fn resolved(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.into()).components() {
        if part == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(part);
        if real.is_symlink() {
            real = real.canonicalize().unwrap_or(real);
        }
    }
    real
}

fn text<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object.get(name)?.as_str()
}

fn names_a_file(path: &str) -> bool {
    !path.contains('\0') && !matches!(path.rsplit('/').next(), Some("" | "." | ".."))
}

fn mode(object: &Value) -> Option<u32> {
    let digits =
        text(object, "mode").filter(|digits| matches!(digits.len(), 3 | 4) && !digits.starts_with('+'))?;
    u32::from_str_radix(digits, 8).ok()
}

fn digest(bytes: &[u8]) -> Value {
    Value::string(format!("{:x}", Sha256::digest(bytes)))
}

/// Sets the computed attributes. A mode that is right keeps its spelling, so "644" does not drift.
fn describe(object: &Value, bytes: &[u8], actual: u32) -> Value {
    let spelled = if mode(object) == Some(actual) {
        field(object, "mode")
    } else {
        Value::string(format!("{actual:04o}"))
    };
    with(object, &[("id", field(object, "path")), ("mode", spelled), ("sha256", digest(bytes))])
}

fn incomplete(name: &str) -> Problem {
    Problem {
        reason: Some(Reason::ReadFailed),
        ..invalid(name, "Incomplete object", format!("It has no {name}."))
    }
}

fn occupied(planned: &Value) -> Problem {
    let path = text(planned, "path").unwrap_or_default();
    let detail = format!(
        "{path:?} exists with other content, and was left as it is. To manage it, import it with the id {path:?}. \
         Otherwise move it away, or choose another path."
    );
    invalid("path", "File already exists", detail)
}

fn failure(verb: &str, object: &Value, error: &io::Error) -> Problem {
    let reason =
        if error.kind() == ErrorKind::PermissionDenied { Reason::NoCredentials } else { Reason::ReadFailed };
    let detail = format!("{:?}: {error}.", text(object, "path").unwrap_or_default());
    Problem { reason: Some(reason), ..Problem::error(format!("Cannot {verb} the file"), detail) }
}
