//! What the gateway's tests share.

use std::path::Path;

use axum::{Json, Router, body::Body};
use http::{HeaderMap, Request, Response, Uri};
use http_body_util::BodyExt;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use kcp_examples::testing::{ExampleServer, MockServer, eventually_async};
use kcp_hyper::Authority;
use serde_json::{Value, json};

/// A backend that answers with what it was sent.
pub async fn echo(authority: &Authority) -> MockServer {
    let router = Router::new().fallback(async |uri: Uri, headers: HeaderMap| {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap().to_owned());
        Json(json!({"uri": uri.to_string(), "user": header("x-remote-user"), "token": header("authorization")}))
    });
    MockServer::start(authority, router).await.unwrap()
}

/// One user's requests to one gateway, each on a connection of its own.
#[derive(Clone)]
pub struct Caller {
    tls: rustls::ClientConfig,
    url: String,
    token: String,
}

impl Caller {
    pub fn new(gateway: &ExampleServer, token: &str) -> Self {
        Self::at(gateway.url(), gateway.dir(), token)
    }

    pub fn at(url: &str, dir: &Path, token: &str) -> Self {
        let tls = Authority::open(dir).unwrap().client_config().unwrap();
        Self { tls, url: url.into(), token: token.into() }
    }

    /// The whole response, with a body that is not JSON as null.
    pub async fn send(
        &self,
        method: &str,
        path: &str,
        body: &str,
    ) -> anyhow::Result<Response<Value>> {
        let response = self.fetch(method, &format!("{}{path}", self.url), body).await?;
        Ok(response.map(|text| serde_json::from_str(&text).unwrap_or_default()))
    }

    pub async fn fetch(
        &self,
        method: &str,
        url: &str,
        body: &str,
    ) -> anyhow::Result<Response<String>> {
        let connector = HttpsConnectorBuilder::new().with_tls_config(self.tls.clone());
        let client = Client::builder(TokioExecutor::new())
            .build(connector.https_or_http().enable_http1().build());
        let request = Request::builder()
            .method(method)
            .uri(url)
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", "application/json")
            .body(Body::from(body.to_owned()))?;
        let (head, body) = client.request(request).await?.into_parts();
        let body = String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned();
        Ok(Response::from_parts(head, body))
    }

    pub async fn get(&self, path: &str) -> Response<Value> {
        self.send("GET", path, "").await.unwrap()
    }

    /// Waits until `path` gives `code` and a body that holds `text`.
    pub async fn until(&self, path: &str, code: u16, text: &str) -> Response<Value> {
        eventually_async(&format!("{code} {text:?} from {path}"), async || {
            let response = self.get(path).await;
            (response.status() == code && response.body().to_string().contains(text))
                .then_some(response)
        })
        .await
    }
}
