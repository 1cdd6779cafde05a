//! Selection that follows watches.

mod groups;

use std::collections::{HashMap, HashSet};

use kcp_core::{ClusterName, WatchEvent};

use crate::kind::PerKind;
use crate::select::{Fact, Wish};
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
    relists: PerKind<Option<HashMap<ResourceKey, Essence>>>,
    listed: PerKind<bool>,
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

/// All that is kept of an object.
#[derive(Clone, Debug)]
enum Essence {
    Endpoint(Result<EndpointSpec, SpecError>),
    Fact(Fact),
}

impl Essence {
    fn of(object: &Object) -> Option<Self> {
        match object {
            Object::Endpoint(it) => Some(Self::Endpoint(it.spec().cloned().map_err(Clone::clone))),
            _ => Fact::of(object).map(Self::Fact),
        }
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
        match event {
            WatchEvent::Apply(cluster, object) => {
                self.put(object.key(&cluster), Essence::of(&object))
            }
            WatchEvent::Delete(cluster, object) => self.put(object.key(&cluster), None),
            WatchEvent::RelistStart => {
                self.relists[kind] = Some(HashMap::new());
                Vec::new()
            }
            WatchEvent::RelistApply(cluster, object) => {
                let (key, essence) = (object.key(&cluster), Essence::of(&object));
                match &mut self.relists[key.kind()] {
                    Some(list) => {
                        list.extend(essence.map(|essence| (key, essence)));
                        Vec::new()
                    }
                    None => self.put(key, essence),
                }
            }
            WatchEvent::RelistDone => self.finish_relist(kind),
            _ => Vec::new(),
        }
    }

    /// As [`Topology::set_active_site`].
    pub fn set_active_site(
        &mut self,
        cluster: &ClusterName,
        namespace: &str,
        site: Option<&str>,
    ) -> Vec<Change> {
        let mut changes = Vec::new();
        let question = self.topology.put_active(cluster, namespace, site);
        self.groups.reconsider(&self.topology, question, &mut changes);
        sorted(changes)
    }

    /// Sets or replaces the [policy](Topology::with_policy). Answers are remembered, so call this
    /// again whenever the policy would answer differently. It looks at every namespace.
    pub fn set_policy(
        &mut self,
        allows: impl Fn(&Join<'_>) -> bool + Send + Sync + 'static,
    ) -> Vec<Change> {
        self.topology = std::mem::take(&mut self.topology).with_policy(allows);
        let mut changes = Vec::new();
        self.groups.reconsider_all(&self.topology, &mut changes);
        sorted(changes)
    }

    /// Whether each kind that results depend on has been listed once.
    ///
    /// Act on no result before that: an endpoint whose Site has yet to be listed would seem to
    /// belong on its namespace's VAN.
    pub fn is_synced(&self) -> bool {
        Kind::ALL.iter().all(|&kind| kind.is_endpoint() || self.listed[kind])
    }

    /// An endpoint's result, or `None` if there is no such endpoint.
    pub fn outcome(&self, key: &ResourceKey) -> Option<Outcome> {
        match self.endpoints[key.kind()].get(key)? {
            Ok(spec) => self.groups.outcome(&wish(key, spec), &spec.routing_keys),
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

    fn put(&mut self, key: ResourceKey, essence: Option<Essence>) -> Vec<Change> {
        // This is newer than the list under way, whose end must not undo it.
        if let Some(list) = &mut self.relists[key.kind()] {
            match &essence {
                Some(essence) => list.insert(key.clone(), essence.clone()),
                None => list.remove(&key),
            };
        }
        self.commit([(key, essence)])
    }

    fn finish_relist(&mut self, kind: Kind) -> Vec<Change> {
        let Some(list) = self.relists[kind].take() else { return Vec::new() };
        self.listed[kind] = true;
        let mut gone = self.topology.keys(kind);
        gone.extend(self.endpoints[kind].keys().cloned());
        gone.retain(|key| !list.contains_key(key));
        let listed = list.into_iter().map(|(key, essence)| (key, Some(essence)));
        self.commit(listed.chain(gone.into_iter().map(|key| (key, None))))
    }

    /// Takes edits to distinct objects of one kind, so no endpoint is reported twice.
    fn commit(
        &mut self,
        edits: impl IntoIterator<Item = (ResourceKey, Option<Essence>)>,
    ) -> Vec<Change> {
        let (mut changes, mut questions) = (Vec::new(), HashSet::new());
        for (key, essence) in edits {
            match essence {
                Some(Essence::Endpoint(spec)) => changes.extend(self.put_endpoint(key, Some(spec))),
                None if key.kind().is_endpoint() => changes.extend(self.put_endpoint(key, None)),
                Some(Essence::Fact(fact)) => questions.extend(self.topology.put(&key, Some(fact))),
                None => questions.extend(self.topology.put(&key, None)),
            }
        }
        self.groups.reconsider(&self.topology, questions, &mut changes);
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
            Ok(old) => self.groups.leave(&wish(&key, &old), &key),
            Err(error) => Some(Err(SelectError::malformed(&error))),
        });
        let after = spec.as_ref().map(|spec| match spec {
            Ok(spec) => {
                let keys = spec.routing_keys.clone();
                self.groups.join(&self.topology, wish(&key, spec), key.clone(), keys)
            }
            Err(error) => Err(SelectError::malformed(error)),
        });
        endpoints.extend(spec.map(|spec| (key.clone(), spec)));
        (before != after).then_some(Change { key, before, after })
    }
}

fn wish(key: &ResourceKey, spec: &EndpointSpec) -> Wish {
    Wish::new(key.object().cluster(), key.object().namespace(), spec)
}

fn sorted(mut changes: Vec<Change>) -> Vec<Change> {
    changes.sort_by(|a, b| a.key.cmp(&b.key));
    changes
}
