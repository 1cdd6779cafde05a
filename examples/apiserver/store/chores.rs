//! What follows from a write and grows with its workspace: it is done a share at a time, so that other
//! tenants' writes get in between. The write is answered when all of it is done.
//!
//! A small one is done in the write's own transaction. A large one that a crash cut short is
//! [found](unfinished) at the next start.

use std::sync::{Arc, LazyLock};

use http::StatusCode;
use kcp_core::api::{Result, StoredObject};
use kcp_core::json::Json;
use kcp_core::{ClusterName, ObjectKey, Status};

use super::{State, Transaction, accounts::Account};
use crate::draft::parse;
use crate::kinds::{KINDS, Kind};

/// What one transaction may [spend](Transaction::spend): 1 MiB of objects, or about 1,000 small ones.
pub(super) const SHARE: usize = 1 << 20;

pub fn cost(object: &StoredObject) -> usize {
    1024 + object.json.len()
}

/// Rights go first. An APIBinding outlasts what it binds, and a LogicalCluster all of its objects.
static REMOVAL_ORDER: LazyLock<Vec<&Kind>> = LazyLock::new(|| {
    let mut kinds = Vec::from_iter(&*KINDS);
    kinds.sort_by_key(|kind| match kind.kind() {
        "ClusterRoleBinding" | "RoleBinding" => 0,
        "APIBinding" => 2,
        "LogicalCluster" => 3,
        _ => 1,
    });
    kinds
});

#[derive(Clone)]
pub(super) enum Chore {
    /// Stores again each object whose export has changed, so that watchers see it come or go.
    Rebind { kind: &'static Kind, cluster: ClusterName, after: Option<ObjectKey> },
    /// Removes all that is in a Namespace, or in and below a Workspace, whatever its finalizers.
    Empty {
        /// Each is inside the one before it.
        clusters: Vec<ClusterName>,
        namespace: Option<String>,
    },
    /// The same, and then the object itself, unless its UID is no longer this one.
    Remove { kind: &'static Kind, key: ObjectKey, uid: String, contents: Box<Chore> },
}

impl Chore {
    /// The removal of an object, with all that it holds.
    pub(super) fn remove(
        it: &Transaction<'_>,
        kind: &'static Kind,
        key: &ObjectKey,
        object: &Json,
    ) -> Result<Self> {
        let contents = match kind.kind() {
            "Namespace" => Self::Empty {
                clusters: vec![key.cluster().clone()],
                namespace: Some(key.name().into()),
            },
            _ => Self::below(it, object)?,
        };
        let uid = object["metadata"]["uid"].text().into();
        Ok(Self::Remove { kind, key: key.clone(), uid, contents: contents.into() })
    }

    /// The cluster, or the one namespace of it, that it is emptying.
    pub(super) fn empties(&self) -> Option<(&ClusterName, Option<&str>)> {
        match self {
            Self::Rebind { .. } => None,
            Self::Empty { clusters, namespace } => Some((clusters.first()?, namespace.as_deref())),
            Self::Remove { contents, .. } => contents.empties(),
        }
    }

    /// Whose turn it takes.
    pub(super) fn account(&self, state: &State) -> Account {
        match (self, self.empties()) {
            (Self::Rebind { cluster, .. }, _) | (_, Some((cluster, _))) => state.account(cluster),
            _ => Account::default(),
        }
    }

    pub(super) fn below(it: &Transaction<'_>, workspace: &Json) -> Result<Self> {
        let cluster = it.settings.lifecycle.cluster_of(&it.state, workspace)?;
        Ok(Self::Empty { clusters: Vec::from_iter(cluster), namespace: None })
    }
}

impl Transaction<'_> {
    /// Counts `cost` against this transaction's share, unless that is used up.
    pub fn spend(&mut self, cost: usize) -> bool {
        let has_any = self.share > 0;
        self.share = self.share.saturating_sub(cost);
        has_any
    }

    /// Does what it can of `chore`, and leaves the rest for later. Says whether it is done.
    pub(super) fn take_on(&mut self, mut chore: Chore) -> Result<bool> {
        let is_done = self.work(&mut chore)?;
        self.chores.extend((!is_done).then_some(chore));
        Ok(is_done)
    }

    fn work(&mut self, chore: &mut Chore) -> Result<bool> {
        match chore {
            Chore::Rebind { kind, cluster, after } => {
                let (before, identity) = (self.state.clone(), self.state.identity(kind, cluster));
                for object in before.within(kind, (Some(cluster), None), after.clone()) {
                    // To pass over one costs so little that no tenant can add them faster.
                    let is_stray = object.identity != identity;
                    if !self.spend(if is_stray { cost(object) } else { 32 }) {
                        return Ok(false);
                    }
                    if is_stray {
                        self.put(kind, &object.key, &mut parse(object)?);
                    }
                    *after = Some(object.key.clone());
                }
            }
            Chore::Empty { clusters, namespace } => {
                return self.empty(clusters, namespace.as_deref());
            }
            Chore::Remove { kind, key, uid, contents } => {
                let now = self.state.find(kind, key).map(|it| parse(it)).transpose()?;
                if now.is_some_and(|now| now["metadata"]["uid"] == *uid) {
                    if !self.work(contents)? {
                        return Ok(false);
                    }
                    self.change(kind, key, None);
                }
            }
        }
        Ok(true)
    }

    /// The innermost first, so that all that is left can still be reached from the top.
    fn empty(&mut self, clusters: &mut Vec<ClusterName>, namespace: Option<&str>) -> Result<bool> {
        'clusters: while let Some(cluster) = clusters.last().cloned() {
            let before = self.state.clone();
            for &kind in &*REMOVAL_ORDER {
                for object in before.within(kind, (Some(&cluster), namespace), None) {
                    if !self.spend(cost(object)) {
                        return Ok(false);
                    }
                    if kind.kind() == "Workspace"
                        && let Some(inner) =
                            self.settings.lifecycle.cluster_of(&before, &parse(object)?)?
                        && !clusters.contains(&inner)
                    {
                        clusters.push(inner);
                        continue 'clusters;
                    }
                    self.change(kind, &object.key, None);
                }
            }
            clusters.pop();
        }
        Ok(true)
    }

