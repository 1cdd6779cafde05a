//! The kinds that every workspace serves. To serve another, add a line to [`KINDS`].

use std::fmt;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Event, Namespace, Pod, Secret, Service};
use kcp_core::workspace::Workspace;
use kcp_handlers::table::{TableError, TableProvider};
use serde_json::Value;

use crate::schema::{self, Faults, typed};

const SKUPPER: &str = "skupper.io/v2alpha1";

#[rustfmt::skip]
pub const KINDS: &[Kind] = &[
    NAMESPACE,
    Kind::new("v1", "ConfigMap", "configmaps").short("cm").schema(typed::<ConfigMap>),
    Kind::new("v1", "Event", "events").short("ev").schema(typed::<Event>),
    Kind::new("v1", "Pod", "pods").short("po").in_all().with_status().schema(typed::<Pod>).complete(schema::pod),
    Kind::new("v1", "Secret", "secrets").schema(typed::<Secret>).complete(schema::secret),
    Kind::new("v1", "Service", "services").short("svc").in_all().with_status().schema(typed::<Service>).complete(schema::service),
    DEPLOYMENT,
    WORKSPACE,
    LOGICAL_CLUSTER,
    Kind::new("core.kcp.io/v1alpha1", "Shard", "shards").cluster_scoped(),
    API_EXPORT,
    API_BINDING,
    Kind::new("mounts.example.com/v1alpha1", "MountTarget", "mounttargets").cluster_scoped().with_open_status(),
    REGISTRY_CLUSTER,
    Kind::new(SKUPPER, "AttachedConnectorBinding", "attachedconnectorbindings").with_status(),
    Kind::new(SKUPPER, "Connector", "connectors").with_status(),
    Kind::new(SKUPPER, "Listener", "listeners").with_status(),
    Kind::new(SKUPPER, "MultiKeyListener", "multikeylisteners").with_status(),
    Kind::new(SKUPPER, "MultiTenantSite", "multitenantsites").with_status(),
    Kind::new(SKUPPER, "NetworkAttach", "networkattaches").cluster_scoped().with_status(),
    Kind::new(SKUPPER, "Site", "sites").with_status(),
    Kind::new(SKUPPER, "VAN", "vans").with_status(),
    TOKEN_REVIEW,
    ACCESS_REVIEW,
];

// The kinds that the server has rules of its own for.
#[rustfmt::skip]
mod known {
    use super::*;

    pub const NAMESPACE: Kind = Kind::new("v1", "Namespace", "namespaces").short("ns").cluster_scoped().with_status().schema(typed::<Namespace>).complete(schema::namespace);
    pub const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment", "deployments").short("deploy").in_all().with_status().schema(typed::<Deployment>).complete(schema::deployment);
    pub const WORKSPACE: Kind = Kind::new("tenancy.kcp.io/v1alpha1", "Workspace", "workspaces").short("ws").cluster_scoped().with_status().schema(typed::<Workspace>);
    pub const LOGICAL_CLUSTER: Kind = Kind::new("core.kcp.io/v1alpha1", "LogicalCluster", "logicalclusters").cluster_scoped().verbs(&["get", "list", "watch"]);
    pub const API_EXPORT: Kind = Kind::new("apis.kcp.io/v1alpha2", "APIExport", "apiexports").cluster_scoped();
    pub const API_BINDING: Kind = Kind::new("apis.kcp.io/v1alpha2", "APIBinding", "apibindings").cluster_scoped();
    pub const REGISTRY_CLUSTER: Kind = Kind::new("clusterregistry.k8s.io/v1alpha1", "Cluster", "clusters").with_status().complete(schema::registry_cluster);
    pub const TOKEN_REVIEW: Kind = Kind::new("authentication.k8s.io/v1", "TokenReview", "tokenreviews").cluster_scoped().verbs(&["create"]);
    pub const ACCESS_REVIEW: Kind = Kind::new("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews").cluster_scoped().verbs(&["create"]);
}
pub use known::*;

/// What `kubectl get` prints: the built-in tables, and the columns that the other kinds' CRDs have.
pub fn tables() -> Result<TableProvider, TableError> {
    let skupper = kcp_van::Kind::ALL.iter().map(|&kind| kcp_van::manifests::crd(kind));
    let mut definitions = skupper.chain([kcp_registry::manifests::crd()]);
    definitions.try_fold(TableProvider::new(), |tables, definition| tables.with_crd(&definition))
}

/// All that the server knows of one kind.
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub resource: &'static str,
    pub short_name: Option<&'static str>,
    pub is_namespaced: bool,
    /// Whether `kubectl get all` shows it.
    pub is_in_all: bool,
    pub status: StatusRule,
    pub verbs: &'static [&'static str],
    /// Reads an object as its type and writes it again, so that no client's list can be spoilt by
    /// another's mistake. With none, any fields are kept.
    pub schema: Option<schema::Schema>,
    /// Fills in defaults and notes what is invalid, once the schema has been passed.
    pub complete: fn(&mut Value, &mut Faults),
}

/// How a kind's `status` is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StatusRule {
    /// Like any other field.
    Plain,
    /// Only through the `status` subresource.
    Subresource,
    /// Either way, for a kind that has no controller to write it.
    Open,
}

impl Kind {
    const fn new(api_version: &'static str, name: &'static str, resource: &'static str) -> Self {
        Self {
            api_version,
            name,
            resource,
            short_name: None,
            is_namespaced: true,
            is_in_all: false,
            status: StatusRule::Plain,
            verbs: &[
                "create",
                "delete",
                "deletecollection",
                "get",
                "list",
                "patch",
                "update",
                "watch",
            ],
            schema: None,
            complete: |_, _| {},
        }
    }

    const fn short(self, name: &'static str) -> Self {
        Self { short_name: Some(name), ..self }
    }

    const fn cluster_scoped(self) -> Self {
        Self { is_namespaced: false, ..self }
    }

    const fn in_all(self) -> Self {
        Self { is_in_all: true, ..self }
    }

    const fn with_status(self) -> Self {
        Self { status: StatusRule::Subresource, ..self }
    }

    const fn with_open_status(self) -> Self {
        Self { status: StatusRule::Open, ..self }
    }

    const fn verbs(self, verbs: &'static [&'static str]) -> Self {
        Self { verbs, ..self }
    }

    const fn schema(self, schema: schema::Schema) -> Self {
        Self { schema: Some(schema), ..self }
    }

    const fn complete(self, complete: fn(&mut Value, &mut Faults)) -> Self {
        Self { complete, ..self }
    }

    /// The kind that a URL names.
    pub fn by_resource(group: &str, version: &str, resource: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| {
            kind.resource == resource && (kind.group(), kind.version()) == (group, version)
        })
    }

    /// The kind that an object names.
    pub fn by_name(api_version: &str, name: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| (kind.name, kind.api_version) == (name, api_version))
    }

    pub fn group(&self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(&self) -> &'static str {
        self.api_version.split_once('/').map_or(self.api_version, |(_, version)| version)
    }

    /// Whether clients may both write and read it.
    pub fn is_writable(&self) -> bool {
        self.verbs.contains(&"update")
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        (self.name, self.api_version) == (other.name, other.api_version)
    }
}

impl Eq for Kind {}

impl std::hash::Hash for Kind {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// As Kubernetes' messages name a resource: `pods`, `deployments.apps`.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(self.resource),
            group => write!(f, "{}.{group}", self.resource),
        }
    }
}
