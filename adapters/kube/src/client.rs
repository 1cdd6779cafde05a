use std::{fmt, time::Duration};

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Limited};
use kcp_core::{BoxError, ClusterName, RequestedCluster, Status, resolve::TargetUrl};
use kcp_handlers::client::split_server_url;
use kube::client::Body;
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use tower::{ServiceExt, service_fn};

use crate::error::cause;
use crate::{ConfigError, Kubeconfig, RequestError, Transport};

/// The most that one object, or the answer to one [`Client::get`], may weigh.
pub(crate) const MAX_OBJECT_BYTES: usize = 64 << 20;
const GET_TIMEOUT: Duration = Duration::from_secs(10);

/// What sort of server a [`Client`] calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Plain Kubernetes, which counts as the one cluster `root`. Anyone can write a
    /// `kcp.io/cluster` annotation there, so it is never read.
    Plain,
    /// It serves `/clusters/*`, and overwrites each object's `kcp.io/cluster` annotation.
    Kcp,
}

/// A client of one API server and all its logical clusters. A clone shares its connections.
///
/// ```no_run
/// use k8s_openapi::api::core::v1::ConfigMap;
/// use kcp_core::WorkspacePath;
/// use kcp_kube::{Client, Kubeconfig};
///
/// # async fn run() -> Result<(), kcp_core::BoxError> {
/// let client = Client::new(Kubeconfig::load(None, None)?).await?;
/// let team = client.in_cluster("root:team".parse::<WorkspacePath>()?);
/// let colours = kube::Api::<ConfigMap>::namespaced(team, "default").get("colours").await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Client {
    /// Takes paths below the server's URL, which has no `/clusters/` prefix.
    kube: kube::Client,
    style: Style,
    own: Option<(Transport, TargetUrl)>,
}

impl Client {
    /// A client of the kubeconfig's server, which is [`Style::Kcp`] if its URL ends in
    /// `/clusters/<path>`. It takes up new credentials as a [`Transport`] does, and never retries
    /// a request that the server has answered.
    pub async fn new(kubeconfig: Kubeconfig) -> Result<Self, ConfigError> {
        let written = kubeconfig.server().as_str().parse().map_err(ConfigError::new)?;
        let (url, cluster) = split_server_url(&written);
        let url = url.to_string().parse().map_err(ConfigError::new)?;
        let style = if cluster.is_some() { Style::Kcp } else { Style::Plain };
        let namespace = kubeconfig.namespace().to_owned();
        Ok(Self::over(Transport::new(kubeconfig).await?, url, style, &namespace))
    }

    /// Wraps a client of your own, such as kube-rs's for a Pod's service account. For
    /// [`Style::Kcp`] its URL must have no `/clusters/` prefix.
    pub fn from_kube(client: kube::Client, style: Style) -> Self {
        Self { kube: client, style, own: None }
    }

    fn over(transport: Transport, url: TargetUrl, style: Style, namespace: &str) -> Self {
        let own = Some((transport.clone(), url.clone()));
        let service = service_fn(move |request: Request<Body>| {
            let (transport, request) = (transport.clone(), below(url.as_str(), request));
            async move { transport.oneshot(request?).await }
        });
        Self { kube: kube::Client::new(service, namespace), style, own }
    }

    /// A client of another shard, at its `spec.baseURL`, with the same credentials and certificate
    /// authority. **It is sent those credentials**, so take the URL only from a source that you trust.
    pub fn at(&self, url: &TargetUrl) -> Result<Self, ConfigError> {
        let none =
            || ConfigError::new("only a client made from a kubeconfig can call another shard");
        let transport = self.transport().ok_or_else(none)?;
        transport.check_scheme(Some(&url.scheme())).map_err(|error| error.within(url))?;
        Ok(Self::over(transport.clone(), url.clone(), self.style, self.kube.default_namespace()))
    }

    /// What sort of server it calls.
    pub fn style(&self) -> Style {
        self.style
    }

    /// The server's URL without `/clusters/<path>`, unless this came [`from_kube`](Self::from_kube).
    pub fn url(&self) -> Option<&TargetUrl> {
        self.own.as_ref().map(|(_, url)| url)
    }

