//! What a spec may say, and what a run is given.

use serde_json::json;

use super::objects;
use super::site::{Site, chart, condition, from_secret};
use crate::backends::cloud::Cloud;
use crate::support::{Ended, Namespace, tool};

#[test]
fn the_schema_refuses_what_could_not_work() {
    let site = Site::without_replicas();
    let git = |field: &str, value: &str| json!({ "source": { "git": { "url": "https://git.test/a", field: value } } });
    for (spec, complaint) in [
        (json!({ "source": {} }), "give either git or configMap"),
        (json!({ "mode": "auto" }), "supported values"),
        (json!({ "deletionPolicy": "Destroy" }), "the mode Observe changes nothing"),
        (json!({ "interval": "10" }), "spec.interval"),
        (json!({ "interval": "0s" }), "at least 1s"),
        (json!({ "timeout": "" }), "at least 1s"),
        (json!({ "workspace": "../a" }), "spec.workspace"),
        (json!({ "dependsOn": [{ "name": "shop" }] }), "cannot depend on itself"),
        (json!({ "envFrom": [{ "secretRef": { "name": "../other/secrets/a" } }] }), "secretRef.name"),
        (json!({ "envFrom": [{ "secretRef": { "name": "a", "namespace": "other" } }] }), "namespace"),
        (git("path", "a/../.."), "without .."),
        (git("path", "/etc"), "must be relative"),
        (git("ref", "--upload-pack=id"), "git.ref"),
        (git("url", "ext::sh"), "git.url"),
    ] {
        site.try_put(&[Site::resource("shop", spec)]).exits(1).says(complaint);
    }
    site.create("shop", json!({ "interval": "9999h99999m999999s" }));
    site.start("");
    site.reaches("shop", "Unknown", "SourceUnavailable");
}

#[test]
fn the_status_names_the_rest_and_failures_back_off() {
    let site = Site::new();
    site.secret("login", json!({ "list": "[unquoted-password]" }));
    let local = "terraform {\nbackend \"local\" {}\n}";
    let listed = "variable \"a\" { type = list(string) }";
    let cases = [
        (
            "",
            json!({ "variables": [{ "name": "a" }] }),
            "False",
            "InvalidSpec",
            "either a value or a valueFrom",
        ),
        ("", json!({ "env": [{ "name": "TF_LOG", "value": "trace" }] }), "False", "InvalidSpec", "TF_LOG"),
        ("", json!({ "env": [{ "name": "A=B", "value": "" }] }), "False", "InvalidSpec", "A=B"),
        (
            "",
            json!({ "backendConfig": [{ "name": "a", "value": 1 }] }),
            "False",
            "InvalidSpec",
            "a backend block",
        ),
        ("", json!({ "workspace": "Live_1" }), "False", "InvalidSpec", "small letters"),
        (
            "",
            json!({ "env": [from_secret("A", "login", "list")], "outputsSecret": { "name": "login" } }),
            "False",
            "InvalidSpec",
            "both an input",
        ),
        (local, json!({}), "False", "InvalidSpec", "The local backend"),
        (
            "",
            json!({ "env": [from_secret("A", "lost", "a")] }),
            "Unknown",
            "InputUnavailable",
            "no Secret lost",
        ),
        (
            "",
            json!({ "env": [from_secret("A", "login", "b")] }),
            "Unknown",
            "InputUnavailable",
            "no key \"b\"",
        ),
        ("\nresource {", json!({}), "Unknown", "InitFailed", "main.tf:2"),
        (
            "",
            json!({ "variables": [{ "name": "b", "value": 1 }] }),
            "Unknown",
            "PlanFailed",
            "no variable \"b\"",
        ),
        (
            listed,
            json!({ "variables": [from_secret("a", "login", "list")] }),
            "Unknown",
            "PlanFailed",
            "var.a",
        ),
    ];
    for (at, (main, spec, ..)) in cases.iter().enumerate() {
        site.declare(&format!("m{at}"), main, spec.clone());
    }
    for (at, (.., status, reason, message)) in cases.iter().enumerate() {
        let module = site.reaches(&format!("m{at}"), status, reason);
        assert!(condition(&module, "Ready")[2].contains(message), "{module:#}");
    }
    assert!(!site.public_text().contains("unquoted-password"));
    site.until("a second try", || site.get("m0")["status"]["lastRun"]["failures"].as_u64() >= Some(2));
}

