use std::{collections::HashMap, fmt, sync::Arc};

use kcp_core::ClusterName;
use smol_str::SmolStr;

use super::Attachment;
use super::sites::{Rank, Sites, Why};
use crate::{
    DEFAULT, EndpointSpec, Kind, NetworkAttachSpec, Object, ResourceKey, SpecError, VanSpec,
};
use crate::{key::namespace_or_default, kind::PerKind};

type Policy = dyn Fn(&Join<'_>) -> bool + Send + Sync;

/// All that selection looks at: the Sites, VAN objects, NetworkAttaches and MultiTenantSites of any
/// number of logical clusters, and the host's policy.
///
/// The order in which objects are inserted never matters. The cluster is always an argument, and
/// never taken from an annotation that a tenant could have written.
#[derive(Clone, Default)]
pub struct Topology {
    pub(super) sites: HashMap<Namespace, Sites>,
    /// The NetworkAttaches, the MultiTenantSites, and the VAN objects named `default`.
    facts: PerKind<HashMap<ResourceKey, Fact>>,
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

    /// The key of an object in it, or for a cluster-scoped kind, in its cluster.
    pub fn key(&self, kind: Kind, name: &str) -> ResourceKey {
        ResourceKey::new(kind, self.cluster.clone(), Some(&self.name), name)
    }

    /// Which of its Sites wins. No one Site decides that, so the key has no name.
    pub fn site_question(&self) -> Question {
        self.key(Kind::Site, "")
    }
}

/// All that selection reads of an object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fact {
    Endpoint(Result<EndpointSpec, SpecError>),
    Site(Rank),
    Van(Result<VanSpec, SpecError>),
    Attach(Result<NetworkAttachSpec, SpecError>),
    MultiTenantSite,
}

impl Fact {
    pub fn of(object: &Object) -> Self {
        match object {
            Object::Endpoint(it) => Self::Endpoint(it.spec.clone()),
            Object::Site(site) => Self::Site(Rank::of(site, object.is_unreadable())),
            Object::Van(van) => Self::Van(van.spec.clone()),
            Object::NetworkAttach(to) => Self::Attach(to.spec.clone()),
            Object::MultiTenantSite(_) => Self::MultiTenantSite,
        }
    }
}

/// What selection asks of a topology: the key that it looks up. A result can change only when the
/// answer to a question that it asked does.
pub(crate) type Question = ResourceKey;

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
        self.put(&object.key(cluster), Some(Fact::of(object)));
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
        let (kind, object) = (key.kind(), key.object());
        if kind == Kind::Site {
            let rank = if let Some(Fact::Site(rank)) = fact { Some(rank) } else { None };
            let namespace = Namespace::new(object.cluster(), object.namespace());
            return self.edit_sites(namespace, |sites| sites.put(object.name(), rank));
        }
        if kind.is_endpoint() || (kind == Kind::Van && object.name() != DEFAULT) {
            return None;
        }
        let old = match &fact {
            Some(fact) => self.facts[kind].insert(key.clone(), fact.clone()),
            None => self.facts[kind].remove(key),
        };
        (old != fact).then(|| key.clone())
    }

    pub(super) fn fact(&self, key: &ResourceKey) -> Option<&Fact> {
        self.facts[key.kind()].get(key)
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
        changed.then(|| namespace.site_question())
    }

    /// The objects of one kind that count.
    pub(crate) fn keys(&self, kind: Kind) -> Vec<ResourceKey> {
        match kind {
            Kind::Site => (self.sites.iter())
                .flat_map(|(namespace, sites)| sites.names().map(|name| namespace.key(kind, name)))
                .collect(),
            _ => self.facts[kind].keys().cloned().collect(),
        }
    }
}

impl fmt::Debug for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Topology")
            .field("sites", &self.sites)
            .field("facts", &self.facts)
            .field("has_policy", &self.policy.is_some())
            .finish()
    }
}
