//! What a write does to the state, and all that follows from it.

use std::sync::Arc;

use kcp_core::api::{self, DeleteOptions, Outcome, Part, Result, Stamp, StoredObject};
use kcp_core::json::{Json, JsonBuf, Outlined};
use kcp_core::lifecycle::{NewCluster, Put, path_of};
use kcp_core::rbac::Subject;
use kcp_core::workspace::LogicalCluster;
use kcp_core::{ClusterName, ObjectKey, Status};
use kcp_formats::is_unchanged;
use serde_json::json;

use super::accounts::{self, Account, user_of};
use super::{Settings, State, chores::Chore, jobs::Jobs, routes::Routes};
use crate::draft::{Draft, Old, parse, stamp};
use crate::kinds::Kind;
use crate::users::tenant_of;

pub(super) struct Change {
    pub(super) kind: &'static Kind,
    pub(super) key: ObjectKey,
    pub(super) revision: u64,
    pub(super) old: Option<Arc<StoredObject>>,
    pub(super) new: Option<Arc<StoredObject>>,
}

/// Works on a state of its own, which becomes the store's only if the whole write succeeds.
pub struct Transaction<'a> {
    pub state: State,
    pub stamp: Stamp,
    pub settings: &'a Settings,
    pub(super) routes: &'a Routes,
    pub(super) jobs: &'a Jobs,
    pub(super) changes: Vec<Change>,
    /// What is left of its [share](super::chores::SHARE), and what did not fit into it.
    pub(super) share: usize,
    pub(super) chores: Vec<Chore>,
    /// Its objects get no versions, and it is dropped.
    pub(super) is_dry_run: bool,
}

/// Who writes.
#[derive(Clone, Default)]
pub struct Author {
    /// The choices for a new Workspace's cluster.
    pub cluster: NewCluster,
    /// Unless it is an admin: whom a workspace that it makes counts against.
    pub account: Option<Account>,
}

