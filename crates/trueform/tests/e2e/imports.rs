//! Imports that OpenTofu 1.11 cannot be asked about.

use serde_json::json;

use crate::support::Engine::Trueform;
use crate::support::Project;

#[test]
fn an_identity_names_an_object_and_its_block_is_generated() {
    let maker = Project::new(
        r#"resource "aws_iam_role" "made" {
          name               = "by-identity"
          assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = [{
            Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }] })
        }"#,
    );
    maker.init_and_apply(Trueform);
    let import = |identity: &str| format!("import {{\n to = aws_iam_role.found\n identity = {identity}\n}}");
    let mut project = Project::new(&import(r#"{ nme = "by-identity" }"#));
    project.set_env("XDG_CACHE_HOME", maker.beside("home/.cache"));
    project.trueform("init").exits(0);
    project.trueform("plan").exits(1).says("-generate-config-out");
    project.trueform("plan -generate-config-out=made.tf").exits(1).says(r#"has no "nme""#);
    assert!(!project.has("made.tf"));

    project.write("main.tf", &import(r#"{ name = "by-identity" }"#));
    let plan = project.plan_json("-generate-config-out=made.tf", 0);
    let change = &plan["resource_changes"][0]["change"];
    assert_eq!(
        (&change["actions"], &change["importing"]),
        (&json!(["no-op"]), &json!({ "identity": { "name": "by-identity" } }))
    );
    assert!(
        project.read("made.tf").contains("assume_role_policy = jsonencode({"),
        "{}",
        project.read("made.tf")
    );
    project.trueform("fmt -check made.tf").exits(0);
    project.trueform("apply shown.plan").exits(0).says("1 imported, 0 added, 0 changed");
}

#[test]
fn a_generated_block_holds_no_secret() {
    let project = Project::new("import {\n to = random_password.p\n id = \"swordfish\"\n}");
    project.trueform("init").exits(0);
    project.trueform("plan -generate-config-out=../elsewhere.hcl").exits(0).says("1 to import");
    let made = project.read("../elsewhere.hcl");
    assert!(made.contains("length           = 9") && !made.contains("swordfish"), "{made}");
}
