//! Sends reviews, so that no caller and no shard holds up another's.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, StatusCode};
use kcp_core::ClusterName;
use kcp_core::auth::{TryAgain, User};
use moka::{policy::EvictionPolicy, sync::Cache};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::answers::Key;
use crate::{Client, RequestError};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Reviews under way at one server: for one queue, for all strangers, and for all known users.
const PER_QUEUE: usize = 8;
const FOR_STRANGERS: usize = 16;
const FOR_USERS: usize = 64;
const MAX_WAITING_PER_QUEUE: usize = 1024;
/// No server restarts faster.
const READY_FOR: Duration = Duration::from_secs(1);

/// The `status` of a review. The default is a no.
pub(super) trait Verdict: DeserializeOwned + Default {
    const API_VERSION: &str;
    const KIND: &str;

    fn is_yes(&self) -> bool;
}

pub(super) struct Servers {
    servers: Cache<Key, Arc<Server>>,
    queues: Cache<Key, Arc<Semaphore>>,
}

struct Server {
    strangers: Semaphore,
    users: Semaphore,
    /// When it was last asked whether it is ready, and what it said.
    readiness: Mutex<Option<(Instant, Result<(), RequestError>)>>,
    /// So that an outage is one line in the log.
    is_failing: AtomicBool,
}

impl Servers {
    pub(super) fn new() -> Self {
        let queues = Cache::builder().max_capacity(16_384).eviction_policy(EvictionPolicy::lru());
        Self {
            servers: Cache::builder().time_to_idle(60 * TIMEOUT).build(),
            queues: queues.time_to_idle(TIMEOUT).build(),
        }
    }

    /// `user` is whose turn it takes. With none, it waits among the cluster's strangers.
    pub(super) async fn ask<V: Verdict>(
        &self,
        client: &Client,
        cluster: &ClusterName,
        user: Option<&User>,
        spec: Value,
    ) -> Result<V, TryAgain> {
        let url = client.url().map_or("the API server", |url| url.as_str());
        let server = self.servers.get_with(Key::of(url), Arc::default);
        // A tenant can make, or act as, any number of users of its own, so they count as one.
        let user = user.map(|user| user.impersonator().unwrap_or(user));
        let party = user.map(|user| user.origin().ok_or(user.name())).ok_or(cluster);
        let queue =
            self.queues.get_with(Key::of((url, party)), || Semaphore::new(PER_QUEUE).into());
        if Arc::strong_count(&queue) > MAX_WAITING_PER_QUEUE {
            // The party's own doing, and so no outage that could keep its streams open.
            return Err(TryAgain::new("too many reviews are waiting").hiding_refusal());
        }
        let deadline = Instant::now() + TIMEOUT;
        let seats = if user.is_some() { &server.users } else { &server.strangers };
        let turn = timeout_at(deadline, async { (queue.acquire().await, seats.acquire().await) });
        let _turn =
            turn.await.map_err(|_| TryAgain::new("a review waited too long for its turn"))?;

        let body = json!({"apiVersion": V::API_VERSION, "kind": V::KIND, "spec": spec});
        let answer = timeout_at(deadline, server.ask(client, cluster, body.to_string().into()));
        let answer = answer.await.unwrap_or_else(|_| Err(RequestError::late()));
        let was_failing = server.is_failing.swap(answer.is_err(), Relaxed);
        answer.map_err(|error| {
            let cause = format!("a {} at {url} failed: {error}", V::KIND);
            if !was_failing {
                tracing::warn!("{cause}");
            }
            TryAgain::new(cause)
        })
    }
}

impl Server {
    /// A no counts only if the server was ready before it was asked.
    async fn ask<V: Verdict>(
        &self,
        client: &Client,
        cluster: &ClusterName,
        body: Bytes,
    ) -> Result<V, RequestError> {
        let is_recent = |at: &Instant| at.elapsed() < READY_FOR;
        let was_ready = (self.readiness.try_lock())
            .is_ok_and(|last| matches!(&*last, Some((at, Ok(()))) if is_recent(at)));
        let verdict: V = create(client, cluster, body.clone()).await?;
        if verdict.is_yes() || was_ready {
            return Ok(verdict);
        }
        let mut last = self.readiness.lock().await;
        if !last.as_ref().is_some_and(|(at, _)| is_recent(at)) {
            let readiness = client.check_ready().await;
            *last = Some((Instant::now(), readiness));
        }
        last.iter().try_for_each(|(_, readiness)| readiness.clone())?;
        drop(last);
        create(client, cluster, body).await
    }
}

impl Default for Server {
    fn default() -> Self {
        Self {
            strangers: Semaphore::new(FOR_STRANGERS),
            users: Semaphore::new(FOR_USERS),
            readiness: Mutex::default(),
            is_failing: AtomicBool::default(),
        }
    }
}

async fn create<V: Verdict>(
    client: &Client,
    cluster: &ClusterName,
    body: Bytes,
) -> Result<V, RequestError> {
    #[derive(Deserialize)]
    struct Review<V> {
        status: V,
    }
    let path = format!("/apis/{}/{}s", V::API_VERSION, V::KIND.to_lowercase());
    match client.fetch::<Review<V>>(Method::POST, cluster, &path, body).await {
        Ok(review) => Ok(review.status),
        Err(RequestError::Status { code, .. }) => match code {
            // The caller's own text makes the question one that no retry would get answered.
            StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY => Ok(V::default()),
            // How a shard speaks of a cluster that it lacks. That must look like a closed one.
            StatusCode::FORBIDDEN | StatusCode::NOT_FOUND if cluster != "root" => Ok(V::default()),
            // The server's message may repeat the token.
            code => Err(RequestError::failed(code)),
        },
        Err(error) => Err(error),
    }
}
