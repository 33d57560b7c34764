//! What takes the peers several applies, or goes wrong in them without a word.

use crate::support::Engine::Trueform;
use crate::support::{Namespace, Project};

const UNKNOWN_INSTANCES: &str = r#"
variable "size" { default = 2 }
resource "random_integer" "shards" {
  min = var.size
  max = var.size
  lifecycle { create_before_destroy = true }
}
module "shard" {
  source = "./shard"
  count  = random_integer.shards.result
}
resource "terraform_data" "stamp" { input = uuid() }
output "files" { value = length(flatten(module.shard[*].files)) }
"#;

const SHARD: &str = r#"
resource "random_pet" "name" { length = 4 }
resource "local_file" "f" {
  for_each = toset([random_pet.name.id])
  filename = "out/${each.key}"
  content  = "x"
}
output "files" { value = keys(local_file.f) }
"#;

fn sharded() -> Project {
    let project = Project::new(UNKNOWN_INSTANCES);
    project.write("shard/main.tf", SHARD);
    project.trueform("init").exits(0);
    project
}

#[test]
fn unknown_instances_converge_in_one_apply_that_changes_nothing_twice() {
    let project = sharded();
    project.trueform("plan -detailed-exitcode").exits(2).says("module.shard is not planned yet");
    project
        .trueform("apply -auto-approve")
        .exits(0)
        .says("Apply complete! Resources: 6 added, 0 changed, 0 destroyed.");
    project.trueform("apply -auto-approve -var size=1").exits(0).says("1 added, 1 changed, 3 destroyed.");
    assert_eq!(project.trueform("output -raw files").stdout, "1");
    assert_eq!(std::fs::read_dir(project.path("out")).unwrap().count(), 1);
}

#[test]
fn a_saved_plan_does_only_what_it_shows() {
    let project = sharded();
    assert_eq!(project.plan_json("", 0)["deferred_changes"][0]["reason"], "instance_count_unknown");
    project.trueform("apply shown.plan").exits(3).says("Left for a later apply");
    assert_eq!(project.recorded(), ["random_integer.shards", "terraform_data.stamp"]);
}

#[test]
fn nothing_that_deferred_objects_need_is_destroyed_first() {
    let project = sharded();
    project.trueform("apply -auto-approve").exits(0);
    project.write("main.tf", &UNKNOWN_INSTANCES.replace("= true", "= false"));
    project
        .trueform("apply -auto-approve -var size=3")
        .exits(1)
        .says("create_before_destroy")
        .says("-target");
    assert_eq!(project.recorded().len(), 6);
}

const CUSTOM_RESOURCE: &str = r#"
variable "kubeconfig" {}
resource "terraform_data" "cluster" { input = var.kubeconfig }
provider "kubernetes" { config_path = terraform_data.cluster.output }
locals { group = "${var.namespace}.example.test" }
resource "kubernetes_manifest" "definition" {
  manifest = {
    apiVersion = "apiextensions.k8s.io/v1"
    kind       = "CustomResourceDefinition"
    metadata   = { name = "gadgets.${local.group}" }
    spec = {
      group = local.group
      scope = "Namespaced"
      names = { kind = "Gadget", plural = "gadgets" }
      versions = [{
        name   = "v1", served = true, storage = true
        schema = { openAPIV3Schema = { type = "object", properties = { size = { type = "integer" } } } }
      }]
    }
  }
}
resource "kubernetes_manifest" "gadget" {
  depends_on = [kubernetes_manifest.definition]
  manifest = { apiVersion = "${local.group}/v1", kind = "Gadget", metadata = { name = "a", namespace = var.namespace }, size = 3 }
}
"#;

#[test]
fn a_provider_a_definition_and_its_resource_come_in_one_apply() {
    let mut namespace = Namespace::new(CUSTOM_RESOURCE);
    namespace.project.set_env("TF_VAR_kubeconfig", namespace.project.beside("kubeconfig"));
    namespace.project.set_env("KUBE_CONFIG_PATH", "");
    namespace.project.init_and_apply(Trueform);
    assert_eq!(namespace.kubectl("get gadget a --output=jsonpath={.size}").exits(0).stdout, "3");
    namespace.project.trueform("plan -detailed-exitcode").exits(0);
    namespace.project.trueform("destroy -auto-approve").exits(0).says("3 destroyed");
}

