use std::io;
use std::time::{Duration, SystemTime};

use trueform_functions::{DirEntry, Environment, FileKind, lookup, read_text};
use trueform_value::json;

use crate::{arguments, call};

/// Every directory holds `a.txt`, `.b.json`, and a link named `loop` to itself.
struct Looping;

impl Environment for Looping {
    fn open(&self, path: &str) -> io::Result<Box<dyn io::Read>> {
        Ok(Box::new(io::Cursor::new(if path.ends_with(".txt") { path.into() } else { vec![0xff] })))
    }

    fn file_kind(&self, path: &str) -> io::Result<FileKind> {
        Ok(if path.ends_with(".txt") || path.ends_with(".json") {
            FileKind::File
        } else {
            FileKind::Directory
        })
    }

    fn list_dir(&self, path: &str) -> io::Result<Vec<DirEntry>> {
        if self.file_kind(path)? == FileKind::File {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        Ok(["a.txt", ".b.json", "loop"]
            .map(|name| DirEntry { name: name.into(), is_symlink: name == "loop" })
            .into())
    }

    fn working_dir(&self) -> io::Result<String> {
        Ok("/project".into())
    }

    fn home_dir(&self) -> Option<String> {
        Some("/home/me".into())
    }

    fn plan_time(&self) -> Option<SystemTime> {
        Some(SystemTime::UNIX_EPOCH)
    }

    fn now(&self) -> Option<SystemTime> {
        Some(SystemTime::UNIX_EPOCH + Duration::from_secs(951_782_400))
    }
}

fn result(name: &str, given: &str) -> String {
    json::encode_plain(&lookup(name).unwrap().call(arguments(given), &|| &Looping).unwrap()).unwrap()
}

#[test]
fn paths_are_expanded_and_cleaned() {
    assert_eq!(result("file", r#""~/x/../a.txt""#), r#""/home/me/a.txt""#);
    assert_eq!(result("abspath", r#""../b/""#), r#""/b""#);
}

#[test]
fn binary_files_are_not_text() {
    assert!(read_text(&Looping, "image").unwrap_err().contains("UTF-8"));
    assert_eq!(result("filebase64", r#""image""#), r#""/w==""#);
}

#[test]
fn fileset_lists_files_from_its_base() {
    assert_eq!(result("fileset", r#""dir", "*""#), r#"[".b.json","a.txt"]"#);
    assert_eq!(result("fileset", r#""dir", "../*/[a-c].{txt,md}""#), r#"["../loop/a.txt"]"#);
}

#[test]
fn fileset_ends_in_a_loop_of_links() {
    assert!(result("fileset", r#"".", "**/*.txt""#).starts_with(r#"["a.txt","loop/a.txt","#));
}

#[test]
fn clocks_and_chance_wait_for_the_apply() {
    for (name, given) in [("timestamp", ""), ("plantimestamp", ""), ("uuid", ""), ("bcrypt", r#""a""#)] {
        assert!(!call(name, &arguments(given)).is_known(), "{name}");
    }
    assert_eq!(result("timestamp", ""), r#""2000-02-29T00:00:00Z""#);
    assert_eq!(result("plantimestamp", ""), r#""1970-01-01T00:00:00Z""#);
    assert_ne!(result("uuid", ""), result("uuid", ""));
    assert!(result("bcrypt", r#""a", 4"#).starts_with("\"$2a$04$"));
}
