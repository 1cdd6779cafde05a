use std::borrow::Cow;

use kcp_core::workspace::{TenancyApi, WorkspaceSpec, WorkspaceStatus};
use kube::core::{ClusterResourceScope, ObjectMeta, TypeMeta};
use serde::{Deserialize, Serialize};

/// A Workspace for `kube::Api`, which needs kube-rs's own metadata.
///
/// ```no_run
/// use kcp_core::ClusterName;
/// use kcp_kube::{Client, Workspace};
///
/// # async fn run(client: Client) -> kube::Result<()> {
/// let workspaces = kube::Api::all(client.in_cluster(ClusterName::root()));
/// let team = workspaces.create(&Default::default(), &Workspace::new("team")).await?;
/// println!("{:?}", team.spec.cluster);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    #[serde(flatten)]
    types: TypeMeta,
    /// Its name and the like.
    #[serde(default)]
    pub metadata: ObjectMeta,
    /// Its cluster, or what it mounts.
    #[serde(default)]
    pub spec: WorkspaceSpec,
    /// Its phase and conditions.
    #[serde(default)]
    pub status: WorkspaceStatus,
}

impl Workspace {
    /// A plain workspace to create.
    pub fn new(name: &str) -> Self {
        Self {
            types: TypeMeta::resource::<Self>(),
            metadata: ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() },
            spec: WorkspaceSpec::default(),
            status: WorkspaceStatus::default(),
        }
    }
}

impl kube::Resource for Workspace {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        "Workspace".into()
    }

    fn group((): &()) -> Cow<'_, str> {
        TenancyApi::KCP_IO.group().into()
    }

    fn version((): &()) -> Cow<'_, str> {
        TenancyApi::KCP_IO.version().into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        TenancyApi::RESOURCE.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
