//! Reads that could not look, objects without a record, and the ways out.

use trueform::ErrorKind;
use trueform::observe::{Reason, State};

use crate::cloud::Things;
use crate::site::{Site, actions, needing, thing};

fn unable_to_read_a(site: &Site, panics: bool) -> Things {
    site.things().hooked(move |operation, node| match (operation, node.text("name")) {
        ("read", Ok("a")) if panics => panic!("lost the thread"),
        ("read", Ok("a")) => Err("lost the thread".into()),
        _ => Ok(()),
    })
}

#[test]
fn a_read_that_fails_or_panics_is_a_hole_and_never_a_create() {
    for (panics, is_recorded) in [(false, false), (false, true), (true, false), (true, true)] {
        let site = Site::applied(&Vec::from_iter(is_recorded.then(|| thing("a", ""))));
        site.declare(&[thing("a", ""), needing("b", "a"), thing("c", "")]);
        let outcome = site.engine_with(unable_to_read_a(&site, panics)).apply().unwrap();
        assert_eq!(actions(&outcome.steps), ["unobserved a", "create c", "deferred b"]);
        assert_eq!((outcome.converged, site.cloud.take_changes()), (false, vec!["apply c".to_owned()]));
        let hole = &outcome.observation.unobserved()["acme_thing.a"];
        assert_eq!(hole.reason, Reason::ReadFailed);
        assert!(hole.detail.as_ref().unwrap().contains("lost the thread"), "{hole:?}");
    }
}

#[test]
fn strict_changes_nothing_while_there_is_a_hole() {
    let site = Site::new(&[thing("a", ""), thing("c", "")]);
    let error = site.engine_with(unable_to_read_a(&site, false)).strict(true).apply().unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::Unobserved);
    assert!(error.to_string().contains("acme_thing.a"), "{error}");
    assert!(site.cloud.names().is_empty());
}

#[test]
fn observe_tells_all_three_states_apart() {
    let site = Site::applied(&[thing("a", ""), thing("b", ""), thing("c", "")]);
    site.cloud.things.lock().unwrap().remove("b");
    let seen = site.engine_with(unable_to_read_a(&site, false)).observe().unwrap();
    let states = ["a", "b", "c"].map(|name| seen.state(&format!("acme_thing.{name}")));
    assert!(matches!(states, [State::Unobserved(_), State::Absent, State::Present(_)]), "{states:?}");
}

#[test]
fn with_the_state_lost_stamped_objects_come_back_and_others_wait_to_be_adopted() {
    let site = Site::applied(&[thing("a", ""), thing("b", "")]);
    site.lose_state();
    site.cloud.edit("b", |thing| thing.tags.clear());
    let outcome = site.engine().apply().unwrap();
    assert_eq!(actions(&outcome.steps), ["import a", "unobserved b"]);
    assert_eq!(outcome.observation.unobserved()["acme_thing.b"].reason, Reason::Filtered);
    assert!(site.cloud.take_changes().is_empty());
    assert!(site.engine().adopt("acme_thing.b").apply().unwrap().converged);
    assert_eq!(actions(&site.engine().plan().unwrap().steps), ["noop a", "noop b"]);
}

#[test]
fn a_create_that_panics_after_it_took_effect_is_found_and_not_repeated() {
    let site = Site::new(&[thing("a", "")]);
    let things =
        site.things().hooked(|operation, _| if operation == "applied" { panic!("oops") } else { Ok(()) });
    assert!(site.engine_with(things).apply().unwrap_err().to_string().contains("oops"));
    site.cloud.edit("a", |thing| thing.tags.clear());
    assert_eq!(actions(&site.engine().apply().unwrap().steps), ["noop a"]);
    assert_eq!(site.cloud.take_changes(), ["apply a"]);
}

#[test]
fn a_diff_that_panics_is_an_error() {
    let site = Site::applied(&[thing("a", "")]);
    let things =
        site.things().hooked(|operation, _| if operation == "diff" { panic!("oops") } else { Ok(()) });
    assert!(site.engine_with(things).plan().unwrap_err().to_string().contains("oops"));
}
