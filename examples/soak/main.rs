//! Holds watches open through the `gateway` program while workspaces churn, backends die or stall,
//! rights are taken away and a tenant floods.
//!
//! It fails if a request reaches the wrong tenant, an event follows a revocation, or the gateway's memory and descriptors do not
//! return to their level. All of it runs on loopback. It reads `/proc`, so it needs Linux.

mod abuse;
mod clients;
mod usage;
mod world;

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use futures_util::future::try_join;
use kcp_examples::terminal::{self, print};
use kcp_examples::testing::{DEADLINE, ExampleServer, Health, Process};
use kcp_hyper::Authority;
use rustls::ClientConfig;

use usage::Usage;
use world::World;

/// Soaks the gateway on loopback, and stops by itself
#[derive(Parser)]
struct Args {
    /// Watches to hold open
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u16).range(1..=10_000))]
    watches: u16,

    /// Times to open them, break things and hang up. The first half sets the level of memory
    #[arg(long, default_value_t = 8, value_parser = value_parser!(u16).range(2..))]
    rounds: u16,

    /// Short requests to serve in each round while things break
    #[arg(long, default_value_t = 400, value_parser = value_parser!(u16).range(1..))]
    requests: u16,

    /// The gateway program. Without this, cargo builds it
    #[arg(long, value_name = "FILE")]
    gateway: Option<PathBuf>,

    /// Point one tenant's mounts at another's backends, to see the soak fail
    #[arg(long)]
    misroute: bool,
}

fn main() -> ExitCode {
    terminal::main(|args: Args| {
        let needed = 5 * u64::from(args.watches) + 256;
        let allowed = rlimit::increase_nofile_limit(needed)?;
        ensure!(allowed >= needed, "it needs {needed} open files, and may have {allowed}");
        let program = args.gateway.clone().map_or_else(build_gateway, Ok)?;
        tokio::runtime::Runtime::new()?.block_on(soak(&args, Command::new(program)))
    })
}

/// In this program's own profile, and so beside it.
fn build_gateway() -> Result<PathBuf> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo
        .args(["build", "--example", "gateway"])
        .args((!cfg!(debug_assertions)).then_some("--release"));
    ensure!(cargo.status().context("cannot run cargo")?.success(), "cannot build the gateway");
    Ok(std::env::current_exe()?.with_file_name("gateway"))
}

async fn soak(args: &Args, mut command: Command) -> Result<()> {
    let world = World::start(args.misroute).await?;
    command.args(world.hosts().flat_map(|host| ["--allow-proxy-target", host]));
    let flags = ["--review-cache", "2", "--kubeconfig", &world.shard.server.file("kubeconfig")];
    let server = ExampleServer::spawn(&mut command, &flags);
    let (gateway, tls) = (server.process(), Authority::open(server.dir())?.client_config()?);

    let idle = Usage::at_rest(gateway).await?;
    print(&format!("at the start: {idle}\n"))?;
    let mut memory = Vec::new();
    for number in 1..=args.rounds {
        let loaded = round(args, &world, gateway, server.url(), &tls).await?;
        // Idle connections are kept for a minute, which is not worth waiting for.
        world.set_all(Health::Dead);
        let closed = || Ok(Usage::of(gateway)?.descriptors <= idle.descriptors);
        until("the gateway's descriptors to return to their level", closed).await?;
        world.set_all(Health::Up);
        let rest = Usage::at_rest(gateway).await?;
        print(&format!("round {number}: {loaded} with every watch open; {rest} afterwards\n"))?;
        memory.push(rest.kib);
    }

    let counts = &world.counts;
    let rows = [
        ("watches opened", &counts.watches),
        ("requests served", &counts.served),
        ("requests refused", &counts.refused),
        ("requests cut off", &counts.failed),
        ("watch events", &counts.events),
        ("workspace changes", &counts.changes),
        ("backend outages", &counts.outages),
        ("flood requests", &counts.flooded),
        ("revocations", &counts.revocations),
        ("events after one", &counts.late),
        ("wrong tenant", &counts.wrong_tenant),
    ];
    terminal::print_rows(rows.map(|(what, count)| [what.into(), count.load(Relaxed).to_string()]))?;
    usage::check_level(&memory)?;
    Ok(print("passed\n")?)
}

/// Opens every watch, breaks things, and hangs up. Gives the usage with all of them open.
async fn round(
    args: &Args,
    world: &World,
    gateway: &Process,
    url: &str,
    tls: &ClientConfig,
) -> Result<Usage> {
    let (counts, watches) = (&world.counts, usize::from(args.watches));
    let mut clients = clients::start(url, tls, counts, watches).await?;
    let loaded = Usage::of(gateway)?;
    let caller = clients::Caller::new(url, tls, counts, false);
    let revocations = async {
        abuse::revoke(world, &caller).await?;
        abuse::revoke(world, &caller).await
    };
    tokio::select! {
        () = world.churn() => {}
        () = abuse::flood(world, &caller, watches / 2) => {}
        done = try_join(world.break_things(args.requests.into()), revocations) => { done?; }
    }
    drop(caller);
    clients.shutdown().await;
    world.mend();
    let cancelled = || Ok(counts.open_at_backends.load(Relaxed) == 0);
    until("the gateway to end the watches that clients left", cancelled).await?;
    ensure!(gateway.is_running(), "the gateway has exited: {}", gateway.output());
    let wrong = counts.wrong_tenant.load(Relaxed);
    ensure!(wrong == 0, "{wrong} requests or answers reached the wrong tenant");
    let late = counts.late.load(Relaxed);
    ensure!(late == 0, "{late} events arrived after their watch was revoked");
    Ok(loaded)
}

async fn until(what: &str, done: impl Fn() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !done()? {
        ensure!(start.elapsed() < DEADLINE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}
