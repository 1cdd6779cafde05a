use std::hash::{Hash, Hasher};
use std::{fmt, sync::Arc};

use super::wire::{self, Kind, Resource, Sub};
use crate::Verb;
use crate::json::Words;
use crate::workspace::TenancyApi;

/// One resource that a server has, such as `deployments` in `apps/v1`.
///
/// Two are equal if they have the same URL. It prints as Kubernetes' messages name it:
/// `deployments.apps`. A clone never allocates.
#[derive(Clone, Debug)]
pub struct ApiResource(pub(super) Arc<Fields>);

#[derive(Clone, Debug)]
pub(super) struct Fields {
    pub(super) api_version: String,
    /// As the aggregated form lists it.
    pub(super) entry: Resource,
    names: NameRule,
}

/// What the objects of a resource may be called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NameRule {
    /// As most objects: an RFC 1123 subdomain.
    #[default]
    DnsSubdomain,
    /// As Namespaces and Workspaces: an RFC 1123 label.
    DnsLabel,
    /// As roles and bindings: anything that can be a segment of a URL's path.
    PathSegment,
}

impl ApiResource {
    /// A namespaced resource that serves `get`, `list`, `watch`, `create`, `update`, `patch`,
    /// `delete` and `deletecollection`.
    pub fn new(api_version: &str, kind: &str, plural: &str) -> Self {
        let verbs =
            ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];
        let entry = Resource {
            resource: plural.into(),
            response_kind: Some(Kind::new("", kind)),
            scope: wire::scope(true),
            singular_resource: kind.to_lowercase().into(),
            verbs: Words::new(verbs),
            ..Resource::default()
        };
        Self::from_entry(api_version, entry)
    }

    pub(super) fn from_entry(api_version: &str, entry: Resource) -> Self {
        let (api_version, entry) = (api_version.into(), entry.normalized());
        Self(Arc::new(Fields { api_version, entry, names: NameRule::default() }))
    }

    /// Workspaces.
    pub fn workspaces(api: TenancyApi) -> Self {
        let workspaces = Self::new(&api.api_version(), "Workspace", TenancyApi::RESOURCE);
        workspaces
            .cluster_scoped()
            .with_short_names(["ws"])
            .with_names(NameRule::DnsLabel)
            .with_status()
    }

    /// LogicalClusters. Clients only read them, because they say who owns a cluster.
    pub fn logical_clusters() -> Self {
        let clusters = Self::new("core.kcp.io/v1alpha1", "LogicalCluster", "logicalclusters");
        clusters.cluster_scoped().with_verbs(["get", "list", "watch"])
    }

    /// ClusterRoles, ClusterRoleBindings, Roles and RoleBindings, in that order.
    pub fn rbac() -> [Self; 4] {
        let new = |kind, plural| {
            Self::new("rbac.authorization.k8s.io/v1", kind, plural)
                .with_names(NameRule::PathSegment)
        };
        [
            new("ClusterRole", "clusterroles").cluster_scoped(),
            new("ClusterRoleBinding", "clusterrolebindings").cluster_scoped(),
            new("Role", "roles"),
            new("RoleBinding", "rolebindings"),
        ]
    }

    fn edit(mut self, edit: impl FnOnce(&mut Fields)) -> Self {
        edit(Arc::make_mut(&mut self.0));
        self
    }

    /// Says that its objects are in no namespace.
    #[must_use]
    pub fn cluster_scoped(self) -> Self {
        self.edit(|it| it.entry.scope = wire::scope(false))
    }

    /// Replaces the verbs that it serves.
    #[must_use]
    pub fn with_verbs(self, verbs: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.edit(|it| it.entry.verbs = Words::new(verbs))
    }

    /// Sets what kubectl also takes for it, such as `deploy`.
    #[must_use]
    pub fn with_short_names(self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.edit(|it| it.entry.short_names = Words::new(names))
    }

    /// Sets the groups of resources that it is listed with, such as `all`.
    #[must_use]
    pub fn with_categories(self, categories: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.edit(|it| it.entry.categories = Words::new(categories))
    }

    /// Sets what its objects may be called.
    #[must_use]
    pub fn with_names(self, rule: NameRule) -> Self {
        self.edit(|it| it.names = rule)
    }

    /// Adds a subresource.
    #[must_use]
    pub fn with_subresource(self, Subresource(mut entry): Subresource) -> Self {
        entry.response_kind.get_or_insert_with(|| Kind::new("", self.kind()));
        self.edit(|it| it.entry.subresources.push(entry))
    }

    /// Adds the `status` subresource, through which alone a status is then written.
    #[must_use]
    pub fn with_status(self) -> Self {
        self.with_subresource(Subresource::new("status"))
    }

    /// `group/version`, or the version alone in the core group.
    pub fn api_version(&self) -> &str {
        &self.0.api_version
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        split(self.api_version()).0
    }

    /// The version.
    pub fn version(&self) -> &str {
        split(self.api_version()).1
    }

    /// The `kind` of its objects.
    pub fn kind(&self) -> &str {
        self.0.entry.response_kind.as_ref().map_or("", |it| &it.kind)
    }

    /// Its name in URLs and in RBAC's rules.
    pub fn plural(&self) -> &str {
        &self.0.entry.resource
    }

    /// Whether its objects are in namespaces.
    pub fn is_namespaced(&self) -> bool {
        self.0.entry.is_namespaced()
    }

    /// Whether it serves `verb`.
    pub fn serves(&self, verb: &Verb) -> bool {
        has(&self.0.entry.verbs, verb)
    }

    /// Whether it has the `status` subresource.
    pub fn has_status(&self) -> bool {
        self.subresource("status").is_some()
    }

    /// Whether the subresource `name` serves `verb`, if there is one of that name.
    pub(crate) fn subresource_serves(&self, name: &str, verb: &Verb) -> Option<bool> {
        self.subresource(name).map(|it| has(&it.verbs, verb))
    }

    fn subresource(&self, name: &str) -> Option<&Sub> {
        self.0.entry.subresources.iter().find(|it| *it.subresource == *name)
    }

    pub(crate) fn names(&self) -> NameRule {
        self.0.names
    }
}

fn has(verbs: &Words, verb: &Verb) -> bool {
    verbs.iter().any(|own| own == verb.as_str())
}

/// An `apiVersion`'s group and version.
pub(super) fn split(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

impl PartialEq for ApiResource {
    fn eq(&self, other: &Self) -> bool {
        (self.plural(), self.api_version()) == (other.plural(), other.api_version())
    }
}

impl Eq for ApiResource {}

impl Hash for ApiResource {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.plural(), self.api_version()).hash(state);
    }
}

impl fmt::Display for ApiResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(self.plural()),
            group => write!(f, "{}.{group}", self.plural()),
        }
    }
}

/// A path below each object of an [`ApiResource`], such as `scale`.
#[derive(Clone, Debug)]
pub struct Subresource(Sub);

impl Subresource {
    /// A subresource of the resource's own kind that serves `get`, `update` and `patch`.
    pub fn new(name: &str) -> Self {
        let verbs = Words::new(["get", "patch", "update"]);
        Self(Sub { subresource: name.into(), response_kind: None, verbs })
    }

    /// Sets the kind that it takes and gives.
    #[must_use]
    pub fn with_kind(self, api_version: &str, kind: &str) -> Self {
        Self(Sub { response_kind: Some(Kind::new(api_version, kind)), ..self.0 })
    }

    /// Replaces the verbs that it serves.
    #[must_use]
    pub fn with_verbs(self, verbs: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self(Sub { verbs: Words::new(verbs), ..self.0 })
    }
}
