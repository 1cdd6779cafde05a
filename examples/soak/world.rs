//! The tenants, their mounts and the backends behind them, and what goes wrong with these.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{sync::Arc, time::Duration};

use anyhow::Result;
use axum::extract::{Path, State};
use axum::{Router, body::Body, routing::get};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, Uri};
use kcp_examples::testing::{EDGE_API, Health, MockServer, MockShard, lines};
use serde_json::json;
use tokio::{sync::watch, time::sleep};

use crate::until;

pub const TENANTS: usize = 20;
pub const MOUNTS: usize = 4;
const BACKENDS: usize = 4;
/// A workspace in `root` that leads now to one tenant's cluster, now to another's.
pub const DRIFTING: &str = "drifting";

/// The name of a tenant's cluster, of its workspace and of its one user.
pub fn tenant(number: usize) -> String {
    format!("t{}", number % TENANTS)
}

/// A number below `bound`.
pub fn pick(bound: usize) -> usize {
    getrandom::u32().unwrap_or_default() as usize % bound
}

#[derive(Default)]
pub struct Counts {
    /// Requests that reached, and answers that came from, a tenant other than the caller's.
    pub wrong_tenant: AtomicUsize,
    pub watches: AtomicUsize,
    /// Short requests alone.
    pub served: AtomicUsize,
    pub refused: AtomicUsize,
    pub failed: AtomicUsize,
    pub events: AtomicUsize,
    pub changes: AtomicUsize,
    pub outages: AtomicUsize,
    pub revocations: AtomicUsize,
    /// Events that were sent after their watch was revoked, and arrived.
    pub late: AtomicUsize,
    pub flooded: AtomicUsize,
    pub open_at_clients: Arc<AtomicUsize>,
    pub open_at_backends: Arc<AtomicUsize>,
    /// The number of the latest event.
    event_due: watch::Sender<u64>,
}

/// Counts as one until it is dropped.
pub struct Open(Arc<AtomicUsize>);

