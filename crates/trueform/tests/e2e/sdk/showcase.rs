//! `examples/showcase`, through a development override.

use std::fs;

use serde_json::{Value, json};

use super::{repository, with_override};
use crate::support::{Engine, Project, Running};

const SITE: &str = "showcase_site.shop";

fn project() -> Project {
    with_override(
        Project::new(&fs::read_to_string(repository("examples/showcase/main.tf")).unwrap()),
        "showcase",
    )
}

#[track_caller]
fn edit(project: &Project, changes: &[(&str, &str)]) {
    let edited = changes.iter().fold(project.read("main.tf"), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    });
    project.write("main.tf", &edited);
}

fn manifest(project: &Project) -> Value {
    serde_json::from_str(&project.read("corner-shop/site.json")).unwrap()
}

fn lives_a_life(engine: Engine) {
    let project = project();
    let apply = |counts: &str| project.run(engine, "apply -auto-approve").exits(0).says(counts);
    let is_settled = || project.run(engine, "plan -detailed-exitcode").exits(0);

    let created = apply("1 added, 0 changed, 0 destroyed").says("Put the motto in `title`.");
    assert!(!created.mentions("search-key-1234"));
    assert_eq!(project.read("corner-shop/index.html"), "<h1>The corner shop</h1>");
    assert_eq!(
        (&manifest(&project)["server"]["port"], &manifest(&project)["settings"]["fonts"][1]),
        (&json!(8080), &json!("mono"))
    );
    let (password, record) = (project.read("corner-shop/password.sha256"), project.record(SITE));
    assert!(
        serde_json::from_str::<Value>(&record).unwrap()["instances"][0]["attributes"]["password"].is_null()
    );
    is_settled();

    edit(
        &project,
        &[
            (r#"\"text\": \"black\", \"link\": \"blue\""#, r#"\"link\":\"blue\",\"text\":\"black\""#),
            (r#"\"workers\": 2, \"gzip\": true"#, r#"\"gzip\": true, \"workers\": 2.0"#),
            (r#"\"max_age\": 60, \"group\": \"errors\""#, r#"\"group\": \"errors\", \"max_age\": 60"#),
            (r#"\"weight\": 1, \"draft\": false"#, r#"\"draft\": false, \"weight\": 1"#),
            (r#"["bread", "milk"]"#, r#"["milk", "bread"]"#),
            (r#"{ url = "https://a.example" }, "#, ""),
            ("new_tab = true }", r#"new_tab = true }, { url = "https://a.example" }"#),
            ("Ada@", "ada@"),
        ],
    );
    is_settled();

    edit(&project, &[("The corner shop", "The big shop"), (r#"page "about""#, r#"page "history""#)]);
    apply("0 added, 1 changed, 0 destroyed");
    assert_eq!(
        (&manifest(&project)["revision"], project.read("corner-shop/password.sha256")),
        (&json!(2), password)
    );
    assert!(project.has("corner-shop/history.html") && !project.has("corner-shop/about.html"));

    project.write("corner-shop/index.html", "defaced");
    apply("0 added, 1 changed, 0 destroyed");
    assert_eq!(project.read("corner-shop/index.html"), "<h1>The big shop</h1>");

    edit(&project, &[("server {", "server {\nport = 443")]);
    apply("1 added, 0 changed, 1 destroyed");
    assert_eq!(manifest(&project)["revision"], 1);

    let mut state: Value = serde_json::from_str(&project.read("terraform.tfstate")).unwrap();
    let site =
        state["resources"].as_array_mut().unwrap().iter_mut().find(|resource| resource["mode"] == "managed");
    let old = site.unwrap()["instances"][0].as_object_mut().unwrap();
    old["attributes"]["caption"] = old["attributes"].as_object_mut().unwrap().remove("title").unwrap();
    old["schema_version"] = 0.into();
    old.entry("identity_schema_version").and_modify(|version| *version = 0.into());
    project.write("terraform.tfstate", &state.to_string());
    // With no read, only the upgrade can have supplied the title.
    project
        .run(engine, "apply -auto-approve -refresh=false")
        .exits(0)
        .says("0 added, 0 changed, 0 destroyed");
    assert!(project.record(SITE).contains("The big shop") && !project.record(SITE).contains("caption"));

    project.run(engine, &format!("state rm {SITE}")).exits(0);
    project.run(engine, &format!("import {SITE} corner-shop")).exits(0);
    apply("0 added");
    assert_eq!(manifest(&project)["revision"], 1);

    project.run(engine, "destroy -auto-approve").exits(0).says("1 destroyed");
    let mut left = fs::read_dir(project.dir()).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!project.has("corner-shop") && !left.any(|name| name.to_string_lossy().starts_with(".token")));
    project.run(engine, &format!("import {SITE} corner-shop")).exits(1).says("non-existent");
}

#[test]
fn it_lives_a_life_under_trueform() {
    lives_a_life(Engine::Trueform);
}

#[test]
fn it_lives_a_life_under_opentofu() {
    lives_a_life(Engine::OpenTofu);
}

#[test]
fn it_lives_a_life_under_terraform() {
    lives_a_life(Engine::Terraform);
}

fn small(body: &str) -> Project {
    let head = "terraform {\nrequired_providers {\nshowcase = { source = \"trueform/showcase\" }\n}\n}\n";
    with_override(Project::new(&format!("{head}{body}")), "showcase")
}

#[test]
fn what_was_not_observed_is_a_typed_hole_here_and_an_error_in_the_peers() {
    for engine in [Engine::Trueform, Engine::OpenTofu, Engine::Terraform] {
        let project = small(
            "provider \"showcase\" { root = \"disk\" }\nresource \"showcase_site\" \"shop\" { name = \"a\" }",
        );
        project.write("disk/mounted", "");
        project.run(engine, "apply -auto-approve").exits(0);
        fs::rename(project.path("disk"), project.path("unmounted")).unwrap();
        if engine == Engine::Trueform {
            assert_eq!(project.plan_json("", 3)["unobserved"][SITE]["reason"], "no-binding");
        } else {
            project.run(engine, "apply -auto-approve").exits(1).says("Not observed (no-binding)");
        }
        assert!(project.record(SITE).contains("disk/a"));
    }
}

#[test]
fn a_diagnostic_points_at_its_line() {
    let project = small(
        "resource \"showcase_site\" \"shop\" {\nname = \"a\"\nredirect {\nfrom = \"/\"\nto = \"/\"\n}\n}",
    );
    for engine in [Engine::Trueform, Engine::OpenTofu, Engine::Terraform] {
        project.run(engine, "validate").exits(1).says("Endless redirect").says("to = \"/\"");
    }
}

#[test]
fn sites_are_listed_and_imported_by_identity() {
    for engine in [Engine::Terraform, Engine::Trueform] {
        let project = small(
            "resource \"showcase_site\" \"shop\" {\nfor_each = toset([\"aa\", \"ab\", \"b\"])\nname = each.key\n}",
        );
        project.run(engine, "apply -auto-approve").exits(0);
        if engine == Engine::Terraform {
            project.write(
                "a.tfquery.hcl",
                "list \"showcase_site\" \"a\" {\nprovider = showcase\nconfig { prefix = \"a\" }\n}",
            );
            assert!(
                !project.run(engine, "query").exits(0).says("name=aa").says("name=ab").mentions("name=b")
            );
        }
        project.run(engine, "state rm 'showcase_site.shop[\"b\"]'").exits(0);
        project
            .write("import.tf", "import {\nto = showcase_site.shop[\"b\"]\nidentity = { name = \"b\" }\n}");
        project.run(engine, "apply -auto-approve").exits(0).says("1 imported, 0 added, 0 changed");
    }
}

#[test]
fn in_debug_mode_one_process_serves_every_engine() {
    let mut project = small("resource \"showcase_site\" \"shop\" { name = \"a\" }");
    let mut command = project.command(project.beside("bin/terraform-provider-showcase"));
    let printed = fs::File::create(project.beside("printed")).unwrap();
    let mut provider = Running::job(
        project.command("sh").args(["-c", "exec \"$0\" -debug >../printed"]).arg(command.get_program()),
    );
    provider.wait_for("its address", |_| printed.metadata().unwrap().len() > 0);
    project.set_env("TF_REATTACH_PROVIDERS", project.read("../printed").split('\'').nth(1).unwrap());
    project.install_from("");
    for engine in [Engine::Trueform, Engine::OpenTofu, Engine::Terraform] {
        project.run(engine, "plan").exits(0).says("1 to add");
    }
    provider.press_ctrl_c();
    provider.finish().exits(0);
    crate::support::Ended::run(&mut command).exits(1).says("This program is a provider");
}

#[test]
fn its_log_joins_the_engines() {
    for engine in [Engine::Trueform, Engine::OpenTofu] {
        let mut project = small("resource \"showcase_site\" \"shop\" { name = \"a\" }");
        project.set_env("TF_LOG", "info");
        project.set_env("TF_LOG_PATH", project.path("log"));
        assert!(!project.run(engine, "apply -auto-approve").exits(0).mentions("Wrote the site"));
        assert!(project.read("log").contains("Wrote the site"));
    }
}
