//! Ephemeral resources and write-only arguments, with the real AWS provider.

use crate::support::Engine::Trueform;
use crate::support::Project;

const SECRET: &str = r#"
variable "revision" { default = 1 }
variable "source_name" { default = "" }
ephemeral "random_password" "fresh" {
  length           = 8
  override_special = "~"
  min_special      = 8
}
resource "aws_ssm_parameter" "password" {
  name             = "/ephemeral/password"
  type             = "SecureString"
  value_wo         = "v${var.revision}${ephemeral.random_password.fresh.result}"
  value_wo_version = var.revision
}
ephemeral "aws_ssm_parameter" "stored" { arn = coalesce(var.source_name, aws_ssm_parameter.password.arn) }
resource "terraform_data" "copy" {
  triggers_replace = [var.revision, var.source_name]
  provisioner "local-exec" {
    command     = "printf %s \"$VALUE\" >../seen"
    environment = { VALUE = ephemeral.aws_ssm_parameter.stored.value }
  }
}
"#;

#[test]
fn a_value_reaches_the_platform_and_no_file_and_a_mistyped_name_is_an_error() {
    let project = Project::new(SECRET);
    let seen = || std::fs::read_to_string(project.beside("seen")).unwrap();
    project.init_and_apply(Trueform);
    assert_eq!(seen(), "v1~~~~~~~~");
    project
        .trueform("plan -detailed-exitcode")
        .exits(0)
        .says("ephemeral.aws_ssm_parameter.stored: Close complete");

    project.trueform("plan -var revision=2 -out=plan").exits(0);
    project.trueform("apply plan").exits(0).says("1 added, 1 changed, 1 destroyed");
    assert_eq!(seen(), "v2~~~~~~~~");
    for file in ["plan", "terraform.tfstate", "terraform.tfstate.backup"] {
        assert!(!project.read(file).contains("~~~~~~~~"), "{file} holds the secret");
    }

    let elsewhere = "apply -auto-approve -var revision=2 -var source_name=arn:aws:ssm:us-east-1:123456789012:parameter/none";
    project.trueform(elsewhere).exits(1).says("couldn't find resource").never_says("Apply");
}
