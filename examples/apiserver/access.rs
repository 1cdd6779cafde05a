//! Who the users are, and what each may do.

use http::request::Parts;
use kcp_core::auth::{Attributes, Authorizer, Decision, Or, Scope, User};
use kcp_core::{BoxError, ClusterName, Verb};
use kcp_examples::tls::random_token;
use kcp_handlers::{Authenticator, bearer_token};
use kcp_registry::GlobalReaders;
use subtle::ConstantTimeEq;

use crate::kinds::{ACCESS_REVIEW, Kind, TOKEN_REVIEW, WORKSPACE};
use crate::store::Store;

const ADMINS: &str = "system:masters";

/// `admin`, `alice` and `bob`, with tokens that last as long as the process.
pub struct Users(Vec<(User, String)>);

impl Users {
    pub fn generate() -> anyhow::Result<Self> {
        let users =
            [User::new("admin").with_groups([ADMINS]), User::new("alice"), User::new("bob")];
        let with_token =
            |user: User| Ok((user.with_groups([User::AUTHENTICATED]), random_token()?));
        users.into_iter().map(with_token).collect::<anyhow::Result<_>>().map(Self)
    }

    /// Each name and its token.
    pub fn tokens(&self) -> Vec<(&str, String)> {
        self.0.iter().map(|(user, token)| (user.name(), token.clone())).collect()
    }

    pub fn find(&self, token: &str) -> Option<&User> {
        let found = self.0.iter().find(|(_, own)| own.as_bytes().ct_eq(token.as_bytes()).into());
        found.map(|(user, _)| user)
    }
}

impl Authenticator for Users {
    async fn authenticate(&self, request: &Parts) -> Result<Option<User>, BoxError> {
        self.authenticate_now(request).unwrap_or(Ok(None))
    }

    fn authenticate_now(&self, request: &Parts) -> Option<Result<Option<User>, BoxError>> {
        Some(Ok(bearer_token(&request.headers).and_then(|token| self.find(token)).cloned()))
    }
}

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

    fn owns(&self, user: &User, cluster: &ClusterName) -> bool {
        self.0.read().tenant(cluster).is_some_and(|it| it.owner.as_deref() == Some(user.name()))
    }
}

impl Authorizer for Rules {
    async fn authorize(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        Ok(Decision::allow_if(self.allow(request)))
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        Some(Ok(Decision::allow_if(self.allow(request))))
    }
}
