//! Short texts that tell targets apart and give no secret away.

use sha2::{Digest, Sha256};
use trueform_schema::Block;
use trueform_value::{Marks, Value, json};

/// Parts of the names of arguments and keys that change when a credential is rotated.
const SECRET_WORDS: [&str; 10] = [
    "authorization",
    "client_cert",
    "cookie",
    "credential",
    "key",
    "passphrase",
    "passwd",
    "password",
    "secret",
    "token",
];

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:.12x}", Sha256::digest(bytes))
}

/// Only what is set counts, so a provider's new version with more arguments has the same digest.
pub fn of_configuration(block: &Block, config: &Value) -> String {
    let mut leaves = Vec::new();
    collect_public(&config.marked_at(&block.sensitive_paths(config), Marks::SENSITIVE), "", &mut leaves);
    leaves.sort();
    digest(leaves.join("\n"))
}

fn collect_public(value: &Value, path: &str, leaves: &mut Vec<String>) {
    if value.is_null() || !value.marks().is_empty() {
        return;
    }
    if let Some(entries) = value.entries() {
        for (name, entry) in entries.iter().filter(|(name, _)| !sounds_secret(name)) {
            collect_public(entry, &format!("{path}.{name}"), leaves);
        }
    } else if let Some(items) = value.items() {
        // Without positions, which in a set depend on the secrets beside them.
        items.iter().for_each(|item| collect_public(item, path, leaves));
    } else {
        let text = value.as_str().map(public_url).or_else(|| json::encode_plain(value).ok());
        leaves.push(format!("{path}={:?}", text.unwrap_or_default()));
    }
}

fn sounds_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// One spelling of a URL, without its credentials and query. Other text stays as it is.
pub fn public_url(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.into() };
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (scheme, host) = (scheme.to_lowercase(), authority.rsplit('@').next().unwrap_or_default());
    let usual_port = if scheme == "https" { ":443" } else { ":80" };
    let host = host.strip_suffix(usual_port).unwrap_or(host).to_lowercase();
    format!("{scheme}://{host}{}", path.trim_end_matches('/'))
}
