//! The one thread that writes. The requests that wait when it is free share one commit.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError, mpsc};
use std::time::SystemTime;

use http::StatusCode;
use kcp_core::api::{Result, StoredObject};
use kcp_core::change::Topic;
use kcp_core::workspace::{Workspace, WorkspaceRef};
use kcp_core::{ObjectKey, Status, WatchEvent, index::IndexWriter, rbac::RbacWriter};
use serde_json::json;

use super::transaction::{Change, Transaction};
use super::{Database, Shared, State, mounts::Mounts};
use crate::draft::{Old, stamp};
use crate::kinds::{KINDS, Kind};

/// Tells a request whether its commit succeeded.
pub(super) type Reply = Box<dyn FnOnce(Result<()>) + Send>;
pub(super) type Plan = Box<dyn FnOnce(&mut Transaction<'_>) -> (bool, Reply) + Send>;

pub(super) struct Writer {
    pub(super) shared: Arc<Shared>,
    pub(super) database: Option<Database>,
    pub(super) state: State,
    pub(super) index: IndexWriter,
    pub(super) rbac: RbacWriter,
    pub(super) mounts: Mounts,
    /// The Workspaces whose mount's object has changed since they were stored.
    pub(super) stale: BTreeSet<WorkspaceRef>,
}

impl Writer {
    /// Tells the index, the authorizer and the mounts of all that was stored before.
    pub(super) fn catch_up(&mut self) {
        let Self { shared, state, index, rbac, mounts, stale, .. } = self;
        let all = |kind| state.within(kind, (None, None), None);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                KINDS.iter().for_each(|kind| {
                    all(kind).for_each(|it| feed_rbac(rbac, kind, &it.key, Some(it)))
                })
            });
            let mut kinds = Vec::from_iter(&*KINDS);
            kinds.sort_by_key(|kind| kind.kind() == "Workspace");
            for (kind, object) in
                kinds.into_iter().flat_map(|kind| all(kind).map(move |it| (kind, it)))
            {
                stale.extend(feed_routes(shared, (index, mounts), kind, &object.key, Some(object)));
            }
        });
        index.mark_all_synced();
        rbac.mark_all_synced();
    }

    pub(super) fn run(mut self, plans: &mpsc::Receiver<Plan>) {
        while let Ok(first) = plans.recv() {
            let (mut state, mut changes, mut replies) =
                (self.state.clone(), Vec::new(), Vec::new());
            for plan in std::iter::once(first).chain(Vec::from_iter(plans.try_iter())) {
                let Ok(mut transaction) = self.begin(state.clone()) else { continue };
                let (is_kept, reply) = plan(&mut transaction);
                if is_kept {
                    state = transaction.state;
                    changes.append(&mut transaction.changes);
                }
                replies.push(reply);
            }
            let outcome = self.commit(state, &changes);
            // If this fails, requests still go to the right place, and the next write tries again.
            let _ = self.update_mounts();
            replies.into_iter().for_each(|reply| reply(outcome.clone()));
        }
    }

    fn begin(&self, state: State) -> Result<Transaction<'_>> {
        let (settings, mounts) = (&self.shared.settings, &self.mounts);
        Ok(Transaction {
            state,
            stamp: stamp()?,
            settings,
            mounts,
            changes: Vec::new(),
            is_dry_run: false,
        })
    }

    fn update_mounts(&mut self) -> Result<()> {
        if self.stale.is_empty() {
            return Ok(());
        }
        let (kind, mut transaction) = (Kind::named("Workspace")?, self.begin(self.state.clone())?);
        let stale =
            self.stale.iter().map(|it| ObjectKey::new(it.parent().clone(), None, it.name()));
        let stale = Vec::from_iter(stale.filter_map(|key| self.state.find(kind, &key).cloned()));
        for stored in &stale {
            let old = Old::read(stored)?.value;
            let mut workspace = serde_json::from_slice(&stored.json).map_err(Status::internal)?;
            self.mounts.propagate(stored.key.cluster(), &mut workspace);
            let mut value = json!(workspace);
            if kcp_core::api::finish_update(&old, &mut value) != kcp_core::api::Outcome::Unchanged {
                transaction.put(kind, &stored.key, &mut value);
            }
        }
        let Transaction { state, changes, .. } = transaction;
        for stored in &stale {
            feed_routes(
                &self.shared,
                (&mut self.index, &mut self.mounts),
                kind,
                &stored.key,
                Some(stored),
            );
        }
        self.commit(state, &changes)?;
        self.stale.clear();
        Ok(())
    }

    /// No reader sees a change before it is on the disk, and the index and the authorizer know of it.
    fn commit(&mut self, state: State, changes: &[Change]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        if let Some(Err(error)) = self.database.as_mut().map(|it| it.write(changes, state.revision))
        {
            tracing::error!(%error, "cannot write the database");
            // A commit that failed late may yet be found after a crash.
            self.state.revision = state.revision;
            let message = format!("the server cannot write its database: {error}");
            return Err(Status::failure(StatusCode::INSUFFICIENT_STORAGE, message).into());
        }
        for Change { kind, key, new, .. } in changes {
            feed_rbac(&mut self.rbac, kind, key, new.as_deref());
            let routes = (&mut self.index, &mut self.mounts);
            self.stale.extend(feed_routes(&self.shared, routes, kind, key, new.as_deref()));
        }

        // Under the lock, so that the history has every change that a reader's state has.
        let Shared { published, history, accounts, .. } = &*self.shared;
        let mut published = published.write().unwrap_or_else(PoisonError::into_inner);
        for Change { kind, key, revision, old, new } in changes {
            history.record(kind, *revision, old.as_deref().cloned(), new.as_deref().cloned());
            match (kind.kind(), new) {
                ("LogicalCluster", None) => history.remove_cluster(key.cluster()),
                ("ServiceAccount", None) => {
                    accounts.announce(Topic::object(key.cluster(), key.name()))
                }
                _ => {}
            }
        }
        self.state = state.clone();
        let _replaced = std::mem::replace(&mut *published, Arc::new(state));
        drop(published);
        Ok(())
    }
}

