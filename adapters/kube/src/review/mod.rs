mod access;
mod alarms;
mod answers;
mod servers;
mod token;

use std::{fmt, sync::Arc, time::Duration};

use kcp_core::auth::{Decision, TryAgain, User};
use kcp_core::{ClusterName, WorkspacePath};

use crate::Client;
use alarms::Alarms;
use answers::Answers;
pub use answers::Counts;
use servers::Servers;

/// How long a token that was good keeps its place ahead of those that were never seen.
const KNOWN_FOR: Duration = Duration::from_secs(60 * 60);

type Lookup<K, V> = Arc<dyn Fn(&K) -> Result<Option<V>, TryAgain> + Send + Sync>;

/// An authenticator and an authorizer that ask an API server, by TokenReview and
/// SubjectAccessReview. A clone shares its answers.
///
/// ```no_run
/// use std::time::Duration;
/// use kcp_core::resolve::Resolver;
/// use kcp_handlers::StackLayer;
/// use kcp_kube::{Client, Reviews};
///
/// # fn run(client: Client) {
/// let reviews = Reviews::new(client, Duration::from_secs(10));
/// let stack = StackLayer::new(reviews.clone(), Resolver::path_is_name(), reviews);
/// # }
/// ```
///
/// | Question | Answer |
/// |---|---|
/// | A bearer token | Its user, by a review in `root` |
/// | A request in a cluster | What a review in that cluster says, with the request's selectors |
/// | A request to a mount | [`Delegate`](kcp_core::auth::Decision::Delegate) |
/// | A wildcard request | No opinion, since no one shard can answer for every cluster |
///
/// - A yes is remembered for the lifetime, and a no for a second at most. An open stream, silent or
///   not, is asked again within a second of that, so **it outlives its token or its right by at most
///   the lifetime, one second and the time of the reviews**.
/// - A review that fails or takes ten seconds is a [`TryAgain`]. So is a no from a server that is not
///   ready, since a kube-apiserver that has yet to read its roles refuses everyone.
/// - Tokens that were never seen wait apart from those that were good in the last hour, and each
///   user's reviews apart from other users'.
#[derive(Clone)]
pub struct Reviews {
    client: Client,
    shard_of: Option<Lookup<ClusterName, Client>>,
    cluster_of: Option<Lookup<WorkspacePath, ClusterName>>,
    shared: Arc<Shared>,
}

struct Shared {
    tokens: Answers<User, ()>,
    /// A no is a `Deny` or a `NoOpinion`.
    access: Answers<(), Decision>,
    servers: Servers,
    alarms: Arc<Alarms>,
}

impl Reviews {
    /// Asks `client`'s server, and remembers each yes for `lifetime`, which is cut to an hour. Call it
    /// within a tokio runtime.
    pub fn new(client: Client, lifetime: Duration) -> Self {
        let lifetime = lifetime.min(KNOWN_FOR);
        let shared = Shared {
            tokens: Answers::new(lifetime, KNOWN_FOR),
            access: Answers::new(lifetime, lifetime),
            servers: Servers::new(),
            alarms: Alarms::start(),
        };
        Self { client, shard_of: None, cluster_of: None, shared: shared.into() }
    }

    /// Sends each review to the shard that holds its cluster, or for `None` to the first server.
    ///
    /// While a shard is away, give [`TryAgain`] for every cluster that you do not know. Otherwise
    /// that shard's workspaces could be told from those that do not exist.
    #[must_use]
    pub fn with_shards(
        self,
        shard_of: impl Fn(&ClusterName) -> Result<Option<Client>, TryAgain> + Send + Sync + 'static,
    ) -> Self {
        Self { shard_of: Some(Arc::new(shard_of)), ..self }
    }

    /// Reviews a token that root does not know in the workspace that the request names, as that
    /// workspace's own identity provider needs. Its user gets that cluster as its
    /// [origin](User::origin), and loses any privileged group.
    ///
    /// While root cannot be asked, the workspace is asked instead, so that its shard goes on.
    #[must_use]
    pub fn with_workspace_tokens(
        self,
        cluster_of: impl Fn(&WorkspacePath) -> Result<Option<ClusterName>, TryAgain>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self { cluster_of: Some(Arc::new(cluster_of)), ..self }
    }

    /// How the TokenReviews so far have ended.
    pub fn token_counts(&self) -> Counts {
        self.shared.tokens.counts()
    }

    /// How the SubjectAccessReviews so far have ended.
    pub fn access_counts(&self) -> Counts {
        self.shared.access.counts()
    }

    fn shard(&self, cluster: &ClusterName) -> Result<Client, TryAgain> {
        let shard = self.shard_of.as_ref().map_or(Ok(None), |shard_of| shard_of(cluster))?;
        Ok(shard.unwrap_or_else(|| self.client.clone()))
    }
}

impl fmt::Debug for Reviews {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reviews").field("client", &self.client).finish_non_exhaustive()
    }
}
