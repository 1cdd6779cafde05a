use std::task::{Context, Poll};
use std::{fmt, sync::Arc};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response, StatusCode, Uri, header};
use http_body::Body;
use http_body_util::BodyExt;
use kcp_core::BoxError;
use kcp_core::resolve::{HostPattern, MAX_LINKS, TargetPolicy, TargetUrl};
use tower::{Layer, Service};

use super::ClientError;
use super::shared::Shared;
use super::url::{SplitPath, unwritable};
use crate::opaque::Opaque;

/// A larger body is streamed, not kept for a second sending. A kube-apiserver takes 3 MiB.
const MAX_REPLAYED_BYTES: u64 = 16 << 20;

/// A response extension: the request was redirected, and this server gave the response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirected {
    server: TargetUrl,
}

impl Redirected {
    /// The URL to use from now on, in the form of a kubeconfig's `server`.
    pub fn server(&self) -> &TargetUrl {
        &self.server
    }
}

/// Follows the redirect of a mounted workspace: one whose `Location` is the same API path on
/// another server URL. Any other response passes as it is.
///
/// The request is sent again with its method, query, headers and body, on a 301 or 302 too. It
/// goes only to the origin that it was first sent to, and to hosts that were
/// [allowed](Self::allow_redirect_to). Any other redirect is a [`ClientError`] that holds the new URL.
/// Nothing is remembered from one request to the next.
#[derive(Clone)]
pub struct FollowRedirectLayer {
    server: Uri,
    policy: TargetPolicy,
    observer: Option<Observer>,
}

type Observer = Arc<dyn Fn(&Redirected) + Send + Sync>;

impl FollowRedirectLayer {
    /// `server` is the URL that the inner service puts before a URI that has no host, as kube-rs
    /// does with its `cluster_url`. Such a request can only be redirected to below that URL. For a
    /// request with a host of its own, `server` plays no part.
    pub fn new(server: Uri) -> Self {
        Self { server, policy: TargetPolicy::new(), observer: None }
    }

    /// Follows redirects to these hosts too, over https. They get the request's credentials.
    #[must_use]
    pub fn allow_redirect_to(mut self, hosts: HostPattern) -> Self {
        self.policy = self.policy.allow_redirect_to(hosts);
        self
    }

    /// Calls `observer` for each request that was redirected, for a caller who never sees the
    /// response, as with kube-rs's `Api`.
    #[must_use]
    pub fn on_redirect(mut self, observer: impl Fn(&Redirected) + Send + Sync + 'static) -> Self {
        self.observer = Some(Arc::new(observer));
        self
    }

    async fn send<S, B, R>(
        &self,
        inner: &Shared<S>,
        request: Request<B>,
    ) -> Result<Response<R>, BoxError>
    where
        S: Service<Request<B>, Response = Response<R>, Error: Into<BoxError>>,
        B: Body<Error: Into<BoxError>> + From<Bytes>,
    {
        let (mut parts, body) = request.into_parts();
        let (mut body, kept) = match body.size_hint().upper() {
            Some(..=MAX_REPLAYED_BYTES) => {
                let bytes = body.collect().await.map_err(Into::into)?.to_bytes();
                (B::from(bytes.clone()), Some(bytes))
            }
            _ => (body, None),
        };
        let first = parts.uri.clone();
        let rest = SplitPath::of(first.path()).rest;
        let mut reached = None;

        for _ in 0..=MAX_LINKS {
            let request = Request::from_parts(parts.clone(), body);
            let mut response = inner.call(request).await.map_err(Into::into)?;
            let Some(server) = new_server(&response, self.absolute(&parts.uri), rest) else {
                if let Some(redirected) = reached.map(|server| Redirected { server }) {
                    if let Some(observer) = &self.observer {
                        observer(&redirected);
                    }
                    response.extensions_mut().insert(redirected);
                }
                return Ok(response);
            };
            parts.uri = self.next_uri(&first, &server, rest)?;
            // The transport writes the new one.
            parts.headers.remove(header::HOST);
            let Some(bytes) = &kept else {
                let why = format!(
                    "a body that is streamed or over {} MiB cannot be sent again",
                    MAX_REPLAYED_BYTES >> 20
                );
                return Err(ClientError::unfollowed(server, why).into());
            };
            body = B::from(bytes.clone());
            reached = Some(server);
        }
        let cause = format!("the workspace redirects in a loop, or more than {MAX_LINKS} times");
        Err(ClientError::new(cause).into())
    }

