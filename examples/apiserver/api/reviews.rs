//! The requests that only ask: who is this, may they, and a token for a service account.

use std::time::{Duration, SystemTime};

use axum::body::Body;
use http::{Response, StatusCode};
use k8s_openapi::api::authentication::v1::TokenRequestSpec;
use kcp_core::api::Result;
use kcp_core::auth::{AccessReview, Attributes, Authorizer, Denied, Scope, User, UserInfo};
use kcp_core::json::{Json, JsonBuf};
use kcp_core::{Status, Time};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Exchange;
use crate::draft::parse;
use crate::schema::{self, Faults};
use crate::users::AUDIENCE;

impl Exchange<'_> {
    pub(super) async fn review(&self) -> Result<Response<Body>> {
        let (mut spec, caller) = (self.spec()?, self.permit.user());
        let cluster = self.call.cluster()?;
        let status = match self.kind.kind() {
            "SelfSubjectReview" => json!({"userInfo": UserInfo::from(caller)}),
            "TokenReview" => {
                let user = self.api.users.find(std::mem::take(&mut spec)["token"].text());
                // A service account's token is known only in its own workspace.
                let (here, info) = (self.permit.scope().into(), self.permit.request_info());
                match user.filter(|user| !Attributes::for_request(user, here, info).is_foreign()) {
                    Some(user) => json!({"authenticated": true, "user": UserInfo::from(&user)}),
                    None => json!({"authenticated": false}),
                }
            }
            "SelfSubjectRulesReview" => {
                let namespace = spec["namespace"].as_str().filter(|it| !it.is_empty());
                let held = self
                    .api
                    .store
                    .rbac
                    .rules(caller, cluster, namespace)
                    .map_err(|it| it.status())?;
                let (resources, paths): (Vec<_>, Vec<_>) =
                    held.rules.iter().partition(|it| it.non_resource_urls.is_empty());
                json!({"resourceRules": resources, "nonResourceRules": paths, "incomplete": held.is_incomplete})
            }
            kind => {
                let is_own = kind == "SelfSubjectAccessReview";
                let user =
                    if is_own { caller.clone() } else { User::from(self.read::<UserInfo>(&spec)?) };
                let asked: AccessReview = self.read(&spec)?;
                match self
                    .api
                    .access
                    .require(&asked.attributes(&user, Scope::Cluster(cluster)))
                    .await
                {
                    Err(Denied::TryAgain(later)) => return Err(later.status().into()),
                    answer => json!({"allowed": answer.is_ok()}),
                }
            }
        };
        Ok(created(self.kind.api_version(), self.kind.kind(), spec, status))
    }

    pub(super) fn issue_token(&self) -> Result<Response<Body>> {
        let (key, spec) = (self.call.key()?, self.spec()?);
        let account = parse(self.api.store.state().require(self.kind, &key)?)?;
        let asked: TokenRequestSpec = self.read(&spec)?;
        let invalid = |field, fault| Status::invalid(self.kind, key.name(), [(field, fault)]);
        if asked.bound_object_ref.is_some() {
            return Err(invalid("spec.boundObjectRef", "is not supported").into());
        }
        let seconds =
            u32::try_from(asked.expiration_seconds.unwrap_or(3600)).ok().filter(|it| *it >= 600);
        let seconds =
            seconds.ok_or_else(|| invalid("spec.expirationSeconds", "must be from 600 to 2^32"))?;
        let expiry = SystemTime::now() + Duration::from_secs(seconds.into());
        let audiences = Some(Vec::from_iter(spec["audiences"].items().map(Json::text)));
        let audiences = audiences.filter(|all| !all.is_empty()).unwrap_or(vec![AUDIENCE]);
        let token =
            self.api.users.sign(&key, account["metadata"]["uid"].text(), &audiences, expiry);
        let status = json!({"token": token, "expirationTimestamp": Time::from(expiry)});
        Ok(created("authentication.k8s.io/v1", "TokenRequest", spec, status))
    }

    fn spec(&self) -> Result<JsonBuf> {
        let sent = self.payload.crunch(0, || self.payload.object())?;
        Ok(sent.get("spec").unwrap_or(Json::EMPTY_MAP).to_owned())
    }

    fn read<T: DeserializeOwned>(&self, spec: &Json) -> Result<T> {
        let mut faults = Faults::default();
        schema::read(spec, &mut faults).ok_or_else(|| faults.status(self.kind, ""))
    }
}

fn created(api_version: &str, kind: &str, spec: JsonBuf, status: Value) -> Response<Body> {
    let review = json!({"apiVersion": api_version, "kind": kind, "metadata": {}, "status": status});
    let mut review = JsonBuf::from(review);
    review.set(&["spec"], spec);
    super::json(StatusCode::CREATED, review.to_vec())
}
