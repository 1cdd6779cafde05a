//! A store that waits before every step, so that requests interleave, and can be made to misbehave.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use kcp_core::WatchEvent::Apply;
use kcp_core::home::HomeScheme;
use kcp_core::index::IndexWriter;
use kcp_core::workspace::{LogicalCluster, Workspace};
use kcp_core::{BoxError, ClusterName, WorkspacePath};
use kcp_handlers::home::{Grant, HomeStore, NewWorkspace, StoredWorkspace};
use serde_json::Value;

use crate::common::waiting::yield_now;

#[derive(Clone, Default)]
pub struct Store(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    pub index: IndexWriter,
    pub workspaces: BTreeMap<WorkspacePath, Record>,
    pub rbac: Vec<(WorkspacePath, Value)>,
    pub steps: usize,
    pub writes: usize,
    /// The step that fails.
    pub failing_step: Option<usize>,
    /// New workspaces stay pending until [`Store::schedule`].
    pub slow: bool,
    pub unschedulable: Option<WorkspacePath>,
    /// As a cache that lags would.
    pub hides_grants: bool,
    /// Whether `get_now` answers.
    pub cached: bool,
}

pub struct Record {
    pub object: Workspace,
    pub owner: Option<String>,
    pub cluster: ClusterName,
    pub ready: bool,
}

impl Store {
    /// With root and the scheme's prefix.
    pub fn new(scheme: &HomeScheme) -> Self {
        let store = Self::default();
        store.state().index.mark_all_synced();
        for path in [&WorkspacePath::root()].into_iter().chain(scheme.prefix()) {
            store.add(path, None);
        }
        store
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Makes a workspace behind the layer's back.
    pub fn add(&self, path: &WorkspacePath, owner: Option<&str>) {
        self.state().insert(path, Workspace::new(path.base()), owner);
        self.state().publish(path);
    }

    pub fn schedule(&self) {
        let mut state = self.state();
        let paths: Vec<_> = state.workspaces.keys().cloned().collect();
        paths.iter().for_each(|path| state.publish(path));
    }

    async fn step(&self) -> Result<MutexGuard<'_, State>, BoxError> {
        yield_now().await;
        let mut state = self.state();
        state.steps += 1;
        if state.failing_step == Some(state.steps) {
            return Err("db.internal is down".into());
        }
        Ok(state)
    }
}

impl State {
    fn insert(&mut self, path: &WorkspacePath, object: Workspace, owner: Option<&str>) {
        let number = self.workspaces.len();
        let cluster = path.to_name().unwrap_or_else(|| format!("c{number}").parse().unwrap());
        let record = Record { object, owner: owner.map(Into::into), cluster, ready: false };
        self.workspaces.entry(path.clone()).or_insert(record);
    }

    fn publish(&mut self, path: &WorkspacePath) {
        let parent = path.parent().map(|parent| &self.workspaces[&parent]);
        assert!(parent.is_none_or(|parent| parent.ready), "the parent of {path} is not ready");
        let parent = parent.map(|parent| parent.cluster.clone());
        let record = self.workspaces.get_mut(path).unwrap();
        (record.ready, record.object.spec.cluster) = (true, Some(record.cluster.clone()));
        self.index.apply(Apply(record.cluster.clone(), LogicalCluster::local()));
        if let Some(parent) = parent {
            self.index.apply(Apply(parent, &record.object));
        }
    }

    fn describe(&self, path: &WorkspacePath) -> Option<StoredWorkspace> {
        let record = self.workspaces.get(path)?;
        let stored = match record.ready {
            _ if self.unschedulable.as_ref() == Some(path) => {
                StoredWorkspace::unschedulable("no shard has room")
            }
            true => StoredWorkspace::ready(),
            false => StoredWorkspace::pending(),
        };
        let stored = (stored.with_owner(record.owner.as_deref()))
            .with_granted(!self.hides_grants && self.rbac.iter().any(|(at, _)| at == path))
            .with_creation_time(SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000));
        Some(stored.with_cluster(record.cluster.clone()))
    }

    /// Whether a binding in `cluster`, or in a workspace above it, makes `user` an admin.
    pub fn is_admin(&self, user: &str, cluster: &ClusterName) -> bool {
        let mut paths = self.workspaces.iter().filter(|(_, record)| record.cluster == *cluster);
        paths.any(|(path, _)| {
            self.rbac.iter().any(|(at, object)| {
                path.starts_with(at)
                    && object["roleRef"]["name"] == "cluster-admin"
                    && object["subjects"][0]["name"] == user
            })
        })
    }
}

impl HomeStore for Store {
    async fn get(&self, path: &WorkspacePath) -> Result<Option<StoredWorkspace>, BoxError> {
        Ok(self.step().await?.describe(path))
    }

    fn get_now(&self, path: &WorkspacePath) -> Option<Result<Option<StoredWorkspace>, BoxError>> {
        let state = self.state();
        state.cached.then(|| Ok(state.describe(path)))
    }

    async fn create(&self, new: &NewWorkspace) -> Result<(), BoxError> {
        self.state().writes += 1;
        self.step().await?.insert(new.path(), new.object(), new.owner());
        let mut state = self.step().await?;
        if !state.slow {
            state.publish(new.path());
        }
        Ok(())
    }

    async fn grant(&self, grant: &Grant) -> Result<(), BoxError> {
        self.state().writes += 1;
        for object in grant.objects() {
            let mut state = self.step().await?;
            assert!(state.workspaces[&object.0].ready, "{} is not ready", object.0);
            if !state.rbac.contains(&object) {
                state.rbac.push(object);
            }
        }
        Ok(())
    }
}
