//! Runs `IsolationCheck` over the network, on a server in any language.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use http::Request;
use http_body_util::BodyExt;
use kcp_core::workspace::Phase;
use kcp_core::{BoxError, RequestedCluster, WorkspacePath};
use kcp_examples::terminal;
use kcp_formats::manifest;
use kcp_handlers::testing::{CheckError, Credentials, IsolationCheck, Report, TestBody};
use kcp_kube::{Client, Kubeconfig, Workspace};
use kube::{Api, api::DeleteParams};
use tokio_util::sync::CancellationToken;

/// Checks that nothing passes between a server's workspaces. It touches only objects that it makes,
/// and removes them. It exits with 0 if isolation holds, 1 on a leak, and 2 if it could not run.
#[derive(Parser)]
#[command(name = "isolation")]
struct Args {
    /// The server, and a user who may create workspaces below the kubeconfig's
    #[arg(long, value_name = "FILE")]
    kubeconfig: PathBuf,

    /// The kubeconfig's context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// The context of a user who may not enter the first workspace, to check that it looks unknown
    #[arg(long, value_name = "CONTEXT")]
    outsider: Option<String>,

    /// Use this existing workspace instead of making two; give it twice or more
    #[arg(long, value_name = "PATH")]
    workspace: Vec<WorkspacePath>,

    /// Objects that the server takes under any name, in place of a ConfigMap; may repeat
    #[arg(short = 'f', long = "filename", value_name = "SAMPLE")]
    samples: Vec<PathBuf>,

    /// The seed of the random histories
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

#[tokio::main]
async fn main() -> ExitCode {
    let (text, code) = match run(Args::parse()).await {
        Ok(Ok(report)) => (report.to_string(), 0),
        Ok(Err(leak @ CheckError::Leak { .. })) => (leak.to_string(), 1),
        Ok(Err(error)) => (format!("error: {error}"), 2),
        Err(error) => (format!("error: {error:#}"), 2),
    };
    let text = String::from_iter(text.lines().map(|line| format!("{}\n", terminal::safe(line))));
    match code {
        2 => eprint!("{text}"),
        _ => _ = terminal::print(&text),
    }
    code.into()
}

async fn run(args: Args) -> Result<Result<Report, CheckError>> {
    let (signal, stop) = (kcp_hyper::shutdown_signal()?, CancellationToken::new());
    let stopping = stop.clone();
    tokio::spawn(async move {
        signal.await;
        eprintln!("stopping, after removing what was made");
        stopping.cancel();
    });
    let samples = manifest::read(&args.samples)?;
    ensure!(samples.is_empty() == args.samples.is_empty(), "the sample files hold no object");
    let kubeconfig = Kubeconfig::load(Some(&args.kubeconfig), args.context.as_deref())?;
    let parent = kubeconfig.server().workspace().unwrap_or_else(WorkspacePath::root);
    let client = Client::new(kubeconfig).await?;
    let workspaces = Api::<Workspace>::all(client.in_cluster(parent.clone()));

    let mut check = IsolationCheck::new().seed(args.seed).on_progress(progress(stop.clone()));
    check =
        samples.into_iter().map(manifest::Object::into_value).fold(check, IsolationCheck::sample);
    let mut made = Vec::new();
    let outcome = async {
        let mut paths = args.workspace.clone();
        // One name starts the other, for a store that matches keys by their prefix.
        let stem = format!("isolation-{:08x}", getrandom::u32()?);
        for name in
            [stem.clone(), format!("{stem}0")].into_iter().filter(|_| args.workspace.is_empty())
        {
            let new = Workspace::new(&name);
            let created = workspaces.create(&Default::default(), &new).await;
            created.with_context(|| {
                format!("cannot create a workspace in {parent}; pass two by --workspace")
            })?;
            made.push(name.clone());
            stop.run_until_cancelled(ready(&workspaces, &name))
                .await
                .context("it was stopped")??;
            paths.push(parent.join(&name)?);
        }
        for path in &paths {
            check = check.workspace(path, Credentials::default().extension(client.clone()));
        }
        if let Some((context, path)) = args.outsider.as_deref().zip(paths.first()) {
            let outsider =
                Client::new(Kubeconfig::load(Some(&args.kubeconfig), Some(context))?).await?;
            check = check.outsider(path, Credentials::default().extension(outsider));
        }
        Ok(check.check(tower::service_fn(send), tokio::time::sleep).await)
    }
    .await;
    for name in made {
        if let Err(error) = workspaces.delete(&name, &DeleteParams::default()).await {
            terminal::warn(format_args!("cannot remove the workspace {parent}:{name}: {error}"));
        }
    }
    outcome
}

/// Prints a line for each tenth.
fn progress(stop: CancellationToken) -> impl Fn(usize, usize) -> ControlFlow<()> {
    let shown = AtomicUsize::new(0);
    move |done, total| {
        let tenth = (done * 10).checked_div(total).map_or(0, |tenth| tenth + 1);
        if shown.fetch_max(tenth, Ordering::Relaxed) < tenth {
            eprintln!("{done} of {total} histories");
        }
        if stop.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

async fn ready(workspaces: &Api<Workspace>, name: &str) -> Result<()> {
    for _ in 0..600 {
        if workspaces.get(name).await?.status.phase == Some(Phase::Ready) {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    anyhow::bail!("the workspace {name} did not get ready in a minute")
}

/// Sends a request for `/clusters/<path>/…` with the client that its credentials carry.
async fn send(request: Request<TestBody>) -> Result<http::Response<kube::client::Body>, BoxError> {
    let (mut head, body) = request.into_parts();
    let client = head.extensions.remove::<Client>().ok_or("the request has no credentials")?;
    let uri = head.uri.to_string();
    let (cluster, rest) =
        uri.trim_start_matches("/clusters/").split_once('/').ok_or("it has no path")?;
    head.uri = format!("/{rest}").parse()?;
    let request = Request::from_parts(head, body.collect().await?.to_bytes().into());
    Ok(client.in_cluster(cluster.parse::<RequestedCluster>()?).send(request).await?)
}
