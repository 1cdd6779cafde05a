use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use smol_str::SmolStr;

use super::key::ChildKey;
use super::kind::{Event, Indexed, Kind};
use super::reader::{Index, Shared};
use super::rows::{Child, Cluster, Interner, Listing, Site};
use super::sources::{Listed, Merged, Source, replace};
use super::table::TableWriter;
use crate::change::{Announcer, Topic};
use crate::resolve::{Access, TargetUrl};
use crate::workspace::{LogicalCluster, Shard, Workspace};
use crate::{ClusterName, Relist, WatchEvent};

/// The name of the one LogicalCluster that counts in each cluster.
const SINGLETON: &str = "cluster";

/// Feeds an [`Index`]. Put it behind a mutex if several watches feed it; readers never take that lock.
///
/// The index is synced once each of the three kinds has finished a relist or has been
/// [marked](Self::mark_synced), and so has each [source](Self::add_source). It then stays so. Until
/// then every request is asked to retry.
pub struct IndexWriter {
    index: Index,
    shards: TableWriter<SmolStr, TargetUrl>,
    shard_relist: Relist<SmolStr, Option<TargetUrl>>,
    clusters: Merged<ClusterName, Cluster>,
    workspaces: Merged<ChildKey, Child>,
    sites: Interner<Site>,
    listings: Interner<Listing>,
    local_shard: Option<SmolStr>,
    /// A bit for each kind of the host's own feed that has been read in full.
    listed: u8,
    /// The same for each shard's.
    sources: BTreeMap<SmolStr, (Source, u8)>,
}

impl IndexWriter {
    /// An empty index that is not synced.
    pub fn new() -> Self {
        let (shards, clusters, workspaces) = (TableWriter::new(), Merged::new(), Merged::new());
        let index = Index(Arc::new(Shared {
            shards: shards.reader(),
            clusters: clusters.table.reader(),
            workspaces: workspaces.table.reader(),
            sorted: OnceLock::new(),
            is_root_plain: false.into(),
            is_synced: false.into(),
            is_complete: false.into(),
            announcer: Announcer::new(),
        }));
        Self {
            index,
            shards,
            shard_relist: Relist::eager(),
            clusters,
            workspaces,
            sites: Interner::new(),
            listings: Interner::new(),
            local_shard: None,
            listed: 0,
            sources: BTreeMap::new(),
        }
    }

    /// Says that this server is the shard called `name`, so that the clusters of that shard are served
    /// here and not proxied. Call it before the first event.
    #[must_use]
    pub fn with_local_shard(self, name: &str) -> Self {
        Self { local_shard: Some(name.into()), ..self }
    }

    /// Keeps the Workspaces' names sorted too, so that [`Index::children`] costs only what it returns.
    #[must_use]
    pub fn with_children(self) -> Self {
        let keys = || self.workspaces.table.keys_where(|_| true).into_iter().collect();
        self.index.0.sorted.get_or_init(|| RwLock::new(keys()));
        self
    }

    /// A reader, which sees each event by the time that [`apply`](Self::apply) returns.
    pub fn reader(&self) -> Index {
        self.index.clone()
    }

    /// Takes one event of the host's own feed. A relist removes nothing until it is done.
    ///
    /// Only Shards in `root` count, and only LogicalClusters that are named `cluster`. A cluster whose
    /// shard is unknown or has a malformed URL is not found. Namespaces are not read.
    pub fn apply<T: Indexed>(&mut self, event: WatchEvent<T>) {
        self.take(&Source::default(), &event);
        if matches!(event, WatchEvent::RelistDone) {
            self.mark_synced::<T>();
        }
    }

    /// Takes one event of a watch on the named shard, which serves every cluster that it lists. A
    /// delete or a relist touches only what this shard has listed.
    ///
    /// There is one list of Shards, so their events are taken as by [`apply`](Self::apply).
    pub fn apply_from<T: Indexed>(&mut self, shard: &str, event: WatchEvent<T>) {
        if matches!(T::KIND, Kind::Shard) {
            return self.apply(event);
        }
        let source = self.source(shard);
        self.take(&source, &event);
        if let (WatchEvent::RelistDone, Some((_, listed))) = (event, self.sources.get_mut(shard)) {
            *listed |= T::KIND.bit();
            self.review_sync();
        }
    }

    /// Says that a shard's LogicalClusters and Workspaces are to come, by
    /// [`apply_from`](Self::apply_from). Until both are listed the index is not
    /// [complete](Index::is_complete), nor does it become synced by itself.
    pub fn add_source(&mut self, shard: &str) {
        self.source(shard);
    }

    /// Removes all that a shard has listed.
    pub fn remove_source(&mut self, shard: &str) {
        let Some((source, _)) = self.sources.remove(shard) else { return };
        for name in self.clusters.forget(&source) {
            self.set_cluster(&name, &source, None);
        }
        for key in self.workspaces.forget(&source) {
            self.update_workspace(&key, replace(&source, None));
        }
        self.review_sync();
    }

    /// Says that no relist of one kind is to be waited for in the host's own feed: the host does not
    /// watch that kind, or has applied all of it.
    pub fn mark_synced<T: Indexed>(&mut self) {
        self.listed |= T::KIND.bit();
        self.review_sync();
    }

    /// Makes the index synced now: for a host that feeds it from its own store, or that will wait no
    /// longer for a shard.
    pub fn mark_all_synced(&mut self) {
        self.listed = Kind::ALL;
        self.review_sync();
        self.index.0.is_synced.store(true, Ordering::Release);
    }

