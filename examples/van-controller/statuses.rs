//! What each object's status is, and what it should be. There is no I/O here.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::SystemTime;

use kcp_core::WatchEvent;
use kcp_van::{Kind, Object, Report, ResourceKey, VanState};

/// Keyed by logical cluster too. kube-rs's own store is not, so there two tenants' objects of one
/// name would overwrite each other.
type Objects = HashMap<ResourceKey, Object>;

#[derive(Default)]
pub struct Statuses {
    state: VanState,
    /// The endpoints and VAN objects, as last seen.
    objects: BTreeMap<Kind, Objects>,
    relists: BTreeMap<Kind, Objects>,
    listed: HashSet<Kind>,
}

impl Statuses {
    /// Takes an event, and gives the objects whose status may now be wrong.
    pub fn apply(&mut self, kind: Kind, event: WatchEvent<Object>) -> Vec<ResourceKey> {
        if matches!(event, WatchEvent::RelistDone) {
            self.listed.insert(kind);
        }
        let has_status = kind.is_endpoint() || kind == Kind::Van;
        let mut keys = if has_status { self.remember(kind, event.clone()) } else { Vec::new() };
        keys.extend(self.state.apply(kind, event).iter().map(|change| change.key().clone()));
        keys
    }

    /// An object is looked at whenever it is seen, whether or not its result changed: someone may
    /// have overwritten its status, or its generation may have moved on.
    fn remember(&mut self, kind: Kind, event: WatchEvent<Object>) -> Vec<ResourceKey> {
        let objects = self.objects.entry(kind).or_default();
        match event {
            WatchEvent::Apply(cluster, object) => {
                let key = object.key(&cluster);
                objects.insert(key.clone(), object);
                return vec![key];
            }
            WatchEvent::Delete(cluster, object) => {
                objects.remove(&object.key(&cluster));
            }
            WatchEvent::RelistStart => {
                self.relists.remove(&kind);
            }
            WatchEvent::RelistApply(cluster, object) => {
                self.relists.entry(kind).or_default().insert(object.key(&cluster), object);
            }
            WatchEvent::RelistDone => {
                *objects = self.relists.remove(&kind).unwrap_or_default();
                return objects.keys().cloned().collect();
            }
            _ => {}
        }
        Vec::new()
    }

    /// Whether results can be trusted. A kind of endpoint that cannot be listed holds up no other.
    pub fn is_synced(&self) -> bool {
        self.state.is_synced()
    }

    pub fn has_listed_all(&self) -> bool {
        self.listed.len() == Kind::ALL.len()
    }

    /// The object with the status that it should have, unless it has that one already.
    pub fn correction(&self, key: &ResourceKey, now: SystemTime) -> Option<(Object, Report)> {
        let mut object = self.objects.get(&key.kind())?.get(key)?.clone();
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
