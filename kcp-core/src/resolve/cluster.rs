use super::{Placement, Unroutable, WorkspaceRef};
use crate::RequestInfo;
use crate::workspace::{LogicalCluster, Phase};

/// What resolution needs of one [`LogicalCluster`]. A clone never allocates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterEntry {
    pub(crate) placement: Placement,
    pub(crate) access: Access,
    pub(crate) owner: Option<WorkspaceRef>,
}

impl ClusterEntry {
    /// A cluster that can be entered, and has no owner.
    #[inline]
    pub fn new(placement: Placement) -> Self {
        Self { placement, access: Access::Open, owner: None }
    }

    /// Reads the phase, the annotation `core.kcp.io/inactive` and `spec.owner`.
    pub fn of(cluster: &LogicalCluster, placement: Placement) -> Self {
        Self { placement, access: Access::of(cluster), owner: cluster.owner() }
    }

    /// Where it is served.
    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    /// The same cluster, served elsewhere.
    #[must_use]
    pub fn with_placement(self, placement: Placement) -> Self {
        Self { placement, ..self }
    }
}

/// Which requests a cluster takes. Paths to its children pass through it in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Open,
    /// Only those that are needed to make it active again.
    Inactive,
    Closed,
}

impl Access {
    pub(crate) fn of(cluster: &LogicalCluster) -> Self {
        use Phase::{Deleting, Inactive, Initializing, Ready, Terminating};
        match cluster.phase() {
            // The annotation decides, as in kcp: the phase `Inactive` only follows it.
            None | Some(Initializing | Ready | Inactive | Terminating | Deleting) => {
                if cluster.is_inactive() { Self::Inactive } else { Self::Open }
            }
            Some(_) => Self::Closed,
        }
    }

    #[inline]
    pub(super) fn check(self, request: &RequestInfo) -> Result<(), Unroutable> {
        let reactivates = || match request.is_resource_request() {
            true => (request.api_group(), request.resource()) == ("core.kcp.io", "logicalclusters"),
            false => request.path().split('/').nth(1) == Some("openapi"),
        };
        match self {
            Self::Open => Ok(()),
            Self::Inactive if reactivates() => Ok(()),
            Self::Inactive => Err(Unroutable::Inactive),
            Self::Closed => Err(Unroutable::Closed),
        }
    }
}
