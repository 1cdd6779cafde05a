use std::sync::Arc;

use super::target::local_workspace;
use super::{TargetError, TargetUrl, Unroutable};
use crate::workspace::{
    CaBundle, Mount, MountType, Phase, PickedResource, Workspace, WorkspaceSpec, WorkspaceStatus,
    shorten,
};
use crate::{ClusterName, Quoted, WorkspacePath};

/// What resolution needs of one [`Workspace`], checked once and kept small. A clone never allocates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkspaceEntry(pub(super) Entry);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Entry {
    Cluster(ClusterName),
    /// The rare cases are behind a pointer, so that a million plain entries stay small.
    Special(Arc<Special>),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Special {
    /// `spec.cluster`, which a workspace keeps when it becomes a mount.
    pub(super) cluster: Option<ClusterName>,
    /// The resources that do not belong in that cluster, whether or not their target can be reached.
    pub(super) picks: Option<Arc<[PickedResource]>>,
    pub(super) leads: Leads,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Leads {
    Unscheduled,
    Unavailable { reason: Arc<str>, is_mount: bool },
    Link(WorkspacePath),
    Proxy(Backend),
    Redirect(Destination),
}

impl Special {
    /// While it is unavailable, a pick that names no resource could not be read, and may be of any.
    pub(super) fn has_pick(&self, group: &str, version: &str, resource: &str) -> bool {
        let may_be_any =
            matches!(self.leads, Leads::Unavailable { .. }) && !is_review(group, resource);
        self.picks.iter().flat_map(|picks| picks.iter()).any(|pick| {
            pick.matches(group, version, resource) || (may_be_any && pick.resource.is_empty())
        })
    }

    /// Where its picked resources go.
    pub(super) fn backend(&self) -> Result<&Backend, Unroutable> {
        match &self.leads {
            Leads::Proxy(backend) => Ok(backend),
            Leads::Unavailable { reason, .. } => {
                Err(Unroutable::Unavailable { reason: Arc::clone(reason) })
            }
            Leads::Unscheduled | Leads::Link(_) | Leads::Redirect(_) => Err(Unroutable::Unknown),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Backend {
    pub(super) url: TargetUrl,
    pub(super) ca_bundle: Option<CaBundle>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Destination {
    Local(WorkspacePath),
    External(TargetUrl),
}

impl WorkspaceEntry {
    /// A plain, ready workspace whose own cluster is `cluster`.
    pub fn ready(cluster: ClusterName) -> Self {
        Self(Entry::Cluster(cluster))
    }

    /// Its own cluster, if it is a plain workspace that can be entered: not a mount, and neither
    /// unscheduled nor unavailable.
    #[inline]
    pub fn as_plain(&self) -> Option<&ClusterName> {
        match &self.0 {
            Entry::Cluster(cluster) => Some(cluster),
            Entry::Special(_) => None,
        }
    }

    /// Its `spec.cluster`, whether or not a path leads there.
    pub fn own_cluster(&self) -> Option<&ClusterName> {
        match &self.0 {
            Entry::Cluster(cluster) => Some(cluster),
            Entry::Special(special) => special.cluster.as_ref(),
        }
    }
}

/// Never fails: a mount that is malformed is unavailable, with the fault as its reason.
impl From<&Workspace> for WorkspaceEntry {
    fn from(workspace: &Workspace) -> Self {
        let Workspace { spec, status, .. } = workspace;
        let unavailable = |reason: &str| Leads::Unavailable {
            reason: shorten(reason).into(),
            is_mount: spec.mount.is_some(),
        };
        let picks_review = |pick: &PickedResource| is_review(&pick.group, &pick.resource);
        let leads = match (&status.phase, &spec.mount, &spec.cluster) {
            (Some(Phase::Scheduling), ..) => Leads::Unscheduled,
            (Some(Phase::Unavailable), ..) => unavailable(&why_unavailable(status)),
            _ if workspace.has_lost_its_mount() => unavailable(&why_unavailable(status)),
            (_, None, Some(cluster)) => return Self::ready(cluster.clone()),
            (_, None, None) => Leads::Unscheduled,
            (_, Some(mount), _) if mount.resources.iter().flatten().any(picks_review) => {
                unavailable("tokenreviews and subjectaccessreviews cannot be picked")
            }
            (_, Some(mount), _) => read_mount(spec, mount).unwrap_or_else(|it| unavailable(&it.0)),
        };
        let picks = spec.mount.as_ref().and_then(|mount| mount.resources.as_ref()).map(|picks| {
            let bare = |pick: &PickedResource| PickedResource {
                version: pick.version.clone(),
                ..PickedResource::new(&pick.group, &pick.resource)
            };
            picks.iter().filter(|pick| !picks_review(pick)).map(bare).collect()
        });
        Self(Entry::Special(Arc::new(Special { cluster: spec.cluster.clone(), picks, leads })))
    }
}

/// A front proxy sends its callers' tokens to these, and believes the answers.
fn is_review(group: &str, resource: &str) -> bool {
    matches!(
        (group, resource),
        ("authentication.k8s.io", "tokenreviews")
            | ("authorization.k8s.io", "subjectaccessreviews")
    )
}

fn why_unavailable(status: &WorkspaceStatus) -> String {
    match status.failing_condition() {
        Some(failed) => {
            let words =
                [&failed.reason, &failed.message].into_iter().filter(|word| !word.is_empty());
            words.fold(format!("{} is False", failed.type_), |text, word| format!("{text}: {word}"))
        }
        None => "its phase is Unavailable".to_owned(),
    }
}

fn read_mount(spec: &WorkspaceSpec, mount: &Mount) -> Result<Leads, TargetError> {
    let invalid = |fault: &str| TargetError(fault.to_owned());
    let url = spec.url.as_deref().ok_or_else(|| invalid("the mount has no target in spec.URL"))?;
    let not_a_workspace = || TargetError::new(url, "is not /clusters/<path>");
    let backend =
        || Ok::<_, TargetError>(Backend { url: url.parse()?, ca_bundle: read_ca_bundle(spec)? });
    let destination = || match url.starts_with('/') {
        true => local_workspace(url).map(Destination::Local).ok_or_else(not_a_workspace),
        false if url.contains("://") => url.parse().map(Destination::External),
        false => Err(TargetError::new(url, "is neither /clusters/<path> nor an https URL")),
    };
    Ok(match (mount.mount_type(), &mount.resources) {
        (MountType::Proxy, Some(_)) if spec.cluster.is_none() => {
            return Err(invalid("spec.mount.resources needs spec.cluster to serve the rest"));
        }
        (MountType::Proxy, _) => Leads::Proxy(backend()?),
        (MountType::LogicalCluster, None) => Leads::Link(match destination()? {
            Destination::Local(path) => path,
            Destination::External(url) => url.workspace().ok_or_else(not_a_workspace)?,
        }),
        (MountType::Redirect, None) => Leads::Redirect(destination()?),
        (MountType::LogicalCluster | MountType::Redirect, Some(_)) => {
            return Err(invalid("spec.mount.resources works only with type Proxy"));
        }
        (other, _) => {
            let other = Quoted(other.as_str());
            return Err(TargetError(format!(
                "spec.mount.type is {other}, not Proxy, LogicalCluster or Redirect"
            )));
        }
    })
}

fn read_ca_bundle(spec: &WorkspaceSpec) -> Result<Option<CaBundle>, TargetError> {
    match &spec.ca_bundle {
        Some(bundle) if bundle.pem().is_none() => {
            Err(TargetError("spec.caBundle is not base 64".to_owned()))
        }
        bundle => Ok(bundle.clone()),
    }
}
