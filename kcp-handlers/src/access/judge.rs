//! Which questions a resolved request puts to the authorizer, and what the answers add up to.

use std::borrow::Cow;

use kcp_core::Verb;
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, User};
use kcp_core::resolve::{Route, WorkspaceRef};
use kcp_core::workspace::TenancyApi;

use super::{forbidden, unroutable};
use crate::context::Clearance;
use crate::{Refusal, RequestContext};

#[derive(Clone, Copy, Debug)]
pub(super) struct Rules {
    pub(super) workspace_group: &'static str,
    pub(super) foreign_users: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self { workspace_group: TenancyApi::default().group(), foreign_users: false }
    }
}

pub(super) struct Verdict {
    pub(super) request: Clearance,
    pub(super) discovery: Option<Clearance>,
}

/// Why not, for the audit annotations.
type Reason = Cow<'static, str>;

pub(super) struct Judge<'a, Z> {
    authorizer: &'a Z,
    rules: Rules,
}

impl<'a, Z: Authorizer> Judge<'a, Z> {
    pub(super) fn new(authorizer: &'a Z, rules: Rules) -> Self {
        Self { authorizer, rules }
    }

    pub(super) async fn verdict(&self, context: &RequestContext) -> Result<Verdict, Refusal> {
        const NAME: &str = "AuthorizationLayer";
        let (user, resolution) = (context.need_user(NAME)?, context.need_resolution(NAME)?);
        let info = context.need_request_info(NAME)?;
        let question = |scope| {
            let question = Attributes::for_request(user, scope, info);
            context.identity().map_or(question, |identity| question.with_identity(identity))
        };
        let (gates, scope) = (resolution.gates(), resolution.scope());

        if let Route::Refuse(why) = resolution.route() {
            let may_know = match scope {
                Some(scope) if self.ask(&question(scope)).await == Ok(Clearance::Allowed) => true,
                _ => !gates.is_empty() && self.pass(user, gates).await.is_ok(),
            };
            return Err(if may_know {
                unroutable(context, why)
            } else {
                forbidden(context, format!("the workspace {why}"))
            });
        }

        let deny = |reason: Reason| forbidden(context, reason);
        let scope = scope.ok_or_else(|| deny("the route has no scope to authorize in".into()))?;
        self.pass(user, gates).await.map_err(deny)?;
        let request = self.ask(&question(scope)).await.map_err(deny)?;
        if !matches!(resolution.route(), Route::Proxy(_) | Route::Redirect(_)) {
            settled_here(request).map_err(deny)?;
        }

        let mut discovery = None;
        if let Some(mount) =
            resolution.picked_discovery().and_then(|picked| picked.forward().mount())
            && self.pass(user, std::slice::from_ref(mount)).await.is_ok()
        {
            discovery = self.ask(&question(Scope::Mount(mount))).await.ok();
        }
        Ok(Verdict { request, discovery })
    }

    /// Whether the user may `get` each Workspace in its parent.
    async fn pass(&self, user: &User, gates: &[WorkspaceRef]) -> Result<(), Reason> {
        for gate in gates {
            let scope = Scope::Cluster(gate.parent());
            let question = Attributes::new(
                user,
                scope,
                &Verb::Get,
                self.rules.workspace_group,
                TenancyApi::RESOURCE,
            );
            let answer = self.ask(&question.with_name(gate.name())).await.and_then(settled_here);
            answer.map_err(|reason| {
                format!("the caller may not get the mounted workspace {gate}: {reason}")
            })?;
        }
        Ok(())
    }

    async fn ask(&self, question: &Attributes<'_>) -> Result<Clearance, Reason> {
        if !self.rules.foreign_users && question.is_foreign() {
            return Err("the user was issued by another logical cluster".into());
        }
        ask(self.authorizer, question).await
    }
}

/// An authorizer's answer, with every kind of no as a reason.
async fn ask(authorizer: &impl Authorizer, question: &Attributes<'_>) -> Result<Clearance, Reason> {
    match authorizer.authorize(question).await {
        Ok(Decision::Allow) => Ok(Clearance::Allowed),
        Ok(Decision::Delegate) => Ok(Clearance::Delegated),
        Ok(Decision::Deny(reason)) => Err(reason),
        Ok(_) => Err("no rule allows it".into()),
        Err(error) => {
            tracing::warn!(%error, "authorization failed");
            Err(format!("the authorizer failed: {error}").into())
        }
    }
}

/// Like [`ask`], for a question that no backend could answer instead.
pub(crate) async fn ask_here(
    authorizer: &impl Authorizer,
    question: &Attributes<'_>,
) -> Result<(), Reason> {
    settled_here(ask(authorizer, question).await?)
}

fn settled_here(clearance: Clearance) -> Result<(), Reason> {
    match clearance {
        Clearance::Allowed => Ok(()),
        Clearance::Delegated => {
            Err("the authorizer left the decision to a backend, and there is none".into())
        }
    }
}
