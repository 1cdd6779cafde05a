use std::collections::{HashMap, HashSet};
use std::{fmt, sync::Arc};

use kcp_core::{ClusterName, ObjectKey};
use smol_str::SmolStr;

use super::Attachment;
use super::sites::{Rank, Sites, Why};
use crate::key::namespace_or_default;
use crate::{DEFAULT, Kind, NetworkAttachSpec, Object, ResourceKey, SpecError, VanSpec};

type Policy = dyn Fn(&Join<'_>) -> bool + Send + Sync;

/// All that selection looks at: the Sites, VAN objects, NetworkAttaches and MultiTenantSites of any
/// number of logical clusters, and the host's policy.
///
/// The order in which objects are inserted never matters. The cluster is always an argument, and
/// never taken from an annotation that a tenant could have written.
#[derive(Clone, Default)]
pub struct Topology {
    pub(super) sites: HashMap<Namespace, Sites>,
    /// Only those named `default`.
    pub(super) vans: HashMap<Namespace, Result<VanSpec, SpecError>>,
    pub(super) attaches: HashMap<ObjectKey, Result<NetworkAttachSpec, SpecError>>,
    pub(super) multi_tenant_sites: HashSet<ObjectKey>,
    pub(super) policy: Option<Arc<Policy>>,
}

/// What a [policy](Topology::with_policy) is asked: may this namespace join this VAN?
#[derive(Clone, Copy, Debug)]
pub struct Join<'a> {
    pub(super) namespace: &'a Namespace,
    pub(super) attachment: &'a Attachment,
}

impl<'a> Join<'a> {
    /// The endpoint's logical cluster.
    pub fn cluster(&self) -> &'a ClusterName {
        &self.namespace.cluster
    }

    /// The endpoint's namespace.
    pub fn namespace(&self) -> &'a str {
        &self.namespace.name
    }

    /// The VAN and its network.
    pub fn attachment(&self) -> &'a Attachment {
        self.attachment
    }
}

/// A namespace of one logical cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Namespace {
    pub cluster: ClusterName,
    pub name: SmolStr,
}

impl Namespace {
    pub fn new(cluster: &ClusterName, name: Option<&str>) -> Self {
        Self { cluster: cluster.clone(), name: namespace_or_default(name).into() }
    }
}

/// All that selection reads of an object other than an endpoint.
#[derive(Clone, Debug)]
pub(crate) enum Fact {
    Site(Rank),
    Van(Result<VanSpec, SpecError>),
    Attach(Result<NetworkAttachSpec, SpecError>),
    MultiTenantSite,
}

impl Fact {
    pub fn of(object: &Object) -> Option<Self> {
        Some(match object {
            Object::Endpoint(_) => return None,
            Object::Site(site) => Self::Site(Rank::of(site, object.is_unreadable())),
            Object::Van(van) => Self::Van(van.spec().cloned().map_err(Clone::clone)),
            Object::NetworkAttach(to) => Self::Attach(to.spec().cloned().map_err(Clone::clone)),
            Object::MultiTenantSite(_) => Self::MultiTenantSite,
        })
    }
}

/// One thing that selection can ask of a topology. A result can change only when the answer to a
/// question that it asked does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Question {
    Site(Namespace),
    Van(Namespace),
    Attach(ObjectKey),
    MultiTenantSite(ObjectKey),
}

