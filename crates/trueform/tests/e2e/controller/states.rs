//! Every run starts from a fresh checkout, and must never take another state for the known one.

use serde_json::{Value, json};

use super::site::{Site, condition};
use super::{live, objects};
use crate::backends::cloud::Cloud;
use crate::support::Engine::Trueform;
use crate::support::setting;

fn way_out(module: &Value) -> &str {
    condition(module, "Ready")[2].rsplit(' ').next().unwrap().trim_end_matches('.')
}

#[test]
fn a_state_that_is_swapped_set_back_or_lost_stops_the_resource_until_it_is_accepted() {
    let (site, cloud) = (Site::new(), Cloud::start());
    // Nothing is at stake before the first apply.
    site.declare("shop", &objects(&cloud, &["a"]), json!({ "workspace": "mistyped" }));
    site.reaches("shop", "False", "ChangesPending");
    site.edit("shop", json!({ "mode": "Auto", "workspace": "live" }));
    let module = site.reaches("shop", "True", "Applied");
    let secret =
        format!("secret tfstate-live-{}", module["status"]["state"]["secretSuffix"].as_str().unwrap());
    let old = site.kubectl(&format!("get {secret} --output=jsonpath={{.data}}")).exits(0).stdout;

    site.edit("shop", json!({ "workspace": "other" }));
    let swapped = site.reaches("shop", "Unknown", "StateChanged");
    site.files("shop", json!({ "main.tf": objects(&cloud, &["a", "b"]) }));
    site.edit("shop", json!({ "workspace": "live", "acceptState": way_out(&swapped) }));
    site.reaches("shop", "True", "Applied");

    site.kubectl(&format!(r#"patch {secret} --patch '{{"data":{old}}}'"#)).exits(0);
    assert!(condition(&site.run("shop", "Unknown", "StateChanged"), "Ready")[2].contains("set back"));
    site.kubectl(&format!("delete {secret}")).exits(0);
    let lost = site.run("shop", "Unknown", "StateChanged");
    assert_eq!(live(&cloud), ["a blue", "b blue"]);
    cloud.contents().objects.clear();
    site.edit("shop", json!({ "acceptState": way_out(&lost) }));
    site.reaches("shop", "True", "Applied");
    assert_eq!(live(&cloud), ["a blue", "b blue"]);
}

#[test]
fn a_backend_of_its_own_is_used_once_the_state_has_been_moved_there() {
    let (site, cloud) = (Site::new(), Cloud::start());
    let (main, bucket, endpoint) =
        (objects(&cloud, &["a"]), &site.namespace.name, setting("TRUEFORM_TEST_AWS_ENDPOINT"));
    ureq::put(format!("{endpoint}/{bucket}")).config().proxy(None).build().send_empty().unwrap();
    site.declare("shop", &main, json!({ "mode": "Auto" }));
    site.reaches("shop", "True", "Applied");
    let person = site.take_over(Trueform, "shop", &main);

    let backend =
        "terraform {\nbackend \"s3\" {\nkey = \"shop\"\nuse_lockfile = true\nuse_path_style = true\n}\n}";
    let keys = json!({ "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "REGION": "us-east-1", "ENDPOINT_URL": endpoint });
    site.secret("aws", keys);
    site.files("shop", json!({ "main.tf": main, "backend.tf": backend }));
    let env = json!([{ "secretRef": { "name": "aws" }, "prefix": "AWS_" }]);
    site.edit("shop", json!({ "envFrom": env, "backendConfig": [{ "name": "bucket", "value": bucket }] }));
    site.reaches("shop", "Unknown", "StateChanged");
    person.write("backend.tf", backend);
    person.trueform(&format!("init -force-copy -backend-config=bucket={bucket}")).exits(0);
    let state = &site.run("shop", "True", "InSync")["status"]["state"];
    assert!(
        state["location"].as_str().unwrap().contains(bucket) && state["secretSuffix"].is_null(),
        "{state}"
    );
    assert_eq!(live(&cloud), ["a blue"]);
}

#[test]
fn a_state_in_the_source_is_not_left_behind() {
    let site = Site::new();
    let project = crate::support::Project::new("resource \"terraform_data\" \"a\" {}");
    project.init_and_apply(Trueform);
    site.files(
        "shop",
        json!({ "main.tf": project.read("main.tf"), "terraform.tfstate": project.read("terraform.tfstate") }),
    );
    site.create("shop", json!({ "mode": "Auto" }));
    assert!(condition(&site.reaches("shop", "Unknown", "InitFailed"), "Ready")[2].contains("left behind"));
}

#[test]
fn what_a_first_plan_reads_or_imports_is_not_taken_for_a_record() {
    let site = Site::new();
    let main = r#"
        data "local_file" "a" { filename = "main.tf" }
        resource "terraform_data" "a" { input = data.local_file.a.id }
        import {
          to = terraform_data.b
          id = "b"
        }
        resource "terraform_data" "b" {}"#;
    site.declare("shop", main, json!({}));
    assert_eq!(site.reaches("shop", "False", "ChangesPending")["status"]["state"]["empty"], true);
    site.edit("shop", json!({ "mode": "Auto", "deletionPolicy": "Destroy" }));
    assert_eq!(site.reaches("shop", "True", "Applied")["status"]["state"]["empty"], false);
    site.kubectl("delete rootmodule shop --timeout=4m").exits(0);
}
