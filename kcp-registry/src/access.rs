use kcp_core::auth::{Attributes, Authorizer, Decision, User};
use kcp_core::{BoxError, ClusterName};

use crate::{Cluster, GlobalNamespace};

/// What everyone may do. The generated Role grants the same.
pub(crate) const READ_VERBS: &[&str] = &["get", "list", "watch"];

/// Lets `system:authenticated` get, list and watch the Clusters of the global namespace.
///
/// On all else it has no opinion, so put it [before or after](Authorizer::or) the host's own. That
/// includes a list across namespaces, which the host then allows whole or refuses whole, and
/// subresources, discovery, the wildcard, mounts, and users whose origin is another logical cluster.
///
/// ```
/// use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, User};
/// use kcp_core::{ClusterName, Verb};
/// use kcp_registry::{Cluster, GlobalReaders};
///
/// let admins = |request: &Attributes<'_>| Decision::allow_if(request.user().is_in("system:masters"));
/// let authorizer = GlobalReaders::in_cluster(ClusterName::root()).or(admins);
///
/// let (alice, root) = (User::new("alice").with_groups([User::AUTHENTICATED]), ClusterName::root());
/// let list = Attributes::new(&alice, Scope::Cluster(&root), &Verb::List, Cluster::GROUP, "clusters");
/// let decide = |request| futures_executor::block_on(authorizer.authorize(&request));
/// assert_eq!(decide(list.with_namespace("kube-multicluster-public"))?, Decision::Allow);
/// assert_eq!(decide(list)?, Decision::NoOpinion);
/// # Ok::<(), kcp_core::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct GlobalReaders {
    /// With none, every logical cluster.
    cluster: Option<ClusterName>,
    global: GlobalNamespace,
    foreign_users: bool,
}

impl GlobalReaders {
    /// Opens the global namespace of one logical cluster.
    pub fn in_cluster(cluster: ClusterName) -> Self {
        Self { cluster: Some(cluster), ..Self::in_every_cluster() }
    }

    /// Opens the global namespace of every logical cluster. Any user can then also tell which
    /// workspaces exist, unless an earlier authorizer denies them entry.
    pub fn in_every_cluster() -> Self {
        Self { cluster: None, global: GlobalNamespace::default(), foreign_users: false }
    }

    /// Sets the namespace that is opened.
    #[must_use]
    pub fn with_global_namespace(self, global: GlobalNamespace) -> Self {
        Self { global, ..self }
    }

    /// Also lets in users whose [origin](User::origin) is another logical cluster, such as tenants'
    /// service accounts. The host's authorization layer must let them through as well.
    #[must_use]
    pub fn allow_foreign_users(self) -> Self {
        Self { foreign_users: true, ..self }
    }

    fn decide(&self, request: &Attributes<'_>) -> Decision {
        let user = request.user();
        let is_open = |cluster| self.cluster.as_ref().is_none_or(|open| open == cluster);
        Decision::allow_if(
            request.resource() == Cluster::RESOURCE
                && request.api_group() == Cluster::GROUP
                && request.subresource().is_none()
                // With an identity it is some export's resource of the same name.
                && request.identity().is_none()
                && request.namespace() == Some(self.global.as_str())
                && READ_VERBS.contains(&request.verb().as_str())
                && request.cluster().is_some_and(is_open)
                && (self.foreign_users || !request.is_foreign())
                && user.is_in(User::AUTHENTICATED)
                && !user.is_anonymous(),
        )
    }
}

impl Authorizer for GlobalReaders {
    async fn authorize(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        Ok(self.decide(request))
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        Some(Ok(self.decide(request)))
    }
}
