//! Which [`Binding`] a backend gets.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};
use std::{borrow::Cow, fmt, sync::Arc};

use kcp_core::resolve::{Forward, TargetUrl};

use super::binding::{Binding, Disclosure, RESTRICTED, UNBOUND};

type ForShards = dyn Fn(&TargetUrl) -> Binding + Send + Sync;

#[derive(Clone, Default)]
pub(super) struct Bindings {
    /// A credential covers exactly what was named.
    by_url: BTreeMap<String, (Endpoint, Binding)>,
    /// A restriction covers all that it could reach.
    restricted: BTreeSet<Endpoint>,
    pub(super) shards: Option<Arc<ForShards>>,
}

impl Bindings {
    pub(super) fn insert(&mut self, url: &TargetUrl, binding: Binding) {
        self.by_url.insert(url.to_string(), (Endpoint::of(url), binding));
        let silent =
            self.by_url.values().filter(|it| matches!(it.1.disclosure, Disclosure::Nothing));
        self.restricted = silent.map(|(endpoint, _)| endpoint.clone()).collect();
    }

    pub(super) fn of(&self, forward: &Forward) -> Cow<'_, Binding> {
        let url = forward.target();
        match (self.by_url.get(url.as_str()), &self.shards) {
            (Some((_, binding)), _) => Cow::Borrowed(binding),
            _ if !self.restricted.is_empty() && self.restricted.contains(&Endpoint::of(url)) => {
                Cow::Borrowed(&RESTRICTED)
            }
            (_, Some(shards)) if forward.mount().is_none() => Cow::Owned(shards(url)),
            _ => Cow::Borrowed(&UNBOUND),
        }
    }
}

impl fmt::Debug for Bindings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.by_url.iter().map(|(url, (_, binding))| (url, binding))).finish()
    }
}

/// A host and a port, however a URL spells them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Endpoint(String, u16);

impl Endpoint {
    fn of(url: &TargetUrl) -> Self {
        let host = url.host().trim_matches(['[', ']']).trim_end_matches('.');
        let address = host.parse().ok().or_else(|| legacy_ipv4(host).map(IpAddr::V4));
        Self(
            address.map_or(host.to_owned(), |it: IpAddr| it.to_canonical().to_string()),
            url.port(),
        )
    }
}

/// The forms that C's resolver also takes for an address, such as `10.1` and `0xa000001`.
fn legacy_ipv4(host: &str) -> Option<Ipv4Addr> {
    let number = |part: &str| match (part.strip_prefix("0x"), part.starts_with('0')) {
        (Some(hex), _) => u32::from_str_radix(hex, 16).ok(),
        (None, is_octal) => u32::from_str_radix(part, if is_octal { 8 } else { 10 }).ok(),
    };
    let numbers: Vec<_> = host.split('.').map(number).collect::<Option<_>>()?;
    let (last, leading) = numbers.split_last()?;
    let mut octets = last.to_be_bytes();
    for (at, number) in leading.iter().enumerate() {
        let octet = octets.get_mut(at).filter(|octet| at < 3 && **octet == 0)?;
        *octet = u8::try_from(*number).ok()?;
    }
    Some(octets.into())
}
