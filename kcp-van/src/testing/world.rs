use std::collections::BTreeMap;
use std::fmt;

use kcp_core::{ClusterName, WatchEvent};

use crate::key::namespace_or_default;
use crate::{Change, Kind, Object, Outcome, ResourceKey, Topology, VanState};

/// One thing that happens to a controller.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The watch on a kind gives an event.
    Watch(Kind, Box<WatchEvent<Object>>),
    /// In a cluster and namespace, the host names the active Site, or takes that back.
    ActiveSite(ClusterName, String, Option<String>),
}

impl Event {
    /// The event that adds or changes an object.
    pub fn apply(cluster: ClusterName, object: impl Into<Object>) -> Self {
        let object = object.into();
        Self::Watch(object.kind(), Box::new(WatchEvent::Apply(cluster, object)))
    }

    /// The event that deletes an object.
    pub fn delete(cluster: ClusterName, object: impl Into<Object>) -> Self {
        let object = object.into();
        Self::Watch(object.kind(), Box::new(WatchEvent::Delete(cluster, object)))
    }

    /// Makes the call that this event stands for.
    pub fn apply_to(&self, state: &mut VanState) -> Vec<Change> {
        match self {
            Self::Watch(kind, event) => state.apply(*kind, WatchEvent::clone(event)),
            Self::ActiveSite(cluster, namespace, site) => {
                state.set_active_site(cluster, namespace, site.as_deref())
            }
        }
    }
}

/// One line even under `{:#?}`, which is how proptest prints a history.
impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Watch(kind, event) => write!(f, "{kind}: {event:?}"),
            Self::ActiveSite(cluster, namespace, site) => {
                write!(f, "ActiveSite({cluster:?}, {namespace:?}, {site:?})")
            }
        }
    }
}

type Objects = BTreeMap<ResourceKey, Object>;

/// The objects of some logical clusters, and the Sites that the host calls active.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct World {
    objects: Objects,
    active_sites: BTreeMap<(ClusterName, String), String>,
    relists: BTreeMap<Kind, Objects>,
}

impl World {
    /// A world with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets an event happen.
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Watch(kind, event) => self.watch(*kind, event),
            Event::ActiveSite(cluster, namespace, site) => {
                let key = (cluster.clone(), namespace_or_default(Some(namespace)).to_owned());
                self.active_sites.remove(&key);
                self.active_sites.extend(site.clone().map(|site| (key, site)));
            }
        }
    }

    fn watch(&mut self, kind: Kind, event: &WatchEvent<Object>) {
        match event {
            WatchEvent::Apply(cluster, object) | WatchEvent::Delete(cluster, object) => {
                let relist = self.relists.get_mut(&object.kind());
                for objects in relist.into_iter().chain([&mut self.objects]) {
                    match event {
                        WatchEvent::Apply(..) => {
                            objects.insert(object.key(cluster), object.clone())
                        }
                        _ => objects.remove(&object.key(cluster)),
                    };
                }
            }
            WatchEvent::RelistStart => {
                self.relists.insert(kind, Objects::new());
            }
            WatchEvent::RelistApply(cluster, object) => {
                let objects = self.relists.get_mut(&object.kind()).unwrap_or(&mut self.objects);
                objects.insert(object.key(cluster), object.clone());
            }
            WatchEvent::RelistDone => {
                if let Some(list) = self.relists.remove(&kind) {
                    self.objects.retain(|key, _| key.kind() != kind);
                    self.objects.extend(list);
                }
            }
            _ => {}
        }
    }

    /// Each object with its cluster, sorted by key.
    pub fn objects(&self) -> impl Iterator<Item = (&ClusterName, &Object)> {
        self.objects.iter().map(|(key, object)| (key.object().cluster(), object))
    }

    /// Events that build this world from nothing, in whatever order they are applied.
    pub fn events(&self) -> Vec<Event> {
        let objects = self.objects().map(|(cluster, it)| Event::apply(cluster.clone(), it.clone()));
        let active_sites = self.active_sites.iter().map(|((cluster, namespace), site)| {
            Event::ActiveSite(cluster.clone(), namespace.clone(), Some(site.clone()))
        });
        objects.chain(active_sites).collect()
    }

    /// The topology, built afresh. Add a policy of your own with [`Topology::with_policy`].
    pub fn topology(&self) -> Topology {
        let mut topology = Topology::new();
        self.objects().for_each(|(cluster, object)| topology.insert(cluster, object));
        for ((cluster, namespace), site) in &self.active_sites {
            topology.set_active_site(cluster, namespace, Some(site));
        }
        topology
    }

    /// Every endpoint's result, computed afresh with no policy.
    pub fn outcomes(&self) -> BTreeMap<ResourceKey, Outcome> {
        self.outcomes_in(&self.topology())
    }

    /// The result of each of this world's endpoints in `topology`.
    pub fn outcomes_in(&self, topology: &Topology) -> BTreeMap<ResourceKey, Outcome> {
        let outcomes = self.objects.iter().filter_map(|(key, object)| {
            let Object::Endpoint(endpoint) = object else { return None };
            Some((key.clone(), topology.select(key.object().cluster(), endpoint).into_outcome()))
        });
        outcomes.collect()
    }
}

impl FromIterator<Event> for World {
    fn from_iter<I: IntoIterator<Item = Event>>(events: I) -> Self {
        let mut world = Self::new();
        events.into_iter().for_each(|event| world.apply(&event));
        world
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("World ")?;
        f.debug_list().entries(self.events()).finish()
    }
}
