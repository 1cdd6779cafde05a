//! The service inside the layers. A request that gets here has been authenticated, resolved to a
//! logical cluster or the wildcard, and authorized there.

mod discovery;
mod patch;
mod protobuf;
mod read;
mod request;
mod reviews;
mod strategic;
mod write;

use std::sync::Arc;

use axum::body::Body;
use http::{HeaderValue, Request, Response, StatusCode, header};
use kcp_core::auth::User;
use kcp_core::{ClusterName, ObjectKey, RequestInfo, Verb};
use kcp_handlers::RequestContext;

use self::request::{Options, Payload};
use crate::access::Access;
use crate::errors::{self, Result, bad_request};
use crate::kinds::{ACCESS_REVIEW, DEPLOYMENT, Kind, NAMESPACE, StatusRule, TOKEN_REVIEW};
use crate::store::{Query, Store};
use crate::users::Users;

#[derive(Clone)]
pub struct Api {
    pub store: Store,
    pub users: Arc<Users>,
    pub access: Access,
}

/// One request for a resource.
struct Call<'a> {
    api: &'a Api,
    context: &'a RequestContext,
    info: &'a RequestInfo,
    kind: &'static Kind,
    subresource: Option<Subresource>,
    options: Options,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Subresource {
    Status,
    Scale,
}

impl Api {
    pub async fn serve(&self, request: Request<Body>) -> Response<Body> {
        // Not a `Refusal`: kubectl would print its `Warning` for the 404 that every `apply` meets.
        self.answer(request).await.unwrap_or_else(|status| {
            let code = StatusCode::from_u16(status.code);
            json(
                code.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
                serde_json::json!(status).to_string(),
            )
        })
    }

    async fn answer(&self, request: Request<Body>) -> Result<Response<Body>> {
        let (request, body) = request.into_parts();
        let context = RequestContext::of(&request.extensions).ok_or_else(unlayered)?;
        let info = context.request_info().ok_or_else(unlayered)?;
        if !info.is_resource_request() {
            return discovery::serve(&request.method, info.path());
        }
        let payload = Payload::read(&request.headers, body).await?;
        let Some(kind) = Kind::by_resource(info.api_group(), info.api_version(), info.resource())
        else {
            // `kubectl auth can-i` and the like post without asking what is served.
            let is_protobuf = payload.media_type == protobuf::MEDIA_TYPE;
            return Err(if is_protobuf {
                protobuf::unsupported()
            } else {
                errors::no_such_resource()
            });
        };
        let subresource = check_path(kind, info)?;
        if !kind.verbs.contains(&info.verb().as_str()) {
            return Err(errors::not_allowed());
        }
        let options = Options::parse(request.uri.query())?;
        let call = Call { api: self, context, info, kind, subresource, options };
        match (info.verb(), subresource) {
            (Verb::Get, _) => call.get(),
            (Verb::Update, _) => call.replace(&payload).await,
            (Verb::Patch, _) => call.patch(&payload).await,
            (_, Some(_)) => Err(errors::not_allowed()),
            (Verb::List, _) => call.list(),
            (Verb::Watch, _) => call.watch(),
            (Verb::Create, _) if info.name().is_some() => Err(errors::not_allowed()),
            (Verb::Create, _) if *kind == TOKEN_REVIEW => call.review_token(&payload),
            (Verb::Create, _) if *kind == ACCESS_REVIEW => call.review_access(&payload).await,
            (Verb::Create, _) => call.create(call.draft(payload.object()?)?).await,
            (Verb::Delete | Verb::DeleteCollection, _) => call.delete(&payload),
            _ => Err(errors::not_allowed()),
        }
    }
}

/// Refuses a path that a kind does not have, so that none is served that was authorized as another.
fn check_path(kind: &Kind, info: &RequestInfo) -> Result<Option<Subresource>> {
    let scope_fits = match (kind.is_namespaced, info.namespace()) {
        (true, None) => matches!(info.verb(), Verb::List | Verb::Watch),
        (false, Some(namespace)) => *kind == NAMESPACE && info.parts().nth(1) == Some(namespace),
        (true, Some(_)) | (false, None) => true,
    };
    match info.subresource() {
        _ if !scope_fits || info.parts().nth(3).is_some() => Err(errors::no_such_resource()),
        None => Ok(None),
        Some("status") if kind.status != StatusRule::Plain => Ok(Some(Subresource::Status)),
        Some("scale") if *kind == DEPLOYMENT => Ok(Some(Subresource::Scale)),
        Some(_) => Err(errors::no_such_resource()),
    }
}

impl Call<'_> {
    fn cluster(&self) -> Result<&ClusterName> {
        // The guard lets only lists and watches through for the wildcard.
        Ok(self.context.cluster().ok_or_else(errors::not_allowed)?.name())
    }

    fn user(&self) -> Result<&User> {
        self.context.user().ok_or_else(unlayered)
    }

    fn namespace(&self) -> Option<&str> {
        self.info.namespace().filter(|_| self.kind.is_namespaced)
    }

    fn key(&self) -> Result<ObjectKey> {
        let name = self.info.name().ok_or_else(errors::not_allowed)?;
        Ok(ObjectKey::new(self.cluster()?.clone(), self.namespace(), name))
    }

    fn query(&self) -> Result<Query> {
        Ok(Query {
            kind: self.kind,
            cluster: if self.context.is_wildcard() { None } else { Some(self.cluster()?.clone()) },
            namespace: self.namespace().map(Into::into),
            name: self.info.name().map(Into::into),
            identity: self.context.identity().cloned(),
            labels: self.info.label_selector().unwrap_or_default().parse().map_err(bad_request)?,
            fields: self.info.field_selector().unwrap_or_default().parse().map_err(bad_request)?,
        })
    }
}

fn unlayered() -> Box<kcp_core::Status> {
    errors::internal("the service must run inside a StackLayer")
}

fn json(code: StatusCode, body: impl Into<Body>) -> Response<Body> {
    reply(code, "application/json", body)
}

fn reply(code: StatusCode, media_type: &'static str, body: impl Into<Body>) -> Response<Body> {
    let mut response = Response::new(body.into());
    *response.status_mut() = code;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}