impl Open {
    pub fn new(count: &Arc<AtomicUsize>) -> Self {
        count.fetch_add(1, Relaxed);
        Self(Arc::clone(count))
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

pub struct World {
    pub counts: Arc<Counts>,
    pub shard: MockShard,
    backends: Vec<MockServer>,
    /// Whether the first tenant's mounts lead to the second tenant's backends.
    misroute: bool,
}

impl World {
    pub async fn start(misroute: bool) -> Result<Self> {
        let (shard, counts) = (MockShard::start().await?, Arc::<Counts>::default());
        let router =
            Router::new().route("/{tenant}/{*rest}", get(backend)).with_state(counts.clone());
        let mut backends = Vec::new();
        // The last one never breaks.
        for _ in 0..=BACKENDS {
            backends.push(MockServer::start(router.clone()).await?);
        }
        for name in (0..TENANTS).map(tenant) {
            shard.add_tenant(&name, &name);
        }
        let world = Self { counts, shard, backends, misroute };
        world.mend();
        Ok(world)
    }

    /// The `HOST:PORT` of each backend.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.backends.iter().map(|backend| backend.address())
    }

    /// Brings every backend and every mount back.
    pub fn mend(&self) {
        self.backends.iter().for_each(|backend| backend.set(Health::Up));
        for owner in 0..TENANTS {
            (0..MOUNTS).for_each(|mount| self.mount(owner, &format!("m{mount}"), mount % 2 == 0));
        }
    }

    /// Sets the health of every backend and of the shard.
    pub fn set_all(&self, health: Health) {
        self.backends.iter().chain([&self.shard.server]).for_each(|server| server.set(health));
    }

    /// Makes a tenant of its own, whose mount `m` is left alone by the churn and the outages.
    pub fn add_lasting_mount(&self, name: &str) {
        let backend = &self.backends[BACKENDS];
        let (url, ca) = (format!("{}/{name}", backend.url()), backend.ca_bundle());
        self.shard.add_tenant(name, name);
        self.shard.put_workspace(name, "m", json!({"mount": {}, "URL": url, "caBundle": ca}));
    }

    /// Has every backend send an event on every watch, and gives its number.
    pub fn send_events(&self) -> u64 {
        self.counts.event_due.send_modify(|number| *number += 1);
        *self.counts.event_due.borrow()
    }

    /// Points a mount at any backend, through an Edge or by its own URL.
    fn mount(&self, owner: usize, name: &str, by_reference: bool) {
        let served = tenant(if self.misroute && owner == 0 { 1 } else { owner });
        let backend = &self.backends[pick(BACKENDS)];
        let (url, ca) = (format!("{}/{served}", backend.url()), backend.ca_bundle());
        let spec = if by_reference {
            let status = json!({"phase": "Ready", "URL": url, "caBundle": ca});
            self.shard.put("edges", &tenant(owner), name, json!({"status": status}));
            json!({"mount": {"ref": {"apiVersion": EDGE_API, "kind": "Edge", "name": name}}})
        } else {
            json!({"mount": {}, "URL": url, "caBundle": ca})
        };
        self.shard.put_workspace(&tenant(owner), name, spec);
    }

    /// Changes workspaces for ever. Every tenant's mounts have the same names.
    pub async fn churn(&self) {
        loop {
            let (owner, name) = (pick(TENANTS), format!("m{}", pick(MOUNTS)));
            let cluster = tenant(owner);
            match pick(10) {
                0 => self.shard.delete("workspaces", &cluster, &name),
                1 => self.shard.delete("edges", &cluster, &name),
                2 => self.shard.put_workspace(&cluster, &name, json!("malformed")),
                3 => self.shard.put_workspace("root", DRIFTING, json!({"cluster": cluster})),
                _ => self.mount(owner, &name, pick(2) == 0),
            }
            // A name that never comes back shows what is kept of deleted objects.
            let brief = format!("brief-{}", self.counts.changes.fetch_add(2, Relaxed));
            self.mount(owner, &brief, true);
            self.shard.delete("workspaces", &cluster, &brief);
            self.shard.delete("edges", &cluster, &brief);
            sleep(Duration::from_millis(50)).await;
        }
    }

    /// Kills and stalls backends in turn, and restarts the shard, until `requests` short ones have
    /// been served. Counting them, and not seconds, keeps a slow machine from passing on less.
    pub async fn break_things(&self, requests: usize) -> Result<()> {
        let first = pick(BACKENDS);
        for turn in 0..BACKENDS {
            let backend = &self.backends[(first + turn) % BACKENDS];
            backend.set(if turn % 2 == 0 { Health::Dead } else { Health::Stalled });
            self.counts.outages.fetch_add(1, Relaxed);
            self.send_events();
            let goal = self.counts.served.load(Relaxed) + requests.div_ceil(BACKENDS);
            let served = || Ok(self.counts.served.load(Relaxed) >= goal);
            until("requests to be served beside a broken backend", served).await?;
            match turn {
                0 => self.shard.server.restart(),
                // Clients must also hang up on a backend that is still stalled.
                _ if turn == BACKENDS - 1 => continue,
                _ => {}
            }
            backend.set(Health::Up);
        }
        Ok(())
    }
}

/// Says whose backend it is: once, or for a watch, again at each outage. Between these a watch is
/// silent, so only the gateway can tell its backend that the client has left.
async fn backend(
    State(counts): State<Arc<Counts>>,
    Path((tenant, _)): Path<(String, String)>,
    uri: Uri,
    headers: HeaderMap,
) -> Body {
    if !headers.get_all("x-remote-user").iter().eq([&tenant]) {
        counts.wrong_tenant.fetch_add(1, Relaxed);
    }
    let line = move |number| json!({"tenant": tenant, "number": number}).to_string();
    match uri.query() {
        None => return line(0).into(),
        Some("hang") => return std::future::pending().await,
        Some(_) => {}
    }
    let state = (Open::new(&counts.open_at_backends), counts.event_due.subscribe());
    let ticks = stream::unfold(state, |(open, mut due)| async move {
        due.changed().await.ok()?;
        let number = *due.borrow_and_update();
        Some((number, (open, due)))
    });
    lines(stream::iter([0]).chain(ticks).map(line))
}
