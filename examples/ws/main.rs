//! Moves a kubeconfig between workspaces, and shows their tree.

mod api;
mod edit;
mod file;
mod kubeconfig;
mod navigate;
mod previous;
mod tree;

use std::{path::PathBuf, process::ExitCode};

use kcp_core::resolve::HostPattern;
use kcp_examples::terminal;

use crate::{api::Api, kubeconfig::Selected};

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
    let selected = Selected::load(cli.kubeconfig, cli.context).await?;
    let api = Api::new(&selected.config, cli.allow_target)?;
    match cli.command {
        Command::Use { path } => navigate::run(&api, &selected, &path).await,
        Command::Tree => tree::run(&api, &selected.server).await,
    }
}
