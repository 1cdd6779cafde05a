//! What each user may do.

use kcp_core::auth::{Attributes, Authorizer, Decision, Or, Scope, User};
use kcp_core::{BoxError, ClusterName, ObjectKey, Verb, resolve::WorkspaceRef};
use kcp_registry::GlobalReaders;

use crate::kinds::{ACCESS_REVIEW, Kind, TOKEN_REVIEW, WORKSPACE};
use crate::{store::Store, users::ADMINS};

/// The server's one authorizer: its own rules, and then the registry's.
pub type Access = Or<Rules, GlobalReaders>;

pub fn authorizer(store: Store) -> Access {
    Rules(store).or(GlobalReaders::in_cluster(ClusterName::root()))
}

/// Admins may do everything. Anyone else may have a home, and do everything in and below it.
#[derive(Clone)]
pub struct Rules(Store);

impl Rules {
    fn allow(&self, request: &Attributes<'_>) -> bool {
        let is = |kind: &Kind| {
            request.resource() == kind.resource && request.api_group() == kind.group()
        };
        if request.user().is_in(ADMINS) {
            return true;
        }
        // These tell about other users.
        if is(&TOKEN_REVIEW) || is(&ACCESS_REVIEW) {
            return false;
        }
        match request.scope() {
            Scope::Cluster(cluster)
                if cluster == "root" && request.user().is_in(User::AUTHENTICATED) =>
            {
                // kubectl runs discovery before it asks for `~` or for the registry's Clusters.
                let discovers =
                    request.non_resource_path().is_some() && *request.verb() == Verb::Get;
                let goes_home = is(&WORKSPACE)
                    && request.name() == Some("~")
                    && matches!(request.verb(), Verb::Get | Verb::Create);
                discovers || goes_home
            }
            Scope::Cluster(cluster) => {
                // An owner may look at the Workspace of their home, in a bucket that is not theirs.
                let name =
                    request.name().filter(|_| is(&WORKSPACE) && *request.verb() == Verb::Get);
                let child = name.and_then(|name| self.0.read().child(cluster, name));
                [cluster].into_iter().chain(&child).any(|it| self.owns(request.user(), it))
            }
            Scope::Mount(mount) => self.owns(request.user(), mount.parent()),
            _ => false,
        }
    }

    /// Anyone can mount an allowed target in their home, which must not lend them a credential of
    /// the server's. So the target decides, and one that is not told who calls is closed to them.
    fn decide(&self, request: &Attributes<'_>) -> Decision {
        match (self.allow(request), request.scope()) {
            (true, Scope::Mount(mount))
                if !request.user().is_in(ADMINS) && !self.redirects(mount) =>
            {
                Decision::Delegate
            }
            (allowed, _) => Decision::allow_if(allowed),
        }
    }

    fn redirects(&self, mount: &WorkspaceRef) -> bool {
        let key = ObjectKey::new(mount.parent().clone(), None, mount.name());
        let state = self.0.read();
        state
            .find(&WORKSPACE, &key)
            .is_some_and(|it| it.value["spec"]["mount"]["type"] == "Redirect")
    }

    fn owns(&self, user: &User, cluster: &ClusterName) -> bool {
        self.0.read().tenant(cluster).is_some_and(|it| it.owner.as_deref() == Some(user.name()))
    }
}

impl Authorizer for Rules {
    async fn authorize(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        Ok(self.decide(request))
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        Some(Ok(self.decide(request)))
    }
}
