//! What every HTTP client here shares: TLS, and the choice of a proxy.
//!
//! Internal to trueform: no stable API.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use ureq::config::ConfigBuilder;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig, TlsConfigBuilder};
use ureq::typestate::AgentScope;
use ureq::{Agent, Proxy};

/// Trusts the system's authorities.
pub fn tls() -> TlsConfigBuilder {
    let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(crypto)
}

/// Any status is an answer, for the caller to judge.
pub fn client() -> ConfigBuilder<AgentScope> {
    let name = concat!("trueform/", env!("CARGO_PKG_VERSION"));
    Agent::config_builder().http_status_as_error(false).user_agent(name).tls_config(tls().build())
}

/// A proxy would ask its own machine for these.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|address| address.is_loopback())
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

#[derive(Clone, Default)]
pub struct Proxies {
    pub http: Option<Proxy>,
    pub https: Option<Proxy>,
    exceptions: String,
}

impl Proxies {
    /// `setting` is asked for `http_proxy`, `https_proxy` and `no_proxy`. An error never quotes a password.
    pub fn new(setting: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let proxy = |name| {
            setting(name).map(|url| Proxy::new(&url)).transpose().map_err(|_| format!("{name} is not a URL"))
        };
        let exceptions = setting("no_proxy").unwrap_or_default().to_lowercase();
        Ok(Self { http: proxy("http_proxy")?, https: proxy("https_proxy")?, exceptions })
    }

    pub fn choose(&self, uri: &Uri) -> Option<Proxy> {
        let (host, is_secure) = (uri.host()?.to_lowercase(), uri.scheme_str() == Some("https"));
        let port = format!(":{}", uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 }));
        let covers = |exception: &str| {
            let name = exception.strip_suffix(&port).unwrap_or(exception).trim_start_matches('*');
            let is_in_network =
                || name.parse::<IpNet>().ok().zip(address(&host)).is_some_and(|(net, it)| net.contains(&it));
            exception == "*"
                || host == name
                || host.ends_with(&format!(".{}", name.trim_start_matches('.')))
                || is_in_network()
        };
        let is_direct = is_loopback(&host)
            || self.exceptions.split(',').map(str::trim).filter(|it| !it.is_empty()).any(covers);
        if is_secure { &self.https } else { &self.http }.clone().filter(|_| !is_direct)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_is_chosen_by_scheme_unless_the_host_is_excepted() {
        let proxies = Proxies::new(|name| match name {
            "https_proxy" => Some("proxy.test:3128".to_owned()),
            "no_proxy" => Some("Inner.test, .below.test,10.0.0.0/8,port.test:8443".to_owned()),
            _ => None,
        });
        let is_proxied = |url: &str| proxies.as_ref().unwrap().choose(&url.parse().unwrap()).is_some();
        for url in [
            "https://a.test",
            "https://winner.test",
            "https://below.test",
            "https://11.0.0.1",
            "https://port.test",
        ] {
            assert!(is_proxied(url), "{url}");
        }
        let direct = "http://a.test https://inner.test https://a.inner.test https://a.below.test https://10.1.2.3 \
                      https://port.test:8443 https://localhost:1 https://[::1]";
        direct.split(' ').for_each(|url| assert!(!is_proxied(url), "{url}"));
    }
}
