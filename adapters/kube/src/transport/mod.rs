mod proxy;
mod stack;

use std::task::{Context, Poll};
use std::{fmt, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use http::{Request, Response, StatusCode, uri::Scheme};
use hyper::body::Incoming;
use kcp_core::{BoxError, resolve::TargetUrl};
use kube::client::Body;
use tokio::{sync::Mutex, task::spawn_blocking, time::Instant};
use tower::{Service, ServiceExt};

use crate::{ConfigError, Kubeconfig};
use stack::Stack;

/// How old the files may be when a request starts, and when one has been turned away.
const MAX_AGE: Duration = Duration::from_secs(30);
const MAX_AGE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Sends requests with a kubeconfig's credentials, certificate authority and proxy. It is a tower
/// service over HTTP/1.1, and most programs want a [`Client`](crate::Client) on top of it.
///
/// **A request's URI is absolute, and whichever host it names gets the credentials.** Plain http is
/// refused unless the kubeconfig's own server uses it.
///
/// The kubeconfig and the files that it names are read again every 30 seconds, and after a 401 or a
/// failure to connect. If they have changed, that request is sent again.
#[derive(Clone)]
pub struct Transport {
    server: TargetUrl,
    current: Arc<Mutex<Current>>,
}

struct Current {
    loaded: Arc<Loaded>,
    read_at: Instant,
    /// Why the last reading failed, so that one fault is one line in the log.
    fault: Option<ConfigError>,
}

struct Loaded {
    kubeconfig: Kubeconfig,
    stack: Stack,
}

#[derive(Clone, Copy, PartialEq)]
enum Reason {
    Age,
    NoConnection,
    Unauthorized,
}

impl Transport {
    /// Runs the kubeconfig's credential plugin, if it has one. It does not connect yet.
    pub async fn new(kubeconfig: Kubeconfig) -> Result<Self, ConfigError> {
        let server = kubeconfig.server().clone();
        let loaded = blocking(|| Loaded::new(kubeconfig)).await?;
        let current = Current { loaded, read_at: Instant::now(), fault: None };
        Ok(Self { server, current: Arc::new(current.into()) })
    }

    /// The kubeconfig as it was last read.
    pub async fn kubeconfig(&self) -> Kubeconfig {
        self.loaded(Reason::Age).await.kubeconfig.clone()
    }

    pub(crate) fn check_scheme(&self, scheme: Option<&Scheme>) -> Result<(), ConfigError> {
        match scheme == Some(&Scheme::HTTPS) || scheme == Some(&self.server.scheme()) {
            true => Ok(()),
            false => Err(ConfigError::new("it is not https, and would be sent credentials")),
        }
    }

    async fn send(self, request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        self.check_scheme(request.uri().scheme()).map_err(|error| error.within("the URL"))?;
        let (head, body) = request.into_parts();
        let copy = body.try_clone().map(|body| Request::from_parts(head.clone(), body));
        let used = self.loaded(Reason::Age).await;
        let outcome = used.stack.clone().oneshot(Request::from_parts(head, body)).await;
        // In both cases the server has not acted on the request.
        let reason = match &outcome {
            Ok(response) if response.status() == StatusCode::UNAUTHORIZED => Reason::Unauthorized,
            Err(error) if stack::is_connect_error(error) => Reason::NoConnection,
            _ => return outcome,
        };
        let fresh = self.loaded(reason).await;
        match copy.filter(|_| !Arc::ptr_eq(&used, &fresh)) {
            Some(request) => fresh.stack.clone().oneshot(request).await,
            None => outcome,
        }
    }

    async fn loaded(&self, reason: Reason) -> Arc<Loaded> {
        let mut current = self.current.lock().await;
        let max_age = if reason == Reason::Age { MAX_AGE } else { MAX_AGE_AFTER_FAILURE };
        if current.read_at.elapsed() >= max_age {
            let old = Arc::clone(&current.loaded);
            match blocking(move || old.reload(reason)).await {
                Ok(loaded) => (current.loaded, current.fault) = (loaded, None),
                Err(fault) => {
                    if current.fault.as_ref() != Some(&fault) {
                        tracing::warn!("{fault}; going on with what it held before");
                    }
                    current.fault = Some(fault);
                }
            }
            current.read_at = Instant::now();
        }
        Arc::clone(&current.loaded)
    }
}

impl Loaded {
    fn new(kubeconfig: Kubeconfig) -> Result<Arc<Self>, ConfigError> {
        let stack = stack::build(&kubeconfig).map_err(|error| kubeconfig.blame(error))?;
        Ok(Arc::new(Self { kubeconfig, stack }))
    }

    /// Keeps the open connections unless something has changed.
    fn reload(self: Arc<Self>, reason: Reason) -> Result<Arc<Self>, ConfigError> {
        let new = self.kubeconfig.reload()?;
        let asks_plugin = reason == Reason::Unauthorized && new.settings.auth_info.exec.is_some();
        match asks_plugin || new.settings != self.kubeconfig.settings {
            true => Self::new(new),
            false => Ok(self),
        }
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ConfigError> + Send + 'static,
) -> Result<T, ConfigError> {
    spawn_blocking(work).await.map_err(|_| ConfigError::new("cannot load the credentials"))?
}

impl<B: Into<Body>> Service<Request<B>> for Transport {
    type Response = Response<Incoming>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Response<Incoming>, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        Box::pin(self.clone().send(request.map(Into::into)))
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").field("server", &self.server).finish_non_exhaustive()
    }
}
