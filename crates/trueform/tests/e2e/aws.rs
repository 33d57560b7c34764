//! The real AWS provider, on an emulator.
//!
//! Buckets are left out: the provider asks for their tags at a host name that most machines cannot resolve.

use crate::support::Engine::{OpenTofu, Trueform};
use crate::support::Project;

const NETWORK: &str = r#"
provider "aws" {
  default_tags { tags = { Stack = "network" } }
}
data "aws_availability_zones" "all" {}
resource "aws_vpc" "main" { cidr_block = "10.7.0.0/16" }
resource "aws_subnet" "private" {
  count             = 2
  vpc_id            = aws_vpc.main.id
  cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
  availability_zone = data.aws_availability_zones.all.names[count.index]
}
resource "aws_security_group" "web" {
  name   = "web"
  vpc_id = aws_vpc.main.id
  dynamic "ingress" {
    for_each = [80, 443]
    content {
      from_port   = ingress.value
      to_port     = ingress.value
      protocol    = "tcp"
      cidr_blocks = aws_subnet.private[*].cidr_block
    }
  }
}
# Its unset index blocks are planned as unknown.
resource "aws_dynamodb_table" "leases" {
  name         = "network-leases"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "id"
  attribute {
    name = "id"
    type = "S"
  }
}
resource "aws_ssm_parameter" "password" {
  name  = "/network/password"
  type  = "SecureString"
  value = "correct horse"
}
"#;

const SEARCH: &str = r#"
data "aws_vpcs" "tagged" { tags = { Stack = "network" } }
output "found" { value = length(data.aws_vpcs.tagged.ids) }
"#;

/// How many of our networks the emulator has, as OpenTofu sees it.
fn live_networks(search: &Project) -> String {
    search.run(OpenTofu, "apply -auto-approve").exits(0);
    search.run(OpenTofu, "output -raw found").exits(0).stdout
}

#[test]
fn a_network_is_made_left_alone_by_opentofu_and_destroyed() {
    let (project, search) = (Project::new(NETWORK), Project::new(SEARCH));
    search.run(OpenTofu, "init").exits(0);
    project.trueform("init").exits(0);
    project.trueform("apply -auto-approve").exits(0).says("6 added, 0 changed, 0 destroyed");
    assert_eq!(live_networks(&search), "1");

    project.trueform("plan -detailed-exitcode").exits(0).says("No changes.");
    project.run(OpenTofu, "plan -detailed-exitcode").exits(0);

    project.trueform("destroy -auto-approve").exits(0).says("6 destroyed");
    assert_eq!(project.recorded(), [""; 0]);
    assert_eq!(live_networks(&search), "0");
}

#[test]
fn a_provider_that_cannot_be_configured_makes_holes_of_its_objects_only() {
    let project = Project::new(
        r#"
        variable "profile" { default = null }
        provider "aws" { profile = var.profile }
        resource "aws_ssm_parameter" "p" {
          for_each = toset(var.profile == null ? ["old"] : ["old", "new"])
          name     = "/unconfigured/${each.key}"
          type     = "String"
          value    = "text"
        }
        resource "terraform_data" "unrelated" { input = var.profile }
        "#,
    );
    project.init_and_apply(Trueform);
    let record = project.record("aws_ssm_parameter.p");

    let plan = project.plan_json("-var profile=missing", 3);
    for key in ["old", "new"] {
        assert_eq!(
            plan["unobserved"][format!("aws_ssm_parameter.p[{key:?}]")]["reason"],
            "no-binding",
            "{key}"
        );
    }
    project.trueform("apply shown.plan").exits(3);
    assert_eq!(project.record("aws_ssm_parameter.p"), record);
    assert!(project.record("terraform_data.unrelated").contains("missing"));
}
