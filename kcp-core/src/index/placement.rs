//! Where each cluster is served, and the memo that spares a walk from asking.
//!
//! In a large index, a lookup in the table of clusters costs two cache misses. So each Workspace's
//! entry has a [`Memo`] of where its cluster was found, stamped with the *version* of that cluster's
//! name. Names share a few thousand version counters, which stay in the processor's cache. The writer
//! raises a counter after a cluster has moved or gone, which voids every memo with the older stamp.
//! Absence is never remembered, so a new cluster voids nothing.

use std::hash::{BuildHasher, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use smol_str::SmolStr;

use super::key::{SecretHasher, secret_hasher};
use super::table::{Table, TableWriter};
use crate::ClusterName;
use crate::resolve::{Placement, TargetUrl};

const VERSIONS: usize = 4096;

/// A [`Placement`] in four bytes. A shard's number stands for one URL, and is never used again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Site(u32);

impl Site {
    /// In no table, so a memo of it is never believed.
    const NONE: Self = Self(0);
    const LOCAL: Self = Self(1);
    const SHARDS: RangeInclusive<u32> = 2..=u32::MAX;
}

/// A version and a [`Site`] in one word, so that any reader may renew it.
#[derive(Default)]
pub(super) struct Memo(AtomicU64);

impl Memo {
    #[inline]
    fn get(&self) -> (u32, Site) {
        let word = self.0.load(Relaxed);
        ((word >> 32) as u32, Site(word as u32))
    }

    fn set(&self, version: u32, site: Site) {
        self.0.store(u64::from(version) << 32 | u64::from(site.0), Relaxed);
    }
}

impl Clone for Memo {
    fn clone(&self) -> Self {
        Self(self.0.load(Relaxed).into())
    }
}

/// The readers' side.
pub(super) struct Placements {
    /// The name of each cluster's shard, unless it is served here.
    clusters: Arc<Table<ClusterName, Option<SmolStr>>>,
    shards: Arc<Table<SmolStr, (Site, TargetUrl)>>,
    sites: Arc<Table<Site, TargetUrl>>,
    versions: Box<[AtomicU32; VERSIONS]>,
    hasher: SecretHasher,
}

impl Placements {
    pub(super) fn cluster_count(&self) -> usize {
        self.clusters.len()
    }

    pub(super) fn shard_count(&self) -> usize {
        self.shards.len()
    }

    #[inline]
    pub(super) fn get(&self, name: &ClusterName) -> Option<Placement> {
        self.find(name).map(|(_, _, placement)| placement)
    }

    /// Like [`get`](Self::get), for a `memo` that is only ever used with this `name`.
    #[inline(always)]
    pub(super) fn recall(&self, name: &ClusterName, memo: &Memo) -> Option<Placement> {
        let (version, site) = memo.get();
        if version == self.version(name).load(Acquire) {
            if site == Site::LOCAL {
                return Some(Placement::Local);
            }
            if let Some(url) = self.url_of(site) {
                return Some(Placement::Shard(url));
            }
        }
        self.renew(name, memo)
    }

    fn url_of(&self, site: Site) -> Option<TargetUrl> {
        self.sites.read(|sites| sites.get(&site).cloned())
    }

    #[cold]
    fn renew(&self, name: &ClusterName, memo: &Memo) -> Option<Placement> {
        let (version, site, placement) = self.find(name)?;
        memo.set(version, site);
        Some(placement)
    }

    /// The version is read first, so that the answer is at least as new as its stamp.
    fn find(&self, name: &ClusterName) -> Option<(u32, Site, Placement)> {
        let counter = self.version(name);
        loop {
            let version = counter.load(Acquire);
            let Some(shard) = self.clusters.read(|clusters| clusters.get(name).cloned())? else {
                return Some((version, Site::LOCAL, Placement::Local));
            };
            match self.shards.read(|shards| shards.get(&shard).cloned()) {
                Some((site, url)) => return Some((version, site, Placement::Shard(url))),
                None if counter.load(Acquire) == version => return None,
                // The cluster may have left that shard just before it was deleted.
                None => {}
            }
        }
    }

    #[inline(always)]
    fn version(&self, name: &ClusterName) -> &AtomicU32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(name.as_str().as_bytes());
        &self.versions[hasher.finish() as usize % VERSIONS]
    }
}

/// The writer's side.
pub(super) struct PlacementWriter {
    shared: Arc<Placements>,
    clusters: TableWriter<ClusterName, Option<SmolStr>>,
    shards: TableWriter<SmolStr, (Site, TargetUrl)>,
    sites: TableWriter<Site, TargetUrl>,
    unused_sites: RangeInclusive<u32>,
}

impl PlacementWriter {
    pub(super) fn new() -> Self {
        let (clusters, shards, sites) =
            (TableWriter::new(), TableWriter::new(), TableWriter::new());
        let shared = Arc::new(Placements {
            clusters: clusters.reader(),
            shards: shards.reader(),
            sites: sites.reader(),
            versions: Box::new([const { AtomicU32::new(0) }; VERSIONS]),
            hasher: secret_hasher(),
        });
        Self { shared, clusters, shards, sites, unused_sites: Site::SHARDS }
    }

    pub(super) fn reader(&self) -> Arc<Placements> {
        Arc::clone(&self.shared)
    }

    pub(super) fn insert_cluster(&mut self, name: &ClusterName, shard: Option<&str>) {
        if self.clusters.insert(name.clone(), shard.map(Into::into)) {
            self.shared.version(name).fetch_add(1, Release);
        }
    }

    pub(super) fn remove_cluster(&mut self, name: &ClusterName) {
        if self.clusters.remove(name).is_some() {
            self.shared.version(name).fetch_add(1, Release);
        }
    }

    pub(super) fn start_cluster_relist(&mut self) {
        self.clusters.start_relist();
    }

    pub(super) fn finish_cluster_relist(&mut self) {
        if self.clusters.finish_relist() {
            for version in self.shared.versions.iter() {
                version.fetch_add(1, Release);
            }
        }
    }

    pub(super) fn insert_shard(&mut self, name: &str, url: TargetUrl) {
        let old = self.shards.get(name);
        let site = match &old {
            Some((site, old_url)) if *old_url == url => *site,
            _ => self.unused_sites.next().map_or(Site::NONE, Site),
        };
        if site != Site::NONE {
            self.sites.insert(site, url.clone());
        }
        if self.shards.insert(name.into(), (site, url))
            && let Some((old_site, _)) = old
        {
            self.sites.remove(&old_site);
        }
    }

    pub(super) fn remove_shard(&mut self, name: &str) {
        if let Some((site, _)) = self.shards.remove(name) {
            self.sites.remove(&site);
        }
    }

    pub(super) fn start_shard_relist(&mut self) {
        self.shards.start_relist();
        self.sites.start_relist();
    }

    pub(super) fn finish_shard_relist(&mut self) {
        self.shards.finish_relist();
        self.sites.finish_relist();
    }
}
