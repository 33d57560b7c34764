//! AWS accounts and regions.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use crate::support::Engine::{OpenTofu, Trueform};
use crate::support::mock::Server;
use crate::support::{Project, setting};

const PARAMETER: &str = r#"
variable "account" { default = "111111111111" }
variable "region" { default = "us-east-1" }
variable "value" { default = "a" }
provider "aws" {
  region = var.region
  max_retries = 1
  assume_role { role_arn = "arn:aws:iam::${var.account}:role/deploy" }
}
resource "aws_ssm_parameter" "p" {
  name  = "/targets/p"
  type  = "String"
  value = var.value
}
"#;

#[test]
fn another_account_is_a_hole_for_apply_and_destroy_until_it_is_accepted() {
    let project = Project::new(PARAMETER);
    project.init_and_apply(Trueform);
    let record = project.record("aws_ssm_parameter.p");
    for verb in ["apply", "destroy"] {
        let refused = project.trueform(&format!("{verb} -auto-approve -var account=222222222222"));
        refused.exits(3).says("111111111111").says("222222222222").says("-rebind");
        assert_eq!(project.record("aws_ssm_parameter.p"), record);
    }
    project.trueform("apply -auto-approve -rebind -var account=222222222222").exits(0).says("1 added");
    project.trueform("plan").exits(3);
}

#[test]
fn a_partial_run_creates_nothing_at_another_address() {
    let project = Project::new(&PARAMETER.replace("/targets/p", "/targets/partial"));
    project.init_and_apply(Trueform);
    project.write("new.tf", "resource \"aws_ssm_parameter\" \"new\" {\n name = \"/targets/new\"\n type = \"String\"\n value = \"x\"\n}\n");
    let refused = project.trueform("apply -auto-approve -target=aws_ssm_parameter.new -var region=eu-west-1");
    refused.exits(3).says("eu-west-1").says("us-east-1");
    assert_eq!(project.recorded(), ["aws_ssm_parameter.p"]);
}

fn parameter(name: &str) -> Project {
    Project::new(&PARAMETER.replace("/targets/p", name))
}

/// From now on STS names the caller once for each process, which configures the provider, and then fails.
fn break_sts(project: &mut Project) -> impl Fn() + use<> {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let gateway = Server::start(move |request| match request.field("Action").as_deref() {
        Some("GetCallerIdentity") if counted.fetch_add(1, SeqCst) > 0 => (503, String::new()),
        _ => request.forward(&setting("TRUEFORM_TEST_AWS_ENDPOINT")),
    });
    project.set_env("AWS_ENDPOINT_URL_STS", &gateway.url);
    move || calls.store(0, SeqCst)
}

#[test]
fn without_an_identity_only_an_object_that_is_found_confirms_the_account() {
    let mut project = parameter("/targets/unidentified");
    project.init_and_apply(Trueform);
    let (record, next_run) = (project.record("aws_ssm_parameter.p"), break_sts(&mut project));
    let refused = project.trueform("apply -auto-approve -var account=222222222222");
    refused.exits(3).says("account 111111111111 is recorded, but the target's identity cannot be read");
    assert_eq!(project.record("aws_ssm_parameter.p"), record);
    next_run();
    project.trueform("apply -auto-approve -var value=b").exits(0).says("1 changed");
}

#[test]
fn another_region_is_wrong_only_for_what_lies_in_one() {
    let project = parameter("/targets/regional");
    project.init_and_apply(Trueform);
    project.trueform("plan -var region=eu-west-1").exits(3).says("region eu-west-1, but region us-east-1");
    let provider = PARAMETER.split("resource").next().unwrap();
    project.write(
        "main.tf",
        &format!("{provider}resource \"aws_iam_user\" \"u\" {{ name = \"targets-global\" }}"),
    );
    project.trueform("apply -auto-approve").exits(0);
    project.trueform("plan -detailed-exitcode -var region=eu-west-1").exits(0);
}

#[test]
fn a_block_may_trade_its_alias_for_a_region_of_its_own() {
    let alias = "provider \"aws\" {\n alias = \"west\"\n region = \"eu-west-1\"\n}\n";
    let block = |place: &str| {
        format!(
            "{alias}resource \"aws_ssm_parameter\" \"p\" {{\n {place}\n name = \"/targets/alias\"\n type = \"String\"\n value = \"x\"\n}}\n"
        )
    };
    let project = Project::new(&block("provider = aws.west"));
    project.init_and_apply(Trueform);
    project.write("main.tf", &block("region = \"eu-west-1\""));
    project.trueform("plan -detailed-exitcode").exits(0);
}

#[test]
fn the_records_of_a_peer_tell_their_account_and_region() {
    let project = parameter("/targets/peer");
    project.init_and_apply(OpenTofu);
    project.trueform("init").exits(0);
    project.trueform("apply -auto-approve -var account=222222222222").exits(3).says("111111111111");
    project.trueform("apply -auto-approve -var region=eu-west-1").exits(3).says("us-east-1");
    project.trueform("plan -detailed-exitcode").exits(0);
}

#[test]
fn a_binding_of_the_first_release_still_guards_and_raises_no_hole() {
    let project = parameter("/targets/released");
    project.init_and_apply(Trueform);
    project.edit_state(|state| {
        let binding =
            json!({ "identity": "account 111111111111", "address": "region us-east-1, endpoint http://old" });
        let provider = state["resources"][0]["provider"].as_str().unwrap().to_owned();
        state["trueform"] = json!({ "version": 1, "bindings": { provider: binding } });
    });
    project.trueform("plan -detailed-exitcode").exits(0);
    project.trueform("plan -var account=222222222222").exits(3).says("111111111111");
}

#[test]
fn an_expect_block_guards_the_first_apply_and_outranks_rebind() {
    let mut project = parameter("/targets/expected");
    let expect = |label: &str, body: &str| format!("project {{\n expect {label:?} {{\n{body}\n}}\n}}\n");
    project.write("main.trueform.hcl", &expect("aws", "account = local.account\nregion = \"us-east-1\""));
    project.write("locals.tf", "locals { account = \"111111111111\" }");
    project.trueform("init").exits(0);
    for wrong in ["-var account=222222222222 -rebind", "-var region=eu-west-1"] {
        project
            .trueform(&format!("apply -auto-approve {wrong}"))
            .exits(3)
            .says("is expected")
            .never_says("-rebind");
    }
    project.trueform("plan").exits(0).says("1 to add");
    let _ = break_sts(&mut project);
    project.trueform("apply -auto-approve").exits(3).says("identity cannot be read");
    assert!(project.recorded().is_empty());
    for (label, body, cause) in [
        ("asw", "account = \"1\"", "no provider configuration asw"),
        ("aws", "acount = \"1\"", "Write account or region"),
        ("aws", "", "It would check nothing"),
    ] {
        project.write("main.trueform.hcl", &expect(label, body));
        project.trueform("validate").exits(1).says(cause).says("main.trueform.hcl");
    }
}

#[test]
fn a_data_source_that_matches_nothing_is_an_error_but_in_a_wrong_account() {
    let project = parameter("/targets/mistyped");
    project.init_and_apply(OpenTofu);
    project.write("data.tf", "data \"aws_ssm_parameter\" \"d\" { name = \"/targets/nowhere\" }");
    project.trueform("init").exits(0);
    project.trueform("plan").exits(1).says("data.tf").never_says("-accept-absent");
    project.trueform("plan -var account=222222222222").exits(3).says("wrong target");
}
