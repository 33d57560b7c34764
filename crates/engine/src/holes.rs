//! Why a read failed. A plugin's errors are prose, so a table of phrases picks the reason.
//!
//! The reason only chooses the advice. Whatever it is, the object is not taken for absent.

use trueform_observe::{Reason, Unobserved};
use trueform_plan::Secrets;
use trueform_provider::Problem;

/// In lower case. The first row that matches wins: a missing credential often shows as a failed
/// connection to whatever would have supplied it.
const PHRASES: [(Reason, &[&str]); 2] = [
    (
        Reason::NoCredentials,
        &[
            "access denied",
            "accessdenied",
            "authentication failed",
            "authfailure",
            "authorizationfailed",
            "expiredtoken",
            "forbidden",
            "getting credentials",
            "invalid_grant",
            "invalidaccesskeyid",
            "invalidclienttokenid",
            "no valid credential",
            "not authorized",
            "permission denied",
            "provide credentials",
            "signaturedoesnotmatch",
            "status code 401",
            "status code 403",
            "statuscode: 401",
            "statuscode: 403",
            "token has expired",
            "token is expired",
            "unauthenticated",
            "unauthorized",
            "unrecognizedclient",
        ],
    ),
    (
        Reason::NoBinding,
        &[
            "cluster unreachable",
            "connection refused",
            "context was not found",
            "dial tcp",
            "failed to get shared config profile",
            "invalid aws region",
            "missing region",
            "network is unreachable",
            "no client config",
            "no configuration has been provided",
            "no route to host",
            "no such host",
            "tls handshake",
            "x509:",
        ],
    ),
];

pub(crate) fn from_problems(problems: &[Problem], secrets: &Secrets) -> Unobserved {
    let errors = || problems.iter().filter(|problem| problem.is_error);
    let texts = errors().map(|problem| match problem.detail.trim() {
        "" => problem.summary.clone(),
        detail => format!("{}: {detail}", problem.summary),
    });
    let text = texts.collect::<Vec<_>>().join("\n");
    let reason = errors().find_map(|problem| problem.reason).unwrap_or_else(|| classify(&text));
    Unobserved::new(reason).detail(secrets.mask(&text))
}

fn classify(text: &str) -> Reason {
    let text = text.to_lowercase();
    let row = PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|phrase| text.contains(phrase)));
    row.map_or(Reason::ReadFailed, |(reason, _)| *reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_picks_the_reason() {
        for (text, reason) in [
            (r#"configmaps "x" is forbidden: User "limited" cannot get resource"#, Reason::NoCredentials),
            ("No valid credential sources found: dial tcp: connection refused", Reason::NoCredentials),
            (
                r#"Get "https://127.0.0.1:1/api": dial tcp 127.0.0.1:1: connect: connection refused"#,
                Reason::NoBinding,
            ),
            ("executable file not found in $PATH", Reason::ReadFailed),
        ] {
            assert_eq!(classify(text), reason, "{text}");
        }
    }
}