    /// Takes on what the changes to APIBindings since `before` mean for the objects that they bind.
    pub(super) fn rebind(&mut self, before: &State) -> Result<()> {
        // No tenant can put off its own deletion.
        let is_deletion = self.chores.iter().any(|chore| chore.empties().is_some());
        let bindings = self.changes.iter().filter(|change| change.kind.kind() == "APIBinding");
        let clusters = bindings.map(|change| change.key.cluster().clone());
        for cluster in std::collections::BTreeSet::from_iter(clusters) {
            for kind in &*KINDS {
                if before.identity(kind, &cluster) != self.state.identity(kind, &cluster) {
                    let chore = Chore::Rebind { kind, cluster: cluster.clone(), after: None };
                    if !self.take_on(chore)?
                        && !is_deletion
                        && self.jobs.is_full(&before.account(&cluster))
                    {
                        let message = "earlier changes of APIBindings are still under way";
                        let busy = Status::failure(StatusCode::TOO_MANY_REQUESTS, message);
                        return Err(busy.with_retry_after(1).into());
                    }
                }
            }
        }
        Ok(())
    }
}

/// What a crash has left: objects with an export that is no longer theirs, and those that are marked as
/// deleted with no finalizer to wait for.
pub(super) fn unfinished(it: &Transaction<'_>) -> Result<Vec<Chore>> {
    let mut chores = Vec::new();
    for kind in &*KINDS {
        let all = || it.state.within(kind, (None, None), None);
        let is_stray = |object: &&Arc<StoredObject>| {
            object.identity != it.state.identity(kind, object.key.cluster())
        };
        let mut clusters =
            Vec::from_iter(all().filter(is_stray).map(|it| it.key.cluster().clone()));
        clusters.dedup();
        chores.extend(clusters.into_iter().map(|cluster| Chore::Rebind {
            kind,
            cluster,
            after: None,
        }));

        let is_marked = |it: &&Arc<StoredObject>| {
            str::from_utf8(&it.json).is_ok_and(|json| json.contains("deletionTimestamp"))
        };
        for object in all().take_while(|_| kind.holds_others()).filter(is_marked) {
            let value = parse(object)?;
            let metadata = &value["metadata"];
            if metadata["deletionTimestamp"].is_string() && metadata["finalizers"].is_blank() {
                chores.push(Chore::remove(it, kind, &object.key, &value)?);
            }
        }
    }
    Ok(chores)
}
