//! Either peer can take over our directory at any time, and we theirs.

use crate::support::Engine::{self, OpenTofu, Terraform, Trueform};
use crate::support::Project;

const ROOT: &str = r#"
variable "names" { default = ["a", "b"] }
resource "random_password" "secret" { length = 20 }
module "note" {
  source   = "./note"
  for_each = toset(var.names)
  name     = each.key
  content  = random_password.secret.result
}
output "secret" {
  value     = random_password.secret.result
  sensitive = true
}
"#;

const NOTE: &str = r#"
variable "name" {}
variable "content" {}
resource "local_file" "note" {
  filename = "${var.name}.txt"
  content  = var.content
}
resource "terraform_data" "seen" {
  count = 2
  input = { file = local_file.note.id, index = count.index }
}
"#;

/// `owner` makes the objects, `guest` changes some, and `owner` destroys them.
fn there_and_back(owner: Engine, guest: Engine) {
    let project = Project::new(ROOT);
    project.write("note/main.tf", NOTE);
    project.init_and_apply(owner);
    let secret = project.read("a.txt");

    project.run(guest, "init").exits(0);
    project.run(guest, "plan -detailed-exitcode").exits(0);
    project.write("terraform.tfvars", r#"names = ["b", "c"]"#);
    project.run(guest, "apply -auto-approve").exits(0).says("3 added, 0 changed, 3 destroyed");
    assert!(!project.has("a.txt"));
    assert_eq!(project.read("c.txt"), secret);

    project.run(owner, "init").exits(0);
    project.run(owner, "plan -detailed-exitcode").exits(0);
    assert_eq!(project.run(owner, "output -raw secret").exits(0).stdout, secret);
    project.run(owner, "destroy -auto-approve").exits(0).says("7 destroyed");
    assert!(!project.has("b.txt") && !project.has("c.txt"));
}

#[test]
fn opentofu_takes_over_our_directory() {
    there_and_back(Trueform, OpenTofu);
}

#[test]
fn terraform_takes_over_our_directory() {
    there_and_back(Trueform, Terraform);
}

#[test]
fn we_take_over_a_directory_of_opentofu() {
    there_and_back(OpenTofu, Trueform);
}

#[test]
fn we_take_over_a_directory_of_terraform() {
    there_and_back(Terraform, Trueform);
}