impl Topology {
    /// An empty topology, in which any namespace may join any VAN.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets a namespace join a VAN only if `allows` says so. It is asked last, once the network is
    /// known, and never about a Site. It must give the same answer to the same question.
    ///
    /// ```
    /// // A namespace may join the VAN of its own name, and no other.
    /// let topology = kcp_van::Topology::new()
    ///     .with_policy(|join| join.namespace() == join.attachment().van().as_str());
    /// ```
    #[must_use]
    pub fn with_policy(
        mut self,
        allows: impl Fn(&Join<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.policy = Some(Arc::new(allows));
        self
    }

    /// Adds an object, or replaces the one of its key. An endpoint adds nothing.
    pub fn insert(&mut self, cluster: &ClusterName, object: &Object) {
        self.put(&object.key(cluster), Fact::of(object));
    }

    /// Removes an object, if it is there.
    pub fn remove(&mut self, key: &ResourceKey) {
        self.put(key, None);
    }

    /// Says which of a namespace's Sites is active, or with `None` takes that back.
    ///
    /// While no Site has that name, one whose status says that it runs wins, and one that is marked
    /// as an error loses. Among equals the oldest wins, then the first by name.
    pub fn set_active_site(&mut self, cluster: &ClusterName, namespace: &str, site: Option<&str>) {
        self.put_active(cluster, namespace, site);
    }

    /// Adds, changes or removes an object, and gives the question whose answer changed, if one did.
    pub(crate) fn put(&mut self, key: &ResourceKey, fact: Option<Fact>) -> Option<Question> {
        let (kind, key) = (key.kind(), key.object());
        let namespace = Namespace::new(key.cluster(), key.namespace());
        match (kind, fact) {
            (Kind::Van, _) if key.name() != DEFAULT => None,
            (_, Some(Fact::Site(rank))) => {
                self.edit_sites(namespace, |sites| sites.put(key.name(), Some(rank)))
            }
            (_, Some(Fact::Van(spec))) => {
                let old = self.vans.insert(namespace.clone(), spec.clone());
                (old != Some(spec)).then_some(Question::Van(namespace))
            }
            (_, Some(Fact::Attach(spec))) => {
                let old = self.attaches.insert(key.clone(), spec.clone());
                (old != Some(spec)).then(|| Question::Attach(key.clone()))
            }
            (_, Some(Fact::MultiTenantSite)) => {
                let added = self.multi_tenant_sites.insert(key.clone());
                added.then(|| Question::MultiTenantSite(key.clone()))
            }
            (Kind::Site, None) => self.edit_sites(namespace, |sites| sites.put(key.name(), None)),
            (Kind::Van, None) => self.vans.remove(&namespace).map(|_| Question::Van(namespace)),
            (Kind::NetworkAttach, None) => {
                self.attaches.remove_entry(key).map(|(key, _)| Question::Attach(key))
            }
            (Kind::MultiTenantSite, None) => {
                self.multi_tenant_sites.take(key).map(Question::MultiTenantSite)
            }
            (_, None) => None,
        }
    }

    pub(crate) fn put_active(
        &mut self,
        cluster: &ClusterName,
        namespace: &str,
        site: Option<&str>,
    ) -> Option<Question> {
        let namespace = Namespace::new(cluster, Some(namespace));
        self.edit_sites(namespace, |sites| sites.active = site.map(SmolStr::from))
    }

    fn edit_sites(
        &mut self,
        namespace: Namespace,
        edit: impl FnOnce(&mut Sites),
    ) -> Option<Question> {
        let winner =
            |sites: &Sites| sites.winner().map(|(name, why)| (name, why == Why::Unreadable));
        let sites = self.sites.entry(namespace.clone()).or_default();
        let before = winner(sites);
        edit(sites);
        let changed = winner(sites) != before;
        if sites.is_empty() {
            self.sites.remove(&namespace);
        }
        changed.then_some(Question::Site(namespace))
    }

    /// The objects of one kind that count.
    pub(crate) fn keys(&self, kind: Kind) -> Vec<ResourceKey> {
        let inside = |namespace: &Namespace, name: &str| {
            ResourceKey::new(kind, namespace.cluster.clone(), Some(&namespace.name), name)
        };
        let of = |key: &ObjectKey| {
            ResourceKey::new(kind, key.cluster().clone(), key.namespace(), key.name())
        };
        match kind {
            Kind::Site => (self.sites.iter())
                .flat_map(|(namespace, sites)| sites.names().map(|name| inside(namespace, name)))
                .collect(),
            Kind::Van => self.vans.keys().map(|namespace| inside(namespace, DEFAULT)).collect(),
            Kind::NetworkAttach => self.attaches.keys().map(of).collect(),
            Kind::MultiTenantSite => self.multi_tenant_sites.iter().map(of).collect(),
            _ => Vec::new(),
        }
    }
}

impl fmt::Debug for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Topology")
            .field("sites", &self.sites)
            .field("vans", &self.vans)
            .field("attaches", &self.attaches)
            .field("multi_tenant_sites", &self.multi_tenant_sites)
            .field("has_policy", &self.policy.is_some())
            .finish()
    }
}
