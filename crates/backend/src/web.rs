//! HTTP for the backends: TLS, proxies, retries, and the server's clock.

use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::config::RedirectAuthHeaders;
use ureq::http::{HeaderMap, Method, Request, Response, Uri};
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Proxy};

use crate::locked;
use crate::options::Options;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const ANSWER_LIMIT: Duration = Duration::from_secs(60);
const TRANSFER_LIMIT: Duration = Duration::from_secs(600);
const EXCERPT_LENGTH: usize = 400;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub type Reply = Response<Vec<u8>>;

#[derive(Default)]
pub struct Trust<'t> {
    pub skips_verification: bool,
    /// PEM, in place of the system's.
    pub authorities: Option<&'t [u8]>,
    /// A certificate and its key, in PEM.
    pub identity: Option<(&'t str, &'t str)>,
}

#[derive(Clone, Copy)]
pub struct Retries {
    pub count: u32,
    pub first_pause: Duration,
    pub longest_pause: Duration,
}

impl Retries {
    /// Repeats `attempt` while it fails, or gives a reply that `may_pass` with time.
    pub fn run(
        self,
        may_pass: impl Fn(&Reply) -> bool,
        mut attempt: impl FnMut() -> Result<Reply, String>,
    ) -> Result<Reply, String> {
        let mut pause = self.first_pause;
        for _ in 0..self.count {
            match attempt() {
                Ok(reply) if !may_pass(&reply) => return Ok(reply),
                _ => std::thread::sleep(pause.min(self.longest_pause)),
            }
            pause = pause.saturating_mul(2);
        }
        attempt()
    }
}

pub fn is_transient(reply: &Reply) -> bool {
    matches!(reply.status().as_u16(), 408 | 429 | 500 | 502..)
}

/// A server's time, as its last reply gave it.
#[derive(Default)]
pub struct Clock(Mutex<Option<(SystemTime, Instant)>>);

impl Clock {
    pub fn note(&self, headers: &HeaderMap) {
        let date = headers.get("date").and_then(|date| date.to_str().ok());
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        if let Some(time) = date.and_then(|date| parser.parse_timestamp(date).ok()) {
            *locked(&self.0) = Some((time.into(), Instant::now()));
        }
    }

    pub fn now(&self) -> SystemTime {
        locked(&self.0).map_or_else(SystemTime::now, |(time, at)| time + at.elapsed())
    }
}

pub struct Web {
    agent: Agent,
    http_proxy: Option<Proxy>,
    https_proxy: Option<Proxy>,
    no_proxy: String,
    pub clock: Clock,
}

