//! Provider blocks with `for_each`.

use serde_json::{Value, json};

use crate::support::Engine::{OpenTofu, Trueform};
use crate::support::Project;

const REGIONS: &str = r#"
variable "known" { default = ["eu-west-1", "us-west-2"] }
variable "used" { default = ["eu-west-1", "us-west-2"] }
provider "aws" {
  alias    = "in"
  for_each = toset(var.known)
  region   = each.value
}
resource "aws_ssm_parameter" "direct" {
  for_each = toset(var.used)
  provider = aws.in[each.key]
  name     = "/instances/direct"
  type     = "String"
  value    = each.key
}
module "regional" {
  source    = "./regional"
  for_each  = toset(var.used)
  providers = { aws = aws.in[each.key] }
}
output "regions" { value = { for key, it in module.regional : key => [it.region, aws_ssm_parameter.direct[key].region] } }
"#;

const REGIONAL: &str = r#"
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}
data "aws_region" "here" {}
output "region" { value = data.aws_region.here.region }
"#;

#[test]
fn each_instance_has_its_own_target_and_opentofu_agrees() {
    let project = Project::new(REGIONS);
    project.write("regional/main.tf", REGIONAL);
    project.init_and_apply(Trueform);
    let regions = project.trueform("output -json regions").exits(0).json();
    assert_eq!(
        regions,
        json!({ "eu-west-1": ["eu-west-1", "eu-west-1"], "us-west-2": ["us-west-2", "us-west-2"] })
    );
    project.run(OpenTofu, "apply -auto-approve").exits(0).says("0 added, 0 changed, 0 destroyed");

    let (known, used) = (r#"-var 'known=["eu-west-1"]'"#, r#"-var 'used=["eu-west-1"]'"#);
    project.write(
        "override.tf",
        "variable \"known\" { type = list(string) }\nvariable \"used\" { type = list(string) }",
    );
    project.trueform(&format!("plan {known}")).exits(1).says("Provider instance not present");
    // Only the instance that made an object may delete it.
    project
        .trueform(&format!("apply -auto-approve {known} {used}"))
        .exits(3)
        .says(r#".in["us-west-2"] is gone"#);
    project.trueform(&format!("apply -auto-approve {used}")).exits(0).says("0 added, 0 changed, 1 destroyed");
    project.trueform(&format!("destroy -auto-approve {known} {used}")).exits(0).says("1 destroyed");
}

#[test]
fn instances_that_are_known_only_after_apply_wait_for_the_next_round() {
    let project = Project::new(
        r#"
        resource "terraform_data" "keys" { input = ["a", "b"] }
        provider "random" {
          alias    = "by_key"
          for_each = toset(terraform_data.keys.output)
        }
        resource "random_id" "late" {
          provider    = random.by_key[terraform_data.keys.output[1]]
          byte_length = 2
        }"#,
    );
    project.init_and_apply(Trueform);
    let record: Value = serde_json::from_str(&project.record("random_id.late")).unwrap();
    assert!(record["instances"][0]["provider"].as_str().unwrap().ends_with(r#".by_key["b"]"#), "{record}");
}

#[test]
fn a_reference_has_a_key_exactly_if_the_block_has_for_each() {
    let blocks = "provider \"random\" {\n alias = \"many\"\n for_each = { a = 1 }\n}\nprovider \"random\" { alias = \"one\" }\n";
    let project = Project::new(blocks);
    project.trueform("init").exits(0);
    for (provider, advice) in
        [("random.many", "Choose one instance"), ("random.one[\"a\"]", "Remove the key")]
    {
        project.write("use.tf", &format!("resource \"random_pet\" \"p\" {{ provider = {provider} }}"));
        project.trueform("validate").exits(1).says(advice);
    }
    project.write("use.tf", "provider \"random\" { for_each = { a = 1 } }");
    project.trueform("validate").exits(1).says("Add an alias");
}
