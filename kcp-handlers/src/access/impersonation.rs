//! What becomes of a request that asks to act as another user.

use std::collections::BTreeSet;

use futures_util::future::BoxFuture;
use http::{StatusCode, request::Parts};
use kcp_core::auth::{Attributes, Authorizer, Denied, Scope, User, is_privileged_group};
use kcp_core::resolve::{Lookup, Route, Unroutable};
use kcp_core::{Quoted, Verb, change::Subscription};

use super::denial::{cannot, unroutable};
use super::judge::stand_in;
use super::{AuthorizationLayer, ResolveLayer};
use crate::identity_headers::IMPERSONATE;
use crate::{Refusal, RequestContext};

/// The user to act as, and the one that the headers ask for.
pub(super) async fn settle(
    request: &Parts,
    caller: User,
    grantor: Option<&dyn Grantor>,
    subscription: Option<&mut Subscription>,
) -> Result<(User, User), Refusal> {
    let context = RequestContext::of(&request.extensions);
    let audit = context.and_then(RequestContext::audit);
    audit.inspect(|audit| audit.record().user = Some(caller.clone()));
    let refuse = |cause: String| {
        audit.inspect(|audit| audit.forbid(cause.clone()));
        let message = format!("User {} cannot impersonate: {cause}", Quoted(caller.name()));
        Refusal::new(StatusCode::FORBIDDEN, message)
    };
    let asked =
        IMPERSONATE.read_whole(&request.headers).map_err(|fault| refuse(fault.to_string()))?;
    if is_the_very_user(&caller, &asked) {
        return Ok((caller, asked));
    }
    let grantor = grantor.ok_or_else(|| {
        refuse(
            "this server does not honour the Impersonate-* headers that kubectl --as sends".into(),
        )
    })?;
    let context =
        context.ok_or_else(|| Refusal::misordered("FrontLayer", "AuthenticationLayer"))?;
    let user = grantor.grant(context, &caller, &asked, subscription).await?;
    Ok((user.with_impersonator(caller), asked))
}

/// An authenticator that honours the headers may add only what Kubernetes adds, and what confines.
fn is_the_very_user(returned: &User, asked: &User) -> bool {
    let implied = with_implied_groups(User::new(asked.name()));
    let groups = |user: &User| -> BTreeSet<_> {
        user.groups().filter(|group| !implied.is_in(group)).map(str::to_owned).collect()
    };
    let (own, wanted): (BTreeSet<_>, BTreeSet<_>) =
        (returned.extra().collect(), asked.extra().collect());
    (returned.name(), returned.uid()) == (asked.name(), asked.uid())
        && groups(returned) == groups(asked)
        && own.is_superset(&wanted)
        && own
            .difference(&wanted)
            .all(|(key, _)| [User::ORIGIN_KEY, User::SCOPES_KEY].contains(key))
}

/// As kube-apiserver completes an impersonated user.
fn with_implied_groups(mut user: User) -> User {
    if let Some((namespace, _)) = user.service_account().filter(|_| user.groups().count() == 0) {
        let own = format!("system:serviceaccounts:{namespace}");
        user = user.with_groups(["system:serviceaccounts", &own]);
    }
    let anonymous = User::anonymous();
    if user.name() == anonymous.name() {
        let missing = Vec::from_iter(anonymous.groups().filter(|group| !user.is_in(group)));
        user.with_groups(missing)
    } else if user.is_anonymous() || user.is_in(User::AUTHENTICATED) {
        user
    } else {
        user.with_groups([User::AUTHENTICATED])
    }
}

/// [`Impersonation`], without its types.
pub(super) trait Grantor: Send + Sync {
    /// `asked` as `caller` may act as it, in the workspace that the request is for.
    fn grant<'a>(
        &'a self,
        context: &'a RequestContext,
        caller: &'a User,
        asked: &'a User,
        subscription: Option<&'a mut Subscription>,
    ) -> BoxFuture<'a, Result<User, Refusal>>;
}

pub(super) struct Impersonation<L, Z>(pub(super) ResolveLayer<L>, pub(super) AuthorizationLayer<Z>);

impl<L: Lookup, Z: Authorizer> Grantor for Impersonation<L, Z> {
    fn grant<'a>(
        &'a self,
        context: &'a RequestContext,
        caller: &'a User,
        asked: &'a User,
        mut subscription: Option<&'a mut Subscription>,
    ) -> BoxFuture<'a, Result<User, Refusal>> {
        Box::pin(async move {
            let (requested, resolution) = self.0.resolve(context, subscription.as_deref_mut())?;
            let unknown = stand_in(requested);
            let (cluster, exists) = match (resolution.route(), resolution.scope()) {
                (Route::Refuse(why @ Unroutable::NotSynced), _) => {
                    return Err(unroutable(context, why));
                }
                (Route::Wildcard, _) => (None, false),
                (_, Some(Scope::Cluster(cluster))) => (Some(cluster), true),
                // A mount must look like an unknown workspace to one who is not let in.
                _ => (Some(&unknown), false),
            };
            let mut ask = async |question: Attributes<'_>| {
                if let Some(subscription) = subscription.as_deref_mut() {
                    self.1.authorizer.subscribe(&question, subscription);
                }
                match self.1.authorizer.require(&question).await {
                    Ok(()) => Ok(true),
                    Err(Denied::No(_)) => Ok(false),
                    Err(Denied::TryAgain(later)) => Err(Refusal::try_again(&later)),
                }
            };

            let verb = Verb::from("impersonate");
            let mut confinement = None;
            for question in questions(caller, &verb, asked) {
                if ask(question).await? {
                    continue;
                }
                let here = cluster.map(|cluster| question.with_scope(Scope::Cluster(cluster)));
                match here {
                    Some(here) if ask(here).await? && exists => confinement = cluster,
                    _ => return Err(cannot(context, &question)),
                }
            }

            let mut user = with_implied_groups(asked.clone());
            if user.service_account().is_some() && user.origin().is_none() {
                // Every workspace has an account of that name, and the caller means this one's.
                match resolution.scope() {
                    Some(Scope::Cluster(cluster)) => user = user.with_origin(cluster.clone()),
                    Some(Scope::Mount(mount)) => user = user.with_origin(mount.parent().clone()),
                    _ => {}
                }
            }
            let Some(cluster) = confinement else { return Ok(user) };
            let is_held = |group| caller.is_in(group) && !caller.is_confined();
            match asked.groups().find(|group| is_privileged_group(group) && !is_held(group)) {
                Some(group) => {
                    let groups = Attributes::new(caller, Scope::Wildcard, &verb, "", "groups");
                    Err(cannot(context, &groups.with_name(group)))
                }
                None => Ok(user.with_scope(cluster)),
            }
        })
    }
}

/// One server-wide question for each part of `asked`, as kube-apiserver words them.
fn questions<'a>(caller: &'a User, verb: &'a Verb, asked: &'a User) -> Vec<Attributes<'a>> {
    const GROUP: &str = "authentication.k8s.io";
    let about = |group, resource, name| {
        Attributes::new(caller, Scope::Wildcard, verb, group, resource).with_name(name)
    };
    let mut questions = vec![match asked.service_account() {
        Some((namespace, name)) => about("", "serviceaccounts", name).with_namespace(namespace),
        None => about("", "users", asked.name()),
    }];
    questions.extend(asked.groups().map(|group| about("", "groups", group)));
    questions.extend(
        asked.extra().map(|(key, value)| about(GROUP, "userextras", value).with_subresource(key)),
    );
    questions.extend(asked.uid().map(|uid| about(GROUP, "uids", uid)));
    questions
}
