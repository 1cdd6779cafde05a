//! The kinds that every workspace serves. To serve another, add a line to [`KINDS`].

use std::{ops::Deref, sync::LazyLock};

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{
    ConfigMap, Event, Namespace, Pod, Secret, Service, ServiceAccount,
};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding};
use kcp_core::discovery::{ApiResource, Discovery, NameRule, Subresource};
use kcp_core::{json::JsonBuf, workspace::TenancyApi};
use kcp_handlers::table::{TableError, TableProvider};

use crate::schema::{self, Faults};
use crate::typed::typed;

#[rustfmt::skip]
pub static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    let new = ApiResource::new;
    let skupper = |kind, plural| new("skupper.io/v2alpha1", kind, plural).with_status();
    let review = |group, kind, plural| new(group, kind, plural).cluster_scoped().with_verbs(["create"]);
    let (authn, authz) = ("authentication.k8s.io/v1", "authorization.k8s.io/v1");
    let token = Subresource::new("token").with_kind(authn, "TokenRequest").with_verbs(["create"]);
    let scale = Subresource::new("scale").with_kind("autoscaling/v1", "Scale");
    let [cluster_roles, cluster_bindings, roles, bindings] = ApiResource::rbac();
    let but_deletecollection = ["create", "delete", "get", "list", "patch", "update", "watch"];
    let kinds = [
        Kind::new(new("v1", "Namespace", "namespaces").with_short_names(["ns"]).cluster_scoped().with_status().with_names(NameRule::DnsLabel).with_verbs(but_deletecollection)).schema(typed::<Namespace>).complete(schema::namespace),
        Kind::new(new("v1", "ConfigMap", "configmaps").with_short_names(["cm"])).schema(typed::<ConfigMap>),
        Kind::new(new("v1", "Event", "events").with_short_names(["ev"]).with_names(NameRule::PathSegment)).schema(typed::<Event>),
        Kind::new(new("v1", "Pod", "pods").with_short_names(["po"]).with_categories(["all"]).with_status()).schema(typed::<Pod>).complete(schema::pod),
        Kind::new(new("v1", "Secret", "secrets")).schema(typed::<Secret>).complete(schema::secret),
        Kind::new(new("v1", "Service", "services").with_short_names(["svc"]).with_categories(["all"]).with_status()).schema(typed::<Service>).complete(schema::service),
        Kind::new(new("v1", "ServiceAccount", "serviceaccounts").with_short_names(["sa"]).with_subresource(token)).schema(typed::<ServiceAccount>),
        Kind::new(new("apps/v1", "Deployment", "deployments").with_short_names(["deploy"]).with_categories(["all"]).with_status().with_subresource(scale)).schema(typed::<Deployment>).complete(schema::deployment),
        Kind::new(new("coordination.k8s.io/v1", "Lease", "leases")).schema(typed::<Lease>),
        Kind::new(cluster_roles).schema(typed::<ClusterRole>),
        Kind::new(cluster_bindings).schema(typed::<ClusterRoleBinding>).complete(schema::binding),
        Kind::new(roles).schema(typed::<Role>),
        Kind::new(bindings).schema(typed::<RoleBinding>).complete(schema::binding),
        Kind::new(ApiResource::workspaces(TenancyApi::default())).schema(schema::workspace),
        Kind::new(ApiResource::logical_clusters()),
        Kind::new(new("core.kcp.io/v1alpha1", "Shard", "shards").cluster_scoped()),
        Kind::new(new("apis.kcp.io/v1alpha2", "APIExport", "apiexports").cluster_scoped()),
        Kind::new(new("apis.kcp.io/v1alpha2", "APIBinding", "apibindings").cluster_scoped()),
        Kind::new(new("mounts.example.com/v1alpha1", "MountTarget", "mounttargets").cluster_scoped().with_status()).open_status(),
        Kind::new(new("clusterregistry.k8s.io/v1alpha1", "Cluster", "clusters").with_status()).complete(schema::registry_cluster),
        Kind::new(skupper("AttachedConnectorBinding", "attachedconnectorbindings")),
        Kind::new(skupper("Connector", "connectors")),
        Kind::new(skupper("Listener", "listeners")),
        Kind::new(skupper("MultiKeyListener", "multikeylisteners")),
        Kind::new(skupper("MultiTenantSite", "multitenantsites")),
        Kind::new(skupper("NetworkAttach", "networkattaches").cluster_scoped()),
        Kind::new(skupper("Site", "sites")),
        Kind::new(skupper("VAN", "vans")),
        Kind::new(review(authn, "SelfSubjectReview", "selfsubjectreviews")),
        Kind::new(review(authn, "TokenReview", "tokenreviews")),
        Kind::new(review(authz, "SelfSubjectAccessReview", "selfsubjectaccessreviews")),
        Kind::new(review(authz, "SelfSubjectRulesReview", "selfsubjectrulesreviews")),
        Kind::new(review(authz, "SubjectAccessReview", "subjectaccessreviews")),
    ];
    kinds.into_iter().enumerate().map(|(index, kind)| Kind { index, ..kind }).collect()
});

pub static DISCOVERY: LazyLock<Discovery> =
    LazyLock::new(|| KINDS.iter().map(|kind| kind.resource.clone()).collect());

/// What `kubectl get` prints: the built-in tables, and the columns that the other kinds' CRDs have.
pub fn tables() -> Result<TableProvider, TableError> {
    let skupper = kcp_van::Kind::ALL.iter().map(|&kind| kcp_van::manifests::crd(kind));
    let mut definitions = skupper.chain([kcp_registry::manifests::crd()]);
    definitions.try_fold(TableProvider::new(), |tables, definition| tables.with_crd(&definition))
}

/// All that the server knows of one kind. No two have one name.
pub struct Kind {
    /// Its place in [`KINDS`].
    pub index: usize,
    resource: ApiResource,
    /// Whether a write of the object sets its status too, for a kind that has no controller.
    pub has_open_status: bool,
    /// With none, any fields are kept.
    pub schema: Option<schema::Schema>,
    /// Fills in defaults and notes what is invalid, once the schema has been passed.
    pub complete: fn(&mut JsonBuf, &mut Faults),
}

impl Kind {
    fn new(resource: ApiResource) -> Self {
        Self { index: 0, resource, has_open_status: false, schema: None, complete: |_, _| {} }
    }

    fn open_status(self) -> Self {
        Self { has_open_status: true, ..self }
    }

    fn schema(self, schema: schema::Schema) -> Self {
        Self { schema: Some(schema), ..self }
    }

    fn complete(self, complete: fn(&mut JsonBuf, &mut Faults)) -> Self {
        Self { complete, ..self }
    }

    /// Whether other objects go with one of its own.
    pub fn holds_others(&self) -> bool {
        matches!(self.kind(), "Namespace" | "Workspace")
    }

    /// The kind called `name`, which the server must have.
    pub fn named(name: &str) -> kcp_core::api::Result<&'static Self> {
        let found = KINDS.iter().find(|kind| kind.kind() == name);
        found.ok_or_else(|| kcp_core::Status::no_such_resource().into())
    }
}

impl Deref for Kind {
    type Target = ApiResource;

    fn deref(&self) -> &ApiResource {
        &self.resource
    }
}
