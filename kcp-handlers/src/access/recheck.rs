//! Whether a permit that was given earlier would be given now.

use std::sync::{Mutex, PoisonError};

use futures_util::future::BoxFuture;
use kcp_core::auth::{Attributes, Authorizer, Decision, User};
use kcp_core::resolve::{Lookup, Route, Unroutable};
use kcp_core::{BoxError, change::Subscription};

use super::judge::{Case, Judge, Objection};
use super::{AuthenticationLayer, Authenticator, AuthorizationLayer, ResolveLayer};
use crate::permit::{Clearance, Place};
use crate::{Permit, RequestContext};

/// [`Stages`], without their types.
pub(crate) trait Recheck: Send + Sync {
    /// Whether `permit` still holds. It does while a stage cannot tell, since an outage is no
    /// revocation. All that the answer depends on is added to `subscription`.
    fn holds<'a>(
        &'a self,
        context: &'a RequestContext,
        permit: &'a Permit,
        subscription: Option<&'a mut Subscription>,
    ) -> BoxFuture<'a, bool>;
}

/// The three stages that give a permit.
pub(crate) struct Stages<N, L, Z> {
    pub(crate) authentication: AuthenticationLayer<N>,
    pub(crate) resolve: ResolveLayer<L>,
    pub(crate) authorization: AuthorizationLayer<Z>,
}

impl<N, L, Z> Clone for Stages<N, L, Z> {
    fn clone(&self) -> Self {
        Self {
            authentication: self.authentication.clone(),
            resolve: self.resolve.clone(),
            authorization: self.authorization.clone(),
        }
    }
}

impl<N: Authenticator, L: Lookup, Z: Authorizer> Recheck for Stages<N, L, Z> {
    fn holds<'a>(
        &'a self,
        context: &'a RequestContext,
        permit: &'a Permit,
        mut subscription: Option<&'a mut Subscription>,
    ) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            let mut user = permit.user.clone();
            if let Some(credentials) = &context.credentials {
                match self.authentication.identify(credentials, subscription.as_deref_mut()).await {
                    Ok(caller) if stands_for(&caller.user, permit) => user = caller.user,
                    Err(outage) if outage.is_transient() => {}
                    _ => return false,
                }
            }

            let Ok((requested, now)) = self.resolve.resolve(context, subscription.as_deref_mut())
            else {
                return false;
            };
            let resolution = match now.route() {
                Route::Refuse(Unroutable::NotSynced) => &permit.resolution,
                route
                    if Place::of(&now).as_ref() == Some(&permit.place)
                        && leads_alike(route, permit.route()) =>
                {
                    &now
                }
                _ => return false,
            };

            let AuthorizationLayer { authorizer, rules } = &self.authorization;
            let authorizer = &Following(&**authorizer, Mutex::new(subscription));
            let (info, identity) = (&permit.info, permit.identity());
            let case = Case { user: &user, requested, info, identity, resolution };
            match (Judge { authorizer, rules: *rules, case }).verdict().await {
                // The backend was never asked about a request that the host had allowed.
                Ok(now) => now.request == Clearance::Allowed || now.request == permit.clearance,
                Err(objection) => {
                    matches!(objection, Objection::TryAgain(it) if !it.hides_refusal())
                }
            }
        })
    }
}

/// A backend that decided did so on the groups that it was sent.
fn stands_for(now: &User, permit: &Permit) -> bool {
    let then = &permit.user;
    (now.name(), now.uid(), now.origin()) == (then.name(), then.uid(), then.origin())
        && (permit.clearance == Clearance::Allowed || then.groups().all(|group| now.is_in(group)))
}

/// A new CA bundle changes how the target is verified, and not which it is.
fn leads_alike(now: &Route, then: &Route) -> bool {
    let root = http::uri::PathAndQuery::from_static("/");
    match (now, then) {
        _ if now == then => true,
        (Route::Proxy(now), Route::Proxy(then)) => now.uri(&root).ok() == then.uri(&root).ok(),
        _ => false,
    }
}

/// Follows each question before it asks it.
struct Following<'a, Z>(&'a Z, Mutex<Option<&'a mut Subscription>>);

impl<Z: Authorizer> Authorizer for Following<'_, Z> {
    fn authorize(
        &self,
        request: &Attributes<'_>,
    ) -> impl Future<Output = Result<Decision, BoxError>> + Send {
        if let Some(subscription) = &mut *self.1.lock().unwrap_or_else(PoisonError::into_inner) {
            self.0.subscribe(request, subscription);
        }
        self.0.authorize(request)
    }
}
