//! The tenants' users, who check that every answer is from their own tenant.

use std::sync::{Arc, atomic::Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use http::{Request, Response};
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use kcp_examples::testing::token_of;
use rustls::ClientConfig;
use serde_json::Value;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::until;
use crate::world::{Counts, DRIFTING, MOUNTS, Open, TENANTS, pick, tenant};

/// Users who make short requests beside the watches.
const CALLERS: usize = 16;
/// Watches on one HTTP/2 connection.
const STREAMS: usize = 50;
/// Watches that are first opened at one time.
const OPENING: usize = 32;

type Http = Client<HttpsConnector<HttpConnector>, Empty<bytes::Bytes>>;

#[derive(Clone)]
pub struct Caller {
    http: Http,
    gateway: String,
    counts: Arc<Counts>,
}

/// Opens the watches, half over HTTP/1.1 and half over HTTP/2, where users share connections.
/// Each opens again when it ends. Dropping the set hangs up on all of them.
pub async fn start(
    gateway: &str,
    tls: &ClientConfig,
    counts: &Arc<Counts>,
    watches: usize,
) -> Result<JoinSet<()>> {
    let connect = |http2| Caller::new(gateway, tls, counts, http2);
    let open = || counts.open_at_clients.load(Relaxed);
    let mut tasks = JoinSet::new();
    let mut shared = connect(true);
    for number in 0..watches {
        if number % (2 * STREAMS) == 0 {
            shared = connect(true);
        }
        let caller = if number % 2 == 0 { shared.clone() } else { connect(false) };
        tasks.spawn(caller.watch(tenant(number / 2)));
        // A thousand handshakes at once would outlast their timeouts on a small machine.
        until("watches to open", || Ok(open() + OPENING > number)).await?;
    }
    until("every watch to open", || Ok(open() == watches)).await?;
    for number in 0..CALLERS {
        tasks.spawn(connect(number % 2 == 0).wander());
    }
    Ok(tasks)
}

impl Caller {
    pub fn new(gateway: &str, tls: &ClientConfig, counts: &Arc<Counts>, http2: bool) -> Self {
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_only();
        let connector =
            if http2 { connector.enable_http2().build() } else { connector.enable_http1().build() };
        let http = Client::builder(TokioExecutor::new()).http2_only(http2).build(connector);
        Self { http, gateway: gateway.to_owned(), counts: Arc::clone(counts) }
    }

    pub async fn send(
        &self,
        user: &str,
        workspace: &str,
        query: &str,
    ) -> Result<Response<Incoming>> {
        let request =
            Request::get(format!("{}/clusters/{workspace}/api/v1/pods{query}", self.gateway));
        let request = request.header("authorization", format!("Bearer {}", token_of(user)));
        Ok(self.http.request(request.body(Empty::new())?).await?)
    }

    async fn watch(self, user: String) {
        loop {
            self.call(&user, &format!("root:{user}:m{}", pick(MOUNTS)), "?watch=true").await;
            sleep(Duration::from_millis(500 + pick(4000) as u64)).await;
        }
    }

    /// Calls its own workspaces and other tenants', and gives up on a stalled backend.
    async fn wander(self) {
        loop {
            let user = tenant(pick(TENANTS));
            let owner = if pick(3) > 0 { user.clone() } else { tenant(pick(TENANTS)) };
            let start = match pick(3) {
                0 => format!("root:{DRIFTING}"),
                1 => format!("root:{owner}"),
                _ => owner,
            };
            let path = if pick(3) == 0 { start } else { format!("{start}:m{}", pick(MOUNTS)) };
            if timeout(Duration::from_secs(1), self.call(&user, &path, "")).await.is_err() {
                self.counts.failed.fetch_add(1, Relaxed);
            }
            sleep(Duration::from_millis(10)).await;
        }
    }

    async fn call(&self, user: &str, workspace: &str, query: &str) {
        if self.try_call(user, workspace, query).await.is_err() {
            self.counts.failed.fetch_add(1, Relaxed);
        }
    }

    async fn try_call(&self, user: &str, workspace: &str, query: &str) -> Result<()> {
        let response = self.send(user, workspace, query).await?;
        if !response.status().is_success() {
            self.counts.refused.fetch_add(1, Relaxed);
            response.into_body().collect().await?;
            return Ok(());
        }
        let count = if query.is_empty() { &self.counts.served } else { &self.counts.watches };
        count.fetch_add(1, Relaxed);
        let _open = (!query.is_empty()).then(|| Open::new(&self.counts.open_at_clients));
        let (mut body, mut unread) = (response.into_body(), Vec::new());
        while let Some(frame) = body.frame().await {
            unread.extend(frame?.into_data().unwrap_or_default());
            while let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
                self.counts.events.fetch_add(1, Relaxed);
                self.check(user, unread.drain(..=end).as_slice());
            }
        }
        if !unread.is_empty() {
            self.check(user, &unread);
        }
        Ok(())
    }

    fn check(&self, user: &str, answer: &[u8]) {
        if !serde_json::from_slice::<Value>(answer).is_ok_and(|answer| answer["tenant"] == user) {
            self.counts.wrong_tenant.fetch_add(1, Relaxed);
        }
    }
}
