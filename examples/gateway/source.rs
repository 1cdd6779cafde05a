//! The Workspaces of one watched server, and the objects that they mount.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use bytes::Bytes;
use kcp_core::index::{IndexWriter, Indexed};
use kcp_core::json::Outlined;
use kcp_core::workspace::{MountKind, MountObject, MountTracker, Workspace, WorkspaceRef};
use kcp_core::{ClusterName, ObjectMeta, Quoted, Relist, Time, WatchEvent};
use kcp_kube::RawObject;
use serde_json::json;

use crate::edit::edit;

const NOT_SERVED: &str = "the server has no such custom kind";

pub struct Source {
    /// The Shard's name; `None` for the kubeconfig's own server.
    shard: Option<String>,
    is_plain: bool,
    pub tracker: MountTracker,
    /// The Workspaces that the gateway shows itself. A shard shows its own.
    kept: BTreeMap<WorkspaceRef, Kept>,
    relist: Relist<WorkspaceRef, ()>,
    /// The kinds that are watched, or why one that the server has is not. `None` before discovery.
    kinds: Option<BTreeMap<MountKind, Option<&'static str>>>,
}

struct Kept {
    json: Bytes,
    /// When its mount's status last changed.
    changed: Time,
}

impl Source {
    pub fn new(shard: Option<String>, is_plain: bool) -> Self {
        let tracker =
            if is_plain { MountTracker::new() } else { kcp_examples::tree::mount_tracker() };
        Self {
            shard,
            is_plain,
            tracker,
            kept: BTreeMap::new(),
            relist: Relist::eager(),
            kinds: None,
        }
    }

    pub fn feed<T: Indexed>(&self, index: &mut IndexWriter, event: WatchEvent<T>) {
        match &self.shard {
            Some(shard) => index.apply_from(shard, event),
            None => index.apply(event),
        }
    }

    /// Takes a Workspace of the operator's files, whose mount's status stands as it is.
    pub fn keep(&mut self, index: &mut IndexWriter, parent: ClusterName, workspace: &Workspace) {
        let json = text_of(workspace);
        let key = WorkspaceRef::new(parent.clone(), &workspace.metadata.name);
        self.kept.insert(key, Kept { json, changed: SystemTime::now().into() });
        self.feed(index, WatchEvent::Apply(parent, workspace));
    }

    pub fn apply_workspace(&mut self, index: &mut IndexWriter, event: WatchEvent<RawObject>) {
        use WatchEvent::{Apply, Delete, RelistApply, RelistDone, RelistStart};
        let (parent, raw) = match event {
            Apply(parent, raw) | RelistApply(parent, raw) => (parent, raw),
            Delete(parent, raw) => {
                return self.remove(index, &WorkspaceRef::new(parent, raw.name()));
            }
            step => {
                let step = if matches!(step, RelistDone) { RelistDone } else { RelistStart };
                let mounting = self.tracker.kinds().flat_map(|kind| self.tracker.referrers(kind));
                let held = || self.kept.keys().chain(mounting).cloned();
                let unlisted = self.relist.apply(step.clone(), key_of, held);
                // The index would keep one whose mount's status changed during the list.
                unlisted.iter().for_each(|(gone, _)| self.remove(index, gone));
                return self.feed(index, step);
            }
        };
        let key = WorkspaceRef::new(parent.clone(), raw.name());
        let read = self.read(&parent, raw.json());
        let is_read = read.is_ok();
        let mut workspace = read.unwrap_or_else(|error| unreadable(&key, raw.json(), &error));
        let shown = self.is_plain.then(|| {
            let edited = edit(raw.json(), |it| {
                // The record of who set each field is often most of an object.
                it.remove(&["metadata", "managedFields"]);
                if !is_read {
                    it.set(&["status"], json!(workspace.status));
                }
            });
            edited.unwrap_or_else(|_| text_of(&workspace))
        });
        self.tracker.apply_workspace(Apply(parent.clone(), &workspace));
        if self.is_plain || workspace.mount_ref().is_some() {
            _ = self.relist.apply(Apply(parent.clone(), &workspace), key_of, Vec::new);
        }
        let now = SystemTime::now();
        match shown {
            Some(json) => self.kept.insert(key, Kept { json, changed: now.into() }),
            None => self.kept.remove(&key),
        };
        self.propagate(&parent, &mut workspace, now);
        self.feed(index, Apply(parent, &workspace));
    }

    fn remove(&mut self, index: &mut IndexWriter, key: &WorkspaceRef) {
        let gone = Workspace::new(key.name());
        self.kept.remove(key);
        self.tracker.apply_workspace(WatchEvent::Delete(key.parent().clone(), &gone));
        self.feed(index, WatchEvent::Delete(key.parent().clone(), &gone));
    }

