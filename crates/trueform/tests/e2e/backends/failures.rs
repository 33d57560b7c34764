//! Backends that cannot be read or written.

use super::team::{Team, VALUE, aws, start_gated};
use crate::support::Engine::{OpenTofu, Trueform};

#[test]
fn a_backend_that_cannot_be_read_is_never_an_empty_state() {
    let (s3, dynamodb, pg, http, kubernetes) =
        (Team::s3(), Team::dynamodb(), Team::pg(), Team::http(), Team::kubernetes());
    for (team, setting, cause) in [
        (&s3, "bucket=no-such-bucket", "NoSuchBucket"),
        (&s3, "profile=nobody", "no AWS profile"),
        (&s3, "allowed_account_ids=[\"1\"]", "does not allow"),
        (&dynamodb, "dynamodb_table=no-such-table", "ResourceNotFound"),
        (&pg, "skip_table_creation=true", "does not exist"),
        (
            &pg,
            &format!(
                "conn_str={}",
                crate::support::setting("TRUEFORM_TEST_POSTGRES").replace("test:", "test:hunter2")
            ),
            "password",
        ),
        (&http, "password=hunter2", "401"),
        (&kubernetes, "config_context=limited", "forbidden"),
        (&kubernetes, "namespace=mistyped", "does not exist"),
        (&kubernetes, "config_context=absent", "no context"),
        (&kubernetes, "config_path=absent", "kubeconfig"),
    ] {
        let ended = team.fresh(VALUE).trueform(&format!("init '-backend-config={setting}'"));
        assert!(!ended.exits(1).says("cannot be read").says(cause).mentions("hunter2"));
    }
}

#[test]
fn every_command_fails_while_the_server_does() {
    let team = Team::http();
    let project = team.checkout(Trueform, VALUE);
    project.trueform("apply -auto-approve").exits(0);
    team.server().contents().refuses = Some(("GET", 503));
    for line in
        ["plan", "apply -auto-approve", "destroy -auto-approve", "output", "show", "state list", "state pull"]
    {
        project.trueform(line).exits(1).says("503");
    }
    team.server().contents().refuses = None;
    team.server().contents().state = Some("<html>Please sign in</html>".to_owned());
    project.trueform("plan").exits(1).says("not valid state");
    assert!(team.server().contents().lock.is_none());
}

#[test]
fn what_a_failed_write_leaves_in_the_journal_is_sent_by_the_next_run() {
    // In an outage the lock stays behind too. A redirect must not pass for a write that was made.
    for refusal in [("POST", 500), ("*", 503), ("POST", 302)] {
        let team = Team::http();
        let (project, other) = (team.gated(), team.gated());
        let running = start_gated(&project, &other);
        team.server().contents().refuses = Some(refusal);
        project.write("go", "");
        running
            .finish()
            .exits(1)
            .says("Failed to save state")
            .says("the next run in this directory sends it");

        team.server().contents().refuses = None;
        other.trueform("plan -lock=false").exits(0).says("is tainted");
        project.trueform("apply -auto-approve").exits(0).says("Recovered");
        other.trueform("plan -detailed-exitcode").exits(0);
        assert_eq!(team.ledger(), "first first first last");
    }
}

#[test]
fn a_state_that_its_digest_disowns_is_refused() {
    let team = Team::dynamodb();
    let project = team.checkout(Trueform, VALUE);
    project.trueform("apply -auto-approve").exits(0);
    aws("s3", &format!("DELETE /{}/a%20b/%C3%A9tat.tfstate", team.name), "", "");
    project.trueform("plan").exits(1).says("missing, yet was once written");
}

#[test]
fn a_kill_leaves_no_digest_that_would_block_opentofu() {
    let team = Team::dynamodb();
    let (project, other) = (team.gated(), team.gated());
    other.run(OpenTofu, "apply -auto-approve -target=terraform_data.first[0]").exits(0);
    start_gated(&project, &other).kill();
    other.run(OpenTofu, "state list").exits(0).says("terraform_data.first[2]");
}