impl Web {
    pub fn new(options: &Options, trust: &Trust) -> Result<Self, String> {
        let setting = |name: &str| options.text(name).or_else(|| options.var(&[&name.to_uppercase(), name]));
        let proxy =
            |name| setting(name).map(Proxy::new).transpose().map_err(|_| format!("{name} is not a URL"));
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_resolve(Some(CONNECT_LIMIT))
            .timeout_connect(Some(CONNECT_LIMIT))
            .timeout_recv_response(Some(ANSWER_LIMIT))
            .timeout_global(Some(TRANSFER_LIMIT))
            .user_agent(concat!("trueform/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls(trust)?);
        Ok(Self {
            agent: config.build().new_agent(),
            http_proxy: proxy("http_proxy")?,
            https_proxy: proxy("https_proxy")?
                .or(options.text("http_proxy").and_then(|it| Proxy::new(it).ok())),
            no_proxy: setting("no_proxy").unwrap_or_default().to_lowercase(),
            clock: Clock::default(),
        })
    }

    /// One attempt. `redirects` must be 0 for a write, which a redirect would turn into a GET that succeeds.
    pub fn send(
        &self,
        method: &Method,
        url: &str,
        headers: &[(String, String)],
        body: &[u8],
        redirects: u32,
    ) -> Result<Reply, String> {
        let uri = parse_url(url)?;
        let host = uri.host().unwrap_or_default().to_owned();
        let proxy = if uri.scheme_str() == Some("https") { &self.https_proxy } else { &self.http_proxy };
        let proxy = proxy.clone().filter(|_| !is_direct(&host.to_lowercase(), &self.no_proxy));
        let request = Request::builder().method(method).uri(uri);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let request = request.body(()).map_err(|_| "a header has a character that HTTP does not allow")?;
        let request = self.agent.configure_request(request).proxy(proxy).max_redirects(redirects).build();
        let response = match body.is_empty() {
            true => self.agent.run(request),
            false => self.agent.run(request.map(|()| body)),
        };
        let unanswered = |error: ureq::Error| format!("{host} gave no answer: {}", crate::causes(&error));
        let (parts, mut body) = response.map_err(unanswered)?.into_parts();
        self.clock.note(&parts.headers);
        Ok(Response::from_parts(parts, body.with_config().limit(u64::MAX).read_to_vec().map_err(unanswered)?))
    }
}

/// The error never quotes the URL, which may hold a secret.
pub fn parse_url(url: &str) -> Result<Uri, String> {
    let is_web = |uri: &Uri| {
        matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some_and(|it| !it.is_empty())
    };
    url.parse().ok().filter(is_web).ok_or_else(|| "it is not a valid http:// or https:// URL".to_owned())
}

fn is_direct(host: &str, no_proxy: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    let covers = |entry: &str| {
        let domain = entry.trim_start_matches(['*', '.']);
        let domain = domain.split_once(':').map_or(domain, |(name, _port)| name);
        entry == "*"
            || address.is_some_and(|address| is_in_network(address, entry))
            || (!domain.is_empty()
                && host.strip_suffix(domain).is_some_and(|it| it.is_empty() || it.ends_with('.')))
    };
    host == "localhost"
        || address.is_some_and(|it| it.is_loopback())
        || no_proxy.split(',').map(str::trim).any(covers)
}

fn is_in_network(address: IpAddr, network: &str) -> bool {
    let bits = |address| match address {
        IpAddr::V4(address) => u128::from(address.to_bits()) << 96,
        IpAddr::V6(address) => address.to_bits(),
    };
    let (base, length) = network.split_once('/').unwrap_or((network, "128"));
    base.parse::<IpAddr>().ok().zip(length.parse().ok()).is_some_and(|(base, length)| {
        base.is_ipv4() == address.is_ipv4() && (bits(base) ^ bits(address)).leading_zeros() >= length
    })
}

#[allow(deprecated, reason = "it lacks post-quantum key exchange, which no backend requires")]
pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

fn tls(trust: &Trust) -> Result<TlsConfig, String> {
    let roots = trust.authorities.map(|pem| certificates(pem, "the CA bundle")).transpose()?;
    let identity = trust.identity.map(|(certificate, key)| {
        let key = PrivateKey::from_pem(key.as_bytes()).map_err(|_| "the client's key is not in PEM")?;
        let chain = certificates(certificate.as_bytes(), "the client's certificate")?;
        Ok::<_, String>(ClientCert::new_with_certs(&chain, key))
    });
    let config = TlsConfig::builder()
        .root_certs(roots.map_or(RootCerts::PlatformVerifier, |roots| RootCerts::new_with_certs(&roots)))
        .client_cert(identity.transpose()?)
        .disable_verification(trust.skips_verification)
        .unversioned_rustls_crypto_provider(crypto());
    Ok(config.build())
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<Certificate<'static>>, String> {
    let found = parse_pem(pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Some(Vec::from_iter(found))
        .filter(|it| !it.is_empty())
        .ok_or_else(|| format!("{what} has no PEM certificate"))
}

pub fn header<'r>(reply: &'r Reply, name: &str) -> Option<&'r str> {
    reply.headers().get(name)?.to_str().ok()
}

pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn query(pairs: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    let pairs =
        pairs.iter().map(|(name, value)| format!("{}={}", escape(name.as_ref()), escape(value.as_ref())));
    Vec::from_iter(pairs).join("&")
}

pub fn md5_base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Md5::digest(bytes))
}

pub fn md5_hex(bytes: &[u8]) -> String {
    format!("{:x}", Md5::digest(bytes))
}

/// A server's message, made fit for one line of a terminal.
pub fn excerpt(text: &str) -> String {
    let line = Vec::from_iter(text.split_whitespace()).join(" ").replace(char::is_control, "");
    String::from_iter(line.chars().take(EXCERPT_LENGTH)).trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_covers_domains_and_networks() {
        let list = "corp.example, .internal,10.0.0.0/8,db:8080,,fd00::1";
        for host in
            ["corp.example", "a.corp.example", "s.internal", "10.2.3.4", "db", "[fd00::1]", "127.0.0.1"]
        {
            assert!(is_direct(host, list), "{host}");
        }
        for host in ["notcorp.example", "11.0.0.1", "example", "[fd00::2]"] {
            assert!(!is_direct(host, list), "{host}");
        }
    }
}
