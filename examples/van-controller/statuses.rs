//! What each object's status is, and what it should be. There is no I/O here.

use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use kcp_core::{Relist, WatchEvent};
use kcp_van::{Kind, Object, Report, ResourceKey, VanState};

type Seen = (HashMap<ResourceKey, Object>, Relist<ResourceKey, Object>);

#[derive(Default)]
pub struct Statuses {
    state: VanState,
    /// The endpoints and VAN objects, as last seen.
    objects: BTreeMap<Kind, Seen>,
}

impl Statuses {
    /// Takes an event, and gives the objects whose status may now be wrong.
    ///
    /// An object is among them whenever it is seen, whether or not its result changed: someone may
    /// have overwritten its status, or its generation may have moved on.
    pub fn apply(&mut self, kind: Kind, event: WatchEvent<Object>) -> Vec<ResourceKey> {
        let mut keys = Vec::new();
        if kind.is_endpoint() || kind == Kind::Van {
            let (objects, relist) = self.objects.entry(kind).or_default();
            let read = |cluster, object: Object| (object.key(&cluster), object);
            for (key, object) in relist.apply(event.clone(), read, || objects.keys().cloned()) {
                match object.filter(|object| !object.is_unreadable()) {
                    Some(object) => objects.insert(key.clone(), object),
                    None => objects.remove(&key),
                };
                keys.push(key);
            }
        }
        keys.extend(self.state.apply(kind, event).iter().map(|change| change.key().clone()));
        keys
    }

    /// Whether results can be trusted.
    pub fn is_synced(&self) -> bool {
        self.state.is_synced()
    }

    /// The object with the status that it should have, unless it has that one already.
    pub fn correction(&self, key: &ResourceKey, now: SystemTime) -> Option<(Object, Report)> {
        let mut object = self.objects.get(&key.kind())?.0.get(key)?.clone();
        let (changed, report) = match &mut object {
            Object::Endpoint(endpoint) => {
                let report = Report::of(&self.state.outcome(key)?);
                (endpoint.set_configured(&report, now), report)
            }
            Object::Van(van) => {
                let report = Report::of_van(van);
                (van.set_configured(&report, now), report)
            }
            _ => return None,
        };
        changed.then_some((object, report))
    }
}
