//! A multi-tenant API server made of this project's layers, for unmodified kubectl.
//!
//! [`run`] puts the layers together. All else here is the host's part: its [`users`] and their
//! [`access`], its [`api`] and its [`store`], which is in memory and **not durable**.

mod access;
mod api;
mod draft;
mod errors;
mod kinds;
mod load;
mod schema;
mod store;
mod users;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::{convert::Infallible, net::SocketAddr, process::ExitCode, sync::Arc, time::SystemTime};

use anyhow::Result;
use axum::{body::Body, middleware};
use clap::Parser;
use http::Request;
use kcp_core::WorkspacePath;
use kcp_core::home::{HomeFormat, HomeScheme};
use kcp_core::resolve::{Resolver, TargetUrl};
use kcp_examples::{manifest, serving::ServingFlags, targets::TargetFlags};
use kcp_handlers::{StackLayer, home::HomeLayer, server::Server, table::TableLayer};
use tower::ServiceBuilder;

use crate::api::Api;
use crate::store::Store;
use crate::users::Users;

/// A multi-tenant Kubernetes-style API server. It keeps everything in memory, and loses it at exit.
#[derive(Parser)]
#[command(name = "apiserver")]
struct Flags {
    /// The address to serve on; port 0 picks a free port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:6443")]
    listen: SocketAddr,

    /// The folder that holds ca.key and ca.crt, and gets the kubeconfig
    #[arg(long, default_value = ".kcp")]
    dir: PathBuf,

    /// Objects to start with: a file, a folder, or - for standard input; may repeat
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Where users' homes are: base32, buckets or hashed
    #[arg(long, value_name = "SCHEME", default_value = "base32")]
    home_scheme: HomeFormat,

    /// Where others reach this server, for Workspaces' URLs and the certificate [default: https://ADDR]
    #[arg(long, value_name = "URL")]
    external_url: Option<TargetUrl>,

    /// Let admin act as another user, as with `kubectl --as`
    #[arg(long)]
    allow_impersonation: bool,

    /// How many changes of each kind a watch can catch up on
    #[arg(long, value_name = "N", default_value_t = 4096, value_parser = clap::value_parser!(u32).range(1..))]
    watch_history: u32,

    #[command(flatten)]
    serving: ServingFlags,

    #[command(flatten)]
    targets: TargetFlags,
}

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(io::stderr).with_ansi(io::stderr().is_terminal()).init();
    match run(Flags::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(flags: Flags) -> Result<()> {
    let objects = manifest::read(&flags.files)?;
    let (listener, certificate) =
        flags.serving.listen(flags.listen, &flags.dir, flags.external_url.as_ref()).await?;
    let url = listener.url();
    let external_url = flags.external_url.map_or_else(|| url.parse(), Ok)?;

    let store = Store::new(external_url.clone(), flags.watch_history as usize)?;
    load::load(&mut store.write(), objects)?;
    let users = Arc::new(Users::generate(flags.allow_impersonation)?);
    let access = access::authorizer(store.clone());
    let api = Api { store: store.clone(), users: Arc::clone(&users), access: access.clone() };

    let resolver = Resolver::new(store.read().index()).with_policy(flags.targets.policy());
    let homes = HomeLayer::new(store, access.clone(), external_url);
    let stack = StackLayer::new(flags.serving.authenticator(Arc::clone(&users))?, resolver, access)
        .default_cluster(WorkspacePath::root())
        .homes(homes.scheme(HomeScheme::new(flags.home_scheme)))
        .proxy(flags.targets.proxy_layer()?);
    let service = ServiceBuilder::new()
        .map_request(|request: Request<_>| request.map(Body::new))
        .layer(middleware::from_fn_with_state(
            Arc::clone(&users),
            users::warn_of_ignored_impersonation,
        ))
        .layer(stack)
        .layer(TableLayer::new(kinds::tables()?, SystemTime::now))
        .service_fn(move |request| {
            let api = api.clone();
            async move { Ok::<_, Infallible>(api.serve(request).await) }
        });

    // Last, so that a start that fails leaves the files of a server that runs.
    let kubeconfig = std::path::absolute(flags.dir.join("kubeconfig"))?;
    certificate.write_kubeconfig(&kubeconfig, &format!("{url}/clusters/root"), &users.tokens())?;

    let mut server = Server::new();
    server.add_post_start_hook("greet", move |(), _| async move {
        // Nobody may be reading, as under `| head -1`, and that is no reason to stop.
        let _ = io::stdout().write_all(greeting(&url, &kubeconfig).as_bytes());
        Ok(())
    })?;
    Ok(listener.run(server, service).await?)
}

fn greeting(url: &str, kubeconfig: &Path) -> String {
    let kubeconfig = kubeconfig.display().to_string().replace('\'', r"'\''");
    format!(
        r#"ready: {url}

Everything is kept in memory, and lost at exit. In another terminal, try:

  export KUBECONFIG='{kubeconfig}'
  echo '{{"apiVersion":"tenancy.kcp.io/v1alpha1","kind":"Workspace","metadata":{{"name":"team"}}}}' | kubectl apply -f -
  kubectl --server {url}/clusters/root:team create configmap hello --from-literal=to=team
  kubectl --server '{url}/clusters/*' get configmaps --all-namespaces
  kubectl --context alice get workspace '~'
"#
    )
}
