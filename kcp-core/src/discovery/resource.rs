use std::hash::{Hash, Hasher};
use std::{fmt, sync::Arc};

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
    pub(super) kind: String,
    pub(super) plural: String,
    pub(super) singular: String,
    pub(super) is_namespaced: bool,
    pub(super) verbs: Words,
    pub(super) short_names: Words,
    pub(super) categories: Words,
    pub(super) subresources: Vec<Subresource>,
    pub(super) names: NameRule,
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
        Self(Arc::new(Fields {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: plural.into(),
            singular: kind.to_lowercase(),
            is_namespaced: true,
            verbs: Words::new(verbs),
            short_names: Words::default(),
            categories: Words::default(),
            subresources: Vec::new(),
            names: NameRule::default(),
        }))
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
        self.edit(|it| it.is_namespaced = false)
    }

    /// Replaces the verbs that it serves.
    #[must_use]
    pub fn with_verbs(self, verbs: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.edit(|it| it.verbs = Words::new(verbs))
    }

    /// Sets what kubectl also takes for it, such as `deploy`.
    #[must_use]
    pub fn with_short_names(self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.edit(|it| it.short_names = Words::new(names))
    }

    /// Sets the groups of resources that it is listed with, such as `all`.
    #[must_use]
    pub fn with_categories(self, categories: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.edit(|it| it.categories = Words::new(categories))
    }

    /// Sets what its objects may be called.
    #[must_use]
    pub fn with_names(self, rule: NameRule) -> Self {
        self.edit(|it| it.names = rule)
    }

    /// Adds a subresource.
    #[must_use]
    pub fn with_subresource(self, subresource: Subresource) -> Self {
        self.edit(|it| it.subresources.push(subresource))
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
        &self.0.kind
    }

    /// Its name in URLs and in RBAC's rules.
    pub fn plural(&self) -> &str {
        &self.0.plural
    }

    /// Whether its objects are in namespaces.
    pub fn is_namespaced(&self) -> bool {
        self.0.is_namespaced
    }

    /// Whether it serves `verb`.
    pub fn serves(&self, verb: &Verb) -> bool {
        self.0.verbs.iter().any(|own| own == verb.as_str())
    }

    /// Whether it has the `status` subresource.
    pub fn has_status(&self) -> bool {
        self.subresource("status").is_some()
    }

    pub(crate) fn subresource(&self, name: &str) -> Option<&Subresource> {
        self.0.subresources.iter().find(|it| it.name == name)
    }

    pub(crate) fn names(&self) -> NameRule {
        self.0.names
    }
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
pub struct Subresource {
    pub(super) name: String,
    /// Its `apiVersion` and `kind`, unless they are the resource's.
    pub(super) kind: Option<(String, String)>,
    pub(super) verbs: Words,
}

impl Subresource {
    /// A subresource of the resource's own kind that serves `get`, `update` and `patch`.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), kind: None, verbs: Words::new(["get", "patch", "update"]) }
    }

    /// Sets the kind that it takes and gives.
    #[must_use]
    pub fn with_kind(self, api_version: &str, kind: &str) -> Self {
        Self { kind: Some((api_version.into(), kind.into())), ..self }
    }

    /// Replaces the verbs that it serves.
    #[must_use]
    pub fn with_verbs(self, verbs: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self { verbs: Words::new(verbs), ..self }
    }

    pub(crate) fn serves(&self, verb: &Verb) -> bool {
        self.verbs.iter().any(|own| own == verb.as_str())
    }
}
