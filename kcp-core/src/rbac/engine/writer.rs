use std::{fmt, sync::Arc};

use http::StatusCode;
use serde::de::DeserializeOwned;

use super::entry::{Entry, Name};
use super::kind::{Kind, READER, Watched};
use super::policy::{Policy, Snapshot};
use super::reader::Rbac;
use crate::change::Topic;
use crate::rbac::{
    ClusterRole, ClusterRoleBinding, Object, Role, RoleBinding, SERVER_WIDE, bootstrap_policy,
};
use crate::workspace::LogicalCluster;
use crate::{ClusterName, ObjectKey, Relist, Status, WatchEvent};

/// An object's cluster, and its name unless it counts for nothing.
type Key = (ClusterName, Option<Name>);

/// Feeds an [`Rbac`]. Put it behind a mutex if several watches feed it; readers never take that lock.
///
/// It is synced once each of the five [kinds](Watched) has finished a relist or has been
/// [marked](Self::mark_synced), and then stays so. A change costs the size of its object, times the
/// logarithm of the number of objects.
///
/// ```
/// use kcp_core::auth::{Attributes, Decision, Scope, User};
/// use kcp_core::rbac::{ClusterRoleBinding, RbacWriter, Subject};
/// use kcp_core::{ClusterName, Verb, WatchEvent, workspace::LogicalCluster};
///
/// let (mut writer, team) = (RbacWriter::new(), "2x7k9q".parse::<ClusterName>()?);
/// writer.apply(WatchEvent::Apply(team.clone(), LogicalCluster::local()));
/// writer.insert(&team, ClusterRoleBinding::workspace_admin(Subject::user("alice")));
/// writer.mark_all_synced();
///
/// let alice = User::new("alice");
/// let list = Attributes::new(&alice, Scope::Cluster(&team), &Verb::List, "", "secrets");
/// assert_eq!(writer.reader().explain(&list)?.decision, Decision::Allow);
/// assert_eq!(writer.reader().explain(&list.with_scope(Scope::Wildcard))?.decision, Decision::NoOpinion);
/// # Ok::<(), kcp_core::BoxError>(())
/// ```
pub struct RbacWriter {
    reader: Rbac,
    snapshot: Snapshot,
    bootstrap: Policy,
    /// For each [`Kind`].
    watches: [Relist<Key, Option<Entry>>; 5],
}

impl RbacWriter {
    /// An engine that is not synced, and holds only the [`bootstrap_policy`].
    pub fn new() -> Self {
        Self::with_bootstrap(bootstrap_policy())
    }

    /// Like [`new`](Self::new), with other objects that apply in every cluster.
    ///
    /// No event removes them. An object of the same name in [`SERVER_WIDE`] stands in for one while
    /// it exists.
    pub fn with_bootstrap(objects: impl IntoIterator<Item = Object>) -> Self {
        let mut writer = Self {
            reader: Rbac(Arc::default()),
            snapshot: Snapshot::default(),
            bootstrap: Policy::default(),
            watches: std::array::from_fn(|_| Relist::eager()),
        };
        objects.into_iter().for_each(|object| writer.insert(&SERVER_WIDE, object));
        writer.bootstrap = writer.snapshot.server.clone();
        writer
    }

    /// A reader, which sees each change by the time that the call that made it returns.
    pub fn reader(&self) -> Rbac {
        self.reader.clone()
    }

    /// Takes one event. A relist removes nothing until it is done.
    ///
    /// A Role or a RoleBinding with no namespace counts for nothing, nor does a LogicalCluster that is
    /// not named `cluster`.
    pub fn apply<T: Watched>(&mut self, event: WatchEvent<T>) {
        let read = |cluster, object: T| {
            let metadata = object.metadata();
            let name = T::KIND.name(metadata.namespace.as_deref(), &metadata.name);
            ((cluster, name.clone()), name.map(|name| object.entry(name)))
        };
        self.take(T::KIND, event, read);
    }

    /// Adds or replaces a role or a binding.
    pub fn insert(&mut self, cluster: &ClusterName, object: impl Into<Object>) {
        let cluster = cluster.clone();
        match object.into() {
            Object::Role(object) => self.apply(WatchEvent::Apply(cluster, object)),
            Object::ClusterRole(object) => self.apply(WatchEvent::Apply(cluster, object)),
            Object::RoleBinding(object) => self.apply(WatchEvent::Apply(cluster, object)),
            Object::ClusterRoleBinding(object) => self.apply(WatchEvent::Apply(cluster, object)),
        }
    }