    fn source(&mut self, shard: &str) -> Source {
        if let Some((source, _)) = self.sources.get(shard) {
            return source.clone();
        }
        let source = Source::of_shard(shard);
        self.sources.insert(shard.into(), (source.clone(), Kind::Shard.bit()));
        self.review_sync();
        source
    }

    fn review_sync(&self) {
        let all = self.sources.values().fold(self.listed, |all, (_, listed)| all & listed);
        self.index.0.is_complete.store(all == Kind::ALL, Ordering::Release);
        self.index.0.is_synced.fetch_or(all == Kind::ALL, Ordering::Release);
    }

    fn take<T: Indexed>(&mut self, source: &Source, event: &WatchEvent<T>) {
        match T::event(event.as_ref()) {
            Event::Shard(event) => self.take_shard(event),
            Event::LogicalCluster(event) => self.take_cluster(source, event),
            Event::Workspace(event) => self.take_workspace(source, event),
        }
    }

    fn take_shard(&mut self, event: WatchEvent<&Shard>) {
        if event.object().is_some_and(|(cluster, _)| cluster != "root") {
            return;
        }
        let read =
            |_, shard: &Shard| ((&shard.metadata.name).into(), shard.spec.base_url.parse().ok());
        for (name, url) in self.shard_relist.apply(event, read, || self.shards.keys_where(|_| true))
        {
            let url = url.flatten();
            if self.shards.get(&name) != url {
                self.shards.set(&name, url);
                self.index.0.announcer.announce_all();
            }
        }
    }

    fn take_cluster(&mut self, source: &Source, event: WatchEvent<&LogicalCluster>) {
        if event.object().is_some_and(|(_, object)| object.metadata.name != SINGLETON) {
            return;
        }
        let read = |name, object: &LogicalCluster| {
            let site = self.sites.share(Site::of(object, source, self.local_shard.as_deref()));
            (name, Cluster { owner: object.owner(), site })
        };
        for (name, cluster) in self.clusters.edits(source, event, read) {
            self.set_cluster(&name, source, cluster);
        }
    }

    fn take_workspace(&mut self, source: &Source, event: WatchEvent<&Workspace>) {
        let read = |parent, workspace: &Workspace| {
            let key = ChildKey(parent, (&workspace.metadata.name).into());
            let listing = self.listings.share(Listing { source: source.clone(), site: None });
            (key, Child { entry: workspace.into(), listing })
        };
        for (key, child) in self.workspaces.edits(source, event, read) {
            self.update_workspace(&key, replace(source, child));
        }
    }

    fn set_cluster(&mut self, name: &ClusterName, source: &Source, cluster: Option<Cluster>) {
        let owner = |it: &Self| it.clusters.table.get(name)?.owner;
        let before = owner(self);
        if !self.clusters.update(name, replace(source, cluster), Cluster::rank) {
            return;
        }
        if name == "root" {
            let is_plain = self.clusters.table.get(name).is_some_and(|Cluster { owner, site }| {
                owner.is_none() && site.shard.is_none() && site.access == Access::Open
            });
            self.index.0.is_root_plain.store(is_plain, Ordering::Release);
        }
        for owner in
            [owner(self).filter(|now| before.as_ref() != Some(now)), before].iter().flatten()
        {
            self.update_workspace(&ChildKey(owner.parent().clone(), owner.name().into()), |_| {});
        }
        // Its Workspaces are those of the source that now holds it.
        let following = self.workspaces.spare.range(ChildKey(name.clone(), SmolStr::default())..);
        let contested = following.map(|(key, _)| key).take_while(|key| key.0 == *name);
        for key in Vec::from_iter(contested.cloned()) {
            self.update_workspace(&key, |_| {});
        }
        // Root's annotation can say where others are served.
        match name == "root" {
            true => self.index.0.announcer.announce_all(),
            false => self.index.0.announcer.announce(Topic::cluster(name)),
        }
    }

    fn update_workspace(&mut self, key: &ChildKey, edit: impl FnOnce(&mut Vec<Child>)) {
        let rank = |child: &Child| {
            let parent = self.clusters.table.get(&key.0);
            (parent.is_none_or(|parent| parent.source() != child.source()), child.source().clone())
        };
        let site_of = |child: &Child| {
            let Cluster { owner, site } = self.clusters.table.get(child.entry.as_plain()?)?;
            let is_owner = owner.is_some_and(|it| *it.parent() == key.0 && it.name() == key.1);
            (is_owner && site.access == Access::Open).then_some(site)
        };
        let edit = |rows: &mut Vec<Child>| {
            edit(rows);
            for child in rows {
                let site = site_of(child);
                if site != child.listing.site {
                    child.listing =
                        self.listings.share(Listing { source: child.source().clone(), site });
                }
            }
        };
        if !self.workspaces.update(key, edit, rank) {
            return;
        }
        if let Some(sorted) = self.index.0.sorted.get() {
            let mut sorted = sorted.write().unwrap_or_else(PoisonError::into_inner);
            match self.workspaces.table.get(key) {
                Some(_) => sorted.insert(key.clone()),
                None => sorted.remove(key),
            };
        }
        self.index.0.announcer.announce(Topic::object(&key.0, &key.1));
    }
}

impl Default for IndexWriter {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for IndexWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("IndexWriter").field(&self.index).finish()
    }
}
