//! A run is killed, and nothing else touches the state.

use std::os::unix::fs::PermissionsExt;

use trueform_state::Released;

use super::*;

#[test]
fn a_kill_after_any_step_loses_nothing() {
    let steps = [
        intent("a"),
        object("a", "1"),
        answered("a"),
        intent("b"),
        gone("a"),
        object("b", "2"),
        answered("b"),
    ];
    for save_every in [1, 2, 3, usize::MAX] {
        let project = Project::new();
        let mut store = project.lock().unwrap();
        for count in 1..=steps.len() {
            store.log(&steps[count - 1..count]).unwrap();
            project.killed().assert_recovers(&steps[..count]);
            if count % save_every == 0 {
                store.save(&state_of(&steps[..count])).unwrap();
                assert_eq!(project.killed().lock().unwrap().recovered(), 0);
            }
        }
    }
}

#[test]
fn a_kill_between_the_rename_and_retiring_replays_nothing() {
    let project = Project::killed_after(&[object("a", "1")], &[gone("a"), object("b", "2")]);
    let finished = project.killed();
    assert_eq!(finished.lock().unwrap().recovered(), 2);
    fs::copy(finished.path("state"), project.path("state")).unwrap();
    assert_eq!(project.read().unwrap().recovered(), 0);
    project.assert_recovers(&[object("b", "2")]);
    assert_eq!(project.snapshot().serial, 2);
}

#[test]
fn the_empty_file_of_a_killed_lock_is_no_damaged_state() {
    let project = Project::new();
    fs::write(project.path("state.backup"), "of a state that was deleted").unwrap();
    let mut store = project.lock().unwrap();
    let idle = project.killed();
    assert!(idle.read().unwrap().state().objects.is_empty());
    drop(idle.lock().unwrap());
    assert!(!idle.path("state").exists());

    store.log(&[intent("a")]).unwrap();
    project.killed().assert_recovers(&[intent("a")]);

    store.save(&state_of(&[intent("a")])).unwrap();
    let emptied = project.killed();
    fs::write(emptied.path("state"), "").unwrap();
    assert!(matches!(emptied.lock(), Err(StoreError::Unreadable { .. })));
}

#[test]
fn an_unlocked_run_takes_over_what_was_left() {
    let project = Project::killed_after(&[], &[object("a", "1")]);
    let mut store = project.read().unwrap();
    assert_eq!((project.snapshot().serial, store.state().serial), (1, 2));
    store.log(&[intent("b")]).unwrap();
    project.killed().assert_recovers(&[object("a", "1"), intent("b")]);
}

#[test]
fn entries_that_cancel_out_are_retired_without_a_snapshot() {
    let project = Project::new();
    let mut store = project.lock().unwrap();
    store.save(&State::default()).unwrap();
    store.log(&[intent("a"), answered("a")]).unwrap();
    store.save(&State::default()).unwrap();
    drop(store);
    assert_eq!((project.snapshot().serial, project.journal_files().len()), (1, 0));
}

#[test]
fn a_run_that_logs_nothing_makes_no_journal() {
    let project = Project::new();
    let mut store = project.lock().unwrap();
    store.log(&[]).unwrap();
    store.save(&state_of(&[object("a", "1")])).unwrap();
    assert!(!project.path(".trueform").exists());
}

#[test]
fn the_journal_is_private_and_ignored_by_git() {
    let project = Project::new();
    let mut store = project.lock().unwrap();
    store.log(&[intent("a")]).unwrap();
    let mode = |path: &PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&project.path(".trueform")), 0o700);
    assert_eq!(project.journal_files().iter().map(mode).collect::<Vec<_>>(), [0o600; 3]);
    assert_eq!(fs::read_to_string(project.path(".trueform/.gitignore")).unwrap(), "*\n");
}

#[test]
fn each_state_file_has_its_own_journal() {
    let project = Project::killed_after(&[], &[intent("a")]);
    let recovered = |name| {
        let shelf =
            Shelf { journal_dir: Some(project.path(".trueform")), ..Shelf::file(&project.path(name)) };
        shelf.open(DEFAULT_WORKSPACE).unwrap().recovered()
    };
    assert_eq!((recovered("./state"), recovered("other/state")), (1, 0));
}

#[test]
fn readers_beside_live_writers_never_go_back_in_time() {
    let project = Project::new();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for run in 0..15 {
                let mut store = project.lock().unwrap();
                let mut state = store.state().clone();
                for step in 0..12 {
                    let name = format!("n{run}_{step}");
                    store.log(&[object(&name, &name)]).unwrap();
                    state.enter(object(&name, &name));
                    if step % 4 == 3 {
                        store.save(&state).unwrap();
                    }
                }
            }
        });
        let mut seen = 0;
        while !writer.is_finished() {
            let count = project.read().unwrap().state().objects.len();
            assert!(count >= seen, "{count} after {seen}");
            seen = count;
        }
    });
    assert_eq!(project.snapshot().objects.len(), 180);
}

#[test]
fn a_journal_of_version_1_is_replayed() {
    let project = Project::new();
    fs::create_dir(project.path(".trueform")).unwrap();
    fs::write(project.path("state"), include_bytes!("../../fixtures/journal-base.json")).unwrap();
    let journal = project.path(".trueform/journal-4ba69735ca53765e.sqlite");
    fs::write(journal, include_bytes!("../../fixtures/journal-version-1.sqlite")).unwrap();
    assert_eq!(project.read().unwrap().recovered(), 7);
    let released = Entry::Release(Released { type_name: "cloud_host".into(), id: "1".into() });
    project.assert_recovers(&[
        released,
        object("new", "2"),
        Entry::Gate(address("new"), true),
        intent("open"),
    ]);
    assert_eq!(project.snapshot().serial, 8);
}
