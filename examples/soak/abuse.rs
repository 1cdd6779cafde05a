//! Two more tenants: one whose rights keep being taken, and one who floods.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use http::StatusCode;
use http_body_util::BodyExt;
use kcp_examples::testing::{DEADLINE, eventually_async};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::clients::Caller;
use crate::world::World;

pub const REVOKED: &str = "revoked";
pub const FLOODER: &str = "flooder";

/// Opens a watch, and takes away its mount or its right. Once a new request is refused, the backend
/// sends an event. That must not arrive, and the watch must end.
pub async fn revoke(world: &World, caller: &Caller) -> Result<()> {
    let (counts, workspace) = (&world.counts, format!("root:{REVOKED}:m"));
    let answers = async |query, code| {
        let response = async || {
            caller.send(REVOKED, &workspace, query).await.ok().filter(|it| it.status() == code)
        };
        eventually_async("the gateway to follow a change of rights", response).await
    };
    world.add_lasting_mount(REVOKED);
    let watch = answers("?watch=true", StatusCode::OK).await;
    match counts.revocations.fetch_add(1, Relaxed) % 2 {
        0 => world.shard.delete("workspaces", REVOKED, "m"),
        _ => _ = world.shard.data().grants.remove(&(REVOKED.into(), REVOKED.into())),
    }
    answers("", StatusCode::FORBIDDEN).await;
    let last = world.send_events();
    let rest = timeout(DEADLINE, watch.into_body().collect())
        .await
        .context("a revoked watch is still open")?;
    let events = rest.map(|body| body.to_bytes()).unwrap_or_default();
    let events = serde_json::Deserializer::from_slice(&events).into_iter::<Value>().flatten();
    counts
        .late
        .fetch_add(events.filter(|event| event["number"].as_u64() >= Some(last)).count(), Relaxed);
    Ok(())
}

/// Keeps `requests` in flight, for ever, to a backend that answers none.
pub async fn flood(world: &World, caller: &Caller, requests: usize) {
    world.add_lasting_mount(FLOODER);
    let one = async || loop {
        world.counts.flooded.fetch_add(1, Relaxed);
        let _ = caller.send(FLOODER, &format!("root:{FLOODER}:m"), "?hang").await;
        sleep(Duration::from_secs(1)).await;
    };
    join_all((0..requests).map(|_| one())).await;
}
