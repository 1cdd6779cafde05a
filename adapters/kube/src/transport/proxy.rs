//! Opens a connection to a server: directly, or through the proxy that kubectl would use.

use std::{env, net::IpAddr, sync::Arc, time::Duration};

use http::{Uri, uri::Scheme};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use kcp_core::BoxError;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::ServiceExt;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// With three probes, a watch on a host that has vanished ends in 20 seconds.
const KEEPALIVE: Duration = Duration::from_secs(5);

type Connection = MaybeHttpsStream<TokioIo<TcpStream>>;

#[derive(Clone)]
pub(super) struct Dialer {
    tcp: HttpConnector,
    /// For a proxy that is itself reached over https.
    tls: Arc<ClientConfig>,
    proxy_url: Option<Arc<str>>,
}

impl Dialer {
    pub(super) fn new(proxy_url: Option<&str>, tls: ClientConfig) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(3));
        Self { tcp, tls: tls.into(), proxy_url: proxy_url.map(Into::into) }
    }

    pub(super) async fn dial(self, server: Uri) -> Result<Connection, BoxError> {
        let Some(proxy) = choose(self.proxy_url.as_deref(), &server, |name| env::var(name).ok())
        else {
            return Ok(self.tcp.oneshot(server).await?.into());
        };
        if matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
            let mut tunnel =
                Tunnel::new(proxy.uri().clone(), HttpsConnector::from((self.tcp, self.tls)));
            if let Some(auth) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(auth.clone());
            }
            return Ok(tunnel.oneshot(server).await?);
        }
        let mut socks = SocksV5::new(proxy.uri().clone(), self.tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        Ok(socks.oneshot(server).await?.into())
    }
}

/// `proxy-url` always applies. The environment's proxy applies to no loopback address.
fn choose(
    proxy_url: Option<&str>,
    server: &Uri,
    env: impl Fn(&str) -> Option<String>,
) -> Option<Intercept> {
    if let Some(url) = proxy_url {
        return Matcher::builder().all(url).build().intercept(server);
    }
    let var = |name: &str| {
        let mut values = [env(name), env(&name.to_lowercase())].into_iter().flatten();
        values.find(|value| !value.is_empty()).unwrap_or_default()
    };
    // Go, unlike the matcher, also takes `HOST:PORT`, `*.DOMAIN`, and `*` for an address.
    let (no_proxy, own_port) = (var("NO_PROXY"), format!(":{}", port(server)));
    let exempt = no_proxy.split(',').map(str::trim).map(|entry| {
        let host = entry.strip_suffix(&own_port).unwrap_or(entry).trim_matches(['[', ']']);
        host.strip_prefix("*.").unwrap_or(host)
    });
    let exempt: Vec<_> = exempt.collect();
    if exempt.contains(&"*") || is_loopback(server.host()?) {
        return None;
    }
    let matcher = Matcher::builder().https(var("HTTPS_PROXY")).http(var("HTTP_PROXY"));
    matcher.no(exempt.join(",")).build().intercept(server)
}

pub(super) fn port(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(if uri.scheme() == Some(&Scheme::HTTPS) { 443 } else { 80 })
}

pub(super) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::choose;

    fn proxy(proxy_url: Option<&str>, server: &str, no_proxy: &str) -> Option<String> {
        let env = |name: &str| match name {
            "https_proxy" => Some("proxy.example:3128".to_owned()),
            "NO_PROXY" => Some(no_proxy.to_owned()),
            _ => None,
        };
        choose(proxy_url, &server.parse().unwrap(), env).map(|proxy| proxy.uri().to_string())
    }

    #[test]
    fn no_proxy_exempts_a_server_however_go_would_spell_it() {
        for (server, no_proxy, is_exempt) in [
            ("https://api.kcp.example:6443", "", false),
            ("https://api.kcp.example:6443", "other.example, ", false),
            ("https://api.kcp.example:6443", "api.kcp.example:443", false),
            ("https://api.kcp.example:6443", "api.kcp.example:6443", true),
            ("https://api.kcp.example:6443", "a,, kcp.example,", true),
            ("https://api.kcp.example:6443", "*.kcp.example", true),
            ("https://192.0.2.7", "192.0.2.0/24", true),
            ("https://192.0.2.7", "*", true),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("https://127.0.0.1:6443", "", true),
            ("https://localhost", "", true),
        ] {
            let expected = (!is_exempt).then_some("http://proxy.example:3128/");
            assert_eq!(proxy(None, server, no_proxy).as_deref(), expected, "{server} {no_proxy}");
        }
    }

    #[test]
    fn a_proxy_url_applies_whatever_the_environment_says() {
        let chosen = proxy(Some("socks5://own.example:1080"), "https://127.0.0.1", "*");
        assert_eq!(chosen.as_deref(), Some("socks5://own.example:1080/"));
    }
}