impl Transaction<'_> {
    /// Removes an object, if it is stored, with all that it holds and whatever its finalizers. This
    /// lifts the transaction's share, so it is for the start, when nobody waits.
    pub fn remove_at_once(&mut self, kind: &'static Kind, key: &ObjectKey) -> Result<()> {
        let Some(stored) = self.state.find(kind, key) else { return Ok(()) };
        let mut value = parse(stored)?;
        self.share = usize::MAX;
        self.carry_out(kind, key, &mut value, Outcome::Remove).map(drop)
    }

    /// A copy, of which nothing is kept.
    pub fn trial(&self) -> Result<Self> {
        let (changes, chores) = Default::default();
        Ok(Self { state: self.state.clone(), stamp: stamp()?, changes, chores, ..*self })
    }

    /// Stores a draft. `None` says that another write has replaced what it was made from.
    pub fn save(
        &mut self,
        draft: &mut Draft,
        author: &Author,
    ) -> Result<Option<Arc<StoredObject>>> {
        let Draft { kind, key, value, old, .. } = draft;
        let (before, cluster) = (self.state.clone(), key.cluster());
        match (old.as_ref(), before.find(kind, key)) {
            (Some(old), Some(now)) if Arc::ptr_eq(&old.stored, now) => {}
            (None, None) => {
                self.settings.lifecycle.require_cluster(&before, cluster)?;
                if let Some(namespace) = key.namespace() {
                    before.require(
                        Kind::named("Namespace")?,
                        &ObjectKey::new(cluster.clone(), None, namespace),
                    )?;
                }
            }
            _ => return Ok(None),
        }
        // Or a tenant could stay ahead of the deletion. Any write of a Workspace may make a cluster.
        if (old.is_none() || kind.kind() == "Workspace")
            && self.jobs.are_emptying(key, &self.routes.index.reader())
        {
            let why = "its namespace or workspace is being deleted";
            return Err(Status::forbidden(kind, key.name(), why).into());
        }
        if kind.kind() == "Workspace" {
            self.admit_workspace(key, old.as_ref().map(|old| &*old.value), value, author)?;
        }
        let outcome = match old {
            Some(old) if is_unchanged(&old.value, value) => {
                return Ok(Some(Arc::clone(&old.stored)));
            }
            Some(old) => api::finish_update(&old.value, value),
            None => Outcome::Store,
        };
        let saved = self.carry_out(kind, key, value, outcome)?;
        if author.account.is_some() {
            self.state.check_quota(&before, cluster, self.settings.quota)?;
        }
        Ok(Some(saved))
    }

    /// An object that has finalizers is only marked, and goes with the last of them.
    pub fn delete(
        &mut self,
        kind: &'static Kind,
        key: &ObjectKey,
        options: &DeleteOptions,
    ) -> Result<Arc<StoredObject>> {
        let Old { stored, mut value } = Old::read(self.state.require(kind, key)?)?;
        if (kind.kind(), key.name()) == ("Namespace", "default") {
            return Err(
                Status::forbidden(kind, key.name(), "this namespace may not be deleted").into()
            );
        }
        match api::prepare_delete(kind, &mut value, options, &self.stamp)? {
            Outcome::Unchanged => Ok(stored),
            outcome => self.carry_out(kind, key, &mut value, outcome),
        }
    }

    fn carry_out(
        &mut self,
        kind: &'static Kind,
        key: &ObjectKey,
        value: &mut JsonBuf,
        outcome: Outcome,
    ) -> Result<Arc<StoredObject>> {
        if outcome != Outcome::Remove {
            return Ok(self.put(kind, key, value));
        }
        if !kind.holds_others() {
            self.change(kind, key, None);
        } else if !self.take_on(Chore::remove(self, kind, key, value)?)? {
            // Until the rest is gone, and so that a start after a crash goes on with it.
            if value["metadata"]["deletionTimestamp"].is_null() {
                value.set(&["metadata", "deletionTimestamp"], self.stamp.time());
            }
            return Ok(self.put(kind, key, value));
        }
        Ok(Arc::new(StoredObject::new(key.clone(), value.to_vec())))
    }

    /// For a Workspace that another shard has removed.
    pub fn remove_clusters_below(&mut self, workspace: &Json) -> Result<()> {
        self.take_on(Chore::below(self, workspace)?).map(drop)
    }

    fn admit_workspace(
        &mut self,
        key: &ObjectKey,
        old: Option<&Json>,
        value: &mut JsonBuf,
        author: &Author,
    ) -> Result<()> {
        // Whoever owns a home owns all below it, whoever makes that.
        let above = self.state.account(key.cluster());
        let Settings { lifecycle, homes, .. } = self.settings;
        let parent = path_of(&lifecycle.require_cluster(&self.state, key.cluster())?);
        let home = parent.and_then(|path| homes.home_containing(&path));
        let mut new = user_of(&above)
            .filter(|user| home.is_some() && homes.home_of(user).ok() == home)
            .map(Subject::user)
            .into_iter()
            .fold(author.cluster.clone(), NewCluster::with_admin);
        new = self.settings.place(value, new, &self.state)?;
        // Only an admin, which another shard is, can say that a cluster over there is ready.
        let is_placed = author.account.is_none() && value["status"]["phase"] == "Ready";
        let puts =
            self.settings.lifecycle.admit(&self.state, key, old, value, new, &mut self.stamp)?;
        if is_placed && old.is_some() && value["spec"]["mount"].is_null() {
            value.set(&["status", "phase"], "Ready");
        }
        self.put_new(puts, user_of(&above).is_some().then_some(above).or(author.account.clone()))?;
        if !value["spec"]["mount"]["ref"].is_null() {
            self.routes.propagate(key.cluster(), value)?;
        }
        Ok(())
    }

    /// Stores what the library has made. A new cluster gets a `default` namespace, and counts against
    /// `account`, or else against the owner of a home.
    pub fn put_new(&mut self, puts: Vec<Put>, account: Option<Account>) -> Result<()> {
        for Put { resource, key, mut object } in puts {
            let kind = Kind::named(resource.kind())?;
            if kind.kind() != "LogicalCluster" {
                self.put(kind, &key, &mut object);
                continue;
            }
            let cluster = LogicalCluster::read_outline(&object).map_err(Status::internal)?;
            let owner = tenant_of(&cluster.metadata);
            if let Some(account) = account.as_deref().or(owner.as_deref()) {
                object.set(&["metadata", "annotations", accounts::ANNOTATION], account);
            }
            let shard = ["metadata", "annotations", LogicalCluster::CORE_SHARD_ANNOTATION];
            object.set(&shard, &*self.settings.shard);
            self.put(kind, &key, &mut object);
            self.ensure_namespace(key.cluster(), "default")?;
        }
        Ok(())
    }

    pub fn ensure_namespace(&mut self, cluster: &ClusterName, name: &str) -> Result<()> {
        self.ensure(Kind::named("Namespace")?, cluster, json!({"metadata": {"name": name}}))
    }

    /// Makes an object of the server's own, unless there is one of that name.
    pub fn ensure(
        &mut self,
        kind: &'static Kind,
        cluster: &ClusterName,
        object: serde_json::Value,
    ) -> Result<()> {
        let mut object = object.into();
        let key = api::identify(kind, cluster, None, None, &mut object, &mut self.stamp)?;
        if self.state.find(kind, &key).is_none() {
            let mut draft = Draft::new(kind, key, object, None, Part::Whole, &mut self.stamp)?;
            self.put(kind, &draft.key, &mut draft.value);
        }
        Ok(())
    }

    /// Stores a new version, with no checks.
    pub fn put(
        &mut self,
        kind: &'static Kind,
        key: &ObjectKey,
        value: &mut JsonBuf,
    ) -> Arc<StoredObject> {
        if !self.is_dry_run {
            api::set_revision(value, self.state.revision + 1);
        }
        let json = value.to_vec().into_boxed_slice();
        let mut object = StoredObject::new(key.clone(), json);
        object.identity = self.state.identity(kind, key.cluster());
        let object = Arc::new(object);
        self.change(kind, key, Some(Arc::clone(&object)));
        object
    }

    pub(super) fn change(
        &mut self,
        kind: &'static Kind,
        key: &ObjectKey,
        new: Option<Arc<StoredObject>>,
    ) {
        self.state.revision += 1;
        let old = self.state.replace(kind, key, new.clone());
        self.changes.push(Change {
            kind,
            key: key.clone(),
            revision: self.state.revision,
            old,
            new,
        });
    }
}
