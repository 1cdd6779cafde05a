//! Makes an axum router multi-tenant.

use axum::{Extension, Router, ServiceExt, body::Body, extract::Request, routing::get};
use http::{Response, request::Parts};
use kcp_core::auth::{Attributes, Decision, User};
use kcp_core::{BoxError, resolve::Resolver};
use kcp_handlers::{RequestContext, StackLayer, bearer_token};
use tower::ServiceBuilder;

async fn hello(Extension(context): Extension<RequestContext>) -> String {
    context.cluster().map(|cluster| format!("hello from {cluster}\n")).unwrap_or_default()
}

/// For show: the token is the user's name.
fn authenticate(request: &Parts) -> Option<User> {
    bearer_token(&request.headers).map(User::new)
}

/// Each user owns the workspace `root:<name>`.
fn authorize(request: &Attributes<'_>) -> Decision {
    let owner = request.cluster().and_then(|cluster| cluster.as_str().strip_prefix("root:"));
    Decision::allow_if(owner == Some(request.user().name()))
}

#[derive(clap::Parser)]
/// Try: curl -H 'Authorization: Bearer alice' 127.0.0.1:8080/clusters/root:alice/hello
struct Args {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1:8080")]
    listen: String,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let app = ServiceBuilder::new()
        .map_response(|response: Response<_>| response.map(Body::new))
        .layer(StackLayer::new(authenticate, Resolver::path_is_name(), authorize))
        .service(Router::new().route("/hello", get(hello)));
    let listener = tokio::net::TcpListener::bind(<Args as clap::Parser>::parse().listen).await?;
    println!("ready: http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, ServiceExt::<Request>::into_make_service(app)).await?)
}