fn feed_rbac(rbac: &mut RbacWriter, kind: &Kind, key: &ObjectKey, new: Option<&StoredObject>) {
    if let Err(status) =
        rbac.apply_json(kind.group(), kind.plural(), key, new.map(|new| &new.json[..]))
    {
        tracing::warn!("{}", status.message);
    }
}

/// Gives the Workspaces that are now stored with another target than they have.
fn feed_routes(
    shared: &Shared,
    (index, mounts): (&mut IndexWriter, &mut Mounts),
    kind: &Kind,
    key: &ObjectKey,
    new: Option<&StoredObject>,
) -> Vec<WorkspaceRef> {
    let (parent, json) = (key.cluster(), new.map(|new| &new.json[..]));
    if kind.kind() != "Workspace" {
        shared.settings.lifecycle.feed(index, kind, key, json);
        return mounts.object_changed(kind, key, new);
    }
    let Some(mut workspace) = json.and_then(|json| serde_json::from_slice::<Workspace>(json).ok())
    else {
        mounts.0.apply_workspace(WatchEvent::Delete(parent.clone(), &Workspace::new(key.name())));
        shared.settings.lifecycle.feed(index, kind, key, None);
        return Vec::new();
    };
    mounts.0.apply_workspace(WatchEvent::Apply(parent.clone(), &workspace));
    let is_stale = mounts.0.propagate(parent, &mut workspace, SystemTime::now());
    index.apply(WatchEvent::Apply(parent.clone(), workspace));
    Vec::from_iter(is_stale.then(|| WorkspaceRef::new(parent.clone(), key.name())))
}
