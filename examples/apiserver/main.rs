//! A multi-tenant API server made of this project's layers, for unmodified kubectl and helm.
//!
//! [`run`] puts the layers together. All else here is the host's part: its [`users`], its [`kinds`],
//! its [`api`] and its [`store`].

mod api;
mod draft;
mod kinds;
mod load;
mod schema;
mod shard;
mod store;
mod typed;
mod users;

use std::path::{Path, PathBuf};
use std::{
    convert::Infallible, fs, net::SocketAddr, process::ExitCode, sync::Arc, time::SystemTime,
};

use anyhow::{Context, Result, anyhow};
use axum::{body::Body, middleware};
use clap::Parser;
use http::Request;
use kcp_core::auth::Authorizer;
use kcp_core::home::{HomeFormat, HomeScheme};
use kcp_core::resolve::{Resolver, TargetUrl};
use kcp_core::{ClusterName, WorkspacePath, lifecycle::Lifecycle};
use kcp_examples::audit::{self, AuditFlags};
use kcp_examples::{files, serving::ServingFlags, targets::TargetFlags, terminal};
use kcp_formats::manifest;
use kcp_handlers::home::{HomeLayer, Homes};
use kcp_handlers::{DiscoveryLayer, LimitLayer, StackLayer, server::Server, table::TableLayer};
use kcp_registry::GlobalReaders;
use tower::ServiceBuilder;

use crate::api::Api;
use crate::store::{Database, Settings, Store};
use crate::users::{Secrets, Users};

/// A multi-tenant Kubernetes-style API server.
#[derive(Parser)]
#[command(name = "apiserver")]
struct Flags {
    /// The address to serve on; port 0 picks a free port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:6443")]
    listen: SocketAddr,

    /// The folder for the objects, the tokens, the CA and the kubeconfig
    #[arg(long, default_value = ".kcp")]
    dir: PathBuf,

    /// Keep the objects and the tokens only until the process ends
    #[arg(long)]
    in_memory: bool,

    /// Objects to apply at the start: a file, a folder, or - for standard input; may repeat
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Where users' homes are: base32, buckets or hashed
    #[arg(long, value_name = "SCHEME", default_value = "base32")]
    home_scheme: HomeFormat,

    /// Where others reach this server, for Workspaces' URLs and the certificate [default: https://ADDR]
    #[arg(long, value_name = "URL")]
    external_url: Option<TargetUrl>,

    /// Honour `kubectl --as`, for those who have the right to impersonate
    #[arg(long)]
    allow_impersonation: bool,

    /// How many changes of a kind in one workspace a watch can catch up on
    #[arg(long, value_name = "N", default_value_t = 4096, value_parser = clap::value_parser!(u32).range(1..))]
    watch_history: u32,

    /// How much one user may store, in all of their workspaces
    #[arg(long, value_name = "MIB", default_value_t = 512)]
    user_storage: u32,

    /// Be the shard NAME of the server whose --dir is ROOT_DIR, with that server's CA and tokens
    #[arg(long, num_args = 2, value_names = ["NAME", "ROOT_DIR"])]
    join: Option<Vec<String>>,

    #[command(flatten)]
    audit: AuditFlags,

    #[command(flatten)]
    serving: ServingFlags,

    #[command(flatten)]
    targets: TargetFlags,
}

fn main() -> ExitCode {
    terminal::main(|flags| {
        terminal::start_logging();
        // A busy worker looks for new requests often, so that they wait for no backlog.
        // Its stack is a main thread's, for the deepest YAML.
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime
            .enable_all()
            .event_interval(2)
            .thread_stack_size(8 << 20)
            .build()?
            .block_on(run(flags))
    })
}

