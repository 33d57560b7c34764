//! The ways into AWS. In moto, a role of another account leads to that account.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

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

/// Moto has no sign-in portal, so a listener hands out the role's keys for the cached token.
#[test]
fn a_session_of_sso_is_used() {
    let portal = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", portal.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in portal.incoming().flatten() {
            let head =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let status =
                if head.filter(|line| line.ends_with(": cached-token")).count() == 1 { 200 } else { 401 };
            let keys = r#"{"roleCredentials":{"accessKeyId":"a","secretAccessKey":"b","sessionToken":"c","expiration":4102444800000}}"#;
            let _ = write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{keys}");
        }
    });
    let mut project = Team::s3().with("profile = \"p\"").fresh(VALUE);
    project.set_env("AWS_ENDPOINT_URL_SSO", &url);
    let profile = "[profile p]\nsso_session = s\nsso_account_id = 1\nsso_role_name = r";
    let session = format!("[sso-session s]\nsso_region = us-east-1\nsso_start_url = {url}");
    project.write("../home/.aws/config", &format!("{profile}\n{session}\n"));
    project.trueform("init").exits(1).says("aws sso login");
    // The name is the SHA-1 of the session's.
    let cached = r#"{"accessToken":"cached-token","expiresAt":"2099-01-01T00:00:00Z"}"#;
    project.write("../home/.aws/sso/cache/a0f1490a20d0211c997b44bc357e1972deab8ae3.json", cached);
    project.trueform("init").exits(0);
}
