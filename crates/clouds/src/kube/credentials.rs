//! What proves to a cluster who we are.

use std::io::IsTerminal;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;
use trueform_net::{basic_authorization, escape};
use trueform_os::process::{Errors, Program};
use trueform_os::{Env, Error, ErrorKind, Result, runtime};

use super::kubeconfig::{Exec, User};
use super::{Access, embedded_or_file};

/// A program may wait for a person to log in elsewhere.
const PROGRAM_LIMIT: Duration = Duration::from_secs(180);
/// A pod's token is replaced in its file before it expires.
const TOKEN_FILE_LIFE: Duration = Duration::from_secs(60);

pub struct Credentials {
    pub headers: Vec<(String, String)>,
    /// A certificate and its key, in PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub expiry: Option<SystemTime>,
}

/// The `status` of an ExecCredential.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issued {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<jiff::Timestamp>,
}

impl Credentials {
    pub fn obtain(access: &Access, env: &Env) -> Result<Self> {
        let user = &access.user;
        let certificate =
            embedded_or_file("client-certificate", &user.client_certificate_data, &user.client_certificate)?;
        let key = embedded_or_file("client-key", &user.client_key_data, &user.client_key)?;
        let mut credentials =
            Self { headers: impersonation(user), identity: certificate.zip(key), expiry: None };
        let mut token = user.token.clone().filter(|token| !token.is_empty()).or_else(|| stored_token(user));
        let in_file = embedded_or_file("tokenFile", &None, &user.token_file);
        if let Some(bytes) = if token.is_some() { in_file.unwrap_or_default() } else { in_file? } {
            token = Some(String::from_utf8_lossy(&bytes).trim().to_owned());
            credentials.expiry = Some(SystemTime::now() + TOKEN_FILE_LIFE);
        } else if let Some(exec) = user.exec.as_ref().filter(|_| token.is_none()) {
            let issued = run(exec, access, env)?;
            let identity = issued.client_certificate_data.zip(issued.client_key_data);
            credentials.identity =
                identity.map(|(chain, key)| (chain.into(), key.into())).or(credentials.identity);
            credentials.expiry = issued.expiration_timestamp.map(Into::into);
            token = issued.token;
        }
        let login = || user.username.as_ref().zip(user.password.as_ref());
        let authorization = token.map(|token| format!("Bearer {token}"));
        let authorization =
            authorization.or_else(|| login().map(|(name, it)| basic_authorization(format!("{name}:{it}"))));
        credentials.headers.extend(authorization.map(|value| ("authorization".to_owned(), value)));
        Ok(credentials)
    }
}

/// The one that kubectl last got through an `auth-provider`.
fn stored_token(user: &User) -> Option<String> {
    let config = &user.auth_provider.as_ref()?["config"];
    config["id-token"].as_str().or(config["access-token"].as_str()).map(String::from)
}

fn impersonation(user: &User) -> Vec<(String, String)> {
    let mut headers = Vec::new();
    let mut add = |name: &str, value: &String| headers.push((format!("impersonate-{name}"), value.clone()));
    user.r#as.iter().for_each(|name| add("user", name));
    user.as_uid.iter().for_each(|uid| add("uid", uid));
    user.as_groups.iter().flatten().for_each(|group| add("group", group));
    for (key, values) in user.as_user_extra.iter().flatten() {
        values.iter().for_each(|value| add(&format!("extra-{}", escape(key)), value));
    }
    headers
}

/// As under kubectl, the user sees its standard error and may answer it.
fn run(exec: &Exec, access: &Access, env: &Env) -> Result<Issued> {
    let is_interactive = exec.interactive_mode.as_deref() != Some("Never") && std::io::stdin().is_terminal();
    let mut spec = json!({ "interactive": is_interactive });
    if exec.provide_cluster_info == Some(true) {
        let cluster = &access.cluster;
        let extension =
            cluster.extensions.iter().flatten().find(|it| it.name == "client.authentication.k8s.io/exec");
        spec["cluster"] = json!({
            "server": cluster.server,
            "tls-server-name": cluster.tls_server_name,
            "insecure-skip-tls-verify": access.skips_verification(),
            "certificate-authority-data": cluster.authorities()?.map(|pem| BASE64_STANDARD.encode(pem)),
            "proxy-url": cluster.proxy_url,
            "config": extension.map(|it| &it.value),
        });
    }
    let request = json!({ "apiVersion": exec.api_version, "kind": "ExecCredential", "spec": spec });
    let program = Program::new(&exec.command, env)
        .args(exec.args.iter().flatten())
        .vars(exec.env.iter().flatten().map(|it| (&it.name, it.value.as_deref().unwrap_or_default())))
        .vars([("KUBERNETES_EXEC_INFO", request.to_string())])
        .errors(Errors::Shown);
    let program = if is_interactive { program.interactive() } else { program };
    let late = async {
        tokio::time::sleep(PROGRAM_LIMIT).await;
        format!("it did not end within {}s", PROGRAM_LIMIT.as_secs())
    };
    let _turn = trueform_os::terminal::take_turn();
    let issued = runtime::block_on(program.text(|_| {}, late)).and_then(|text| {
        // The parser's message may quote a token.
        let reply: serde_json::Value = serde_saphyr::from_str(&text).unwrap_or_default();
        Ok(Issued::deserialize(&reply["status"]).map_err(|_| "what it printed is no ExecCredential")?)
    });
    issued.map_err(|error| {
        Error::new(
            ErrorKind::Denied,
            format!("the credential plugin {:?} gave no credentials: {error}", exec.command),
        )
    })
}
