use std::{fmt, sync::Arc};

use kcp_core::Quoted;
use smol_str::SmolStr;

use crate::{Address, RoutingKeys, SiteRef, VanAddress, VanName};

/// The router on which an endpoint is configured.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The dedicated Site of this name, in the endpoint's namespace.
    Site(String),
    /// A VAN on a shared router.
    Van(Attachment),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Site(name) => write!(f, "Site {}", Quoted(name)),
            Self::Van(Attachment { van, network_attach, site }) => write!(
                f,
                "VAN {} (NetworkAttach {}, MultiTenantSite {})",
                Quoted(van.as_str()),
                Quoted(network_attach),
                Quoted(&site.to_string())
            ),
        }
    }
}

/// A VAN, and the way to the router that carries it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attachment {
    pub(super) van: VanName,
    pub(super) network_attach: SmolStr,
    pub(super) site: SiteRef,
}

impl Attachment {
    /// The VAN.
    pub fn van(&self) -> &VanName {
        &self.van
    }

    /// The NetworkAttach that was used.
    pub fn network_attach(&self) -> &str {
        &self.network_attach
    }

    /// The MultiTenantSite that it leads to, in the endpoint's cluster.
    pub fn multi_tenant_site(&self) -> &SiteRef {
        &self.site
    }
}

/// Where an endpoint is configured, and under which addresses. A clone never allocates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    target: Arc<Target>,
    keys: Arc<RoutingKeys>,
}

impl Binding {
    pub(crate) fn new(target: Arc<Target>, keys: Arc<RoutingKeys>) -> Self {
        Self { target, keys }
    }

    /// The Site or the VAN.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The address of each key, in the order of [`RoutingKeys::iter`].
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.weighted_addresses().map(|(address, _)| address)
    }

    /// Each address, with its weight if the strategy has weights.
    pub fn weighted_addresses(&self) -> impl Iterator<Item = (Address, Option<u64>)> {
        self.keys.iter().map(|(key, weight)| match &*self.target {
            Target::Site(_) => (Address::Site(key.to_owned()), weight),
            Target::Van(to) => (Address::Van(VanAddress::new(to.van.clone(), key)), weight),
        })
    }
}

/// The target and the first few addresses: a status message has a limited length.
impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "On {} as", self.target)?;
        let mut addresses = self.addresses();
        for (index, address) in addresses.by_ref().take(3).enumerate() {
            write!(f, "{} {}", if index == 0 { "" } else { "," }, Quoted(&address.to_string()))?;
        }
        match addresses.count() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
