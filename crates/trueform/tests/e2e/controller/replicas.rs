//! Several replicas, and the ways in which one ends.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::site::{Site, condition, plan_id};
use super::{chain, live, objects};
use crate::backends::cloud::Cloud;
use crate::support::Engine::Trueform;
use crate::support::Project;
use crate::support::mock::Server;

const RESOURCES: usize = 100;

/// From the replicas' logs. A run that was killed has no line.
fn assert_no_runs_overlap(logs: &str) {
    let mut runs = BTreeMap::<_, Vec<_>>::new();
    for line in logs.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let Some(seconds) = line["seconds"].as_f64() else { continue };
        let end = line["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        runs.entry(line["name"].to_string()).or_default().push((end - Duration::from_secs_f64(seconds), end));
    }
    assert_eq!(runs.len(), RESOURCES);
    for (name, runs) in &mut runs {
        runs.sort();
        assert!(runs.windows(2).all(|pair| pair[0].1 <= pair[1].0), "{name} ran twice at once: {runs:?}");
    }
}

#[test]
fn a_replica_that_is_killed_in_mid_apply_duplicates_and_forgets_nothing() {
    let (site, cloud) = (Site::without_replicas(), Cloud::start());
    let (survivor, victim) = (site.start("-concurrency=4"), site.start("-concurrency=4"));
    site.commit(&[("main.tf", &chain(&cloud))]);
    let names = Vec::from_iter((0..RESOURCES).map(|at| format!("m{at}")));
    let resource = |name: &String| {
        let variables = json!([{ "name": "prefix", "value": format!("{name}-") }]);
        Site::resource(
            name,
            json!({ "source": site.git_source(""), "mode": "Auto", "variables": variables, "outputsSecret": { "name": name } }),
        )
    };
    site.try_put(&Vec::from_iter(names.iter().map(resource))).exits(0);
    site.until("a good start", || cloud.contents().changes >= RESOURCES / 2);
    cloud.contents().holds_answers_to = Some(victim.to_string());
    site.until("creates that are under way", || cloud.contents().held >= 2);
    let killed = site.take(victim).kill();
    cloud.contents().holds_answers_to = None;

    let mut unready = Vec::new();
    site.until("every resource to be ready, or to name a create", || {
        unready = site.kubectl("get rootmodules --output=json").json()["items"].as_array().unwrap().clone();
        unready.retain(|it| condition(it, "Ready")[0] != "True");
        unready.iter().all(|it| condition(it, "Ready")[..2] == ["Unknown", "CreateInterrupted"])
    });
    assert!(unready.len() >= 2 && site.events().contains(&"Warning Interrupted".into()), "{}", site.logs());
    assert_eq!(
        BTreeSet::from_iter(live(&cloud)).len(),
        live(&cloud).len(),
        "a duplicate: {:?}",
        live(&cloud)
    );

    // A person settles each as its status says.
    for module in &unready {
        let name = module["metadata"]["name"].as_str().unwrap();
        site.edit(name, json!({ "suspend": true }));
        site.reaches(name, "Unknown", "Suspended");
        let (person, prefix) =
            (site.take_over(Trueform, name, &chain(&cloud)), format!("-var prefix={name}-"));
        let block = ["a", "b"]
            .into_iter()
            .find(|it| condition(module, "Ready")[2].contains(&format!("? restapi_object.{it}")))
            .unwrap();
        let found = cloud
            .contents()
            .objects
            .clone()
            .into_iter()
            .find(|(_, it)| it["name"] == format!("{name}-{block}"));
        match found {
            Some((id, _)) => {
                person.trueform(&format!("import {prefix} restapi_object.{block} /objects/{id}"))
            }
            None => person
                .trueform(&format!("apply -auto-approve {prefix} -accept-absent=restapi_object.{block}")),
        }
        .exits(0);
        site.edit(name, json!({ "suspend": false }));
    }
    site.until("all to be ready", || {
        site.kubectl("get rootmodules").stdout.matches(" True ").count() == RESOURCES
    });
    let mut wanted =
        Vec::from_iter(names.iter().flat_map(|name| ["a", "b"].map(|it| format!("{name}-{it} blue"))));
    wanted.sort();
    assert_eq!(live(&cloud), wanted);
    let secrets = site.kubectl(r#"get secrets --output='go-template={{range .items}}{{with .data}}{{if .a}}{{base64decode .a}} {{base64decode .b}} {{end}}{{end}}{{end}}'"#);
    let recorded = BTreeSet::from_iter(secrets.stdout.split_whitespace().map(String::from));
    assert_eq!(recorded, cloud.contents().objects.keys().cloned().collect());
    assert!(killed.mentions("Applied"), "the victim had no share of the work");
    assert_no_runs_overlap(&(killed.stderr + &site.take(survivor).stderr()));
}

/// A plan that notes its start in `starts`, and lasts until the file `gate` is there.
fn gated(site: &Site) -> String {
    let dir = site.namespace.project.dir();
    let script =
        format!("cd {}; echo $$ >> starts; until [ -e gate ]; do sleep 0.1; done; echo {{}}", dir.display());
    site.namespace.project.write("starts", "");
    format!("data \"external\" \"wait\" {{ program = [\"sh\", \"-c\", {script:?}] }}")
}

#[test]
fn a_long_run_keeps_its_lease_starves_no_other_and_stops_once_the_lease_is_gone() {
    let site = Site::without_replicas();
    let starts = || Vec::from_iter(site.namespace.project.read("starts").lines().map(String::from));
    site.start("-concurrency=1 -lease-duration=8s");
    site.declare("stuck", &gated(&site), json!({}));
    site.until("its start", || starts().len() == 1);
    site.declare("shop", "locals {}", json!({}));
    site.reaches("shop", "True", "InSync");

    site.start("");
    let lease = "get leases --output=jsonpath={.items[*].spec.renewTime}";
    let mut renewals = BTreeSet::new();
    site.until("more than a whole duration", || {
        renewals.insert(site.kubectl(lease).stdout);
        renewals.len() > 7
    });
    assert_eq!(starts().len(), 1);

    site.kubectl("delete leases --all").exits(0);
    site.until("the run to stop", || site.logs().contains("its Lease could not be renewed"));
    site.until("its command to end", || {
        !std::path::Path::new("/proc").join(&starts()[0]).join("cwd").exists()
    });
    site.namespace.project.write("gate", "");
    site.reaches("stuck", "True", "InSync");
}

#[test]
fn a_run_is_stopped_at_its_timeout() {
    let site = Site::new();
    site.declare("stuck", &gated(&site), json!({ "timeout": "2s" }));
    assert_eq!(site.reaches("stuck", "Unknown", "Timeout")["status"]["lastRun"]["failures"], 1);
}

#[test]
fn on_sigterm_a_replica_starts_nothing_and_records_what_is_under_way() {
    let (site, cloud) = (Site::new(), Cloud::start());
    cloud.contents().holds_answers = true;
    // What wakes it is neither its interval nor a change of its inputs.
    site.declare("net", "locals {}", json!({ "suspend": true }));
    site.declare("shop", &chain(&cloud), json!({ "mode": "Auto", "dependsOn": [{ "name": "net" }] }));
    site.reaches("shop", "False", "DependencyNotReady");
    site.edit("net", json!({ "suspend": false }));
    site.until("the first create", || cloud.contents().held == 1);
    site.reaches("shop", "False", "Applying");
    let mut replica = site.take(0);
    replica.signal(Signal::TERM);
    replica.wait_for_output("Shutting down");
    site.declare("late", "locals {}", json!({}));
    // A provider that had been asked to stop would have given up by now.
    std::thread::sleep(Duration::from_secs(2));
    cloud.contents().holds_answers = false;
    replica.finish().exits(0).says("Stopped.");
    assert_eq!(live(&cloud), ["a blue"]);
    site.reaches("shop", "Unknown", "Interrupted");
    assert!(site.get("late")["status"]["conditions"].is_null());
    assert!(!site.kubectl("get leases --output=name").stdout.contains("/trueform-"));

    site.start("");
    site.reaches("shop", "True", "Applied");
    assert_eq!(live(&cloud), ["a blue", "b blue"]);
}

#[test]
fn a_plan_that_one_replica_has_shown_is_applied_by_another() {
    let (site, cloud) = (Site::new(), Cloud::start());
    let person = Project::new(
        &objects(&cloud, &["a"])
            .replace("var.client", "\"any\"")
            .replace("variable \"client\"", "variable \"unused\""),
    );
    person.trueform("init").exits(0);
    site.commit(&[
        ("main.tf", &person.read("main.tf")),
        (".terraform.lock.hcl", &person.read(".terraform.lock.hcl")),
    ]);
    site.create("shop", json!({ "source": site.git_source(""), "mode": "Approve" }));
    let module = site.reaches("shop", "False", "AwaitingApproval");
    let first = site.take(0);
    first.signal(Signal::TERM);
    first.finish().exits(0);
    site.start("");
    site.edit("shop", json!({ "approvedPlan": plan_id(&module) }));
    site.reaches("shop", "True", "Applied");
    assert_eq!(live(&cloud), ["a blue"]);
}

#[test]
fn plans_share_a_provider_only_with_those_of_the_same_environment() {
    let site = Site::new();
    // Each plan asks this, through the provider, and all are answered at once.
    let together = Arc::new(Barrier::new(3));
    let dir = site.namespace.project.beside("replica-0");
    let counts = Arc::new(Mutex::new(Vec::new()));
    let seen = counts.clone();
    let server = Server::start(move |_| {
        together.wait();
        let is_ours = |process: &std::fs::DirEntry| {
            let text = |name| {
                String::from_utf8_lossy(&std::fs::read(process.path().join(name)).unwrap_or_default())
                    .into_owned()
            };
            text("cmdline").contains("terraform-provider-http")
                && text("environ").contains(dir.to_str().unwrap())
        };
        seen.lock().unwrap().push(std::fs::read_dir("/proc").unwrap().flatten().filter(is_ours).count());
        together.wait();
        (200, String::new())
    });
    site.files("all", json!({ "main.tf": format!("data \"http\" \"a\" {{ url = {:?} }}", server.url) }));
    let resource = |(name, key)| {
        Site::resource(
            name,
            json!({ "source": { "configMap": { "name": "all" } }, "env": [{ "name": "KEY", "value": key }] }),
        )
    };
    site.try_put(&[("a", "one"), ("b", "one"), ("c", "other")].map(resource)).exits(0);
    ["a", "b", "c"].iter().for_each(|name| drop(site.reaches(name, "True", "InSync")));
    assert_eq!(*counts.lock().unwrap(), [2, 2, 2]);
}
