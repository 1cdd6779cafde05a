use std::str::FromStr;

use http::uri::Scheme;

use super::target::split_host_port;
use super::{TargetError, TargetUrl};

/// Which targets a mount may name. Tenants choose mount URLs, so the default allows none.
///
/// Proxying and redirecting have separate lists, because kubectl sends its token wherever it is
/// redirected, while a proxied target gets only what the host chooses. Shards are the host's own,
/// so they need no entry.
///
/// ```
/// use kcp_core::resolve::TargetPolicy;
///
/// let policy = TargetPolicy::new().allow_proxy_to("*.edge.example.com".parse()?);
/// assert!(policy.check_proxy(&"https://eu.edge.example.com:6443".parse()?).is_ok());
/// assert!(policy.check_proxy(&"http://eu.edge.example.com".parse()?).is_err());
/// assert!(policy.check_redirect(&"https://eu.edge.example.com".parse()?).is_err());
/// # Ok::<(), kcp_core::resolve::TargetError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetPolicy {
    proxy: Vec<HostPattern>,
    redirect: Vec<HostPattern>,
    plain_http: bool,
}

impl TargetPolicy {
    /// A policy that allows no target.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets mounts proxy to these hosts.
    #[must_use]
    pub fn allow_proxy_to(mut self, hosts: HostPattern) -> Self {
        self.proxy.push(hosts);
        self
    }

    /// Lets mounts redirect to these hosts, which will then get callers' tokens.
    #[must_use]
    pub fn allow_redirect_to(mut self, hosts: HostPattern) -> Self {
        self.redirect.push(hosts);
        self
    }

    /// Lets shards and proxied mounts use plain `http`. A redirect always needs `https`.
    #[must_use]
    pub fn allow_plain_http(mut self) -> Self {
        self.plain_http = true;
        self
    }

    /// Whether a mount may proxy to `target`.
    pub fn check_proxy(&self, target: &TargetUrl) -> Result<(), TargetError> {
        self.check_shard(target)?;
        check_listed(&self.proxy, target, "is not on this server's list of hosts to proxy to")
    }

    /// Whether a mount may redirect to `target`.
    pub fn check_redirect(&self, target: &TargetUrl) -> Result<(), TargetError> {
        check_https(target)?;
        check_listed(&self.redirect, target, "is not on this server's list of hosts to redirect to")
    }

    pub(super) fn check_shard(&self, target: &TargetUrl) -> Result<(), TargetError> {
        if self.plain_http { Ok(()) } else { check_https(target) }
    }
}

fn check_https(target: &TargetUrl) -> Result<(), TargetError> {
    match target.scheme() == Scheme::HTTPS {
        true => Ok(()),
        false => Err(TargetError::new(target.as_str(), "is not https")),
    }
}

fn check_listed(list: &[HostPattern], target: &TargetUrl, fault: &str) -> Result<(), TargetError> {
    match list.iter().any(|hosts| hosts.matches(target)) {
        true => Ok(()),
        false => Err(TargetError::new(target.as_str(), fault)),
    }
}

/// Hosts for a [`TargetPolicy`]: `example.com`, `10.0.0.1`, `[::1]` or `*.example.com`, each with an
/// optional `:port`. With no port, any port matches.
///
/// Hosts are compared as text. What a name resolves to is the transport's concern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    host: Host,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Host {
    Any,
    Exact(String),
    /// With its leading dot.
    Suffix(String),
}

impl HostPattern {
    /// Every host and port, the server's own network included. No text parses to this.
    pub fn any() -> Self {
        Self { host: Host::Any, port: None }
    }

    fn matches(&self, target: &TargetUrl) -> bool {
        let host_matches = match &self.host {
            Host::Any => true,
            Host::Exact(host) => target.host() == host,
            Host::Suffix(suffix) => target.host().ends_with(suffix),
        };
        host_matches && self.port.is_none_or(|port| port == target.port())
    }
}

impl FromStr for HostPattern {
    type Err = TargetError;

    fn from_str(pattern: &str) -> Result<Self, TargetError> {
        let lower = pattern.to_ascii_lowercase();
        let domain = lower.strip_prefix("*.");
        let (host, port) = split_host_port(domain.unwrap_or(&lower)).map_err(|fault| {
            let hint = "write HOST, HOST:PORT or *.DOMAIN, with no scheme or path";
            TargetError::new(pattern, &format!("{fault}: {hint}"))
        })?;
        let host = if domain.is_some() {
            Host::Suffix(format!(".{host}"))
        } else {
            Host::Exact(host.to_owned())
        };
        Ok(Self { host, port })
    }
}
