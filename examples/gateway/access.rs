//! Turns the stack's questions into reviews.

use std::sync::atomic::{AtomicBool, Ordering};

use http::{StatusCode, request::Parts};
use k8s_openapi::api::authorization::v1::{
    NonResourceAttributes, ResourceAttributes, SubjectAccessReviewSpec,
};
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, User};
use kcp_core::workspace::TenancyApi;
use kcp_core::{BoxError, ClusterName, Status};
use kcp_handlers::{Authenticator, Refusal, bearer_token};

use crate::reviews::{Question, Reviews};
use crate::tree::{Origin, Tree};

pub struct Access {
    pub reviews: Reviews,
    pub tree: Tree,
    /// Whether some target is not told who calls, and so cannot be left to decide.
    pub hides_callers: bool,
    /// Whether the last TokenReview failed, so that an outage is one line in the log.
    pub is_failing: AtomicBool,
}

/// How a decision is reached.
enum Plan {
    Known(Decision),
    Ask { question: Box<Question>, yes: Decision, no: Decision },
}

/// The answer to a request that cannot be decided without the API server.
pub fn unreachable() -> Refusal {
    let message = "the gateway cannot reach its API server";
    Status::failure(StatusCode::SERVICE_UNAVAILABLE, message).with_retry_after(1).into()
}

impl Authenticator for Access {
    async fn authenticate(&self, request: &Parts) -> Result<Option<User>, BoxError> {
        let Some(token) = bearer_token(&request.headers) else {
            return Ok(None);
        };
        let user = self.reviews.user(token).await;
        let was_failing = self.is_failing.swap(user.is_err(), Ordering::Relaxed);
        user.map_err(|error| {
            if !was_failing {
                tracing::warn!("{error:#}");
            }
            // A 401 would make a client throw away a good token.
            unreachable().into()
        })
    }

    fn authenticate_now(&self, request: &Parts) -> Option<Result<Option<User>, BoxError>> {
        bearer_token(&request.headers)
            .map_or(Some(None), |token| self.reviews.user_now(token))
            .map(Ok)
    }
}

impl Authorizer for Access {
    async fn authorize(&self, request: &Attributes<'_>) -> Result<Decision, BoxError> {
        Ok(match self.plan(request) {
            Plan::Known(decision) => decision,
            Plan::Ask { question, yes, no } => {
                let allowed = self.reviews.allows(&question).await;
                if allowed.map_err(|error| format!("{error:#}"))? { yes } else { no }
            }
        })
    }

    fn authorize_now(&self, request: &Attributes<'_>) -> Option<Result<Decision, BoxError>> {
        Some(Ok(match self.plan(request) {
            Plan::Known(decision) => decision,
            Plan::Ask { question, yes, no } => {
                if self.reviews.allows_now(&question)? {
                    yes
                } else {
                    no
                }
            }
        }))
    }
}

impl Access {
    fn plan(&self, request: &Attributes<'_>) -> Plan {
        use Decision::{Allow, Delegate, NoOpinion};
        let is_plain = *self.tree.origin() == Origin::Plain;
        let ask = |cluster: &ClusterName, mut spec: SubjectAccessReviewSpec, yes, no| {
            if is_plain && let Some(resource) = &mut spec.resource_attributes {
                resource.namespace = Some(cluster.to_string());
            }
            let spec = on_behalf_of(request.user(), spec);
            Plan::Ask { question: Question { cluster: cluster.clone(), spec }.into(), yes, no }
        };
        let (verb, tenancy) = (request.verb().as_str(), TenancyApi::default().group());
        match request.scope() {
            Scope::Cluster(cluster) if !is_plain => {
                ask(cluster, literal(request), Allow, NoOpinion)
            }
            Scope::Cluster(cluster) => {
                let is_served = self.tree.serves(cluster);
                let is_gate = request.request().is_none();
                let is_workspace =
                    (request.api_group(), request.resource()) == (tenancy, TenancyApi::RESOURCE);
                // A namespace's roles speak only of its Workspaces, and of who may enter.
                let enter = || about("get", "", "namespaces", Some(cluster.as_str()), None);
                match (is_workspace && (is_served || is_gate), is_served) {
                    (true, _) => ask(cluster, literal(request), Allow, NoOpinion),
                    (false, true) if cluster == "root" => Plan::Known(Allow),
                    (false, true) => ask(cluster, enter(), Allow, NoOpinion),
                    (false, false) => ask(cluster, enter(), Delegate, NoOpinion),
                }
            }
            Scope::Mount(mount) if self.hides_callers => {
                let name = Some(mount.name());
                let spec = about(verb, tenancy, TenancyApi::RESOURCE, name, Some("proxy"));
                ask(mount.parent(), spec, Allow, Delegate)
            }
            Scope::Mount(_) => Plan::Known(Delegate),
            // No one shard could answer for every cluster.
            _ => Plan::Known(NoOpinion),
        }
    }
}

fn about(
    verb: &str,
    group: &str,
    resource: &str,
    name: Option<&str>,
    subresource: Option<&str>,
) -> SubjectAccessReviewSpec {
    let resource = ResourceAttributes {
        verb: Some(verb.into()),
        group: Some(group.into()),
        resource: Some(resource.into()),
        name: name.map(Into::into),
        subresource: subresource.map(Into::into),
        ..Default::default()
    };
    SubjectAccessReviewSpec { resource_attributes: Some(resource), ..Default::default() }
}

/// The question just as it was put.
fn literal(request: &Attributes<'_>) -> SubjectAccessReviewSpec {
    let verb = request.verb().as_str();
    if let Some(path) = request.non_resource_path() {
        let path = NonResourceAttributes { path: Some(path.into()), verb: Some(verb.into()) };
        return SubjectAccessReviewSpec {
            non_resource_attributes: Some(path),
            ..Default::default()
        };
    }
    let mut spec =
        about(verb, request.api_group(), request.resource(), request.name(), request.subresource());
    if let Some(resource) = &mut spec.resource_attributes {
        resource.namespace = request.namespace().map(Into::into);
        resource.version = request.request().map(|request| request.api_version().into());
    }
    spec
}

fn on_behalf_of(user: &User, mut spec: SubjectAccessReviewSpec) -> SubjectAccessReviewSpec {
    spec.user = Some(user.name().into());
    spec.uid = user.uid().map(Into::into);
    spec.groups = Some(user.groups().map(Into::into).collect());
    for (key, value) in user.extra() {
        spec.extra.get_or_insert_default().entry(key.into()).or_default().push(value.into());
    }
    spec
}