async fn run(flags: Flags) -> Result<()> {
    let objects = manifest::read(&flags.files)?;
    let _lock = lock(&flags.dir)?;
    let join =
        flags.join.as_deref().and_then(|join| Some((join.first()?, Path::new(join.get(1)?))));
    let ca_dir = join.map_or(&*flags.dir, |(_, root_dir)| root_dir);
    let secrets = match (join, flags.in_memory) {
        (Some((_, root_dir)), _) => Secrets::read(root_dir)?,
        (None, true) => Secrets::generate()?,
        (None, false) => Secrets::read_or_create(&flags.dir)?,
    };
    let (listener, certificate) =
        flags.serving.listen(flags.listen, ca_dir, flags.external_url.as_ref()).await?;
    let url = listener.url();
    let external_url = flags.external_url.clone().map_or_else(|| url.parse(), Ok)?;

    let lifecycle = Lifecycle::new(external_url.clone());
    let scheme = HomeScheme::new(flags.home_scheme);
    let settings = Settings {
        lifecycle: lifecycle.clone(),
        homes: scheme.clone(),
        shard: join.map_or(shard::ROOT, |(name, _)| name).to_owned(),
        quota: u64::from(flags.user_storage) << 20,
        history: flags.watch_history as usize,
    };
    let file = flags.dir.join("objects.sqlite");
    let database = (!flags.in_memory).then(|| Database::open(&file)).transpose();
    let store = database.and_then(|database| Store::open(database, settings));
    let store = store.with_context(|| format!("cannot open {}", file.display()))?;
    let (shown, is_root) = (external_url.to_string(), join.is_none());
    store.transact(false, move |it| load::prepare(it, &shown, is_root)).await?;
    load::load(&store, objects).await?;
    if let Some((name, root_dir)) = join {
        shard::join(store.clone(), name.clone(), url.clone(), root_dir).await?;
    }

    let users = Arc::new(Users::new(&secrets, store.clone())?);
    let access = store.rbac.clone().or(GlobalReaders::in_cluster(ClusterName::root()));
    let api = Api { store: store.clone(), users: Arc::clone(&users), access: access.clone() };
    let resolver = Resolver::new(store.index.clone()).with_policy(flags.targets.policy());
    let homes = HomeLayer::new(Homes::new(store.clone(), lifecycle), access.clone(), external_url);
    let mut stack = StackLayer::new(flags.serving.authenticator(users)?, resolver, access)
        .default_cluster(WorkspacePath::root())
        .homes(homes.scheme(scheme))
        .limits(limits(store))
        .proxy(flags.targets.proxy_layer()?);
    if flags.allow_impersonation {
        stack = stack.allow_impersonation();
    }
    let service = ServiceBuilder::new()
        .map_request(|request: Request<_>| request.map(Body::new))
        .layer(middleware::from_fn_with_state(flags.audit.open()?, audit::record))
        .layer(stack)
        .layer(DiscoveryLayer::new(kinds::DISCOVERY.clone()))
        .layer(TableLayer::new(kinds::tables()?, SystemTime::now))
        .service_fn(move |request| {
            let api = api.clone();
            async move { Ok::<_, Infallible>(api.serve(request).await) }
        });

    // Last, so that a start that fails leaves the one that was there.
    let kubeconfig = std::path::absolute(flags.dir.join("kubeconfig"))?;
    certificate.write_kubeconfig(
        &kubeconfig,
        &format!("{url}/clusters/root"),
        &Vec::from_iter(&secrets.tokens),
    )?;

    let mut server = Server::new();
    server.add_post_start_hook("greet", move |(), _| async move {
        // Nobody may be reading, as under `| head -1`, and that is no reason to stop.
        let _ = terminal::print(&greeting(&url, &kubeconfig));
        Ok(())
    })?;
    Ok(listener.run(server, service).await?)
}

/// The system frees it when the process ends, however that happens.
fn lock(dir: &Path) -> Result<fs::File> {
    let file = fs::create_dir_all(dir)
        .and_then(|()| files::private(fs::File::options().write(true)).open(dir.join("lock")));
    let file = file.with_context(|| format!("cannot write in {}", dir.display()))?;
    file.try_lock().map_err(|_| {
        anyhow!("another apiserver is using {}: stop it, or pass another --dir", dir.display())
    })?;
    Ok(file)
}

/// Handlers mostly compute, but a write waits for the disk, and those that wait share a commit.
fn limits(store: Store) -> LimitLayer {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    LimitLayer::new()
        .seats(4 * cores, 256 * cores)
        .tenants(move |user| user.origin().map(|origin| store.state().account(origin).to_string()))
}

fn greeting(url: &str, kubeconfig: &Path) -> String {
    let kubeconfig = terminal::shell_word(kubeconfig);
    format!(
        r#"ready: {url}

In another terminal, try:

  export KUBECONFIG={kubeconfig}
  echo '{{"apiVersion":"tenancy.kcp.io/v1alpha1","kind":"Workspace","metadata":{{"name":"team"}}}}' | kubectl apply -f -
  kubectl --server {url}/clusters/root:team create configmap hello --from-literal=to=team
  kubectl --server '{url}/clusters/*' get configmaps --all-namespaces
  kubectl --context alice get workspace '~'
"#
    )
}
