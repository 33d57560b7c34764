//! `cfn-deploy` and its observers, against moto.

use serde_json::json;

use super::{Components, UP, component, shell, step};
use crate::support::{Project, setting};

const TEMPLATE: &str = "
Parameters:
  Size: {Type: String}
Resources:
  Setting:
    Type: AWS::SSM::Parameter
    Properties: {Name: !Sub '/${AWS::StackName}/size', Type: String, Value: !Ref Size}
Outputs:
  VpcId: {Value: !Sub 'vpc-${Size}'}
  DbPassword: {Value: hunter2}
  ApiKey: {Value: hunter3}
";

fn stack(name: &str, size: u8) -> String {
    component(
        name,
        &[step("cfn-deploy", &format!("template = \"stack.yaml\"; parameters = {{ Size = {size} }}"))],
    )
}

fn project(blocks: &str) -> Project {
    let project = Project::empty();
    project.write("stack.yaml", TEMPLATE);
    project.declare(blocks);
    project
}

#[test]
fn an_output_reaches_a_dependent_in_the_same_run_and_in_a_later_one() {
    let user = component("user", &[shell("echo ${component.wired.outputs.VpcId} >> seen")]);
    let mut project = project(&(stack("wired", 1) + &user));
    project.trueform(&format!("{UP} user")).exits(1).says("component.wired.outputs.VpcId has no value");
    project.trueform(&format!("{UP} -save-outputs=outputs.json")).exits(0);
    project.declare(&(stack("wired", 2) + &user));
    project.trueform(&format!("{UP} wired")).exits(0);
    project.trueform(&format!("{UP} user")).exits(0);
    project.set_env("AWS_ACCESS_KEY_ID", "");
    project.trueform(&format!("{UP} user -load-outputs=outputs.json")).exits(0);
    assert_eq!(project.read("seen"), "vpc-1\nvpc-2\nvpc-1\n");
    project
        .trueform(&format!("{UP} user -env=other -load-outputs=outputs.json"))
        .exits(1)
        .says("the outputs of default");
}

#[test]
fn a_stack_goes_under_its_components_name_and_drifts_in_parameters_and_template() {
    let project = project(&stack("sized", 1));
    let units = &project.trueform("components list -json").exits(0).json()[0]["units"];
    assert_eq!(*units, json!([{ "unit": "sized", "lexicon": "aws" }]));
    project.up();
    project.write("stack.yaml", &format!("# A comment is no change.{TEMPLATE}"));
    let queried = format!("{}, region us-east-1, stack sized", setting("TRUEFORM_TEST_AWS_ENDPOINT"));
    assert_eq!(project.judged("sized", "reconciled")["stack"]["queried"], queried);

    project.declare(&stack("sized", 2));
    project.write(
        "stack.yaml",
        &TEMPLATE.replace("Resources:", "Resources:\n  Topic: {Type: 'AWS::SNS::Topic'}"),
    );
    project
        .trueform("components plan -detailed-exitcode")
        .exits(2)
        .says("create: sized/Topic")
        .says(r#"parameters.Size: "1" -> "2""#);
    assert_eq!(
        project.judged("sized", "drifted")["detail"],
        "stack:sized differs in parameters.Size, template; sized/Topic is gone"
    );
    project.up();
    project.judged("sized", "reconciled");
    project.trueform("components down -auto-approve").exits(0).says("sized: deleted");
    assert_eq!(project.judged("sized", "unrecorded")["live"], false);
}

#[test]
fn exports_are_scrubbed_and_a_shared_note_is_printed_once_beside_the_json() {
    let environment =
        format!("environment \"dev\" {{ aws_endpoint = {:?} }}\n", setting("TRUEFORM_TEST_AWS_ENDPOINT"));
    let mut project =
        project(&(["a", "b", "c", "d"].map(|it| stack(&format!("noted-{it}"), 1)).concat() + &environment));
    let deployed = project.trueform(&format!("{UP} -json")).exits(0).says("AWS_ENDPOINT_URL is set");
    project.set_env("AWS_ENDPOINT_URL", "");
    let observed = project.trueform("observe -json").exits(0);
    assert_eq!(
        observed.json()["stackExports"]["noted-a"],
        json!({ "VpcId": "vpc-1", "DbPassword": "[REDACTED]", "ApiKey": "[REDACTED]" })
    );
    assert!(!observed.mentions("hunter") && !deployed.mentions("hunter"), "{observed}{deployed}");
    assert_eq!(
        observed.stderr.matches("AWS is asked at the environment's endpoint").count(),
        1,
        "{observed}"
    );
}

#[test]
fn a_bound_profile_is_never_replaced_by_keys_in_the_environment() {
    let project = project(&(stack("profiled", 1) + "environment \"prod\" { aws_profile = \"prod\" }"));
    project.trueform(UP).exits(3).says("no-binding: there is no AWS profile \"prod\"");
    let config = project.beside("home/.aws/config");
    std::fs::create_dir(config.parent().unwrap()).unwrap();
    std::fs::write(&config, "[profile prod]\nregion = eu-west-1\n").unwrap();
    assert_eq!(project.judged("profiled", "unknown")["unobserved"]["reason"], "no-credentials");
    std::fs::write(
        &config,
        "[profile prod]\nregion = eu-west-1\naws_access_key_id = a\naws_secret_access_key = b\n",
    )
    .unwrap();
    project.up();
    assert!(
        project.judged("profiled", "reconciled")["stack"]["queried"]
            .as_str()
            .unwrap()
            .contains("region eu-west-1")
    );
}
