//! Reads from a server with the kubeconfig's credentials.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use kcp_core::resolve::{HostPattern, TargetUrl};
use kcp_core::workspace::TenancyApi;
use kcp_core::{BoxError, Status, WorkspacePath};
use kcp_handlers::client::{ClientError, FollowRedirectLayer, FollowRedirectService, Redirected};
use kcp_kube::Transport;
use serde::de::DeserializeOwned;
use tower::{Layer, ServiceExt, util::BoxService};

/// For one question, with its redirects and retries.
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE_BYTES: usize = 256 << 20;

pub struct Api(
    FollowRedirectService<BoxService<Request<Full<Bytes>>, Response<Incoming>, BoxError>>,
);

/// A response other than success.
#[derive(Debug, thiserror::Error)]
#[error("{message} ({code})")]
pub struct Refused {
    pub code: StatusCode,
    message: String,
}

impl Api {
    pub fn new(
        transport: Transport,
        server: &TargetUrl,
        allowed: Vec<HostPattern>,
    ) -> anyhow::Result<Self> {
        let follow = FollowRedirectLayer::new(server.as_str().parse::<http::Uri>()?);
        let follow = allowed.into_iter().fold(follow, FollowRedirectLayer::allow_redirect_to);
        // A redirect is followed with a copy of the body, and these requests have none.
        Ok(Self(
            follow.layer(transport.map_request(|it: Request<_>| it.map(|_| Vec::new())).boxed()),
        ))
    }

    /// Checks that `server` may be entered, and gives the URL that it redirects to, or itself.
    pub async fn enter(&self, server: TargetUrl) -> anyhow::Result<TargetUrl> {
        let response = self.get(&server, "/api").await?;
        Ok(response.extensions().get::<Redirected>().map_or(server, |to| to.server().clone()))
    }

    /// The Workspaces in `server` for an empty `tail`, or one of them for `/<name>`.
    pub async fn workspaces<T: DeserializeOwned>(
        &self,
        server: &TargetUrl,
        tail: &str,
    ) -> anyhow::Result<T> {
        let api = TenancyApi::default().api_version();
        let response = self.get(server, &format!("/apis/{api}/workspaces{tail}")).await?;
        serde_json::from_slice(response.body())
            .with_context(|| format!("cannot read the workspaces of {server}"))
    }

    async fn get(&self, server: &TargetUrl, path: &str) -> anyhow::Result<Response<Bytes>> {
        let mut outcome = Err(anyhow!("{server} gave no answer in {} seconds", TIMEOUT.as_secs()));
        // A home that is being made, or an index that is loading, says when to ask again.
        let attempts = async {
            loop {
                let response = self.send(server, path).await;
                let wait = response.as_ref().ok().and_then(retry_after);
                outcome = response.and_then(successful);
                let Some(wait) = wait else { break };
                tokio::time::sleep(wait).await;
            }
        };
        // If time runs out, the last outcome stands.
        let _ = tokio::time::timeout(TIMEOUT, attempts).await;
        outcome
    }

    async fn send(&self, server: &TargetUrl, path: &str) -> anyhow::Result<Response<Bytes>> {
        let request = Request::get(format!("{server}{path}"))
            .header(header::ACCEPT, "application/json")
            .body(Full::default())?;
        let response = self.0.clone().oneshot(request).await.map_err(|error| {
            match error.downcast_ref().and_then(ClientError::redirected_to) {
                Some(to) if to.scheme() == http::uri::Scheme::HTTPS => {
                    anyhow!("{error}; to allow it, add --allow-target {}:{}", to.host(), to.port())
                }
                _ => anyhow::Error::from_boxed(error).context(format!("cannot reach {server}")),
            }
        })?;
        let (parts, body) = response.into_parts();
        let body = Limited::new(body, MAX_RESPONSE_BYTES).collect().await;
        let body = body.map_err(|error| anyhow!("cannot read the answer of {server}: {error}"))?;
        Ok(Response::from_parts(parts, body.to_bytes()))
    }
}

fn retry_after(response: &Response<Bytes>) -> Option<Duration> {
    let seconds: u64 = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    matches!(response.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
        .then(|| Duration::from_secs(seconds).clamp(Duration::from_millis(100), TIMEOUT))
}

fn successful(response: Response<Bytes>) -> anyhow::Result<Response<Bytes>> {
    let message = || {
        let status = serde_json::from_slice::<Status>(response.body()).ok();
        let message = status.map(|status| status.message).filter(|message| !message.is_empty());
        message.unwrap_or_else(|| "the server refused".to_owned())
    };
    ensure!(
        response.status().is_success(),
        Refused { code: response.status(), message: message() }
    );
    Ok(response)
}

/// The URL of the workspace at `path` on the same server as `server`.
pub fn url_of(server: &TargetUrl, path: &WorkspacePath) -> anyhow::Result<TargetUrl> {
    let base = server.as_str().rsplit_once("/clusters/").filter(|(_, last)| !last.contains('/'));
    Ok(format!("{}/clusters/{path}", base.map_or(server.as_str(), |(base, _)| base)).parse()?)
}
