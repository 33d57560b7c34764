//! `cfn-deploy` and its observers where moto cannot follow, against a model of CloudFormation.

use serde_json::{Value, json};

use super::cloudformation::CloudFormation;
use super::{Components, UP, component, shell, step};
use crate::support::Project;

struct Shop {
    project: Project,
    aws: CloudFormation,
}

impl Shop {
    fn new() -> Self {
        let (mut project, aws) = (Project::empty(), CloudFormation::start());
        project.set_env("AWS_ENDPOINT_URL", &aws.server.url);
        let shop = Self { project, aws };
        shop.declare("", "true");
        shop.write(&[("Bucket", "one"), ("Fixed", "one")]);
        shop
    }

    fn declare(&self, inputs: &str, then: &str) {
        let deploy = step(
            "cfn-deploy",
            &format!("template = \"shop.json\"; parameters = {{ Word = \"hunter2\" }}; {inputs}"),
        );
        self.project.declare(&component("shop", &[deploy, shell(then)]));
    }

    /// Buckets, by logical id and name.
    fn write(&self, buckets: &[(&str, &str)]) {
        let resources = buckets.iter().map(|(id, name)| {
            (*id, json!({ "Type": "AWS::S3::Bucket", "Properties": { "BucketName": name } }))
        });
        let template = json!({ "Parameters": { "Word": { "Type": "String", "NoEcho": true } }, "Resources": Value::from_iter(resources) });
        self.project.write("shop.json", &template.to_string());
    }

    fn health(&self) -> Value {
        let row = self.project.row("shop");
        json!([row["live"], row["stack"]["status"], row["stack"]["healthy"]])
    }
}

#[test]
fn a_stack_that_rolls_back_fails_with_its_cause_and_is_present_and_unhealthy() {
    let shop = Shop::new();
    shop.write(&[("Broken", "one")]);
    let failed = shop
        .project
        .trueform(UP)
        .exits(1)
        .says("the stack ended as ROLLBACK_COMPLETE; Broken: quota exceeded");
    assert!(!failed.mentions("cancelled") && !failed.mentions("long ago"), "{failed}");
    assert_eq!(shop.health(), json!([true, "ROLLBACK_COMPLETE", false]));

    shop.write(&[("Bucket", "one"), ("Fixed", "one")]);
    shop.project.up();
    assert_eq!(
        (shop.aws.calls("DeleteStack"), &shop.project.judged("shop", "reconciled")["resources"]["present"]),
        (1, &json!(3))
    );
    shop.project.up().says("shop: unchanged");

    shop.write(&[("Broken", "one"), ("Bucket", "one"), ("Fixed", "one")]);
    shop.project.trueform(UP).exits(1).says("the stack ended as UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(shop.health(), json!([true, "UPDATE_ROLLBACK_COMPLETE", false]));
}

#[test]
fn a_replacement_on_any_page_is_refused_unless_it_is_allowed() {
    let shop = Shop::new();
    shop.project.up();
    shop.write(&[("Bucket", "two"), ("Fixed", "two")]);
    shop.project.trueform("components plan").exits(1).says("may replace Fixed");
    shop.project.trueform(UP).exits(1).says("may replace Fixed").says("on_replace");
    assert_eq!([shop.aws.calls("ExecuteChangeSet"), shop.aws.calls("DeleteChangeSet")], [1, 2]);
    shop.declare("on_replace = \"allow\"", "true");
    shop.project.up();
    shop.project.judged("shop", "reconciled");
}

#[test]
fn a_later_failure_deletes_a_new_stack_and_restores_an_old_one() {
    let shop = Shop::new();
    shop.declare("", "false");
    shop.project.trueform(UP).exits(1).says("cfn-deploy in deploy: rolled-back");
    assert!(shop.aws.model().statuses.is_empty());

    shop.declare("", "true");
    shop.project.up();
    let before = shop.aws.model().content.clone();
    shop.declare("", "false");
    shop.write(&[("Bucket", "two"), ("Fixed", "one")]);
    shop.project.trueform(UP).exits(1).says("cfn-deploy in deploy: rolled-back");
    assert!(shop.aws.model().content == before && shop.aws.calls("ExecuteChangeSet") == 4);
}

#[test]
fn only_cloudformations_own_word_in_the_ledgers_account_is_absence() {
    let shop = Shop::new();
    shop.project.up();
    let refusals = [
        ("ExpiredToken", "The token has expired", "no-credentials"),
        ("AccessDenied", "Stack shop does not exist or is not yours", "no-credentials"),
        ("ValidationError", "Role deployer does not exist or was not found", "read-failed"),
    ];
    for (code, message, reason) in refusals {
        shop.aws.model().refusal = Some((code, message));
        let row = shop.project.judged("shop", "unknown");
        assert_eq!((row["unobserved"]["reason"].as_str(), row.get("live")), (Some(reason), None));
    }
    shop.aws.model().refusal = None;
    shop.aws.model().statuses.clear();
    shop.aws.model().content = Default::default();
    assert_eq!(shop.project.judged("shop", "stale")["live"], false);

    shop.aws.model().account = "222222222222";
    assert_eq!(shop.project.judged("shop", "unknown")["unobserved"]["reason"], "no-binding");
    shop.project
        .trueform(UP)
        .exits(3)
        .says("this is account 222222222222, but account 111111111111 is recorded");
    assert_eq!(shop.aws.calls("CreateChangeSet"), 1);
    shop.project.trueform(&format!("{UP} -rebind")).exits(0);
    shop.project.judged("shop", "reconciled");
}

#[test]
fn drift_within_a_resource_is_detected_on_request() {
    let shop = Shop::new();
    shop.project.up();
    shop.aws.model().drifted = Some("Fixed");
    shop.declare("detect_drift = true", "true");
    assert_eq!(shop.project.judged("shop", "drifted")["detail"], "shop/Fixed differs in Properties");
    assert_eq!(shop.aws.calls("DetectStackDrift"), 1);
}

#[test]
fn what_a_stack_lacks_is_looked_for_outside_it_and_a_plan_makes_no_stack() {
    let shop = Shop::new();
    shop.write(&[("Bucket", "taken"), ("Fixed", "free")]);
    let seen = shop.project.trueform("observe -json").exits(0).json();
    let external = &seen["resources"]["shop/Bucket"];
    assert_eq!([&external["status"], &external["ownership"]], ["EXTERNAL", "foreign"]);
    let absent = shop.project.planned("shop/Fixed");
    assert_eq!(
        [&absent["action"], &absent["queried"]],
        ["create", "cloudcontrol:GetResource:AWS::S3::Bucket:free"]
    );
    assert_eq!(shop.aws.calls("CreateChangeSet"), 0);
}

#[test]
fn a_template_that_comes_back_mangled_is_no_drift_and_is_never_deployed() {
    let shop = Shop::new();
    shop.write(&[("Bucket", "café")]);
    shop.project.up();
    shop.project.judged("shop", "reconciled");
    shop.declare("", "false");
    shop.write(&[("Bucket", "café-2")]);
    shop.project.trueform(UP).exits(1).says("cfn-deploy in deploy: rollback-opted-out");
    assert!(!shop.aws.model().content.template.to_string().contains('?'));
}
