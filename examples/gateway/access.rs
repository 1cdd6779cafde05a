//! Turns the stack's questions into reviews.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use http::request::Parts;
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, TryAgain, User};
use kcp_core::workspace::TenancyApi;
use kcp_core::{BoxError, ClusterName, Verb, change::Subscription};
use kcp_handlers::Authenticator;
use kcp_kube::Reviews;

use crate::tree::{Origin, Tree};

static ROOT: ClusterName = ClusterName::root();

/// How long after a review has failed its server counts as away, though its watches have not noticed.
const DOUBT: Duration = Duration::from_secs(2);

pub struct Access {
    pub reviews: Reviews,
    pub tree: Tree,
    /// Whether some target is not told who calls, and so cannot be left to decide.
    pub hides_callers: bool,
    pub last_failure: Mutex<Option<Instant>>,
}

/// How a decision is reached.
enum Plan<'a> {
    Known(Decision),
    Ask { question: Attributes<'a>, yes: Decision, no: Decision },
}

impl Authenticator for Access {
    async fn authenticate(&self, request: &Parts) -> Result<Option<User>, BoxError> {
        match self.noted(self.reviews.authenticate(request).await)? {
            Some(user) => Ok(self.placed(user)),
            None => self.refuse(None),
        }
    }

    fn authenticate_now(&self, request: &Parts) -> Option<Result<Option<User>, BoxError>> {
        Some(self.reviews.authenticate_now(request)?.map(|user| self.placed(user?)))
    }

    fn subscribe(&self, request: &Parts, subscription: &mut Subscription) {
        Authenticator::subscribe(&self.reviews, request, subscription);
    }
}

impl Authorizer for Access {
    async fn authorize(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        let (question, yes, no) = match self.plan(request) {
            Plan::Known(decision) => return Ok(decision),
            Plan::Ask { question, yes, no } => (question, yes, no),
        };
        match self.noted(self.reviews.authorize(&question).await)? {
            Decision::Allow => Ok(yes),
            _ if no == Decision::NoOpinion => self.refuse(no),
            _ => Ok(no),
        }
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        match self.plan(request) {
            Plan::Known(decision) => Some(Ok(decision)),
            Plan::Ask { question, yes, .. } => {
                matches!(self.reviews.authorize_now(&question), Some(Ok(Decision::Allow)))
                    .then_some(Ok(yes))
            }
        }
    }

    fn subscribe(&self, request: &Attributes<'_>, subscription: &mut Subscription) {
        if let Plan::Ask { question, .. } = self.plan(request) {
            Authorizer::subscribe(&self.reviews, &question, subscription);
        }
    }
}

impl Access {
    fn last_failure(&self) -> MutexGuard<'_, Option<Instant>> {
        self.last_failure.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn noted<T>(&self, answer: Result<T, BoxError>) -> Result<T, BoxError> {
        answer.inspect_err(|_| *self.last_failure() = Some(Instant::now()))
    }

    /// A workspace on a server that is away gives 503, so every other refusal must too.
    fn refuse<T>(&self, no: T) -> Result<T, BoxError> {
        let has_failed = self.last_failure().is_some_and(|at| at.elapsed() < DOUBT);
        if has_failed || self.tree.is_in_doubt() {
            return Err(TryAgain::new("a server is away").hiding_refusal().into());
        }
        Ok(no)
    }

    /// On a plain cluster, a service account belongs to its namespace's cluster.
    fn placed(&self, user: User) -> Option<User> {
        match user.name().strip_prefix("system:serviceaccount:") {
            Some(account) if *self.tree.origin() == Origin::Plain => {
                let origin = account.split(':').next()?.parse().ok()?;
                Some(user.with_origin(origin))
            }
            _ => Some(user),
        }
    }

    fn plan<'a>(&self, request: &Attributes<'a>) -> Plan<'a> {
        use Decision::{Allow, Delegate, NoOpinion};
        let is_plain = *self.tree.origin() == Origin::Plain;
        let ask = |cluster: &'a ClusterName, question: Attributes<'a>, yes, no| {
            let question = match is_plain {
                true => question.with_scope(Scope::Cluster(&ROOT)).with_namespace(cluster.as_str()),
                false => question.with_scope(Scope::Cluster(cluster)),
            };
            Plan::Ask { question, yes, no }
        };
        let about = |verb, group, resource| {
            Attributes::new(request.user(), request.scope(), verb, group, resource)
        };
        let tenancy = TenancyApi::default().group();
        let is_virtual =
            request.non_resource_path().is_some_and(|path| path.starts_with("/services/"));
        match request.scope() {
            Scope::Cluster(cluster) if !is_plain && cluster == "root" && is_virtual => {
                Plan::Known(Delegate)
            }
            Scope::Cluster(cluster) if !is_plain => ask(cluster, *request, Allow, NoOpinion),
            Scope::Cluster(cluster) => {
                let is_served = self.tree.serves(cluster);
                let is_workspace =
                    (request.api_group(), request.resource()) == (tenancy, TenancyApi::RESOURCE);
                // A namespace's roles speak only of its Workspaces, and of who may enter.
                let enter = about(&Verb::Get, "", "namespaces").with_name(cluster.as_str());
                match (is_workspace && (is_served || request.is_mount_check()), is_served) {
                    (true, _) => ask(cluster, *request, Allow, NoOpinion),
                    (false, true) if cluster == "root" => Plan::Known(Allow),
                    (false, true) => ask(cluster, enter, Allow, NoOpinion),
                    (false, false) => ask(cluster, enter, Delegate, NoOpinion),
                }
            }
            Scope::Mount(mount) if self.hides_callers => {
                let any =
                    about(request.verb(), tenancy, TenancyApi::RESOURCE).with_subresource("proxy");
                match is_plain || mount.parent() == "root" {
                    true => ask(mount.parent(), any.with_name(mount.name()), Allow, Delegate),
                    // A tenant writes its own rules and names its own mounts, so neither counts.
                    false => ask(&ROOT, any, Allow, Delegate),
                }
            }
            Scope::Mount(_) => Plan::Known(Delegate),
            // No one shard could answer for every cluster.
            _ => Plan::Known(NoOpinion),
        }
    }
}