    /// Takes what a store now holds under `key`: an object's JSON, or `None` once it is deleted.
    ///
    /// Call it for every write. Resources other than the five are ignored unread. The cluster, the
    /// namespace and the name are the key's, whatever the JSON says. An object that cannot be read
    /// is an error, and counts as deleted.
    pub fn apply_json(
        &mut self,
        group: &str,
        resource: &str,
        key: &ObjectKey,
        json: Option<&[u8]>,
    ) -> Result<(), Box<Status>> {
        let applied = match Kind::of_resource(group, resource) {
            Some(Kind::Role) => self.parse::<Role>(key, json),
            Some(Kind::ClusterRole) => self.parse::<ClusterRole>(key, json),
            Some(Kind::RoleBinding) => self.parse::<RoleBinding>(key, json),
            Some(Kind::ClusterRoleBinding) => self.parse::<ClusterRoleBinding>(key, json),
            Some(Kind::LogicalCluster) => self.parse::<LogicalCluster>(key, json),
            None => Ok(()),
        };
        applied.map_err(|error| {
            let message = format!("the stored {resource} {key} cannot be read: {error}");
            Status::failure(StatusCode::INTERNAL_SERVER_ERROR, message).into()
        })
    }

    /// Removes all that a logical cluster holds.
    pub fn remove_cluster(&mut self, cluster: &ClusterName) {
        if *cluster == SERVER_WIDE {
            self.snapshot.server = self.bootstrap.clone();
        }
        self.snapshot.clusters.remove_mut(cluster);
        self.publish([cluster.clone()]);
    }

    /// Says that no relist of one kind is to be waited for: the host does not watch that kind, or has
    /// applied all of it.
    pub fn mark_synced<T: Watched>(&mut self) {
        self.watches[T::KIND as usize].mark_synced();
        self.publish([]);
    }

    /// Says so of all five kinds, for a host that feeds the engine from its own store.
    pub fn mark_all_synced(&mut self) {
        self.watches.iter_mut().for_each(Relist::mark_synced);
        self.publish([]);
    }

    fn parse<T: Watched + DeserializeOwned>(
        &mut self,
        key: &ObjectKey,
        json: Option<&[u8]>,
    ) -> serde_json::Result<()> {
        let (cluster, name) = (key.cluster().clone(), T::KIND.name(key.namespace(), key.name()));
        let parsed = json.map(|json| T::deserialize(&*READER.parse(json)?)).transpose();
        let object = parsed.as_ref().ok().and_then(Option::as_ref);
        let entry = object.zip(name.clone()).map(|(object, name)| object.entry(name));
        self.take(T::KIND, WatchEvent::Apply(cluster, ()), |cluster, ()| ((cluster, name), entry));
        parsed.map(drop)
    }

    fn take<T>(
        &mut self,
        kind: Kind,
        event: WatchEvent<T>,
        read: impl FnOnce(ClusterName, T) -> (Key, Option<Entry>),
    ) {
        let Snapshot { server, clusters } = &self.snapshot;
        let server_wide = SERVER_WIDE;
        let held = || {
            clusters.iter().chain([(&server_wide, server)]).flat_map(|(cluster, policy)| {
                policy.names(kind).into_iter().map(|name| (cluster.clone(), Some(name)))
            })
        };
        let edits = self.watches[kind as usize].apply(event, read, held);
        let changed = Vec::from_iter(edits.into_iter().filter_map(|((cluster, name), entry)| {
            self.set(kind, &cluster, &name?, entry.flatten()).then_some(cluster)
        }));
        self.publish(changed);
    }

    /// Returns whether anything changed.
    fn set(
        &mut self,
        kind: Kind,
        cluster: &ClusterName,
        name: &Name,
        entry: Option<Entry>,
    ) -> bool {
        let Snapshot { server, clusters } = &mut self.snapshot;
        if *cluster == SERVER_WIDE {
            return server.set(kind, name, entry.or_else(|| self.bootstrap.get(kind, name)));
        }
        let mut policy = clusters.get(cluster).cloned().unwrap_or_default();
        let has_changed = policy.set(kind, name, entry);
        match policy.is_empty() {
            true => _ = clusters.remove_mut(cluster),
            false => clusters.insert_mut(cluster.clone(), policy),
        }
        has_changed
    }

    fn publish(&self, changed: impl IntoIterator<Item = ClusterName>) {
        if !self.watches.iter().all(Relist::is_synced) {
            return;
        }
        let shared = &self.reader.0;
        let before = shared.snapshot.swap(Some(Arc::new(self.snapshot.clone())));
        if before.is_none() {
            shared.announcer.announce_all();
        }
        for cluster in changed {
            match cluster == SERVER_WIDE {
                true => shared.announcer.announce_all(),
                false => shared.announcer.announce(Topic::cluster(&cluster)),
            }
        }
    }
}

impl Default for RbacWriter {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for RbacWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RbacWriter").field(&self.reader).finish()
    }
}
