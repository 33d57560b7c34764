//! `trueform provider`, where no compiler is needed.

use std::fs;

use super::{built, repository};
use crate::support::{Engine, Project, tool};

fn showcase() -> String {
    format!("-binary={:?}", built().join("terraform-provider-showcase"))
}

#[test]
fn new_refuses_what_it_cannot_use_and_leaves_nothing() {
    let project = Project::empty();
    project.write("taken/mine", "kept");
    for (arguments, complaint) in [
        ("notes taken", "exists already"),
        ("My_Notes", "Invalid name"),
        ("terraform-provider-", "Invalid name"),
        ("notes -namespace=a/b", "Invalid namespace"),
        ("notes -sdk=taken", "There is no SDK in taken"),
    ] {
        project.trueform(&format!("provider new {arguments}")).exits(1).says(complaint);
    }
    assert_eq!(
        (fs::read_dir(project.dir()).unwrap().count(), fs::read_dir(project.path("taken")).unwrap().count()),
        (1, 1)
    );

    project.trueform("provider new terraform-provider-my-notes -sdk=git@example.com:me/trueform").exits(0);
    assert!(
        project
            .read("terraform-provider-my-notes/Cargo.toml")
            .contains(r#"{ git = "ssh://git@example.com/me/trueform" }"#)
    );
    project.trueform("provider new plain a/b").exits(0).says("not published yet");
    assert!(
        project.read("a/b/dev.tfrc").contains(&format!("\"local/plain\" = {:?}", project.path("a/b/bin")))
    );
}

#[test]
fn check_takes_the_showcase_through_its_lifecycle() {
    let example = format!("{} -example={:?}", showcase(), repository("examples/showcase"));
    let steps = "ok create ok empty plan ok update ok empty plan ok import of showcase_site.shop ok destroy";
    let project = Project::empty();
    project
        .trueform(&format!("provider check {example} -validate={:?}", tool("terraform")))
        .exits(0)
        .says("validate accepts")
        .says(steps);
    project
        .trueform(&format!("provider check {example} -engine={:?}", Engine::OpenTofu.program()))
        .exits(0)
        .says(steps);
    assert!(
        !project.trueform(&format!("provider check {example} -lifecycle=false")).exits(0).mentions("create")
    );
}

#[test]
fn check_names_the_step_that_fails_and_destroys_what_it_made() {
    let project = Project::empty();
    project.trueform("provider check -binary=/bin/true").exits(1).says("does not start in debug mode");
    project.trueform("provider check -binary=absent").exits(1).says("Cannot run absent");

    let example = |rest: &str| {
        let head = "terraform {\nrequired_providers {\nshowcase = { source = \"trueform/showcase\" }\n}\n}";
        project.write(
            "examples/basic/main.tf",
            &format!("{head}\nprovider \"showcase\" {{ root = {:?} }}\n{rest}", project.dir()),
        );
        project.trueform(&format!("provider check {}", showcase()))
    };
    let restless = "resource \"showcase_site\" \"a\" {\nname = \"a\"\ntitle = uuid()\n}";
    example(restless).exits(1).says("The plan after create is not empty").says("ok destroy");
    assert!(!project.has("a"));
    example("resource \"showcase_marker\" \"a\" {}")
        .exits(0)
        .says("skip update")
        .says("the type does not support it");
    example("").exits(1).says("nothing to create");
    example("terraform {\nbackend \"local\" {}\n}").exits(1).says("Remove the `backend` block from main.tf");
    project.write("examples/basic/a.tf.json", r#"{"terraform":{"backend":{"local":{}}}}"#);
    example("").exits(1).says("Remove the `backend` block from a.tf.json");
}

#[test]
fn reference_pages_follow_the_schema_and_spare_what_was_written_by_hand() {
    let project = Project::empty();
    project.write("examples/resources/showcase_site/resource.tf", "# A sample\n");
    project.write("docs/resources/guide.md", "mine");
    let generate = || project.trueform(&format!("provider docs {}", showcase()));
    generate().exits(0);
    for (page, lines) in [
        (
            "index",
            &["# showcase Provider", "- `root` (String) The directory that holds the sites. It must exist."]
                [..],
        ),
        (
            "resources/site",
            &[
                "page_title: \"showcase_site Resource - showcase\"",
                "# A sample",
                "- `api_key` (String, Sensitive) The key for the search service.",
                "- `motto` (String, Deprecated) A second title. **Deprecated.** Put the motto in `title`.",
                "### Nested Schema for `owner.profiles`",
                "- `redirect` (Block List, Max: 100) The first that matches counts. (see [below for nested schema](#nested--redirect))",
                "### Identity Schema",
            ],
        ),
        ("data-sources/page", &["### Read-Only"]),
        ("ephemeral-resources/token", &["- `value` (String, Sensitive) The secret."]),
        ("list-resources/site", &["# showcase_site (List Resource)"]),
        ("functions/slug", &["slug(separator string, words ...string) string"]),
    ] {
        let text = project.read(&format!("docs/{page}.md"));
        lines
            .iter()
            .for_each(|line| assert!(text.lines().any(|own| own == *line), "{line} is not in:\n{text}"));
    }
    project.write("docs/resources/dropped.md", &project.read("docs/resources/site.md"));
    generate().exits(0);
    assert!(!project.has("docs/resources/dropped.md") && project.has("docs/resources/guide.md"));
    project.write("docs/index.md", "mine");
    generate().exits(1).says("is in the way");
    assert_eq!(project.read("docs/index.md"), "mine");
}

#[test]
fn publish_packs_each_platform_and_warns_without_a_key() {
    let project = Project::empty();
    project.trueform("provider publish -version=1.0.0").exits(1).says("nothing to publish");
    for file in [
        "bin/terraform-provider-a_linux_amd64",
        "bin/terraform-provider-a_darwin_arm64",
        "release/terraform-provider-a_1.0.0_SHA256SUMS.sig",
    ] {
        project.write(file, "stand-in");
    }
    project.trueform("provider publish -version=1.0").exits(1).says("Invalid version");
    project.trueform("provider publish -version=v1.0.0").exits(0).says("not signed");
    let sums = project.read("release/terraform-provider-a_1.0.0_SHA256SUMS");
    let listed = sums.lines().map(|line| line.split_once("  terraform-provider-a_1.0.0_").unwrap().1);
    assert_eq!(Vec::from_iter(listed), ["darwin_arm64.zip", "linux_amd64.zip", "manifest.json"]);
    assert_eq!(fs::read_dir(project.path("release")).unwrap().count(), 4);
}
