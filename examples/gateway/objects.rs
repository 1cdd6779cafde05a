//! The objects that a `spec.mount.ref` can name, and which one it does name.

use std::collections::{BTreeMap, BTreeSet};

use kcp_core::resolve::WorkspaceRef;
use kcp_core::workspace::{MountObject, MountRef};
use kcp_core::{ClusterName, ObjectKey, Quoted};
use kcp_registry::{Cluster, GlobalNamespace};
use serde_json::Value;

use crate::listed::Listed;
use crate::tree::Origin;

/// The `apiVersion` and `kind` of a `ref`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RefKind {
    pub api_version: String,
    pub kind: String,
}

impl From<&MountRef> for RefKind {
    fn from(reference: &MountRef) -> Self {
        Self { api_version: reference.api_version.clone(), kind: reference.kind.clone() }
    }
}

/// All that is kept of such an object.
pub struct Named {
    pub namespace: Option<String>,
    pub name: String,
    pub object: MountObject,
}

impl Named {
    pub fn read(kind: &RefKind, object: &Value) -> Self {
        let text = |field: &str| object["metadata"][field].as_str().filter(|text| !text.is_empty());
        let is_registered = kind.api_version == Cluster::API_VERSION && kind.kind == Cluster::KIND;
        let object =
            match is_registered.then(|| serde_path_to_error::deserialize::<_, Cluster>(object)) {
                None => MountObject::from_json(object),
                Some(Ok(cluster)) => cluster.mount_object(None),
                Some(Err(error)) => MountObject::not_ready(format!(
                    "{} is malformed",
                    Quoted(&error.path().to_string())
                )),
            };
        Self {
            namespace: text("namespace").map(Into::into),
            name: text("name").unwrap_or("").into(),
            object,
        }
    }

    pub fn key(&self, cluster: &ClusterName) -> ObjectKey {
        ObjectKey::new(cluster.clone(), self.namespace.as_deref(), &self.name)
    }
}

/// How much is known of the objects of one kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Knowledge {
    #[default]
    Pending,
    Listed,
    /// They cannot be read, and why.
    Unreadable(&'static str),
}

/// The objects of one kind.
#[derive(Default)]
pub struct Mounted {
    pub knowledge: Knowledge,
    pub objects: Listed<ObjectKey, MountObject>,
    /// The Workspaces whose `ref` has this name, in this cluster.
    pub referrers: BTreeMap<(ClusterName, String), BTreeSet<WorkspaceRef>>,
}

impl Mounted {
    /// The object that `reference` names. Only `parent` is looked in, so on a plain cluster, where
    /// every other namespace is another tenant's cluster, a `ref` to one finds nothing.
    pub fn find(
        &self,
        origin: &Origin,
        parent: &ClusterName,
        reference: &MountRef,
    ) -> Option<&MountObject> {
        let within = |namespace: Option<&str>| {
            self.objects.get(&ObjectKey::new(parent.clone(), namespace, &reference.name))
        };
        match (reference.namespace.as_deref(), origin) {
            (None, Origin::Plain) => within(Some(parent.as_str())).or_else(|| within(None)),
            (None | Some("default"), Origin::Shard(_) | Origin::Files) => {
                let is_bare = reference.namespace.is_none() && Cluster::is_cluster_ref(reference);
                (within(Some("default")).or_else(|| within(None))).or_else(|| {
                    within(Some(GlobalNamespace::default().as_str())).filter(|_| is_bare)
                })
            }
            (namespace, _) => within(namespace),
        }
    }
}
