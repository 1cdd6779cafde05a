use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use smol_str::SmolStr;

use super::{MountKind, MountObject, MountRef, Workspace, WorkspaceRef};
use crate::{ClusterName, ObjectKey, ObjectMeta, Relist, WatchEvent};

/// Follows which Workspaces mount which objects, and says which to bring up to date when one changes.
///
/// It keeps each Workspace that has a `spec.mount.ref`, and each object's [`MountObject`]. A `ref` only
/// ever finds an object in its Workspace's parent.
///
/// ```
/// use std::time::SystemTime;
/// use kcp_core::workspace::{MountKind, MountObject, MountTracker, Workspace};
/// use kcp_core::{ClusterName, ObjectMeta, WatchEvent::Apply};
///
/// let mut workspace: Workspace = serde_json::from_value(serde_json::json!({
///     "metadata": {"name": "edge"},
///     "spec": {"mount": {"ref": {"apiVersion": "example.com/v1", "kind": "Edge", "name": "e"}}},
/// }))?;
/// let mut tracker = MountTracker::new();
/// tracker.apply_workspace(Apply(ClusterName::root(), &workspace));
///
/// let edge = (ObjectMeta::named("e"), MountObject::ready("https://edge.example.com"));
/// let kind = MountKind::new("example.com/v1", "Edge");
/// for changed in tracker.apply_object(&kind, Apply(ClusterName::root(), edge)) {
///     tracker.propagate(changed.parent(), &mut workspace, SystemTime::now());
/// }
/// assert_eq!(workspace.spec.url.as_deref(), Some("https://edge.example.com"));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct MountTracker {
    workspaces: BTreeMap<WorkspaceRef, Box<Workspace>>,
    relist: Relist<WorkspaceRef, Option<Box<Workspace>>>,
    /// By the name alone, since a `ref` may come to mean an object in another namespace.
    referrers: BTreeMap<MountKind, BTreeSet<(ClusterName, SmolStr, WorkspaceRef)>>,
    objects: BTreeMap<MountKind, Objects>,
    fallbacks: BTreeMap<MountKind, String>,
}

#[derive(Clone, Debug, Default)]
struct Objects {
    live: BTreeMap<ObjectKey, MountObject>,
    relist: Relist<ObjectKey, MountObject>,
}

impl MountTracker {
    /// A tracker that knows of no Workspace and no object.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the last place in which a `ref` to `kind` is looked for if it names no namespace, such as
    /// the cluster registry's global namespace.
    #[must_use]
    pub fn with_fallback_namespace(mut self, kind: MountKind, namespace: &str) -> Self {
        self.fallbacks.insert(kind, namespace.into());
        self
    }

    /// Takes an event of the watch on Workspaces.
    pub fn apply_workspace(&mut self, event: WatchEvent<&Workspace>) {
        let read = |parent, workspace: &Workspace| {
            let Workspace { metadata, spec, status, .. } = workspace;
            let kept = workspace.mount_ref().map(|_| {
                let (spec, status) = (spec.clone(), status.clone());
                Box::new(Workspace { spec, status, ..Workspace::new(&metadata.name) })
            });
            (WorkspaceRef::new(parent, &metadata.name), kept)
        };
        let held = || self.workspaces.keys().cloned();
        for (at, workspace) in self.relist.apply(event, read, held) {
            self.keep(at, workspace.flatten());
        }
    }

    /// The name, spec and status of a Workspace as it was last applied, if it has a `ref`.
    pub fn workspace(&self, at: &WorkspaceRef) -> Option<&Workspace> {
        self.workspaces.get(at).map(Box::as_ref)
    }

