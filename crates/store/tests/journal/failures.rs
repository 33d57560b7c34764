//! The disk fills up, or the journal is damaged.

use std::process::Command;

use super::*;

/// Runs itself again, in a process that may write only small files.
#[test]
fn a_full_disk_is_an_error_and_loses_nothing_that_was_acknowledged() {
    const DIR: &str = "TRUEFORM_TEST_FULL_DIR";
    let numbered = |number: usize| object(&format!("n{number}"), &"x".repeat(500));
    if let Some(dir) = std::env::var_os(DIR).map(PathBuf::from) {
        let mut store = lock(&dir).unwrap();
        store.save(&State::default()).unwrap();
        let logged = (0..10_000).take_while(|number| store.log(&[numbered(*number)]).is_ok()).count();
        let too_large = state_of(&Vec::from_iter((0..10_000).map(numbered)));
        assert!(matches!(store.save(&too_large), Err(StoreError::Unwritable { .. })));
        return fs::write(dir.join("count"), logged.to_string()).unwrap();
    }
    let project = Project::new();
    let limited = Command::new("sh")
        .args(["-c", r#"trap '' XFSZ; ulimit -f 400; exec "$0" a_full_disk_is_an_error"#])
        .arg(std::env::current_exe().unwrap())
        .env(DIR, project.0.path())
        .output()
        .unwrap();
    assert!(limited.status.success(), "{}", String::from_utf8_lossy(&limited.stdout));
    let count: usize = fs::read_to_string(project.path("count")).unwrap().parse().unwrap();
    assert!((1..10_000).contains(&count), "{count}");
    assert_eq!(project.snapshot().serial, 1);
    project.assert_recovers(&Vec::from_iter((0..count).map(numbered)));
}

#[test]
fn a_damaged_file_is_refused() {
    let noise = "noise".repeat(1000);
    for (suffix, content) in [("sqlite", &*noise), ("sqlite", ""), ("sqlite-wal", &*noise)] {
        let project = Project::killed_after(&[], &[intent("a")]);
        fs::write(project.journal_files()[0].with_extension(suffix), content).unwrap();
        project.assert_refused(&["cannot be read"]);
    }
}

#[test]
fn content_that_cannot_be_understood_is_refused() {
    for (statement, cause) in [
        ("PRAGMA user_version = 2", "later trueform"),
        ("UPDATE entries SET entry = '{\"other\":{}}'", "unknown variant"),
        ("DELETE FROM base", "names no snapshot"),
    ] {
        let project = Project::killed_after(&[], &[intent("a")]);
        rusqlite::Connection::open(&project.journal_files()[0]).unwrap().execute_batch(statement).unwrap();
        project.assert_refused(&[cause]);
    }
}
