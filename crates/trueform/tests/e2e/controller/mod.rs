//! `trueform controller` against the real API server. Its replicas are processes with only the chart's rights.

mod approvals;
mod dependencies;
mod inputs;
mod lifecycle;
mod replicas;
mod site;
mod sources;
mod states;

use crate::backends::cloud::Cloud;

/// A `restapi_object` for each name, in `cloud`, which has no look-ups.
fn objects(cloud: &Cloud, names: &[&str]) -> String {
    let block = |name: &&str| {
        format!(
            r#"
            resource "restapi_object" "{name}" {{
              path              = "/objects"
              data              = jsonencode({{ name = "${{var.prefix}}{name}", colour = var.colour }})
              ignore_changes_to = ["id"]
            }}
            output "{name}" {{ value = restapi_object.{name}.id }}"#
        )
    };
    format!(
        r#"
        variable "prefix" {{ default = "" }}
        variable "colour" {{ default = "blue" }}
        variable "token" {{ default = "none" }}
        variable "client" {{ default = "person" }}
        provider "restapi" {{
          uri                  = {:?}
          write_returns_object = true
          headers              = {{ Authorization = var.token, X-Client = var.client }}
        }}
        {}
        "#,
        cloud.server.url,
        String::from_iter(names.iter().map(block))
    )
}

/// `b` is made after `a`.
fn chain(cloud: &Cloud) -> String {
    objects(cloud, &["a", "b"]).replace("\"b\" {\n", "\"b\" {\ndepends_on = [restapi_object.a]\n")
}

/// The name and the colour of each object, sorted.
fn live(cloud: &Cloud) -> Vec<String> {
    let text = |it: &serde_json::Value| {
        format!("{} {}", it["name"].as_str().unwrap(), it["colour"].as_str().unwrap())
    };
    let mut all = Vec::from_iter(cloud.contents().objects.values().map(text));
    all.sort();
    all
}

fn paint(cloud: &Cloud, name: &str, colour: &str) {
    cloud.contents().objects.values_mut().find(|it| it["name"] == name).unwrap()["colour"] = colour.into();
}