    /// A URI with the origin that `uri` is sent to.
    fn absolute<'a>(&'a self, uri: &'a Uri) -> &'a Uri {
        if uri.authority().is_some() { uri } else { &self.server }
    }

    /// What to give the inner service, so that the request for `first` reaches `server`.
    fn next_uri(&self, first: &Uri, server: &TargetUrl, rest: &str) -> Result<Uri, ClientError> {
        let unfollowed = |why: &str| ClientError::unfollowed(server.clone(), why);
        let same_origin = origin(self.absolute(first)).is_some_and(|own| {
            (own.scheme(), own.host(), own.port())
                == (server.scheme(), server.host(), server.port())
        });
        if !same_origin && self.policy.check_redirect(server).is_err() {
            return Err(unfollowed("this client's credentials are not allowed to go there"));
        }
        let prefix = if first.authority().is_some() {
            server.as_str()
        } else {
            let below = server.path().strip_prefix(self.server.path().trim_end_matches('/'));
            below
                .filter(|below| same_origin && (below.is_empty() || below.starts_with('/')))
                .ok_or_else(|| unfollowed("this client is fixed to its own server URL"))?
        };
        // The request's own query: a Location that left out `dryRun` would make the write real.
        let query = first.query().map_or(["", ""], |query| ["?", query]);
        [prefix, rest, query[0], query[1]].concat().try_into().map_err(unwritable)
    }
}

fn origin(uri: &Uri) -> Option<TargetUrl> {
    let host_and_port = uri.authority()?.as_str().rsplit('@').next()?;
    format!("{}://{host_and_port}", uri.scheme()?).parse().ok()
}

/// The server URL that a response to `from` redirects to, if it keeps `rest`, the API path.
fn new_server<R>(response: &Response<R>, from: &Uri, rest: &str) -> Option<TargetUrl> {
    // Not 303, which says that the request has been carried out.
    const REDIRECTS: [StatusCode; 4] = [
        StatusCode::MOVED_PERMANENTLY,
        StatusCode::FOUND,
        StatusCode::TEMPORARY_REDIRECT,
        StatusCode::PERMANENT_REDIRECT,
    ];
    if !REDIRECTS.contains(&response.status()) {
        return None;
    }
    let location = str::from_utf8(response.headers().get(header::LOCATION)?.as_bytes()).ok()?;
    let location = location.split(['?', '#']).next()?;
    let location = if location.starts_with("//") {
        format!("{}:{location}", from.scheme()?)
    } else if location.starts_with('/') {
        format!("{}{location}", origin(from)?)
    } else {
        location.to_owned()
    };
    location.strip_suffix(rest)?.parse().ok()
}

impl fmt::Debug for FollowRedirectLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The origin alone, since the URL may hold a password.
        f.debug_struct("FollowRedirectLayer")
            .field("server", &origin(&self.server))
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}

impl<S> Layer<S> for FollowRedirectLayer {
    type Service = FollowRedirectService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        FollowRedirectService(Arc::new((self.clone(), Shared::new(inner))))
    }
}

/// The service of [`FollowRedirectLayer`]. Its clones and its futures share the one inner service,
/// which is called only when it is ready.
#[derive(Debug)]
pub struct FollowRedirectService<S>(Arc<(FollowRedirectLayer, Shared<S>)>);

impl<S> Clone for FollowRedirectService<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S, B, R> Service<Request<B>> for FollowRedirectService<S>
where
    S: Service<Request<B>, Response = Response<R>> + Send + 'static,
    S::Error: Into<BoxError>,
    S::Future: Send,
    B: Body<Data: Send, Error: Into<BoxError>> + From<Bytes> + Send + 'static,
{
    type Response = Response<R>;
    type Error = BoxError;
    type Future = Opaque<BoxFuture<'static, Result<Response<R>, BoxError>>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        let (_, inner) = &*self.0;
        inner.poll_ready(cx).map_ok(drop).map_err(Into::into)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let shared = self.0.clone();
        Opaque::new(Box::pin(async move {
            let (layer, inner) = &*shared;
            layer.send(inner, request).await
        }))
    }
}
