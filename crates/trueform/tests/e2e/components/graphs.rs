//! `graph` for components as declared, and for plain root modules.

use serde_json::{Value, json};

use super::{Components, component, shell};
use crate::support::{Engine, Project};

const MAIN: &str = r#"
resource "terraform_data" "a" { input = "a" }
locals { through = terraform_data.a.output }
module "child" {
  source = "./child"
  given  = local.through
}
resource "terraform_data" "c" { input = [module.child.made, terraform_data.a.id] }
"#;

const CHILD: &str = r#"
variable "given" {}
resource "terraform_data" "b" { input = var.given }
output "made" { value = terraform_data.b.id }
"#;

#[test]
fn components_are_drawn_in_waves_from_consumer_to_producer() {
    let project = Project::empty();
    project
        .declare(&(component("db", &[shell("true")]) + &component("web", &[shell("${component.db.uri}")])));
    let graph = project.trueform("graph").exits(0).json();
    assert_eq!(
        [&graph["waves"], &graph["edges"]],
        [&json!([["db"], ["web"]]), &json!([{ "from": "web", "to": "db", "kind": "ref" }])]
    );
    project.trueform("graph -format=mermaid").exits(0).says("n1 --> n0");
    project.trueform("graph -format=svg").exits(0).says(">wave 2</text>");
}

#[test]
fn a_root_module_has_the_edges_that_terraform_draws_and_takes_the_peers_flags() {
    let project = Project::new(MAIN);
    project.write("child/main.tf", CHILD);
    project.run(Engine::Terraform, "init").exits(0);
    let arrows = |dot: String| {
        Vec::from_iter(
            dot.lines().filter(|it| it.contains("->")).map(|it| it.trim().trim_end_matches(';').to_owned()),
        )
    };
    let own = arrows(project.trueform("graph -type=plan -draw-cycles -module-depth=-1").exits(0).stdout);
    let theirs = arrows(project.run(Engine::Terraform, "graph").exits(0).stdout);
    // Terraform leaves out an edge that a longer path implies.
    assert!(
        theirs.len() == 2 && own.len() == 3 && theirs.iter().all(|arrow| own.contains(arrow)),
        "{own:?} {theirs:?}"
    );
    let direct = json!({ "from": "terraform_data.c", "to": "terraform_data.a", "kind": "ref", "viaAttr": "input", "toAttr": "id" });
    assert_eq!(project.trueform("graph -json").exits(0).json()["edges"][2], direct);
    project.trueform("plan -out=saved").exits(0);
    project.write("main.tf", "");
    assert_eq!(arrows(project.trueform("graph -plan=saved").exits(0).stdout), own);
}

#[test]
fn a_root_modules_overlay_tells_absent_from_unread() {
    let files = |keys: &str| {
        format!(
            "resource \"trueform_file\" \"f\" {{\nfor_each = toset([{keys}])\npath = each.key\ncontent = \"\"\n}}"
        )
    };
    let project = Project::new(&files(r#""<good>", "dropped", "gone", "unread""#));
    project.trueform("apply -auto-approve").exits(0);
    project.write("main.tf", &files(r#""<good>", "gone", "unread""#));
    ["gone", "unread"].iter().for_each(|name| std::fs::remove_file(project.path(name)).unwrap());
    std::fs::create_dir(project.path("unread")).unwrap();
    let statuses = |flags: &str| {
        let graph =
            project.trueform(&format!("graph {flags}")).exits(0).says("f[\"unread\"] — read failed").json();
        Value::from_iter(
            graph["nodes"].as_array().unwrap().iter().map(|node| node["attrs"]["_status"].clone()),
        )
    };
    assert_eq!(statuses("-live -overlay"), json!(["good", "warn", "accent", "neutral"]));
    assert_eq!(statuses("-live"), json!([null, null]));
    project.trueform("graph -live -format=svg").exits(0).says("trueform_file.f[&quot;&lt;good&gt;&quot;]");
    project.trueform("observe -owned").exits(3).says("The -owned filter was not applied");

    project.write("main.tf", &files(r#""1", "2", "3", "4", "5", "6", "unread""#));
    (1..=6).for_each(|name| std::fs::create_dir(project.path(&name.to_string())).unwrap());
    let warned = project.trueform("graph -live").exits(0).says("2 more could not be observed.");
    assert_eq!(warned.stderr.matches("look-up failed").count(), 5, "{warned}");
}
