use std::cmp::Reverse;
use std::net::{IpAddr, Ipv6Addr};

use ipnet::IpNet;
use kcp_core::Quoted;
use kcp_core::resolve::TargetUrl;

use crate::faults::Faults;
use crate::{Cluster, ValidationError};

pub(crate) const ENDPOINTS: &str = "spec.kubernetesApiEndpoints.serverEndpoints";

/// The bits of `::ffff:0:0/96` that come before the IPv4 address.
const MAPPED_PREFIX: u8 = 96;

/// A `clientCIDR`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clients {
    /// Of both families, and so wider than `0.0.0.0/0`.
    All,
    In(IpNet),
}

impl Clients {
    fn parse(text: &str) -> Option<Self> {
        if matches!(text, "" | "0.0.0.0") {
            return Some(Self::All);
        }
        // The standard library refuses `010.0.0.1`, which other parsers read in two ways.
        let net = match text.split_once('/') {
            None => IpNet::from(text.parse::<IpAddr>().ok()?),
            Some((_, bits)) if bits.starts_with('+') => return None,
            Some((address, bits)) => IpNet::new(address.parse().ok()?, bits.parse().ok()?).ok()?,
        };
        match (net.addr(), net.addr().to_canonical(), net.prefix_len().checked_sub(MAPPED_PREFIX)) {
            (IpAddr::V6(_), v4 @ IpAddr::V4(_), Some(bits)) => IpNet::new(v4, bits).ok(),
            _ => Some(net),
        }
        .map(Self::In)
    }

    fn contains(self, client: IpAddr) -> bool {
        match self {
            Self::All => true,
            Self::In(net) => net.contains(&client.to_canonical()),
        }
    }

    /// Orders from the widest to the narrowest.
    pub(crate) fn narrowness(self) -> Option<u8> {
        match self {
            Self::All => None,
            Self::In(net) => Some(net.prefix_len()),
        }
    }
}

/// A [`ServerEndpoint`](crate::ServerEndpoint) that has been read.
#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    /// Its place in `serverEndpoints`.
    pub(crate) index: usize,
    pub(crate) clients: Clients,
    pub(crate) server: TargetUrl,
}

fn parse_server(address: &str) -> Result<TargetUrl, String> {
    let url = match address.parse::<Ipv6Addr>() {
        Ok(_) => format!("https://[{address}]"),
        Err(_) if address.contains("://") => address.to_owned(),
        Err(_) => format!("https://{address}"),
    };
    url.parse().map_err(|error| format!("must be a host, host:port or URL: {error}"))
}

/// The endpoints that are valid. What is wrong with the others goes to `faults`, as they are read.
pub(crate) fn read(cluster: &Cluster, faults: &mut Faults) -> impl Iterator<Item = Endpoint> {
    let written = &cluster.spec.kubernetes_api_endpoints.server_endpoints;
    written.iter().enumerate().filter_map(|(index, endpoint)| {
        let field = |name| format!("{ENDPOINTS}[{index}].{name}");
        let clients = Clients::parse(&endpoint.client_cidr);
        if clients.is_none() {
            let cidr = Quoted(&endpoint.client_cidr);
            let message = format!("{cidr} must be an IP address or a CIDR such as 10.0.0.0/8");
            faults.invalid(field("clientCIDR"), message);
        }
        let server = parse_server(&endpoint.server_address);
        match &server {
            Ok(_) => {}
            Err(_) if endpoint.server_address.is_empty() => faults.required(field("serverAddress")),
            Err(why) => faults.invalid(field("serverAddress"), why),
        }
        Some(Endpoint { index, clients: clients?, server: server.ok()? })
    })
}

/// Reads them all. Among equals, the first wins.
pub(crate) fn choose(
    endpoints: impl Iterator<Item = Endpoint>,
    client: Option<IpAddr>,
) -> Option<Endpoint> {
    match client {
        None => endpoints.min_by_key(|endpoint| endpoint.clients.narrowness()),
        Some(client) => endpoints
            .filter(|endpoint| endpoint.clients.contains(client))
            .min_by_key(|endpoint| Reverse(endpoint.clients.narrowness())),
    }
}

impl Cluster {
    /// The URL at which a client should reach the API server: that of the longest prefix that holds
    /// the client's address or, with no address, of the widest. Among equals the first wins.
    ///
    /// It is `None` if no endpoint matches. It is an error if any endpoint is malformed, since that
    /// one may have been meant for this client.
    ///
    /// ```
    /// let cluster = kcp_registry::Cluster::new("team-a", "prod")
    ///     .with_endpoint("10.0.0.0/8", "10.0.0.1:6443")
    ///     .with_endpoint("fd00::/16", "fd00::1");
    /// assert_eq!(cluster.server_for(Some("fd00::9".parse()?))?, Some("https://[fd00::1]".parse()?));
    /// assert_eq!(cluster.server_for(Some("192.0.2.1".parse()?))?, None);
    /// assert_eq!(cluster.server_for(None)?, Some("https://10.0.0.1:6443".parse()?));
    /// # Ok::<(), kcp_core::BoxError>(())
    /// ```
    pub fn server_for(&self, client: Option<IpAddr>) -> Result<Option<TargetUrl>, ValidationError> {
        let mut faults = Faults::default();
        let chosen = choose(read(self, &mut faults), client);
        faults.about(self)?;
        Ok(chosen.map(|endpoint| endpoint.server))
    }
}
