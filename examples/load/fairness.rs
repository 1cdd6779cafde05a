//! A small request beside a flood of lists.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use kcp_examples::terminal::print;
use kcp_examples::testing::{Endpoint, ExampleServer, KubeApiserver};
use serde_json::json;

use crate::caller::{
    CONFIG_MAPS, Caller, TABLE, WORKSPACES, beside_bob, config_map, home, workspace,
};

const PLACES: usize = 20;

pub async fn run(kubernetes: bool) -> Result<()> {
    if kubernetes {
        let server = KubeApiserver::start_with(&["--watch-cache=true"]);
        let kubectl = server.kubectl();
        let binding = ["create", "clusterrolebinding", "all", "--clusterrole=cluster-admin"];
        kubectl.ok(&[binding.as_slice(), &["--user=alice", "--user=bob"]].concat());
        let lists = (0..PLACES).map(|number| {
            kubectl.ok(&["create", "namespace", &format!("n{number}")]);
            format!("/api/v1/namespaces/n{number}/configmaps")
        });
        return measure(&server, lists.collect(), CONFIG_MAPS).await;
    }
    let (server, alices) = (ExampleServer::start("apiserver", &[]), home("alice")?);
    let alice = Caller::new(&server, "alice");
    alice.fill(&format!("{alices}{WORKSPACES}"), PLACES, |it| workspace(it, json!({}))).await?;
    let lists = (0..PLACES).map(|number| format!("{alices}:n{number}{CONFIG_MAPS}"));
    measure(&server, lists.collect(), &(home("bob")? + CONFIG_MAPS)).await
}

async fn measure(server: &Endpoint, lists: Vec<String>, bobs: &str) -> Result<()> {
    let alice = Caller::new(server, "alice");
    for path in &lists {
        alice.fill(path, 500, config_map).await?;
    }
    Caller::new(server, "bob").fill(bobs, 1, config_map).await?;

    // The rate of that many clients, each of which asks again at once.
    let flood = async |clients: usize, seconds| {
        let (start, done) = (Instant::now(), Cell::new(0u32));
        let client = async |path: &String| {
            while start.elapsed() < Duration::from_secs(seconds) {
                alice.get(path, TABLE).await?;
                done.set(done.get() + 1);
            }
            anyhow::Ok(())
        };
        try_join_all(lists.iter().cycle().take(clients).map(client)).await?;
        anyhow::Ok(f64::from(done.get()) / start.elapsed().as_secs_f64())
    };
    // The first flood opens the connections.
    flood(200, 2).await?;
    let alone = flood(1, 5).await?;
    let (rate, times) =
        beside_bob(server.clone(), ("GET", format!("{bobs}/n0")), flood(200, 20)).await?;
    let p99 = times[times.len() * 99 / 100].as_secs_f64();
    Ok(print(&format!(
        "one list alone: {:.1} ms\nbob's p99 of {}: {:.1} ms, or {:.1} lists\nalice's rate: {:.2} of one client's\n",
        1e3 / alone,
        times.len(),
        1e3 * p99,
        p99 * alone,
        rate / alone,
    ))?)
}
