//! Stopping a run, and waiting for another's lock.

use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use trueform::{ApplyOutcome, Cancel, Error, ErrorKind};

use crate::site::{Site, actions, needing, thing};

const LONG: Duration = Duration::from_secs(600);

/// Applies, and calls `meanwhile` while the provider is in the middle of changing `name`. That change ends when
/// the sender that `meanwhile` gets is dropped.
fn applying<T>(
    site: &Site,
    name: &'static str,
    cancel: &Cancel,
    meanwhile: impl FnOnce(mpsc::Sender<()>) -> T,
) -> (Result<ApplyOutcome, Error>, T) {
    let (arrive, arrived) = mpsc::channel();
    let (release, released) = mpsc::channel();
    let released = Mutex::new(released);
    let things = site.things().hooked(move |operation, node| {
        if operation == "apply" && node.text("name")? == name {
            arrive.send(())?;
            let _ = released.lock().unwrap().recv();
        }
        Ok(())
    });
    let engine = site.engine_with(things).cancel_with(cancel);
    thread::scope(|scope| {
        let run = scope.spawn(move || engine.apply());
        arrived.recv().unwrap();
        let result = meanwhile(release);
        (run.join().unwrap(), result)
    })
}

fn chain() -> Site {
    Site::new(&[thing("a", ""), needing("b", "a"), needing("c", "b")])
}

#[test]
fn a_cancelled_run_finishes_what_is_under_way_and_starts_nothing() {
    let (site, cancel) = (chain(), Cancel::new());
    let (result, ()) = applying(&site, "b", &cancel, |_release| {
        cancel.cancel();
        cancel.clone().cancel();
    });
    let error = result.unwrap_err();
    assert_eq!(error.kind(), &ErrorKind::Cancelled, "{error}");
    assert_eq!(actions(&error.outcome().unwrap().steps), ["create a", "create b"]);
    // The state has both, and the lock is free.
    assert_eq!(actions(&site.engine().apply().unwrap().steps), ["noop a", "noop b", "create c"]);
}

#[test]
fn a_forced_run_names_what_it_no_longer_waits_for() {
    let (site, cancel) = (chain(), Cancel::new());
    let (result, _still_held) = applying(&site, "b", &cancel, |release| {
        cancel.force();
        cancel.cancel();
        release
    });
    let error = result.unwrap_err();
    assert_eq!(error.kind(), &ErrorKind::Cancelled, "{error}");
    assert!(error.to_string().contains("acme_thing.b"), "{error}");
    assert_eq!(actions(&site.engine().target("acme_thing.a").apply().unwrap().steps), ["noop a"]);
}

#[test]
fn a_run_that_is_cancelled_beforehand_does_nothing() {
    let (site, cancel) = (chain(), Cancel::new());
    assert!(!cancel.is_cancelled());
    cancel.cancel();
    let engine = site.engine().cancel_with(&cancel);
    for error in [engine.plan().unwrap_err(), engine.apply().unwrap_err(), engine.init().unwrap_err()] {
        assert_eq!((error.kind(), error.diagnostics().len()), (&ErrorKind::Cancelled, 1));
    }
    assert!(site.cloud.take_calls(&["read", "apply"]).is_empty());
}

#[test]
fn a_run_that_is_cancelled_while_it_is_approved_changes_nothing() {
    let (site, cancel) = (chain(), Cancel::new());
    let engine = site.engine().cancel_with(&cancel).approve(move |_| {
        cancel.cancel();
        true
    });
    assert_eq!(engine.apply().unwrap_err().kind(), &ErrorKind::Cancelled);
    assert!(site.cloud.names().is_empty());
}

#[test]
fn a_locked_state_is_an_error_of_its_own_unless_the_lock_is_ignored() {
    let site = chain();
    let (result, ()) = applying(&site, "a", &Cancel::new(), |_release| {
        assert_eq!(site.engine().apply().unwrap_err().kind(), &ErrorKind::Locked);
        assert_eq!(site.engine().plan().unwrap_err().kind(), &ErrorKind::Locked);
        assert_eq!(site.engine().lock(false).plan().unwrap().steps.len(), 3);
    });
    assert!(result.unwrap().converged);
}

#[test]
fn a_run_waits_for_the_lock_until_it_is_free_or_the_run_is_cancelled() {
    let (site, cancel) = (chain(), Cancel::new());
    let patient = site.engine().lock_timeout(LONG);
    let cancellable = patient.clone().cancel_with(&cancel);
    let (first, second) = applying(&site, "a", &Cancel::new(), |_release| {
        let second = thread::spawn(move || patient.apply());
        let third = thread::spawn(move || cancellable.apply());
        // Long enough for both to meet the lock. The test holds even if they have not.
        thread::sleep(Duration::from_millis(200));
        cancel.cancel();
        assert_eq!(third.join().unwrap().unwrap_err().kind(), &ErrorKind::Cancelled);
        second
    });
    assert!(first.unwrap().converged);
    assert_eq!(actions(&second.join().unwrap().unwrap().steps), ["noop a", "noop b", "noop c"]);
}

#[test]
fn the_deletion_of_a_workspace_stops_waiting_when_it_is_cancelled() {
    let (site, cancel) = (chain(), Cancel::new());
    site.engine().create_workspace("other").unwrap();
    let state = site.dir.path().join("terraform.tfstate.d/other/terraform.tfstate");
    let lock = std::fs::File::options().append(true).open(state).unwrap();
    trueform_os::files::try_record_lock(&lock).unwrap();
    let engine = site.engine().lock_timeout(LONG).cancel_with(&cancel);
    let deleting = thread::spawn(move || engine.delete_workspace("other"));
    // Long enough to meet the lock. The test holds even if it has not.
    thread::sleep(Duration::from_millis(200));
    cancel.cancel();
    assert_eq!(deleting.join().unwrap().unwrap_err().kind(), &ErrorKind::Cancelled);
}

#[test]
fn a_drained_run_lets_a_provisioner_end() {
    let wait = "provisioner \"local-exec\" { command = \"touch begun; until [ -e gate ]; do sleep 0.05; done; sleep 1\" }";
    let (site, cancel) = (Site::new(&[thing("a", wait), needing("b", "a")]), Cancel::new());
    let engine = site.engine().env([("PATH", "/usr/bin:/bin")]).cancel_with(&cancel);
    let run = thread::spawn(move || engine.apply());
    while !site.dir.path().join("begun").exists() && !run.is_finished() {
        thread::sleep(Duration::from_millis(10));
    }
    cancel.drain();
    std::fs::write(site.dir.path().join("gate"), "").unwrap();
    assert_eq!(run.join().unwrap().unwrap_err().kind(), &ErrorKind::Cancelled);
    // One that had been stopped would have tainted its object.
    assert_eq!(actions(&site.engine().plan().unwrap().steps), ["noop a", "create b"]);
}
