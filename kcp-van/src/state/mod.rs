//! Selection that follows watches.

mod groups;

use std::collections::{HashMap, HashSet};

use kcp_core::{ClusterName, Relist, WatchEvent};

use crate::kind::PerKind;
use crate::select::{Fact, Request};
use crate::{
    EndpointSpec, Join, Kind, Object, Outcome, ResourceKey, SelectError, SpecError, Topology,
};
use groups::Groups;

/// Every endpoint's result, kept up to date from watch events.
///
/// Each call gives exactly the endpoints whose result changed, sorted by key. Its cost follows
/// their number, and not the number of endpoints held.
///
/// ```
/// use kcp_core::{ClusterName, ObjectMeta, WatchEvent};
/// use kcp_van::{Endpoint, Kind, Site, VanState};
///
/// let mut state = VanState::new();
/// let listener = Endpoint::listener(ObjectMeta::namespaced("shop", "db"), "db");
/// state.apply(Kind::Listener, WatchEvent::Apply(ClusterName::root(), listener.into()));
///
/// let site = Site::new(ObjectMeta::namespaced("shop", "west"));
/// let event = WatchEvent::Apply(ClusterName::root(), site.into());
/// let changes = state.apply(Kind::Site, event.clone());
/// assert_eq!(changes[0].key().to_string(), "Listener root|shop/db");
/// assert!(matches!(changes[0].after(), Some(Ok(_))));
///
/// assert!(state.apply(Kind::Site, event).is_empty());
/// ```
#[derive(Clone, Debug, Default)]
pub struct VanState {
    topology: Topology,
    endpoints: PerKind<HashMap<ResourceKey, Result<EndpointSpec, SpecError>>>,
    groups: Groups,
    relists: PerKind<Relist<ResourceKey, Fact>>,
}

/// An endpoint whose result changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    key: ResourceKey,
    before: Option<Outcome>,
    after: Option<Outcome>,
}

impl Change {
    /// The endpoint.
    pub fn key(&self) -> &ResourceKey {
        &self.key
    }

    /// Its result until now, or `None` if it is new.
    pub fn before(&self) -> Option<&Outcome> {
        self.before.as_ref()
    }

    /// Its result from now on, or `None` if it is gone.
    pub fn after(&self) -> Option<&Outcome> {
        self.after.as_ref()
    }
}

impl VanState {
    /// An empty state, in which any namespace may join any VAN.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes an event from the watch on `kind`.
    ///
    /// A relist takes effect whole at its end, so no endpoint passes through a result that a
    /// half-read list would give. An object always counts as the kind that it says it is.
    pub fn apply(&mut self, kind: Kind, event: WatchEvent<Object>) -> Vec<Change> {
        let kind = event.object().map_or(kind, |(_, object)| object.kind());
        let read = |cluster, object: Object| (object.key(&cluster), Fact::of(&object));
        let held =
            || self.topology.keys(kind).into_iter().chain(self.endpoints[kind].keys().cloned());
        let edits = self.relists[kind].apply(event, read, held);
        self.commit(edits)
    }

    /// As [`Topology::set_active_site`].
    pub fn set_active_site(
        &mut self,
        cluster: &ClusterName,
        namespace: &str,
        site: Option<&str>,
    ) -> Vec<Change> {
        let question = self.topology.put_active(cluster, namespace, site);
        sorted(self.groups.reconsider(&self.topology, question))
    }

    /// Sets or replaces the [policy](Topology::with_policy). Answers are remembered, so call this
    /// again whenever the policy would answer differently. It looks at every namespace.
    pub fn set_policy(
        &mut self,
        allows: impl Fn(&Join<'_>) -> bool + Send + Sync + 'static,
    ) -> Vec<Change> {
        self.topology = std::mem::take(&mut self.topology).with_policy(allows);
        sorted(self.groups.reconsider_all(&self.topology))
    }

    /// Whether each kind that results depend on has been listed, and no kind is being listed again.
    ///
    /// Act on no result otherwise: an endpoint whose Site has yet to be listed would seem to belong on
    /// its namespace's VAN. So apply `RelistStart` as soon as a watch breaks.
    pub fn is_synced(&self) -> bool {
        Kind::ALL.iter().map(|&kind| (kind, &self.relists[kind])).all(|(kind, relist)| {
            !relist.is_relisting() && (kind.is_endpoint() || relist.is_synced())
        })
    }

    /// An endpoint's result, or `None` if there is no such endpoint.
    pub fn outcome(&self, key: &ResourceKey) -> Option<Outcome> {
        match self.endpoints[key.kind()].get(key)? {
            Ok(spec) => self.groups.outcome(&request(key, spec), &spec.routing_keys),
            Err(error) => Some(Err(SelectError::malformed(error))),
        }
    }

    /// Every endpoint and its result, in no particular order.
    pub fn outcomes(&self) -> impl Iterator<Item = (&ResourceKey, Outcome)> {
        let keys = Kind::ALL.iter().flat_map(|&kind| self.endpoints[kind].keys());
        keys.filter_map(|key| Some((key, self.outcome(key)?)))
    }

    /// The objects other than endpoints. [`Topology::select`] gives the steps behind a result.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// Takes edits to distinct objects of one kind, so no endpoint is reported twice.
    fn commit(&mut self, edits: Vec<(ResourceKey, Option<Fact>)>) -> Vec<Change> {
        let (mut changes, mut questions) = (Vec::new(), HashSet::new());
        for (key, fact) in edits {
            match fact {
                Some(Fact::Endpoint(spec)) => changes.extend(self.put_endpoint(key, Some(spec))),
                None if key.kind().is_endpoint() => changes.extend(self.put_endpoint(key, None)),
                fact => questions.extend(self.topology.put(&key, fact)),
            }
        }
        changes.extend(self.groups.reconsider(&self.topology, questions));
        sorted(changes)
    }

    fn put_endpoint(
        &mut self,
        key: ResourceKey,
        spec: Option<Result<EndpointSpec, SpecError>>,
    ) -> Option<Change> {
        let endpoints = &mut self.endpoints[key.kind()];
        if endpoints.get(&key) == spec.as_ref() {
            return None;
        }
        let before = endpoints.remove(&key).and_then(|old| match old {
            Ok(old) => self.groups.leave(&request(&key, &old), &key),
            Err(error) => Some(Err(SelectError::malformed(&error))),
        });
        let after = spec.as_ref().map(|spec| match spec {
            Ok(spec) => {
                let keys = spec.routing_keys.clone();
                self.groups.join(&self.topology, request(&key, spec), key.clone(), keys)
            }
            Err(error) => Err(SelectError::malformed(error)),
        });
        endpoints.extend(spec.map(|spec| (key.clone(), spec)));
        (before != after).then_some(Change { key, before, after })
    }
}

fn request(key: &ResourceKey, spec: &EndpointSpec) -> Request {
    Request::new(key.object().cluster(), key.object().namespace(), spec)
}

fn sorted(mut changes: Vec<Change>) -> Vec<Change> {
    changes.sort_by(|a, b| a.key.cmp(&b.key));
    changes
}
