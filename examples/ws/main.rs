//! Moves a kubeconfig between workspaces, and shows their tree.

mod api;
mod edit;
mod file;
mod navigate;
mod previous;
mod tree;

use std::{path::PathBuf, process::ExitCode};

use kcp_core::resolve::HostPattern;
use kcp_examples::terminal;
use kcp_kube::{Kubeconfig, Transport};

use crate::api::Api;

/// Moves a kubeconfig between workspaces, and shows their tree.
#[derive(clap::Parser)]
#[command(name = "ws")]
struct Cli {
    /// The kubeconfig [default: those in $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// Follow a redirect to this host, which then gets your credentials: HOST, HOST:PORT or *.DOMAIN
    #[arg(long, global = true, value_name = "HOST")]
    allow_target: Vec<HostPattern>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Point the kubeconfig at a workspace, wherever it redirects to
    Use {
        /// A path (root:org), a child's name, ~ for your home, .. for the parent, - for the last one
        path: String,
    },
    /// Show the workspaces below the current one
    Tree,
}

fn main() -> ExitCode {
    terminal::main(run)
}

#[tokio::main(flavor = "current_thread")]
async fn run(cli: Cli) -> anyhow::Result<()> {
    let kubeconfig = Kubeconfig::load(cli.kubeconfig.as_deref(), cli.context.as_deref())?;
    let kubeconfig = kubeconfig.allow_insecure_skip_tls_verify();
    let api =
        Api::new(Transport::new(kubeconfig.clone()).await?, kubeconfig.server(), cli.allow_target)?;
    let command = async {
        match cli.command {
            Command::Use { path } => navigate::run(&api, &kubeconfig, &path).await,
            Command::Tree => tree::run(&api, kubeconfig.server()).await,
        }
    };
    // Files are written between two awaits, so a signal that is caught leaves no lock and no copy.
    let interrupted = interruption()?;
    tokio::select! {
        outcome = command => outcome,
        () = interrupted => anyhow::bail!("interrupted"),
    }
}

#[cfg(unix)]
fn interruption() -> anyhow::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (stop, mut hangup, mut quit) =
        (kcp_hyper::shutdown_signal()?, signal(SignalKind::hangup())?, signal(SignalKind::quit())?);
    Ok(async move {
        tokio::select! {
            () = stop => {}
            _ = hangup.recv() => {}
            _ = quit.recv() => {}
        }
    })
}

#[cfg(not(unix))]
use kcp_hyper::shutdown_signal as interruption;
