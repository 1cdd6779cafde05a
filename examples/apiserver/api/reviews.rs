//! TokenReview and SubjectAccessReview, which a gateway in front of this server asks for.

use axum::body::Body;
use http::{Method, Response, StatusCode};
use k8s_openapi::api::authorization::v1::{SubjectAccessReview, SubjectAccessReviewSpec};
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, User};
use kcp_core::{RequestInfo, Verb};
use serde_json::{Value, json};

use super::{Call, request::Payload};
use crate::draft::text;
use crate::errors::{self, Result, bad_request};
use crate::schema::{self, Faults};

/// Where kcp names the logical cluster that issued a user.
const ORIGIN: &str = "authentication.kcp.io/cluster-name";

impl Call<'_> {
    pub(super) fn review_token(&self, payload: &Payload) -> Result<Response<Body>> {
        let status = match self.api.users.find(text(&payload.object()?["spec"]["token"])) {
            Some(user) => {
                let groups: Vec<_> = user.groups().collect();
                json!({"authenticated": true, "user": {"username": user.name(), "groups": groups}})
            }
            None => json!({"authenticated": false}),
        };
        Ok(self.reviewed(json!({}), status))
    }

    pub(super) async fn review_access(&self, payload: &Payload) -> Result<Response<Body>> {
        let mut faults = Faults::default();
        let review = schema::read::<SubjectAccessReview>(&payload.object()?, &mut faults);
        let spec = review.ok_or_else(|| errors::invalid(self.kind, "", &faults.0))?.spec;
        let allowed = self.is_allowed(&spec).await?;
        Ok(self.reviewed(json!(spec), json!({"allowed": allowed})))
    }

    async fn is_allowed(&self, spec: &SubjectAccessReviewSpec) -> Result<bool> {
        let word = |word: &Option<String>| word.clone().unwrap_or_default();
        let mut user = User::new(word(&spec.user)).with_groups(spec.groups.iter().flatten());
        if let Some(origin) = spec.extra.as_ref().and_then(|extra| extra.get(ORIGIN)?.first()) {
            user = user.with_origin(origin.parse().map_err(bad_request)?);
        }
        let scope = Scope::Cluster(self.cluster()?);
        match (&spec.resource_attributes, &spec.non_resource_attributes) {
            (Some(asked), None) => {
                let (verb, group) = (Verb::from(&*word(&asked.verb)), word(&asked.group));
                let resource = [word(&asked.resource), word(&asked.subresource)].join("/");
                let resource = resource.trim_end_matches('/');
                let mut question = Attributes::new(&user, scope, &verb, &group, resource);
                if let Some(namespace) = asked.namespace.as_deref().filter(|it| !it.is_empty()) {
                    question = question.with_namespace(namespace);
                }
                if let Some(name) = asked.name.as_deref().filter(|it| !it.is_empty()) {
                    question = question.with_name(name);
                }
                self.ask(&question).await
            }
            (None, Some(asked)) => {
                let method: Method =
                    word(&asked.verb).to_uppercase().parse().map_err(bad_request)?;
                let info = RequestInfo::parse(&method, &word(&asked.path)).map_err(bad_request)?;
                self.ask(&Attributes::for_request(&user, scope, &info)).await
            }
            _ => {
                let fault =
                    "exactly one of resourceAttributes and nonResourceAttributes is required";
                Err(errors::invalid_field(self.kind, "", "spec", fault))
            }
        }
    }

    async fn ask(&self, question: &Attributes<'_>) -> Result<bool> {
        let decision = self.api.access.authorize(question).await.map_err(errors::internal)?;
        Ok(decision == Decision::Allow && !question.is_foreign())
    }

    fn reviewed(&self, spec: Value, status: Value) -> Response<Body> {
        let (api_version, kind) = (self.kind.api_version, self.kind.name);
        let review = json!({
            "apiVersion": api_version, "kind": kind, "metadata": {}, "spec": spec, "status": status,
        });
        super::json(StatusCode::CREATED, review.to_string())
    }
}
