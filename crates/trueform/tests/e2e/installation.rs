//! Where providers come from, and how often they are started.

use crate::support::{Project, WatchedProvider};

const ONE_RESOURCE: &str = r#"resource "null_resource" "a" {}"#;

#[test]
fn a_run_starts_one_process_for_each_provider_configuration() {
    let project = Project::new(
        r#"
        provider "null" { alias = "second" }
        resource "null_resource" "first" { count = 20 }
        resource "null_resource" "second" { provider = null.second }
        module "child" {
          source = "./child"
          count  = 3
        }
        "#,
    );
    project.write("child/main.tf", ONE_RESOURCE);
    let provider = WatchedProvider::new(&project, "null");
    project.trueform(&format!("init -plugin-dir={:?}", provider.mirror)).exits(0);
    // The first run has no cached schema.
    for line in ["apply -auto-approve", "plan", "destroy -auto-approve"] {
        let before = provider.started().len();
        project.trueform(line).exits(0);
        assert_eq!(provider.started().len() - before, 2, "{line}");
        assert_eq!(provider.running(), [], "{line}");
    }
}

#[test]
fn plugin_dir_is_the_only_place_searched() {
    let project = Project::new(ONE_RESOURCE);
    let provider = WatchedProvider::new(&project, "null");
    let init = format!("init -plugin-dir={:?}", provider.mirror);
    project.trueform(&init).exits(0);
    project.trueform("apply -auto-approve").exits(0);
    assert!(!provider.started().is_empty());

    // The mirror of the CLI configuration has this one.
    project.write("more.tf", r#"resource "random_pet" "b" {}"#);
    project.trueform(&init).exits(1).says("hashicorp/random");
}

#[test]
fn a_dev_override_needs_no_init_and_is_announced() {
    let project = Project::new(ONE_RESOURCE);
    let provider = WatchedProvider::new(&project, "null");
    project.install_from(&format!("dev_overrides {{\n\"hashicorp/null\" = {:?}\n}}", provider.package));
    project.trueform("apply -auto-approve").exits(0).says("Warning").says(provider.package.to_str().unwrap());
    assert!(!provider.started().is_empty());
    assert_eq!(project.recorded(), ["null_resource.a"]);
}

#[test]
fn a_provider_that_is_not_installed_is_an_error_that_names_init() {
    Project::new(ONE_RESOURCE).trueform("plan").exits(1).says("hashicorp/null").says("init");
}