    /// What carries its requests, unless this came [`from_kube`](Self::from_kube).
    pub fn transport(&self) -> Option<&Transport> {
        self.own.as_ref().map(|(transport, _)| transport)
    }

    /// A kube-rs client for one cluster or workspace path, for `kube::Api`. It is cheap to make.
    /// On a plain server, requests for any but `root` and `*` fail.
    pub fn in_cluster(&self, cluster: impl Into<RequestedCluster>) -> kube::Client {
        let (kube, prefix) = (self.kube.clone(), self.prefix(cluster.into().as_str()));
        let service = service_fn(move |request: Request<Body>| {
            let (kube, prefix) = (kube.clone(), prefix.clone());
            async move { Ok::<_, BoxError>(kube.send(below(&prefix?, request)?).await?) }
        });
        kube::Client::new(service, self.kube.default_namespace())
    }

    /// Reads the JSON at `path`, such as `/apis`, in one cluster. The server has ten seconds.
    pub async fn get<T: DeserializeOwned>(
        &self,
        cluster: &ClusterName,
        path: &str,
    ) -> Result<T, RequestError> {
        let answer = timeout(GET_TIMEOUT, self.fetch(Method::GET, cluster, path, Bytes::new()));
        answer.await.map_err(|_| RequestError::late())?
    }

    /// Fails while the server starts or stops. One that does not say counts as ready.
    pub(crate) async fn check_ready(&self) -> Result<(), RequestError> {
        let request = Request::get("/readyz").body(Body::empty()).map_err(RequestError::failed)?;
        let ask = async {
            let (head, body) = self.kube.send(request).await?.into_parts();
            collect(body).await?;
            match head.status.is_server_error() || head.status == StatusCode::TOO_MANY_REQUESTS {
                true => Err(RequestError::failed("the server is not ready")),
                false => Ok(()),
            }
        };
        timeout(GET_TIMEOUT, ask).await.map_err(|_| RequestError::late())?
    }

    fn prefix(&self, cluster: &str) -> Result<String, RequestError> {
        match (self.style, cluster) {
            (Style::Kcp, _) => Ok(format!("/clusters/{cluster}")),
            (Style::Plain, "root" | "*") => Ok(String::new()),
            (Style::Plain, _) => Err(RequestError::failed(format_args!(
                "the server's URL does not end in /clusters/<path>, so it has no cluster {cluster}"
            ))),
        }
    }

    /// The body of a successful answer.
    pub(crate) async fn open(
        &self,
        method: Method,
        cluster: &str,
        path: &str,
        body: Bytes,
    ) -> Result<Body, RequestError> {
        let json = HeaderValue::from_static("application/json");
        let request = Request::builder().method(method).uri(self.prefix(cluster)? + path);
        let request = request.header(ACCEPT, &json).header(CONTENT_TYPE, json);
        let request = request.body(body.into()).map_err(RequestError::failed)?;
        let (head, body) = self.kube.send(request).await?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let status = serde_json::from_slice::<Status>(&collect(body).await?);
        let message = status.map(|status| status.message).unwrap_or_default();
        Err(RequestError::Status { code: head.status, message })
    }

    pub(crate) async fn fetch<T: DeserializeOwned>(
        &self,
        method: Method,
        cluster: &ClusterName,
        path: &str,
        body: Bytes,
    ) -> Result<T, RequestError> {
        let answer = collect(self.open(method, cluster.as_str(), path, body).await?).await?;
        // The decoder's own message may quote the answer, and a TokenReview's repeats the token.
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&answer))
            .map_err(|error| RequestError::failed(format!("the answer is bad at {}", error.path())))
    }
}

async fn collect(body: Body) -> Result<Bytes, RequestError> {
    let body = Limited::new(body, MAX_OBJECT_BYTES).collect().await;
    Ok(body.map_err(|error| RequestError::Failed(cause(&*error)))?.to_bytes())
}

fn below<B>(base: &str, mut request: Request<B>) -> Result<Request<B>, BoxError> {
    let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
    *request.uri_mut() = Uri::try_from([base, path].concat())?;
    Ok(request)
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut client = f.debug_struct("Client");
        client.field("url", &self.url()).field("style", &self.style).finish_non_exhaustive()
    }
}
