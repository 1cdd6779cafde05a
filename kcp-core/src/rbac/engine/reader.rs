use std::{fmt, sync::Arc};

use arc_swap::ArcSwapOption;

use super::explanation::{Explanation, Permission};
use super::policy::Snapshot;
use crate::auth::{Attributes, Authorizer, Decision, Scope, TryAgain, User};
use crate::change::{Announcer, Subscription, Topic};
use crate::rbac::PolicyRule;
use crate::{BoxError, ClusterName, Verb};

/// The [`Authorizer`] that an [`RbacWriter`](super::RbacWriter) feeds. A clone is cheap and sees the same.
///
/// Each answer comes from one state of all policies, and none waits for the writer. If the writer is
/// dropped, its last state stays. Until that has synced, every method says [`TryAgain`].
#[derive(Clone)]
pub struct Rbac(pub(super) Arc<Shared>);

#[derive(Default)]
pub(super) struct Shared {
    /// `None` until the writer has synced.
    pub(super) snapshot: ArcSwapOption<Snapshot>,
    pub(super) announcer: Announcer,
}

/// What a user may do in one namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rules {
    /// The rules of every role that it holds there. Empty if it may not enter the workspace.
    pub rules: Vec<PolicyRule>,
    /// Whether [aggregation reached its limit](super::Step::AggregationLimit).
    pub is_incomplete: bool,
}

impl Rbac {
    /// The answer to a question, with the binding and the rule that allow it or the step that refuses.
    pub fn explain(&self, question: &Attributes<'_>) -> Result<Explanation, TryAgain> {
        self.read(|snapshot| snapshot.explain(question))
    }

    /// Every subject of every binding that allows what `question` asks, whoever its user is.
    ///
    /// The subjects must also be able to enter, which a user may owe to another of its groups.
    pub fn who_can(&self, question: &Attributes<'_>) -> Result<Vec<Permission>, TryAgain> {
        self.read(|snapshot| snapshot.who_can(question))
    }

    /// The rules that `user` holds in a namespace of `cluster` or, with none, in all of it.
    pub fn rules(
        &self,
        user: &User,
        cluster: &ClusterName,
        namespace: Option<&str>,
    ) -> Result<Rules, TryAgain> {
        self.read(|snapshot| {
            let (rules, is_complete) = snapshot.rules(&presence(user, cluster, namespace));
            Rules { rules: rules.into_iter().cloned().collect(), is_incomplete: !is_complete }
        })
    }

    #[inline]
    pub(super) fn read<R>(&self, read: impl FnOnce(&Snapshot) -> R) -> Result<R, TryAgain> {
        let snapshot = self.0.snapshot.load();
        snapshot.as_deref().map(read).ok_or_else(|| TryAgain::new("RBAC has not synced yet"))
    }

    #[inline]
    fn decide(&self, question: &Attributes<'_>) -> Result<Decision, BoxError> {
        Ok(self.read(|snapshot| snapshot.judge(question).decision())?)
    }
}

/// A question of which only the user and the place matter.
pub(super) fn presence<'a>(
    user: &'a User,
    cluster: &'a ClusterName,
    namespace: Option<&'a str>,
) -> Attributes<'a> {
    let question = Attributes::new(user, Scope::Cluster(cluster), &Verb::Get, "", "");
    namespace.map_or(question, |namespace| question.with_namespace(namespace))
}

impl Authorizer for Rbac {
    async fn authorize(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        self.decide(request)
    }

    #[inline]
    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        Some(self.decide(request))
    }

    fn subscribe(&self, request: &Attributes<'_>, subscription: &mut Subscription) {
        // A server-wide change wakes the followers of every topic.
        let cluster = match request.scope() {
            Scope::Cluster(cluster) => cluster,
            Scope::Mount(mount) => mount.parent(),
            Scope::Wildcard => &crate::rbac::SERVER_WIDE,
        };
        subscription.follow(&self.0.announcer, Topic::cluster(cluster));
    }
}

impl fmt::Debug for Rbac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clusters = self.read(|snapshot| snapshot.clusters.size());
        f.debug_struct("Rbac").field("clusters", &clusters).finish_non_exhaustive()
    }
}