    /// On a plain cluster a `ref` with no namespace means the Workspace's own.
    fn read(&self, parent: &ClusterName, json: &[u8]) -> serde_json::Result<Workspace> {
        let mut workspace = Workspace::parse_outline(json)?;
        workspace.metadata = ObjectMeta::named(workspace.metadata.name);
        let to = workspace.spec.mount.as_mut().and_then(|it| it.reference.as_mut());
        if let Some(to) = to.filter(|_| self.is_plain) {
            to.namespace.get_or_insert_with(|| parent.to_string());
        }
        Ok(workspace)
    }

    pub fn apply_object(
        &mut self,
        index: &mut IndexWriter,
        kind: &MountKind,
        event: WatchEvent<(ObjectMeta, MountObject)>,
    ) {
        for changed in self.tracker.apply_object(kind, event) {
            self.refresh(index, &changed);
        }
    }

    /// Says which kinds are watched, or why not. Any other that is named is not served.
    pub fn set_kinds(
        &mut self,
        index: &mut IndexWriter,
        kinds: BTreeMap<MountKind, Option<&'static str>>,
    ) {
        let old = self.kinds.replace(kinds.clone());
        let changed = match &old {
            Some(old) => BTreeSet::from_iter(
                old.keys().chain(kinds.keys()).filter(|it| old.get(it) != kinds.get(it)).cloned(),
            ),
            None => self.tracker.kinds().cloned().collect(),
        };
        for kind in changed {
            if kinds.get(&kind).is_none_or(|fault| *fault == Some(crate::mounted::TOO_MANY)) {
                self.tracker.forget(&kind);
            }
            Vec::from_iter(self.tracker.referrers(&kind).cloned())
                .iter()
                .for_each(|key| self.refresh(index, key));
        }
    }

    /// Whether its Workspaces have been listed, and each kind that they name has been, or cannot be.
    pub fn is_read(&self) -> bool {
        let is_tried =
            |(kind, fault): (_, &Option<_>)| fault.is_some() || self.tracker.is_listed(kind);
        self.relist.is_synced()
            && self
                .kinds
                .as_ref()
                .map_or(self.tracker.kinds().next().is_none(), |it| it.iter().all(is_tried))
    }

    pub fn is_listed(&self) -> bool {
        self.relist.is_synced()
    }

    fn refresh(&mut self, index: &mut IndexWriter, key: &WorkspaceRef) {
        let (parent, now) = (key.parent(), SystemTime::now());
        let Some(mut workspace) = self.tracker.workspace(key).cloned() else { return };
        self.propagate(parent, &mut workspace, now);
        self.feed(index, WatchEvent::Apply(parent.clone(), &workspace));
        self.kept.entry(key.clone()).and_modify(|kept| kept.changed = now.into());
    }

    fn propagate(&self, parent: &ClusterName, workspace: &mut Workspace, now: SystemTime) {
        let Some(kind) = workspace.mount_ref().map(|to| to.mount_kind()) else { return };
        if self.tracker.is_listed(&kind) {
            self.tracker.propagate(parent, workspace, now);
        } else if self.is_plain {
            // A shard writes a status that can be believed as it stands. Here a tenant does.
            let fault = self
                .kinds
                .as_ref()
                .and_then(|all| all.get(&kind).copied().unwrap_or(Some(NOT_SERVED)));
            let unread = MountObject::not_ready(fault.unwrap_or("its kind is still being read"));
            workspace.propagate_mount(Some(&unread), now);
        }
    }

    /// The Workspaces in `parent` as they were written, each with what its mount's object makes of it.
    pub fn children(
        &self,
        parent: &ClusterName,
        name: Option<&str>,
    ) -> Vec<(Bytes, Option<Workspace>)> {
        let following =
            self.kept.range(WorkspaceRef::new(parent.clone(), name.unwrap_or_default())..);
        let wanted = following.take_while(|(key, _)| {
            key.parent() == parent && name.is_none_or(|it| key.name() == it)
        });
        let show = |key, kept: &Kept| {
            let mut routed = self.tracker.workspace(key)?.clone();
            self.propagate(parent, &mut routed, kept.changed.into());
            Some(routed)
        };
        wanted.map(|(key, kept)| (kept.json.clone(), show(key, kept))).collect()
    }
}

fn key_of(parent: ClusterName, workspace: &Workspace) -> (WorkspaceRef, ()) {
    (WorkspaceRef::new(parent, &workspace.metadata.name), ())
}

fn text_of(workspace: &Workspace) -> Bytes {
    serde_json::to_vec(workspace).unwrap_or_default().into()
}

fn unreadable(key: &WorkspaceRef, json: &[u8], error: &serde_json::Error) -> Workspace {
    let fault = Quoted(&error.to_string()).to_string();
    tracing::warn!("the Workspace {} cannot be read: {fault}", Quoted(&key.to_string()));
    Workspace::unreadable(key.name(), json, fault)
}