    /// Takes an event of the watch on `kind`, and gives the Workspaces that now find another object,
    /// or a changed one, in order. The end of the first list gives all that name the kind.
    pub fn apply_object(
        &mut self,
        kind: &MountKind,
        event: WatchEvent<(ObjectMeta, MountObject)>,
    ) -> Vec<WorkspaceRef> {
        let Objects { live, relist } = self.objects.entry(kind.clone()).or_default();
        let was_listed = relist.is_synced();
        let read = |cluster, (metadata, object)| (ObjectKey::of(cluster, &metadata), object);
        let mut edits = relist.apply(event, read, || live.keys().cloned());
        edits.retain(|(key, object)| live.get(key) != object.as_ref());
        let is_first_list = relist.is_synced() && !was_listed;

        let names = BTreeSet::from_iter(edits.iter().map(|(key, _)| (key.cluster(), key.name())));
        let suspects: Vec<&WorkspaceRef> = match is_first_list {
            true => self.referrers(kind).collect(),
            false => names.iter().flat_map(|(at, name)| self.naming(kind, at, name)).collect(),
        };
        let before = suspects.into_iter().map(|it| (it.clone(), self.found_by(it).cloned()));
        let before = BTreeMap::from_iter(before);

        let live = &mut self.objects.entry(kind.clone()).or_default().live;
        for (key, object) in edits {
            match object {
                Some(object) => live.insert(key, object),
                None => live.remove(&key),
            };
        }
        let changed = before.into_iter().filter(|(workspace, before)| {
            is_first_list || self.found_by(workspace) != before.as_ref()
        });
        changed.map(|(workspace, _)| workspace).collect()
    }

    /// Drops the objects of a kind that is no longer watched.
    pub fn forget(&mut self, kind: &MountKind) {
        self.objects.remove(kind);
    }

    /// The object that `reference` names, for a Workspace in `parent`.
    pub fn find(&self, parent: &ClusterName, reference: &MountRef) -> Option<&MountObject> {
        let kind = reference.mount_kind();
        let live = &self.objects.get(&kind)?.live;
        let mut namespaces = reference.namespaces(self.fallbacks.get(&kind).map(String::as_str));
        namespaces
            .find_map(|within| live.get(&ObjectKey::new(parent.clone(), within, &reference.name)))
    }

    /// [`Workspace::propagate_mount`] with the object that it [finds](Self::find). The Workspace need
    /// not have been applied, so this also serves to admit one.
    ///
    /// A missing object makes it Unavailable, so a controller that writes the result back waits until
    /// the kind [is listed](Self::is_listed).
    pub fn propagate(
        &self,
        parent: &ClusterName,
        workspace: &mut Workspace,
        now: SystemTime,
    ) -> bool {
        let object = workspace.mount_ref().and_then(|reference| self.find(parent, reference));
        workspace.propagate_mount(object, now)
    }

    /// Whether a list of `kind` has ended. Until then a missing object may only not have arrived.
    pub fn is_listed(&self, kind: &MountKind) -> bool {
        self.objects.get(kind).is_some_and(|objects| objects.relist.is_synced())
    }

    /// The kinds that Workspaces name, in order. Tenants choose them, so watch only those that the
    /// server's discovery lists.
    pub fn kinds(&self) -> impl Iterator<Item = &MountKind> {
        self.referrers.keys()
    }

    /// The Workspaces that name `kind`, by parent.
    pub fn referrers(&self, kind: &MountKind) -> impl Iterator<Item = &WorkspaceRef> + use<'_> {
        self.referrers.get(kind).into_iter().flatten().map(|(.., workspace)| workspace)
    }

    /// The Workspaces in `parent` whose `ref` has this kind and name, in any namespace.
    fn naming(
        &self,
        kind: &MountKind,
        parent: &ClusterName,
        name: &str,
    ) -> impl Iterator<Item = &WorkspaceRef> + use<'_> {
        let (parent, name) = (parent.clone(), SmolStr::from(name));
        let first = (parent.clone(), name.clone(), WorkspaceRef::new(parent.clone(), ""));
        let following = self.referrers.get(kind).map(|referrers| referrers.range(first..));
        (following.into_iter().flatten())
            .take_while(move |(at, named, _)| (at, named) == (&parent, &name))
            .map(|(.., workspace)| workspace)
    }

    fn found_by(&self, at: &WorkspaceRef) -> Option<&MountObject> {
        self.find(at.parent(), self.workspace(at)?.mount_ref()?)
    }

    fn keep(&mut self, at: WorkspaceRef, workspace: Option<Box<Workspace>>) {
        let entry = |to: &MountRef| (at.parent().clone(), (&to.name).into(), at.clone());
        if let Some(old) = self.workspaces.remove(&at).as_deref().and_then(Workspace::mount_ref)
            && let Some(referrers) = self.referrers.get_mut(&old.mount_kind())
            && referrers.remove(&entry(old))
            && referrers.is_empty()
        {
            self.referrers.remove(&old.mount_kind());
        }
        if let Some(workspace) = workspace
            && let Some(new) = workspace.mount_ref()
        {
            self.referrers.entry(new.mount_kind()).or_default().insert(entry(new));
            self.workspaces.insert(at, workspace);
        }
    }
}
