//! Which questions a resolved request puts to the authorizer, and what the answers add up to.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use kcp_core::auth::{Attributes, Authorizer, Decision, Denied, Scope, TryAgain, User};
use kcp_core::resolve::{Resolution, Route, Unroutable, WorkspaceRef};
use kcp_core::workspace::TenancyApi;
use kcp_core::{BoxError, ClusterName, Identity, RequestInfo, RequestedCluster};

use crate::permit::Clearance;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rules {
    pub(super) api: TenancyApi,
    pub(super) foreign_users: bool,
}

/// A request, as far as its authorization goes.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub(super) user: &'a User,
    pub(super) requested: &'a RequestedCluster,
    pub(super) info: &'a RequestInfo,
    pub(super) identity: Option<&'a Identity>,
    pub(super) resolution: &'a Resolution,
}

pub(super) struct Verdict {
    pub(super) request: Clearance,
    pub(super) discovery: Option<Clearance>,
}

pub(super) enum Objection {
    /// The reason is for the audit annotations alone.
    Forbidden(Cow<'static, str>),
    /// The request goes nowhere, and the caller may know why.
    Unroutable(Unroutable),
    TryAgain(TryAgain),
}

impl From<Denied> for Objection {
    fn from(denied: Denied) -> Self {
        match denied {
            Denied::No(reason) => Self::Forbidden(reason),
            Denied::TryAgain(later) => Self::TryAgain(later),
        }
    }
}

pub(super) struct Judge<'a, Z> {
    pub(super) authorizer: &'a Z,
    pub(super) rules: Rules,
    pub(super) case: Case<'a>,
}

impl<Z: Authorizer> Judge<'_, Z> {
    pub(super) async fn verdict(&self) -> Result<Verdict, Objection> {
        let resolution = self.case.resolution;
        let (route, scope) = (resolution.route(), resolution.scope());
        let Some(scope) = scope.filter(|_| !matches!(route, Route::Refuse(_))) else {
            return Err(Box::pin(self.dead_end()).await.unwrap_or_else(Objection::TryAgain));
        };
        if let gates @ [_, ..] = resolution.gates() {
            self.pass(gates).await?;
        }
        let question = self.question(scope);
        // A virtual workspace is in no one cluster, so only its shard can tell what is in scope.
        let is_for_shard =
            matches!(route, Route::Proxy(to) if to.is_services()) && self.case.user.is_confined();
        if !is_for_shard {
            self.confine(&question)?;
        }
        let request = weigh(self.authorizer.authorize(&question).await)?;
        let request = if is_for_shard { Clearance::Delegated } else { request };
        if !matches!(route, Route::Proxy(_) | Route::Redirect(_)) {
            settled_here(request)?;
        }
        if let Some(links) = resolution.loop_ahead()
            && answer(self.pass(links).await).map_err(Objection::TryAgain)?.is_some()
        {
            return Err(Objection::Unroutable(Unroutable::Loop));
        }

        let mut discovery = None;
        if let Some(mount) = resolution.picked_discovery().and_then(|it| it.forward().mount()) {
            let through = async {
                self.pass(std::slice::from_ref(mount)).await?;
                self.ask(&self.question(Scope::Mount(mount))).await
            };
            // A client would keep a document that lacks the picked resources.
            discovery = answer(through.await).map_err(Objection::TryAgain)?;
        }
        Ok(Verdict { request, discovery })
    }

    /// What the caller is told of a request that goes nowhere.
    async fn dead_end(&self) -> Result<Objection, TryAgain> {
        let resolution = self.case.resolution;
        let Route::Refuse(why) = resolution.route() else {
            return Ok(Objection::Forbidden("the route has no scope to authorize in".into()));
        };
        let (scope, gates) = (resolution.scope(), resolution.gates());
        let mut may_know = *why == Unroutable::NotSynced;
        if let Some(scope) = scope {
            may_know = answer(self.ask(&self.question(scope)).await)? == Some(Clearance::Allowed);
        } else if gates.is_empty() && !may_know {
            answer(self.ask(&self.question(Scope::Cluster(&stand_in(self.case.requested)))).await)?;
        }
        if !may_know && !gates.is_empty() {
            may_know = answer(self.pass(gates).await)?.is_some();
        }
        Ok(match may_know {
            true => Objection::Unroutable(why.clone()),
            false => Objection::Forbidden(format!("the workspace {why}").into()),
        })
    }

    #[inline]
    fn question<'q>(&'q self, scope: Scope<'q>) -> Attributes<'q> {
        let question = Attributes::for_request(self.case.user, scope, self.case.info);
        match self.case.identity {
            Some(identity) => question.with_identity(identity),
            None => question,
        }
    }

    /// Whether the user may `get` each Workspace in its parent.
    async fn pass(&self, gates: &[WorkspaceRef]) -> Result<(), Denied> {
        for gate in gates {
            let question = Attributes::for_mount_check(self.case.user, gate, self.rules.api);
            self.ask(&question).await.and_then(settled_here).map_err(|denied| match denied {
                Denied::No(reason) => Denied::No(
                    format!("the caller may not get the mounted workspace {gate}: {reason}").into(),
                ),
                later => later,
            })?;
        }
        Ok(())
    }

    async fn ask(&self, question: &Attributes<'_>) -> Result<Clearance, Denied> {
        self.confine(question)?;
        weigh(self.authorizer.authorize(question).await)
    }

    /// Refuses a confined user elsewhere, whatever the authorizer would say.
    #[inline]
    fn confine(&self, question: &Attributes<'_>) -> Result<(), Denied> {
        if question.user().is_confined() {
            let is_lent = question.user().impersonator().is_some();
            if question.is_out_of_scope()
                || (is_lent && question.cluster().is_none() && question.user().has_scopes())
            {
                return Err(Denied::No("the user's scopes leave this place out".into()));
            }
            if !self.rules.foreign_users && question.is_foreign() {
                return Err(Denied::No("the user was issued by another logical cluster".into()));
            }
        }
        Ok(())
    }
}

#[inline]
fn weigh(answer: Result<Decision, BoxError>) -> Result<Clearance, Denied> {
    match answer {
        Ok(Decision::Allow) => Ok(Clearance::Allowed),
        Ok(Decision::Delegate) => Ok(Clearance::Delegated),
        Ok(Decision::Deny(reason)) => Err(Denied::No(reason)),
        Ok(_) => Err(Denied::No("no rule allows it".into())),
        Err(error) => {
            let denied = Denied::from(error);
            if let Denied::No(cause) = &denied {
                tracing::warn!(%cause, "authorization failed");
            }
            Err(denied)
        }
    }
}

/// The cluster that the authorizer is asked about in place of one that does not exist, so that its
/// outage shows there too. Each path has its own, so that its cache knows each as it would a real one.
pub(super) fn stand_in(requested: &RequestedCluster) -> ClusterName {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(requested.as_str());
    format!("unknown-{hash:016x}").parse().unwrap_or_else(|_| ClusterName::root())
}

/// A no as `None`, for a question whose no ends nothing.
fn answer<T>(result: Result<T, Denied>) -> Result<Option<T>, TryAgain> {
    match result {
        Ok(yes) => Ok(Some(yes)),
        Err(Denied::No(_)) => Ok(None),
        Err(Denied::TryAgain(later)) => Err(later),
    }
}

#[inline]
fn settled_here(clearance: Clearance) -> Result<(), Denied> {
    match clearance {
        Clearance::Allowed => Ok(()),
        Clearance::Delegated => Err(Denied::No(
            "the authorizer left the decision to a backend, and there is none".into(),
        )),
    }
}
