//! `examples/platform`, from its first plan to its removal.

use std::path::Path;

use super::{Cluster, Components, find};

#[test]
fn the_example_tells_the_truth_at_every_stage() {
    let site = Cluster::new();
    site.copy_in(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/platform")), "", &[]);
    let verdicts = || {
        let rows = site.trueform("components status -env=dev -live -json").exits(0).json();
        Vec::from_iter(
            rows.as_array().unwrap().iter().map(|row| row["reconciliation"].as_str().unwrap().to_owned()),
        )
        .join(" ")
    };
    let versions = || {
        let list = |namespace| {
            format!(
                "get all,configmaps,secrets --namespace={namespace} --output=jsonpath={{.items[*].metadata.resourceVersion}}"
            )
        };
        let stack =
            site.trueform("observe -env=dev -json").exits(0).json()["resources"]["stack:network"].to_string();
        [
            site.kubectl(&list("shop")),
            site.kubectl(&list("shop-cache")),
            stack,
            site.read("inventory/terraform.tfstate.d/dev/terraform.tfstate"),
        ]
    };

    site.trueform("components plan -env=dev -detailed-exitcode").exits(2).says("3 to create");
    // In the order cache, inventory, network, web.
    assert_eq!(verdicts(), "unrecorded unrecorded unrecorded unrecorded");
    site.trueform("components up -env=dev -auto-approve").exits(0).says("4 components deployed in dev.");
    assert_eq!(verdicts(), "reconciled reconciled reconciled reconciled");
    assert!(site.read("inventory/out/dev.json").contains("vpc-"));

    let before = versions();
    site.trueform("components plan -env=dev -detailed-exitcode").exits(0).says("No changes.");
    site.trueform("components up -env=dev -auto-approve").exits(0);
    assert_eq!(versions(), before, "a second up changes nothing");

    site.namespace.act_as("limited");
    assert_eq!(verdicts(), "unknown reconciled reconciled unknown");
    for row in [site.row("cache"), site.row("web")] {
        assert_eq!((row["unobserved"]["reason"].as_str(), row.get("live")), (Some("no-credentials"), None));
    }
    let overlay = site.trueform("graph -env=dev -overlay").exits(0).json();
    assert_eq!(find(&overlay["nodes"], "id", "shop/settings")["attrs"]["_status"], "neutral");
    assert!(!overlay.to_string().contains("accent"), "{overlay:#}");
    site.namespace.act_as("admin");

    site.kubectl(r#"patch configmap settings --namespace=shop --patch='{"data": {"greeting": "Hi"}}'"#);
    site.namespace.helm("uninstall cache --namespace=shop-cache").exits(0);
    assert_eq!(verdicts(), "stale reconciled reconciled drifted");
    let table = site.trueform("components status -live").exits(0);
    table.says("ConfigMap/shop/settings differs in data.greeting").says("0 unrecorded, 1 drifted");

    site.trueform("components up -env=dev -auto-approve -force-conflicts").exits(0);
    assert_eq!(verdicts(), "reconciled reconciled reconciled reconciled");
    site.trueform("components down network -env=dev -auto-approve")
        .exits(1)
        .says("depends on network, and is deployed");
    site.trueform("components down -env=dev -auto-approve")
        .exits(0)
        .says("Wave 1: inventory, web")
        .says("Wave 3: network");
    site.trueform("components status dev -live").exits(0).says("4 unrecorded");
    assert!(
        !site.has("inventory/out/dev.json") && site.kubectl("get all,configmaps --namespace=shop").is_empty()
    );
}
