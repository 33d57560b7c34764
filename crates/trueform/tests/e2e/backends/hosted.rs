//! What is particular to `remote` and `cloud`: which workspaces a configuration has, and where they run.

use super::services::hosted::REMOTE;
use super::team::{Team, VALUE};
use crate::registries::server::reply;
use crate::support::Engine::{OpenTofu, Terraform, Trueform};

const NAMED: &str = "output \"workspace\" { value = terraform.workspace }";

#[test]
fn a_workspace_has_the_name_that_the_peers_give_it() {
    for (team, name) in [(Team::remote(), "default"), (Team::cloud(), "shop")] {
        let project = team.checkout(Trueform, NAMED);
        project.trueform("apply -auto-approve").exits(0).says(&format!("workspace = {name:?}"));
        project.trueform("workspace new other").exits(1).says("has no workspaces");
        for peer in [OpenTofu, Terraform] {
            project.run(peer, "plan -detailed-exitcode").exits(0);
        }
        team.checkout(Terraform, NAMED).trueform("plan -detailed-exitcode").exits(0);
    }
}

#[test]
fn a_prefix_or_tags_give_several_workspaces_and_no_default() {
    for team in
        [Team::hosted("remote", "prefix = \"shop-\""), Team::hosted("cloud", "tags = [\"shop\", \"eu\"]")]
    {
        let project = team.fresh(NAMED);
        project.trueform("init").exits(1).says("trueform workspace new");
        project.trueform("plan").exits(1).says("no default workspace");
        project.trueform("workspace new ours").exits(0);
        project.trueform("init").exits(0);
        project.run(OpenTofu, "workspace new theirs").exits(0);
        project.trueform("apply -auto-approve").exits(0).says("workspace = \"theirs\"");
        for engine in [Trueform, OpenTofu] {
            assert_eq!(project.run(engine, "workspace list").exits(0).stdout, "  ours\n* theirs\n\n");
        }
        project.trueform("workspace delete ours").exits(0);
        assert_eq!(project.run(OpenTofu, "workspace list").exits(0).stdout, "* theirs\n\n");
    }
}

#[test]
fn the_default_workspace_moves_there_only_under_a_name() {
    let team = Team::hosted("remote", "prefix = \"shop-\"");
    let mut project = team.fresh(VALUE);
    project.write("backend.tf", "");
    project.trueform("apply -auto-approve").exits(0);
    project.write("backend.tf", &team.block());
    project.trueform("init -force-copy").exits(1).says("Set TF_WORKSPACE");
    project.set_env("TF_WORKSPACE", "prod");
    project.trueform("init -input=false").exits(1).says("Nothing was changed");
    assert_eq!(team.cloud.as_ref().unwrap().0.requests_for("acme/workspaces"), 0);
    project.trueform("init -force-copy").exits(0).says("acme/shop-prod");
    project.run(OpenTofu, "plan -detailed-exitcode").exits(0);
}

#[test]
fn a_workspace_that_runs_remotely_is_read_but_not_planned() {
    let team = Team::hosted("cloud", &format!("name = {REMOTE:?}"));
    let mut project = team.checkout(Trueform, VALUE);
    for line in ["plan", "plan -lock=false", "apply -auto-approve", "destroy -auto-approve", "drift"] {
        project.trueform(line).exits(1).says("set to run remotely").says("TF_FORCE_LOCAL_BACKEND");
    }
    project.trueform("state pull").exits(0);
    project.set_env("TF_FORCE_LOCAL_BACKEND", "1");
    project.trueform("apply -auto-approve").exits(0).says("1 added");
}

#[test]
fn a_workspace_stays_where_it_is_when_tags_take_the_place_of_its_name_or_prefix() {
    for workspaces in ["name = \"shop-prod\"", "prefix = \"shop-\""] {
        let mut team = Team::hosted("remote", workspaces);
        let project = team.fresh(VALUE);
        if project.trueform("init").mentions("workspace new") {
            project.trueform("workspace new prod").exits(0);
        }
        project.trueform("apply -auto-approve").exits(0);
        (team.kind, team.arguments) = ("cloud", team.arguments.replace(workspaces, "tags = [\"shop\"]"));
        project.write("backend.tf", &team.block());
        project.trueform("init -migrate-state").exits(0).never_says("Copied");
        assert_eq!(project.run(OpenTofu, "workspace list").exits(0).stdout, "* shop-prod\n\n");
        project.run(OpenTofu, "plan -detailed-exitcode").exits(0);
    }
}

#[test]
fn an_empty_download_is_no_empty_state() {
    let team = Team::remote();
    let project = team.fresh(VALUE);
    project.init_and_apply(Trueform);
    team.cloud
        .as_ref()
        .unwrap()
        .0
        .handle("hosted.test/api/v2/workspaces/shop/download", |_| reply(200, "", ""));
    project.trueform("apply -auto-approve").exits(1).says("the download of that is empty");
}

#[test]
fn an_unlock_whose_answer_is_lost_is_not_repeated_on_the_next_lock() {
    let team = Team::remote();
    let (project, server) = (team.checkout(Trueform, VALUE), &team.cloud.as_ref().unwrap().0);
    let mut apply = project.start(Trueform, "apply");
    apply.wait_for_output("Enter a value:");
    server.handle("hosted.test/api/v2/workspaces/shop/actions/unlock", |_| {
        reply(502, "Retry-After: 5\r\n", "")
    });
    apply.answer("no");
    apply.wait_for("its unlock", |_| server.requests_for("actions/unlock") > 0);
    let next =
        r#"{"data": {"id": "shop", "attributes": {"locked": true, "locked-reason": "Locked by OpenTofu"}}}"#;
    server.handle("hosted.test/api/v2/organizations/acme/workspaces/shop", move |_| reply(200, "", next));
    apply.finish().exits(1);
    assert_eq!(server.requests_for("actions/unlock"), 1);
}

#[test]
fn force_unlock_forces_only_after_a_refusal() {
    let team = Team::remote();
    let (project, server) = (team.checkout(Trueform, VALUE), &team.cloud.as_ref().unwrap().0);
    let locked =
        r#"{"data": {"id": "shop", "attributes": {"locked": true, "locked-reason": "Locked by OpenTofu"}}}"#;
    server.handle("hosted.test/api/v2/organizations/acme/workspaces/shop", move |_| reply(200, "", locked));
    server.handle("hosted.test/api/v2/workspaces/shop/actions/force-unlock", move |_| reply(200, "", locked));
    for (status, exit, requests) in [(502, 1, [1, 0]), (409, 0, [2, 1])] {
        server.handle("hosted.test/api/v2/workspaces/shop/actions/unlock", move |_| reply(status, "", ""));
        project.trueform("force-unlock -force acme/shop").exits(exit);
        assert_eq!(["actions/unlock", "actions/force-unlock"].map(|it| server.requests_for(it)), requests);
    }
}
