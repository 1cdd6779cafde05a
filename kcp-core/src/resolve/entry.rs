use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;

use super::target::local_workspace;
use super::{TargetError, TargetUrl};
use crate::workspace::{
    Mount, MountType, Phase, PickedResource, Workspace, WorkspaceSpec, WorkspaceStatus,
};
use crate::{ClusterName, Quoted, WorkspacePath};

/// What resolution needs of one [`Workspace`], checked once and kept small. A clone never allocates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkspaceEntry(pub(super) Entry);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Entry {
    /// It leads nowhere yet.
    Unscheduled,
    Cluster(ClusterName),
    /// The rare cases are behind a pointer, so that a million plain entries stay small.
    Special(Arc<Special>),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Special {
    /// `cluster` is set unless this is a mount.
    Unavailable {
        reason: Arc<str>,
        cluster: Option<ClusterName>,
    },
    Link(WorkspacePath),
    Proxy(Backend),
    Redirect(Destination),
    Picked(Picked),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Backend {
    pub(super) url: TargetUrl,
    pub(super) ca_bundle: Option<Bytes>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Destination {
    Local(WorkspacePath),
    External(TargetUrl),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Picked {
    pub(super) cluster: ClusterName,
    pub(super) backend: Backend,
    pub(super) resources: Arc<[PickedResource]>,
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
            Entry::Unscheduled | Entry::Special(_) => None,
        }
    }
}

/// Never fails: a mount that is malformed is unavailable, with the fault as its reason.
impl From<&Workspace> for WorkspaceEntry {
    fn from(Workspace { spec, status, .. }: &Workspace) -> Self {
        let special = match (&status.phase, &spec.mount) {
            (Some(Phase::Scheduling), _) => return Self(Entry::Unscheduled),
            (Some(Phase::Unavailable), mount) => Special::Unavailable {
                reason: why_unavailable(status).into(),
                cluster: spec.cluster.clone().filter(|_| mount.is_none()),
            },
            (_, None) => {
                return Self(spec.cluster.clone().map_or(Entry::Unscheduled, Entry::Cluster));
            }
            (_, Some(mount)) => read_mount(spec, mount).unwrap_or_else(|fault| {
                Special::Unavailable { reason: fault.0.into(), cluster: None }
            }),
        };
        Self(Entry::Special(Arc::new(special)))
    }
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

fn read_mount(spec: &WorkspaceSpec, mount: &Mount) -> Result<Special, TargetError> {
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
        (MountType::Proxy, None) => Special::Proxy(backend()?),
        (MountType::Proxy, Some(resources)) => Special::Picked(Picked {
            cluster: spec.cluster.clone().ok_or_else(|| {
                invalid("spec.mount.resources needs spec.cluster to serve the rest")
            })?,
            backend: backend()?,
            resources: resources.as_slice().into(),
        }),
        (MountType::LogicalCluster, None) => Special::Link(match destination()? {
            Destination::Local(path) => path,
            Destination::External(url) => url.workspace().ok_or_else(not_a_workspace)?,
        }),
        (MountType::Redirect, None) => Special::Redirect(destination()?),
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

fn read_ca_bundle(spec: &WorkspaceSpec) -> Result<Option<Bytes>, TargetError> {
    let Some(text) = &spec.ca_bundle else {
        return Ok(None);
    };
    // `base64` on the command line wraps its output.
    let pem = STANDARD
        .decode(text.split_ascii_whitespace().collect::<String>())
        .map_err(|_| TargetError("spec.caBundle is not base 64".to_owned()))?;
    // Shared from the start, so that the first clone does not allocate.
    Ok(Some(Bytes::from_owner(pem)))
}
