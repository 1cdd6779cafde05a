use http::request::Parts;
use k8s_openapi::api::authentication::v1::{TokenReviewStatus, UserInfo};
use kcp_core::auth::{TryAgain, User, is_privileged_group};
use kcp_core::{BoxError, ClusterName, RequestedCluster, change::Subscription};
use kcp_handlers::{Authenticator, RequestContext, bearer_token};
use serde_json::json;
use tokio::time::Instant;

use super::{Reviews, answers::Key, servers::Verdict};
use crate::Style;

/// What older versions of kcp call [`User::ORIGIN_KEY`].
const OLD_ORIGIN_KEY: &str = "authentication.kubernetes.io/cluster-name";

impl Verdict for TokenReviewStatus {
    const API_VERSION: &str = "authentication.k8s.io/v1";
    const KIND: &str = "TokenReview";

    fn is_yes(&self) -> bool {
        self.authenticated == Some(true)
    }
}

impl Authenticator for Reviews {
    async fn authenticate(&self, request: &Parts) -> Result<Option<User>, BoxError> {
        let Some(token) = bearer_token(&request.headers) else { return Ok(None) };
        if let Some((user, _)) = self.remembered(token, request) {
            return Ok(Some(user));
        }
        let (tokens, root) = (&self.shared.tokens, ClusterName::root());
        let workspace = self.workspace(request);
        let local = workspace.as_ref().ok().and_then(Option::as_ref);
        let known_to_root = tokens.last(&key(token, &root));
        let known = known_to_root.clone().or_else(|| tokens.last(&key(token, local?)));

        let at_root = async { Ok(self.review(token, &root, known.as_ref()).await?.ok_or(())) };
        let root_failure = match tokens.get(key(token, &root), at_root).await {
            Ok(Ok(user)) => return Ok(Some(user)),
            Ok(Err(())) => None,
            Err(failure) => Some(failure),
        };
        let Some(cluster) = workspace? else {
            return root_failure.map_or(Ok(None), |failure| Err(failure.into()));
        };
        let in_workspace = async {
            let user = self.review(token, &cluster, known.as_ref()).await?;
            match (user, root_failure.clone()) {
                (None, _) => Ok(Err(())),
                (Some(user), Some(_)) if Some(&user) == known_to_root.as_ref() => Ok(Ok(user)),
                // Only root can tell its administrator from a tenant's claim to be one.
                (Some(user), Some(failure)) if user.groups().any(is_privileged_group) => {
                    Err(failure)
                }
                (Some(user), _) => Ok(Ok(confine(user, &cluster))),
            }
        };
        match (tokens.get(key(token, &cluster), in_workspace).await?, root_failure) {
            (Err(()), Some(failure)) => Err(failure.into()),
            (user, _) => Ok(user.ok()),
        }
    }

    fn authenticate_now(&self, request: &Parts) -> Option<Result<Option<User>, BoxError>> {
        match bearer_token(&request.headers) {
            Some(token) => self.remembered(token, request).map(|(user, _)| Ok(Some(user))),
            None => Some(Ok(None)),
        }
    }

    fn subscribe(&self, request: &Parts, subscription: &mut Subscription) {
        if let Some(token) = bearer_token(&request.headers) {
            let expiry = self.remembered(token, request).map(|(_, expiry)| expiry);
            let expiry = expiry.unwrap_or_else(|| self.shared.tokens.next_expiry());
            self.shared.alarms.set(expiry, subscription);
        }
    }
}

impl Reviews {
    fn remembered(&self, token: &str, request: &Parts) -> Option<(User, Instant)> {
        let fresh = |cluster| self.shared.tokens.fresh(&key(token, &cluster));
        fresh(ClusterName::root()).or_else(|| fresh(self.workspace(request).ok()??))
    }

    /// The cluster to ask after root.
    fn workspace(&self, request: &Parts) -> Result<Option<ClusterName>, TryAgain> {
        let named = RequestContext::of(&request.extensions).and_then(|it| it.requested_cluster());
        match (&self.cluster_of, named, self.client.style()) {
            (Some(cluster_of), Some(RequestedCluster::Path(path)), Style::Kcp) => {
                Ok(cluster_of(path)?.filter(|cluster| cluster != "root"))
            }
            _ => Ok(None),
        }
    }

    /// `known` is whose the token was before.
    async fn review(
        &self,
        token: &str,
        cluster: &ClusterName,
        known: Option<&User>,
    ) -> Result<Option<User>, TryAgain> {
        let (shard, spec) = (self.shard(cluster)?, json!({"token": token}));
        let status: TokenReviewStatus =
            self.shared.servers.ask(&shard, cluster, known, spec).await?;
        let is_yes = status.is_yes();
        Ok(status.user.filter(|_| is_yes).and_then(|info| read_user(info, shard.style(), cluster)))
    }
}

fn key(token: &str, cluster: &ClusterName) -> Key {
    Key::of((token, cluster))
}

/// A service account belongs to a logical cluster, or it would pass for a namesake in another.
fn read_user(info: UserInfo, style: Style, asked_in: &ClusterName) -> Option<User> {
    let mut user = User::new(info.username.filter(|name| !name.is_empty())?);
    user = user.with_groups(info.groups.unwrap_or_default());
    if let Some(uid) = info.uid.filter(|uid| !uid.is_empty()) {
        user = user.with_uid(uid);
    }
    for (key, values) in info.extra.unwrap_or_default() {
        let key = if key == OLD_ORIGIN_KEY { User::ORIGIN_KEY } else { &key };
        user = values.into_iter().fold(user, |user, value| user.with_extra(key, value));
    }
    let lacks_origin = user.name().starts_with("system:serviceaccount:") && user.origin().is_none();
    Some(if style == Style::Kcp && lacks_origin {
        user.with_origin(asked_in.clone())
    } else {
        user
    })
}

/// A tenant chose this user's name and groups. If it claims another origin, it can act nowhere.
fn confine(user: User, cluster: &ClusterName) -> User {
    let user = user.retain_groups(|group| !is_privileged_group(group));
    user.with_extra(User::ORIGIN_KEY, cluster.as_str())
}
