//! One user's requests.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{Request, Response};
use http_body_util::BodyExt;
use kcp_core::home::HomeScheme;
use kcp_examples::testing::Endpoint;
use kube::client::Body;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

pub const JSON: &str = "application/json";
pub const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";
pub const MERGE: &str = "PATCH merge-patch+json";
pub const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
pub const WORKSPACES: &str = "/apis/tenancy.kcp.io/v1alpha1/workspaces";

pub struct Caller {
    client: kube::Client,
    /// The bytes of all bodies so far.
    pub sent: Cell<usize>,
    /// And of the answers to its writes, each of which is an object as it was stored.
    pub stored: Cell<usize>,
}

impl Caller {
    /// Its paths start at the server's root.
    pub fn new(server: &Endpoint, user: &str) -> Self {
        Self { client: server.client(user), sent: Cell::new(0), stored: Cell::new(0) }
    }

    /// The response, unread. `method` may be followed by the body's type, as in [`MERGE`].
    pub async fn send(
        &self,
        method: &str,
        path: &str,
        accept: &str,
        body: &Value,
    ) -> Result<Response<Body>> {
        let body = match body {
            Value::Null => Vec::new(),
            Value::String(text) => text.clone().into(),
            json => serde_json::to_vec(json)?,
        };
        self.sent.set(self.sent.get() + body.len());
        let (method, media_type) = method.split_once(' ').unwrap_or((method, "json"));
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("accept", accept)
            .header("content-type", format!("application/{media_type}"));
        Ok(self.client.send(request.body(body.into())?).await?)
    }

    /// Reads a successful response to its end.
    async fn call(&self, method: &str, path: &str, accept: &str, body: &Value) -> Result<()> {
        let mut response = self.send(method, path, accept, body).await?;
        let status = response.status();
        ensure!(status.is_success(), "{path:.200}: {:?}", response.collect().await?.to_bytes());
        while let Some(frame) = response.frame().await.transpose()? {
            let size = frame.data_ref().filter(|_| !body.is_null()).map_or(0, |data| data.len());
            self.stored.set(self.stored.get() + size);
        }
        Ok(())
    }

    pub async fn write(&self, method: &str, path: &str, body: &Value) -> Result<()> {
        self.call(method, path, JSON, body).await
    }

    pub async fn get(&self, path: &str, accept: &str) -> Result<()> {
        self.call("GET", path, accept, &Value::Null).await
    }

    /// Creates that many objects, eight at a time.
    pub async fn fill(
        &self,
        path: &str,
        count: usize,
        make: impl Fn(usize) -> Value,
    ) -> Result<()> {
        let each = async |number| self.write("POST", path, &make(number)).await;
        stream::iter(0..count).map(Ok).try_for_each_concurrent(8, each).await
    }
}

/// The prefix of a user's home.
pub fn home(user: &str) -> Result<String> {
    Ok(format!("/clusters/{}", HomeScheme::default().home_of(user)?))
}

pub fn object(api_version: &str, kind: &str, number: usize, field: &str, value: Value) -> Value {
    let metadata = json!({"name": format!("n{number}")});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, field: value})
}

pub fn config_map(number: usize) -> Value {
    object("v1", "ConfigMap", number, "data", json!({"key": "x".repeat(100)}))
}

pub fn workspace(number: usize, spec: Value) -> Value {
    object("tenancy.kcp.io/v1alpha1", "Workspace", number, "spec", spec)
}

/// Runs `work` while bob, on a thread of his own, gets or patches the object at `path` every 10 ms.
/// Gives his latencies, sorted. A refusal is an error.
pub async fn beside_bob<T>(
    server: Endpoint,
    (method, path): (&'static str, String),
    work: impl Future<Output = Result<T>>,
) -> Result<(T, Vec<Duration>)> {
    let stop = CancellationToken::new();
    let (stopped, guard) = (stop.clone(), stop.drop_guard());
    let (ready, is_ready) = tokio::sync::oneshot::channel();
    let bob = tokio::task::spawn_blocking(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let (bob, mut times) = (Caller::new(&server, "bob"), Vec::new());
            bob.get(&path, JSON).await?;
            _ = ready.send(());
            while times.is_empty() || !stopped.is_cancelled() {
                let patch = json!({"data": {"key": times.len().to_string()}});
                let start = Instant::now();
                bob.write(method, &path, if method == "GET" { &Value::Null } else { &patch })
                    .await?;
                times.push(start.elapsed());
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            times.sort();
            anyhow::Ok(times)
        })
    });
    _ = is_ready.await;
    let done = work.await;
    drop(guard);
    let times = bob.await??;
    Ok((done?, times))
}