#[test]
fn a_run_gets_only_its_own_environment_and_cannot_lead_the_state_elsewhere() {
    let site = Site::new();
    site.secret("cloud", json!({ "KEY": "a-secret-key\n", "REGION": "north" }));
    let seen = site.namespace.project.path("seen");
    let command = format!("env > {}; echo $CLOUD_KEY; test -n \"$PASS\"", seen.display());
    let main = format!(
        "resource \"terraform_data\" \"a\" {{\nprovisioner \"local-exec\" {{ command = {command:?} }}\n}}"
    );
    let env = json!([{ "name": "CLOUD_REGION", "value": "south" }, { "name": "KUBE_HOST", "value": "http://127.0.0.1:1" }]);
    let spec = json!({ "mode": "Auto", "env": env, "envFrom": [{ "secretRef": { "name": "cloud" }, "prefix": "CLOUD_" }] });
    site.declare("shop", &main, spec);
    let module = site.reaches("shop", "False", "ApplyFailed");
    assert!(condition(&module, "Ready")[2].contains("main.tf:2: terraform_data.a"), "{module:#}");
    assert!(!site.public_text().contains("a-secret-key"));

    let seen = std::fs::read_to_string(seen).unwrap();
    let mut names = Vec::from_iter(seen.lines().filter_map(|line| Some(line.split_once('=')?.0)));
    names.retain(|name| !["PWD", "OLDPWD", "SHLVL", "_"].contains(name));
    names.sort_unstable();
    let passed = "AWS_EC2_METADATA_DISABLED CHECKPOINT_DISABLE CLOUD_KEY CLOUD_REGION GCE_METADATA_HOST HOME KUBE_HOST PATH \
                  TF_CLI_CONFIG_FILE TF_VAR_client TF_WORKSPACE TMPDIR XDG_CACHE_HOME";
    assert_eq!(names.join(" "), passed);
    assert!(seen.contains("CLOUD_REGION=south\n"));
}

#[test]
fn it_serves_only_its_namespaces_and_one_that_is_forbidden_holds_up_no_other() {
    let (site, other, forbidden) = (Site::without_replicas(), Site::without_replicas(), Namespace::new(""));
    other.declare("shop", "locals {}", json!({}));
    other.secret("login", json!({ "a": "b" }));
    let replica = site.start(&format!("-namespace={}", forbidden.name));
    site.declare("shop", "locals {}", json!({ "env": [from_secret("A", "login", "a")] }));
    site.reaches("shop", "Unknown", "InputUnavailable");
    assert_eq!(other.get("shop")["status"], json!({ "observedGeneration": 0 }));
    assert_eq!(
        site.endpoint("/readyz"),
        (503, format!("the namespace {} has not been listed\n", forbidden.name))
    );
    let replica = site.take(replica);
    replica.signal(rustix::process::Signal::TERM);
    replica.finish().exits(0).says("cannot be watched");
}

#[test]
fn the_chart_has_the_definition_and_no_right_beyond_its_namespaces() {
    let namespace = Namespace::new("");
    let project = &namespace.project;
    let helm = |line: &str| Ended::run(project.command(tool("helm")).args(line.split(' ')).arg(chart()));
    helm("lint --strict --set image.repository=a").exits(0);
    helm("template").exits(1).says("Set image.repository");
    let rendered = helm("template --include-crds --set image.repository=a --set namespaces={a,b}").exits(0);
    assert!(rendered.stdout.contains(&project.trueform("controller -print-crd").exits(0).stdout));
    assert_eq!(rendered.stdout.matches("\nkind: RoleBinding").count(), 2);
    rendered.says("-namespace=b").never_says("ClusterRole");

    namespace
        .kubectl(&format!("label namespace {} pod-security.kubernetes.io/warn=restricted", namespace.name))
        .exits(0);
    project.write(
        "all.yaml",
        &helm(&format!("template --set image.repository=a --namespace {}", namespace.name)).stdout,
    );
    namespace.kubectl("apply --warnings-as-errors --filename all.yaml").exits(0);

    project.trueform("controller").exits(1).says("--namespace");
    project.trueform("controller -namespace=a,b").exits(1).says("once for each");
    project
        .trueform("controller -namespace=a -pass-env=KEY=hidden")
        .exits(1)
        .says("no value")
        .never_says("hidden");
}

#[test]
fn nothing_is_applied_while_the_status_cannot_be_written() {
    let (site, cloud) = (Site::without_replicas(), Cloud::start());
    let set_verb = |verb: &str| {
        let patch = format!(r#"[{{"op": "replace", "path": "/rules/1/verbs/0", "value": "{verb}"}}]"#);
        site.kubectl(&format!("patch role trueform --type=json --patch '{patch}'")).exits(0);
    };
    set_verb("get");
    site.start("");
    site.declare("shop", &objects(&cloud, &["a"]), json!({ "mode": "Auto" }));
    site.until("the refusal", || site.logs().contains("no apply was begun"));
    assert_eq!(cloud.contents().changes, 0);
    set_verb("patch");
    site.reaches("shop", "True", "Applied");
}

#[test]
fn what_a_credential_program_prints_stays_out_of_the_log() {
    let site = Site::new();
    let config = json!({
        "current-context": "c",
        "contexts": [{ "name": "c", "context": { "cluster": "c", "user": "u" } }],
        "clusters": [{ "name": "c", "cluster": { "server": "http://127.0.0.1:1" } }],
        "users": [{ "name": "u", "user": { "exec": { "command": "sh", "args": ["-c", "echo refused $KEY >&2; exit 1"] } } }],
    });
    let main = "terraform {\nbackend \"kubernetes\" {\nsecret_suffix = \"s\"\nconfig_path = \"config\"\n}\n}";
    site.files("shop", json!({ "main.tf": main, "config": config.to_string() }));
    site.secret("login", json!({ "KEY": "a-secret-key" }));
    site.create("shop", json!({ "envFrom": [{ "secretRef": { "name": "login" } }] }));
    let module = site.reaches("shop", "Unknown", "InitFailed");
    assert!(condition(&module, "Ready")[2].contains("refused (sensitive value)"), "{module:#}");
    assert!(!site.public_text().contains("a-secret-key"));
}
