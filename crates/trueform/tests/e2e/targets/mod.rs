//! The same state, pointed at the wrong place, and at the right one by another way.

mod accounts;
mod clusters;
mod look_ups;
mod messages;
mod partial_providers;
mod servers;
mod things;

const CONFIG_MAP: &str = r#"
variable "colour" { default = "blue" }
resource "kubernetes_config_map_v1" "old" {
  metadata {
    name      = "settings"
    namespace = var.namespace
  }
  data = { colour = var.colour }
}
"#;
