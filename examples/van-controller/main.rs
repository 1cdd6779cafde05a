//! Writes each Skupper endpoint's Site or VAN into its status, on one Kubernetes cluster or across
//! all the logical clusters of a kcp-style server.

mod controller;
mod statuses;

use std::{path::PathBuf, process::ExitCode};

use kcp_core::ClusterName;
use kcp_examples::terminal;
use kcp_kube::{Client, Kubeconfig, Leader};
use kcp_van::{Kind, manifests};
use serde_json::{Value, json};

/// Writes each Skupper endpoint's Site or VAN into its status.
#[derive(clap::Parser)]
#[command(name = "van-controller")]
struct Cli {
    /// The server to watch. If its URL ends in /clusters/<path>, all of /clusters/* is watched
    #[arg(long, value_name = "FILE", required_unless_present = "print")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Write only while holding the Lease van-controller, in the context's namespace of root
    #[arg(long)]
    leader_elect: bool,
    /// Print something for kubectl, and exit
    #[arg(long, value_name = "WHAT", exclusive = true)]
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
        None => run(&cli),
    })
}

fn definitions(kinds: &[Kind]) -> Value {
    let items: Vec<_> = kinds.iter().copied().map(manifests::crd).collect();
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

#[tokio::main(flavor = "current_thread")]
async fn run(cli: &Cli) -> anyhow::Result<()> {
    terminal::start_logging();
    let mut stop = std::pin::pin!(kcp_hyper::shutdown_signal()?);
    let client =
        Client::new(Kubeconfig::load(cli.kubeconfig.as_deref(), cli.context.as_deref())?).await?;
    let mut leader = None;
    if cli.leader_elect {
        let identity = kcp_hyper::random_token()?;
        tracing::info!("waiting for the lease");
        tokio::select! {
            () = &mut stop => return Ok(()),
            it = Leader::elect(client.in_cluster(ClusterName::root()), "van-controller", &identity) => leader = Some(it),
        }
    }
    let lost = futures_util::future::OptionFuture::from(leader.as_mut().map(Leader::lost));
    // A write that is cut short is harmless: the next start compares every status again.
    tokio::select! {
        () = stop => {}
        Some(()) = lost => anyhow::bail!("the lease could not be renewed"),
        result = controller::run(&client) => result?,
    }
    if let Some(leader) = leader {
        leader.resign().await;
    }
    Ok(())
}
