//! Writes each Skupper endpoint's Site or VAN into its status, on one Kubernetes cluster or across
//! all the logical clusters of a kcp-style server.

mod controller;
mod queue;
mod statuses;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use kcp_examples::{terminal, watch::Source};
use kcp_van::{Kind, manifests};
use serde_json::{Value, json};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::{fmt, prelude::*};

/// Writes each Skupper endpoint's Site or VAN into its status.
#[derive(clap::Parser)]
#[command(name = "van-controller")]
#[group(required = true, multiple = false)]
struct Cli {
    /// The server to watch. If its URL ends in /clusters/<path>, all of /clusters/* is watched
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Print something for kubectl, and exit
    #[arg(long, value_name = "WHAT")]
    print: Option<Print>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Print {
    /// The definitions of VAN, NetworkAttach and MultiTenantSite
    Crds,
    /// Those, and stand-ins for Skupper's kinds. Only for a cluster without Skupper
    AllCrds,
    /// The JSON patch that adds spec.van to Skupper's definition of an endpoint kind
    VanPatch,
}

fn main() -> ExitCode {
    terminal::main(|cli: Cli| match cli.print {
        Some(Print::Crds) => Ok(terminal::print_json(&definitions(manifests::NEW_KINDS))?),
        Some(Print::AllCrds) => Ok(terminal::print_json(&definitions(Kind::ALL))?),
        Some(Print::VanPatch) => Ok(terminal::print_json(&manifests::van_patch())?),
        None => run(cli.kubeconfig.context("give --kubeconfig")?),
    })
}

fn definitions(kinds: &[Kind]) -> Value {
    let items: Vec<_> = kinds.iter().copied().map(manifests::crd).collect();
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

#[tokio::main(flavor = "current_thread")]
async fn run(kubeconfig: PathBuf) -> anyhow::Result<()> {
    // kube-rs logs every failed attempt, where the watch logs an outage once and with its cause.
    let filter =
        Targets::new().with_default(LevelFilter::INFO).with_target("kube", LevelFilter::OFF);
    let log = fmt::layer().with_writer(std::io::stderr).with_ansi(false).with_target(false);
    tracing_subscriber::registry().with(log).with(filter).init();
    let stop = kcp_hyper::shutdown_signal()?;
    let source = Source::from_kubeconfig(&kubeconfig).await?;
    // A write that is cut short is harmless: the next start compares every status again.
    tokio::select! {
        () = stop => Ok(()),
        result = controller::run(&source) => result,
    }
}