const RIVALS: &str = r#"
resource "kubernetes_config_map_v1" "settings" {
  metadata {
    name      = "settings"
    namespace = var.namespace
  }
}
resource "kubernetes_labels" "team" {
  api_version = "v1"
  kind        = "ConfigMap"
  metadata {
    name      = kubernetes_config_map_v1.settings.metadata[0].name
    namespace = var.namespace
  }
  labels = { team = "shop" }
}
"#;

#[test]
fn an_attribute_that_never_converges_is_named() {
    let namespace = Namespace::new(RIVALS);
    let project = &namespace.project;
    project.trueform("init").exits(0);
    let applied = project.trueform("apply -auto-approve").exits(0);
    applied.says("kubernetes_config_map_v1.settings will not converge").says("metadata[0].labels");
    project.trueform("reconcile -auto-approve -max-iterations=2").exits(1).says("bound of 2").says("labels");
    assert!(!project.trueform("apply -auto-approve -verify=false").exits(0).mentions("converge"));
}

const READ_LATE: &str = r#"
variable "revision" {}
resource "terraform_data" "network" { input = var.revision }
data "local_file" "zone" {
  filename   = "zone"
  depends_on = [terraform_data.network]
}
resource "terraform_data" "disk" {
  triggers_replace = data.local_file.zone.content
  provisioner "local-exec" {
    when    = destroy
    command = "echo disk >>destroyed"
  }
}
resource "terraform_data" "mount" {
  triggers_replace = terraform_data.disk.id
  provisioner "local-exec" {
    when    = destroy
    command = "echo mount >>destroyed"
  }
}
"#;

#[test]
fn a_replacement_that_a_late_read_forces_happens_only_if_the_value_differs() {
    let project = Project::new(READ_LATE);
    project.write("zone", "a");
    project.trueform("init").exits(0);
    project.trueform("apply -auto-approve -var revision=1").exits(0);
    project
        .trueform("apply -auto-approve -var revision=2")
        .exits(0)
        .says("Resources: 0 added, 1 changed, 0 destroyed");
    project.write("zone", "b");
    project
        .trueform("apply -auto-approve -var revision=3")
        .exits(0)
        .says("Resources: 2 added, 1 changed, 2 destroyed");
    assert_eq!(project.read("destroyed"), "mount\ndisk\n");
}

#[test]
fn protection_outlives_a_removed_module_and_covers_what_it_needs() {
    let project = Project::new(
        "resource \"terraform_data\" \"network\" {}\nmodule \"db\" {\n source = \"./db\"\n network = terraform_data.network.id\n}\n",
    );
    project.write(
        "db/main.tf",
        "variable \"network\" {}\nresource \"terraform_data\" \"db\" {\n input = var.network\n lifecycle { prevent_destroy = true }\n}\n",
    );
    project.trueform("apply -auto-approve").exits(0);
    project.write("main.tf", "");
    for verb in ["apply", "destroy"] {
        project.trueform(&format!("{verb} -auto-approve")).exits(0).says("-unprotect=ADDRESS");
        assert_eq!(project.recorded().len(), 2);
    }
    project.trueform("apply -auto-approve -unprotect=module.db").exits(0).says("2 destroyed");
}

#[test]
fn a_secret_is_masked_wherever_it_is_echoed_unless_it_was_revealed() {
    let mut project = Project::new(
        r#"
variable "password" { sensitive = true }
variable "name" { sensitive = true }
resource "terraform_data" "echo" { input = "password=${var.password}" }
resource "terraform_data" "user" { input = [terraform_data.echo.output, nonsensitive(var.name)] }
output "echoed" { value = terraform_data.echo.output }
"#,
    );
    project.set_env("TF_VAR_password", "plum-walrus");
    project.set_env("TF_VAR_name", "open-secret");
    for line in ["apply -auto-approve -events=-", "plan -destroy -out=saved", "show saved", "show"] {
        let ended = project.trueform(line).exits(0);
        assert!(ended.mentions("open-secret") || !line.starts_with("apply"), "{ended}");
        assert!(!ended.mentions("plum-walrus"), "{ended}");
    }
    assert_eq!(project.trueform("output -raw echoed").stdout, "password=plum-walrus");
}

