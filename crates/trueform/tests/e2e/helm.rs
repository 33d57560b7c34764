//! A release through the real Helm provider, checked with Helm itself.

use crate::support::Engine::{OpenTofu, Trueform};
use crate::support::Namespace;

const RELEASE: &str = r#"
variable "colour" { default = "blue" }
resource "helm_release" "shop" {
  name      = "shop"
  namespace = var.namespace
  chart     = "./chart"
  set       = [{ name = "colour", value = var.colour }]
}
"#;

const TEMPLATE: &str = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop
data:
  colour: {{ .Values.colour }}
";

#[test]
fn a_release_is_installed_upgraded_and_uninstalled() {
    let namespace = Namespace::new(RELEASE);
    let project = &namespace.project;
    project.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    project.write("chart/templates/shop.yaml", TEMPLATE);

    project.init_and_apply(Trueform);
    assert_eq!(namespace.config_value("shop", "colour"), "blue");
    project.trueform("plan -detailed-exitcode").exits(0);
    project.run(OpenTofu, "plan -detailed-exitcode").exits(0);

    project
        .trueform("apply -auto-approve -var colour=green")
        .exits(0)
        .says("0 added, 1 changed, 0 destroyed");
    assert_eq!(namespace.config_value("shop", "colour"), "green");
    let release = namespace.helm("status shop --output=json").exits(0).json();
    assert_eq!(release["version"], 2);
    assert_eq!(release["info"]["status"], "deployed");

    project.trueform("destroy -auto-approve").exits(0);
    assert_eq!(namespace.helm("list --short").exits(0).stdout, "");
    assert_eq!(namespace.config_value("shop", "colour"), "");
}
