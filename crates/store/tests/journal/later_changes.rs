//! A run is killed, and the state is changed or replaced before the next.

use super::*;

fn sized(name: &str, id: &str, size: u32) -> Entry {
    with_attributes(name, &format!(r#"{{"id":"{id}","size":{size}}}"#))
}

#[test]
fn changes_to_other_objects_are_joined_with_the_journal() {
    let saved = [object("old", "1"), sized("grown", "2", 1), intent("a")];
    let logged = [gone("old"), sized("grown", "2", 2), object("a", "3"), answered("a"), intent("b")];
    let project = Project::killed_after(&saved, &logged);
    project.peer_applies(&[object("theirs", "4"), with_attributes("grown", r#"{ "size": 1, "id": "2" }"#)]);
    project.assert_recovers(&[sized("grown", "2", 2), object("a", "3"), intent("b"), object("theirs", "4")]);
}

#[test]
fn a_newer_change_to_the_same_object_stands() {
    let saved = [sized("a", "1", 1), sized("b", "2", 1), object("c", "3")];
    let project = Project::killed_after(
        &saved,
        &[sized("a", "1", 2), sized("b", "2", 2), gone("c"), sized("d", "4", 1)],
    );
    let newer = [sized("a", "1", 3), gone("b"), sized("moved", "2", 2), object("c", "5"), sized("d", "4", 2)];
    project.peer_applies(&newer);
    project.assert_recovers(&newer);
}

#[test]
fn an_open_intent_outlasts_a_peers_create_at_its_address() {
    let project = Project::killed_after(&[], &[intent("a")]);
    project.peer_applies(&[object("a", "1")]);
    project.assert_recovers(&[intent("a"), object("a", "1")]);
}

#[test]
fn a_first_run_is_joined_with_the_state_that_a_peer_began() {
    let project = Project::new();
    let mut store = project.lock().unwrap();
    store.log(&[object("a", "1")]).unwrap();
    let project = project.killed();
    project.overwrite(&State { lineage: "peer".into(), serial: 1, ..state_of(&[object("b", "2")]) });
    project.assert_recovers(&[object("a", "1"), object("b", "2")]);
    assert_eq!(project.snapshot().lineage, "peer");
}

#[test]
fn an_object_that_was_created_again_or_recorded_elsewhere_is_named() {
    for theirs in [object("a", "2"), object("imported", "1")] {
        let project = Project::killed_after(&[], &[object("a", "1"), object("b", "3")]);
        project.peer_applies(&[theirs]);
        project.assert_refused(&[r#"cloud_host.a was created with the id "1""#, "cloud_host.b was created"]);
    }
}

#[test]
fn an_object_that_may_have_been_removed_on_purpose_is_not_brought_back() {
    let project = Project::new();
    let mut store = project.lock().unwrap();
    store.save(&State::default()).unwrap();
    store.log(&[object("a", "1")]).unwrap();
    // The snapshot is announced and fails. The journal looks the same after a kill just past the rename.
    fs::rename(project.path("state"), project.path("aside")).unwrap();
    fs::create_dir(project.path("state")).unwrap();
    assert!(store.save(&state_of(&[object("a", "1")])).is_err());
    let project = project.killed();
    fs::rename(project.path("aside"), project.path("state")).unwrap();
    project.killed().assert_recovers(&[object("a", "1")]);
    project.peer_applies(&[]);
    project.assert_refused(&["cloud_host.a was created"]);
}

type Replacement = (fn(&Project), &'static str);

const REPLACEMENTS: [Replacement; 3] = [
    (|project| fs::remove_file(project.path("state")).unwrap(), "is gone"),
    (|project| project.overwrite(&State { serial: 0, ..project.snapshot() }), "back from serial 1 to 0"),
    (
        |project| project.overwrite(&State { lineage: "other".into(), ..project.snapshot() }),
        "another lineage",
    ),
];

#[test]
fn a_replaced_state_is_refused_until_it_is_put_back() {
    for (replace, cause) in REPLACEMENTS {
        let project = Project::killed_after(&[], &[object("a", "1"), intent("b")]);
        let original = fs::read(project.path("state")).unwrap();
        replace(&project);
        project.killed().assert_refused(&[
            cause,
            "cloud_host.a was created",
            r#"cloud_host.b was being created as "b""#,
        ]);
        assert!(project.lock().is_err());
        fs::write(project.path("state"), original).unwrap();
        project.assert_recovers(&[object("a", "1"), intent("b")]);
    }
}

#[test]
fn a_replaced_state_stands_if_nothing_would_be_lost() {
    for (replace, _) in REPLACEMENTS {
        let project =
            Project::killed_after(&[sized("a", "1", 1), object("b", "2")], &[sized("a", "1", 2), gone("b")]);
        replace(&project);
        let before = fs::read(project.path("state")).ok();
        assert_eq!(project.lock().unwrap().recovered(), 0);
        assert_eq!((fs::read(project.path("state")).ok(), project.journal_files().len()), (before, 0));
    }
}
