//! The service inside the layers. A request that gets here has a permit for a cluster or the wildcard.

mod payload;
mod read;
mod reviews;
mod write;

use std::sync::Arc;

use axum::body::Body;
use http::{HeaderValue, Request, Response, StatusCode, header};
use kcp_core::api::{Call, Result};
use kcp_core::auth::Or;
use kcp_core::{Status, Verb, rbac::Rbac};
use kcp_handlers::Permit;
use kcp_registry::GlobalReaders;

use self::payload::Payload;
use crate::kinds::{DISCOVERY, Kind};
use crate::{store::Store, users::Users};

/// The server's one authorizer.
pub type Access = Or<Rbac, GlobalReaders>;

#[derive(Clone)]
pub struct Api {
    pub store: Store,
    pub users: Arc<Users>,
    pub access: Access,
}

/// One request for a resource.
struct Exchange<'a> {
    api: &'a Api,
    permit: &'a Permit,
    call: Call,
    kind: &'static Kind,
    payload: Payload,
}

impl Api {
    pub async fn serve(&self, request: Request<Body>) -> Response<Body> {
        self.answer(request).await.unwrap_or_else(|status| status.into_response())
    }

    async fn answer(&self, request: Request<Body>) -> Result<Response<Body>> {
        let (request, body) = request.into_parts();
        let call = kcp_handlers::api_call(&DISCOVERY, &request)?;
        let permit = Permit::of(&request.extensions).ok_or_else(Status::no_such_resource)?;
        let (kind, payload) =
            (Kind::named(call.resource().kind())?, Payload::read(&request.headers, body).await?);
        let it = Exchange { api: self, permit, call, kind, payload };
        match (it.call.verb(), it.call.subresource()) {
            (Verb::Get, _) => it.get(),
            (Verb::List, _) => tokio::task::block_in_place(|| it.list()),
            (Verb::Watch, _) => Ok(it.watch()),
            (Verb::Create, Some("token")) => it.issue_token(),
            (Verb::Create, None) if !kind.serves(&Verb::Get) => it.review().await,
            (Verb::Create | Verb::Update | Verb::Patch, _) => it.write().await,
            (Verb::Delete | Verb::DeleteCollection, None) => it.delete().await,
            _ => Err(Status::method_not_allowed().into()),
        }
    }
}

fn json(code: StatusCode, body: impl Into<Body>) -> Response<Body> {
    let mut response = Response::new(body.into());
    *response.status_mut() = code;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
