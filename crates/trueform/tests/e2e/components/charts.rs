//! `helm-upgrade` with the real Helm, and the observer of releases.

use serde_json::{Value, json};

use super::{Cluster, Components, UP, component, config_map, shell, step, widget_definition};
use crate::support::{Running, tool};

const TEMPLATE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '{{ .Release.Name }}'}\n\
                        data: {value: '{{ .Values.value }}', salt: '{{ randAlpha 8 }}'}\n";
/// No controller runs, so Helm waits for this for ever.
const STUCK: &str = "{{ if .Values.stuck }}\napiVersion: v1\nkind: Pod\nmetadata: {name: stuck}\n\
                     spec: {containers: [{name: a, image: a}]}\n{{ end }}\n";

fn release(more: &str) -> String {
    step("helm-upgrade", &format!("release = \"app\"; chart = \"./chart\"; recover_after = \"0s\"; {more}"))
}

impl Cluster {
    fn with_chart(more: &str) -> Self {
        let site = Self::new();
        site.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n");
        site.write("chart/values.yaml", "value: default\n");
        site.write("chart/templates/map.yaml", TEMPLATE);
        site.write("chart/templates/stuck.yaml", STUCK);
        site.declare(&component("app", &[release(&format!("namespace = var.namespace; {more}"))]));
        site
    }

    fn helm(&self, line: &str) -> String {
        self.namespace.helm(line).exits(0).stdout
    }

    fn history(&self) -> Vec<Value> {
        let history: Vec<Value> = serde_json::from_str(&self.helm("history app --output=json")).unwrap();
        history.iter().map(|revision| revision["status"].clone()).collect()
    }

    /// Kills a Helm that is waiting for its release.
    fn leave(&self, status: &str) {
        let mut helm = self.command(tool("helm"));
        let mut running =
            Running::job(helm.args(["upgrade", "--install", "app", "./chart", "--set=stuck=1", "--wait"]));
        running.wait_for(status, |_| self.kubectl("get pods --output=name").contains("stuck"));
        running.kill();
        assert_eq!(self.history().last().unwrap(), status);
    }
}

#[test]
fn drift_is_found_in_a_releases_objects_values_and_chart() {
    let site =
        Cluster::with_chart("values_files = \"more.yaml\"; values = { value = \"mine\", port = 8080 }");
    site.write("more.yaml", "value: overridden\nextra: {list: [1, 2.5]}\n");
    site.up();
    site.kubectl("annotate configmap app by=someone");
    site.judged("app", "reconciled");
    site.up().says("unchanged");
    assert_eq!((site.history().len(), &*site.namespace.config_value("app", "value")), (1, "mine"));

    let detail = || site.judged("app", "drifted")["detail"].as_str().unwrap().to_owned();
    site.kubectl(r#"patch configmap app --patch='{"data": {"value": "edited"}}'"#);
    assert!(detail().ends_with("/app differs in data.value"));
    site.trueform(&format!("{UP} -force-conflicts")).exits(0);
    site.kubectl("delete configmap app");
    assert!(detail().ends_with("/app is gone"));
    site.helm("upgrade app ./chart --reuse-values --set=value=theirs");
    assert!(detail().ends_with("differs in values.value"));
    site.up();
    site.write("chart/templates/map.yaml", &TEMPLATE.replace("salt", "pepper"));
    assert!(detail().ends_with("differs in chart.templates/map.yaml"));
    assert_eq!(site.planned("/app")["action"], "update");

    site.helm("uninstall app --keep-history");
    assert_eq!(site.judged("app", "stale")["live"], false);
    site.up().says("installed");
    site.restrict_to("get,list", "secrets,configmaps");
    site.judged("app", "reconciled");
}

#[test]
fn a_release_that_a_kill_left_pending_is_unhealthy_and_is_recovered() {
    let site = Cluster::with_chart("");
    for status in ["pending-install", "pending-upgrade"] {
        site.leave(status);
        let row = site.row("app");
        assert_eq!(
            json!([row["live"], row["stack"]["status"], row["stack"]["healthy"]]),
            json!([true, status, false])
        );
        site.up().says(&format!("after it was left {status}"));
        assert_eq!(site.judged("app", "reconciled")["stack"]["status"], "deployed");
        site.kubectl("delete pod stuck --ignore-not-found");
    }
}

#[test]
fn one_name_in_two_namespaces_is_told_apart() {
    let mut site = Cluster::with_chart("");
    let other = format!("namespace = \"{}-b\"; create_namespace = true", site.name);
    site.declare(&[component("here", &[release("")]), component("there", &[release(&other)])].concat());
    site.up();
    site.helm("uninstall app");
    site.set_env("PATH", "/nowhere");
    assert_eq!(
        site.judged("there", "reconciled")["stack"]["queried"],
        format!("context admin, namespace {}-b, release app", site.name)
    );
    site.judged("here", "stale");
    site.trueform(UP).exits(1).says("the program helm could not be started");
}

#[test]
fn a_later_failure_uninstalls_or_rolls_back() {
    let site = Cluster::with_chart("");
    let deploy = |value: &str, then: &str| {
        site.declare(&component(
            "app",
            &[release(&format!("namespace = var.namespace; values = {{ value = {value:?} }}")), shell(then)],
        ));
        site.trueform(UP)
    };
    deploy("one", "false").exits(1).says("helm-upgrade in deploy: rolled-back");
    assert_eq!(site.judged("app", "unrecorded")["live"], false);
    deploy("one", "true").exits(0);
    deploy("two", "false").exits(1);
    assert_eq!((site.history().len(), &*site.namespace.config_value("app", "value")), (3, "one"));
}

#[test]
fn a_chart_that_defines_its_own_kinds_can_be_planned() {
    let site = Cluster::with_chart("");
    let group = format!("{}.example.com", site.name);
    site.write("chart/crds/widget.yaml", &widget_definition(&group));
    site.write(
        "chart/templates/widget.yaml",
        &format!("apiVersion: {group}/v1\nkind: Widget\nmetadata: {{name: first}}\n"),
    );
    assert_eq!(site.planned("/first")["action"], "create");
    site.up();
    assert_eq!(site.judged("app", "reconciled")["resources"]["present"], 3);
}

#[test]
fn objects_that_are_many_enough_to_be_listed_drift_like_any_other() {
    let site = Cluster::with_chart("");
    site.write(
        "chart/templates/many.yaml",
        &Vec::from_iter((0..6).map(|it| config_map(&format!("map-{it}"), "1"))).concat(),
    );
    site.up();
    site.kubectl("label configmap map-0 app.kubernetes.io/managed-by-");
    site.judged("app", "reconciled");
    site.kubectl("delete configmap map-1");
    site.kubectl(r#"patch configmap map-2 --patch='{"data": {"value": "2"}}'"#);
    let detail = format!("ConfigMap/{0}/map-1 is gone; ConfigMap/{0}/map-2 differs in data.value", site.name);
    assert_eq!(site.judged("app", "drifted")["detail"], detail);
}
