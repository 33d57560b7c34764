//! The ways into AWS. In moto, a role of another account leads to that account.

use super::team::{Team, VALUE};
use crate::support::Project;

const ROLE: &str = "arn:aws:iam::210987654321:role/state";

/// Without keys in its environment. It is let in only as the role's account.
fn keyless(team: &Team, arguments: &str) -> Project {
    let mut project = team.fresh(VALUE);
    project.write("extra.hcl", &format!("allowed_account_ids = [\"210987654321\"]\n{arguments}\n"));
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].into_iter().for_each(|name| project.set_env(name, ""));
    project
}

#[test]
fn roles_profiles_and_processes_lead_to_their_account() {
    let team = Team::s3();
    let keys = "access_key = \"a\"\nsecret_key = \"b\"";
    for arguments in [
        format!("{keys}\nassume_role = {{ role_arn = {ROLE:?}, duration = \"1h\", tags = {{ a = \"b\" }} }}"),
        format!("{keys}\nrole_arn = {ROLE:?}"),
        format!(
            "assume_role_with_web_identity = {{ role_arn = {ROLE:?}, web_identity_token_file = \"token\" }}"
        ),
        "profile = \"by-keys\"\nshared_config_files = [\"config\"]\nshared_credentials_files = [\"keys\"]"
            .to_owned(),
        "profile = \"by-process\"\nshared_config_files = [\"config\"]".to_owned(),
    ] {
        let project = keyless(&team, &arguments);
        project.write("token", "a.b.c\n");
        project.write("keys", "[keys]\naws_access_key_id = a\naws_secret_access_key = b\n");
        project.write("sign-in", "echo '{\"Version\":1,\"AccessKeyId\":\"a\",\"SecretAccessKey\":\"b\"}'\n");
        let role = |source| format!("[profile by-{source}]\nrole_arn = {ROLE}\nsource_profile = {source}\n");
        let process = "[profile process]\ncredential_process = sh ./sign-in\n";
        project.write("config", &format!("{}{}{process}", role("keys"), role("process")));
        project.trueform("init -backend-config=extra.hcl").exits(0);
        project.trueform("apply -auto-approve").exits(0);
    }
    keyless(&team, keys).trueform("init -backend-config=extra.hcl").exits(1).says("account 123456789012");
    keyless(&team, "")
        .trueform("init -backend-config=extra.hcl")
        .exits(1)
        .says("no AWS credentials were found");
}
