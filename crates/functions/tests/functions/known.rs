use trueform_value::{Value, json};

use crate::{arguments, call};

#[test]
fn results_match_the_peers() {
    let cases = [
        ("base64gzip", r#""hello""#, r#""H4sIAAAAAAAA/8pIzcnJBwAAAP//AQAA//+GphA2BQAAAA==""#),
        ("cidrsubnets", r#""10.0.0.0/16", 8, 4, 8"#, r#"["10.0.0.0/24","10.0.16.0/20","10.0.32.0/24"]"#),
        ("cidrhost", r#""010.1.2.0/24", -1"#, r#""10.1.2.255""#),
        ("coalesce", r#"null, "", 1"#, r#""1""#),
        ("csvdecode", r#""a,b\r\n1,\"x\"\"y\"""#, r#"[{"a":"1","b":"x\"y"}]"#),
        ("element", r#"["a", "b", "c"], -1"#, r#""c""#),
        ("format", r#""%05d|%-4s|%.1f|%v", -42, "é", 0.25, 1e21"#, r#""-0042|é   |0.2|1e+21""#),
        (
            "formatdate",
            r#""EEE D MMM YY 'at' H AA Z", "2024-02-29T00:30:00+05:30""#,
            r#""Thu 29 Feb 24 at 12 AM +05:30""#,
        ),
        ("length", r#""🇩🇪क्षि""#, "3"),
        ("log", "1000, 10", "2.9999999999999996"),
        ("pow", "1.1, 10", "2.593742460100002"),
        ("regexall", r#""[\\w&&]+|\\Q{.\\E", "aé&&{.""#, r#"["a","\u0026\u0026","{."]"#),
        ("replace", r#""ab", "/(?P<n>a)/", "${1}$n$$$1x""#, r#""aa$b""#),
        ("setproduct", r#"["b", "a"], [1]"#, r#"[["b",1],["a",1]]"#),
        ("timeadd", r#""2024-02-28T23:00:00Z", "24.5h30m""#, r#""2024-03-01T00:00:00Z""#),
        ("yamldecode", r#""a: [\n yes, 0o17\n]\nb: |\n  x""#, r#"{"a":[true,15],"b":"x"}"#),
        ("yamlencode", r#"{"a": [{"b": "x\ny"}]}"#, r#""\"a\":\n- \"b\": |-\n    x\n    y\n""#),
    ];
    for (name, given, expected) in cases {
        assert_eq!(json::encode_plain(&call(name, &arguments(given))).unwrap(), expected, "{name}");
    }
}

fn random_text(rng: &mut fastrand::Rng, words: usize) -> Value {
    let parts = ["a", "bc", " ", "  ", "\n", "\t", "\"", ": ", "#", "é", "😀", "0123456789"];
    Value::string((0..words).map(|_| rng.choice(parts).unwrap()).collect::<String>())
}

#[test]
fn gzip_round_trips_across_blocks_and_windows() {
    let mut rng = fastrand::Rng::with_seed(1);
    for words in (0..40).chain([1000, 150_000]) {
        let text = random_text(&mut rng, words);
        assert_eq!(call("base64gunzip", &[call("base64gzip", std::slice::from_ref(&text))]), text);
    }
}

#[test]
fn yaml_round_trips() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..500 {
        let [key, text] = [4, 60].map(|most| rng.usize(1..most)).map(|words| random_text(&mut rng, words));
        let value = Value::object([(key.as_str().unwrap(), Value::tuple(vec![text, key.clone()]))]);
        assert_eq!(call("yamldecode", &[call("yamlencode", std::slice::from_ref(&value))]), value);
    }
}

#[test]
fn rsadecrypt_reads_a_pkcs1_key() {
    use rsa::BigUint;
    use rsa::pkcs1::EncodeRsaPrivateKey;
    use rsa::traits::PublicKeyParts;

    let mersenne = |bits: usize| (BigUint::from(1u8) << bits) - 1u8;
    let key = rsa::RsaPrivateKey::from_p_q(mersenne(127), mersenne(89), 65537u32.into()).unwrap();
    let padded = [&[0, 2][..], &vec![0xff; key.size() - 5], b"\0hi"].concat();
    let mut cipher = BigUint::from_bytes_be(&padded).modpow(key.e(), key.n()).to_bytes_le();
    cipher.resize(key.size(), 0);
    cipher.reverse();

    let base64 = |bytes: &[u8]| base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes);
    let (label, body) = ("RSA PRIVATE KEY", base64(key.to_pkcs1_der().unwrap().as_bytes()));
    let pem = format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
    assert_eq!(
        call("rsadecrypt", &[Value::string(base64(&cipher)), Value::string(pem)]),
        Value::string("hi")
    );
}
