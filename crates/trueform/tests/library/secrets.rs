//! Secrets come from `env`, and are never told.

use crate::site::{Site, thing};

const VARIABLE: &str = "variable \"password\" {\n  sensitive = true\n}\n";

#[test]
fn an_unset_secret_fails_plan_and_apply_but_an_empty_one_is_set() {
    let site = Site::new(&[VARIABLE.into(), thing("a", "value = var.password")]);
    for error in [site.engine().plan().unwrap_err(), site.engine().apply().unwrap_err()] {
        assert!(error.to_string().contains("\"password\""), "{error}");
    }
    site.engine().env([("TF_VAR_password", "")]).apply().unwrap();
    assert_eq!(site.cloud.thing("a").inputs["value"], "");
}

#[test]
fn a_secret_that_is_split_between_two_writes_is_masked() {
    let provisioner =
        "provisioner \"local-exec\" {\n command = \"printf 'got hun'; sleep 0.05; echo $REST\"\n }";
    let site = Site::new(&[VARIABLE.into(), thing("a", &format!("value = var.password\n{provisioner}"))]);
    let path = std::env::var("PATH").unwrap();
    site.engine().env([("TF_VAR_password", "hunter22"), ("REST", "ter22"), ("PATH", &path)]).apply().unwrap();
    let log = site.take_log();
    assert!(log.contains("got (sensitive value)") && !log.contains("hunter22"), "{log}");
}

#[test]
fn what_a_provider_logs_or_fails_with_is_masked() {
    let site = Site::new(&[VARIABLE.into(), thing("a", "value = var.password\n token = \"opensesame\"")]);
    let things = site.things().hooked(|operation, node| {
        if operation != "apply" {
            return Ok(());
        }
        let said =
            format!("{} and {} in {}", node.text("value")?, node.text("token")?, node.env("REGION").unwrap());
        node.log(&said);
        Err(said.into())
    });
    let error = site
        .engine_with(things)
        .env([("REGION", "north")])
        .variable("password", "hunter22")
        .apply()
        .unwrap_err();
    for told in [site.take_log(), error.to_string()] {
        assert!(told.contains("(sensitive value) and (sensitive value) in north"), "{told}");
    }
}

#[test]
fn outcomes_and_events_hold_no_secret() {
    let site = Site::new(&[VARIABLE.into(), thing("a", "value = \"user:${var.password}\"")]);
    let engine = site.engine().variable("password", "hunter22");
    let told = format!(
        "{:?}",
        (engine.apply().unwrap(), engine.observe().unwrap(), site.take_all_events(), &engine)
    );
    assert!(told.contains("http://a.test") && !told.contains("hunter22"), "{told}");
}

#[test]
fn nothing_tells_an_orphans_inputs() {
    let site = Site::applied(&[thing("stray", "value = \"only-to-delete\"")]);
    site.lose_state();
    site.declare(&[thing("a", "")]);
    let things = site.things().hooked(|operation, node| {
        assert!(operation != "delete" || node.inputs()["value"] == "only-to-delete");
        Ok(())
    });
    let engine = site.engine_with(things);
    let results = (engine.orphans().unwrap(), engine.plan().unwrap(), engine.reconcile(1, |_| true).unwrap());
    let state = std::fs::read_to_string(site.dir.path().join("terraform.tfstate")).unwrap();
    let told = format!("{:?}", (results, site.take_all_events(), site.take_log(), state));
    assert!(told.contains("acme_thing.stray") && !told.contains("only-to-delete"), "{told}");
    assert_eq!(site.cloud.names(), ["a"]);
}
