//! Many writes, and many workspaces.

use std::{fs, time::Instant};

use anyhow::Result;
use kcp_examples::{terminal::print, testing::ExampleServer};
use serde_json::json;

use crate::caller::{CONFIG_MAPS, Caller, config_map, home, workspace};
use crate::memory;

pub async fn writes() -> Result<()> {
    const COUNT: usize = 20_000;
    let server = ExampleServer::start("apiserver", &[]);
    let (alice, start) = (Caller::new(&server, "alice"), Instant::now());
    alice.fill(&(home("alice")? + CONFIG_MAPS), COUNT, config_map).await?;
    Ok(print(&format!("{:.0} writes a second\n", COUNT as f64 / start.elapsed().as_secs_f64()))?)
}

pub fn workspaces(count: usize) -> Result<()> {
    let (_, _, empty) = measure(0)?;
    let (apiserver, gateway, resident) = measure(count)?;
    Ok(print(&format!(
        "apiserver starts in {apiserver:.1} s\ngateway starts in {gateway:.1} s, and holds {:.0} bytes a workspace\n",
        (resident - empty) * f64::from(1 << 20) / count as f64
    ))?)
}

/// The seconds that each program takes to get ready on a stored tree, and the gateway's MiB.
fn measure(count: usize) -> Result<(f64, f64, f64)> {
    let dir = tempfile::tempdir()?;
    let in_dir = |name| dir.path().join(name).display().to_string();
    let lines = (0..count).map(|number| {
        let mut workspace = workspace(number, json!({}));
        if number >= 1000 {
            let parent = format!("root:n{}", number % 1000);
            workspace["metadata"]["annotations"] = json!({"kcp.io/cluster": parent});
        }
        format!("{workspace}\n")
    });
    fs::write(in_dir("tree.json"), String::from_iter(lines))?;
    let data = in_dir("data");
    let filler = ExampleServer::start("apiserver", &["--dir", &data, "-f", &in_dir("tree.json")]);
    // At another address, the start would also store each workspace's new URL.
    let address = filler.address().to_owned();
    drop(filler);

    let start = Instant::now();
    let _apiserver = ExampleServer::start("apiserver", &["--dir", &data, "--listen", &address]);
    let first = start.elapsed();
    let gateway = ExampleServer::start("gateway", &["--kubeconfig", &in_dir("data/kubeconfig")]);
    let second = start.elapsed() - first;
    Ok((first.as_secs_f64(), second.as_secs_f64(), memory(&gateway, "VmRSS")?))
}