#[test]
fn a_failed_gate_holds_its_dependents_and_is_checked_again() {
    let project = Project::new(
        "resource \"terraform_data\" \"server\" {}\nresource \"terraform_data\" \"client\" { input = terraform_data.server.id }\n",
    );
    project.write(
        "gates.trueform.hcl",
        "ready \"terraform_data.server\" {\n condition = fileexists(\"up\")\n timeout = \"0s\"\n}\n",
    );
    project.trueform("apply -auto-approve").exits(1).says("terraform_data.server was not ready within 0s");
    assert_eq!(project.recorded(), ["terraform_data.server"]);
    project.write("up", "");
    project
        .trueform("apply -auto-approve")
        .exits(0)
        .says("checked for readiness again")
        .says("Resources: 1 added, 0 changed, 0 destroyed");
    project.trueform("plan -detailed-exitcode").exits(0);
}

#[test]
fn reconcile_every_repairs_drift_until_it_is_stopped() {
    let project =
        Project::new("resource \"trueform_file\" \"f\" {\n path = \"f\"\n content = \"right\"\n}\n");
    let mut running = project.start(Trueform, "reconcile -auto-approve -every=20ms");
    running.wait_for_output("Resources: 1 added");
    std::fs::remove_file(project.path("f")).unwrap();
    running.wait_for("the repair", |_| project.has("f"));
    running.press_ctrl_c();
    assert!(running.finish().status.code().is_some());
    assert_eq!(project.read("f"), "right");
}

#[test]
fn only_a_stamped_file_that_nobody_released_is_an_orphan() {
    let file = |name: &str| {
        format!("resource \"trueform_file\" \"{name}\" {{\n path = \"./{name}\"\n content = \"x\"\n}}\n")
    };
    let project = Project::new(&[file("kept"), file("released")].concat());
    project.trueform("apply -auto-approve").exits(0);
    let earlier = project.read("terraform.tfstate");
    project.write("lost.tf", &file("lost"));
    project.trueform("apply -auto-approve").exits(0);
    project.write("terraform.tfstate", &earlier);
    project.trueform("state rm trueform_file.released").exits(0);
    project.write("main.tf", &file("kept"));
    project.write("lost.tf", "");
    project.write("foreign", "x");

    let found = project.trueform("orphans -json").exits(0).json();
    assert_eq!(
        found["orphans"],
        serde_json::json!([{ "id": "trueform_file.lost", "type": "trueform_file" }])
    );
    project.trueform("prune").exits(1).says("Prune cancelled");
    assert!(project.has("lost"));
    project.trueform("reconcile -auto-approve").exits(0).says("1 destroyed");
    assert_eq!(
        ["kept", "released", "lost", "foreign"].map(|name| project.has(name)),
        [true, true, false, true]
    );
}

/// OpenTofu refuses this, so it follows Terraform.
#[test]
fn a_moved_block_says_which_instance_of_a_module_stays() {
    let project = Project::new("module \"m\" {\n source = \"./m\"\n count = 2\n}\n");
    project.write("m/main.tf", "resource \"terraform_data\" \"a\" {}\n");
    project.init_and_apply(crate::support::Engine::Trueform);
    project.write(
        "main.tf",
        "module \"m\" { source = \"./m\" }\nmoved {\n from = module.m[1]\n to = module.m\n}\n",
    );
    let plan = project.trueform("plan").exits(0).says("module.m[0].terraform_data.a will be destroyed");
    plan.says("0 to add, 0 to change, 1 to destroy").never_says("Warning");
}
