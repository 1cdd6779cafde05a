//! A stateless front proxy for a tree of workspaces. `docs/gateway.md` is its manual.

mod access;
mod edit;
mod feed;
mod files;
mod homes;
mod local;
mod metrics;
mod mounted;
mod shards;
mod source;
mod tree;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{future::pending, net::SocketAddr, process::ExitCode, sync::Arc};

use anyhow::{Context, Result, ensure};
use axum::{body::Body, middleware::from_fn_with_state};
use clap::{ArgGroup, Parser, value_parser};
use http::{Request, uri::Scheme};
use kcp_core::auth::{Attributes, Authorizer};
use kcp_core::{Identity, WorkspacePath, resolve::Resolver};
use kcp_examples::audit::{self, AuditFlags};
use kcp_examples::terminal::{self, shell_word};
use kcp_examples::{serving::ServingFlags, targets::TargetFlags};
use kcp_formats::manifest;
use kcp_handlers::table::{TableLayer, TableProvider};
use kcp_handlers::{Authenticator, LimitLayer, StackLayer, proxy::ProxyLayer, server::Server};
use kcp_hyper::{Authority, Listener, ServingCertificate, Transport, certificate_files};
use kcp_kube::{Client, Kubeconfig, Reviews, Style};
use tower::ServiceBuilder;

use access::Access;
use feed::Feed;
use homes::Homes;
use metrics::Gauges;
use tree::{Origin, Tree};

/// A stateless front proxy: routes /clusters/PATH to shards and mounts
#[derive(Parser)]
#[command(name = "gateway", group = ArgGroup::new("objects").required(true))]
struct Args {
    /// Watch this API server, and have it review tokens and access. It is kcp-style if its URL ends
    /// in /clusters/PATH
    #[arg(long, value_name = "FILE", group = "objects")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context [default: the current one]
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    context: Option<String>,

    /// Read the objects once from this file, folder or -, and write users to DIR/kubeconfig
    #[arg(short, long, value_name = "FILE", group = "objects")]
    filename: Vec<PathBuf>,

    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7443")]
    listen: SocketAddr,

    /// Holds ca.key and ca.crt. Replicas that share it are trusted alike
    #[arg(long, default_value = ".kcp/gateway")]
    dir: PathBuf,

    /// How long a review's answer is remembered
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = value_parser!(u64).range(..=300))]
    review_cache: u64,

    /// Override the export that a watched resource comes from, as in workspaces.tenancy.kcp.io=HASH
    #[arg(long, value_name = "RESOURCE=HASH", value_parser = parse_identity)]
    identity: Vec<(String, Identity)>,

    /// Present this front-proxy certificate to shards and name the caller, in place of passing its token
    #[arg(long, num_args = 2, value_names = ["CERT_FILE", "KEY_FILE"], requires = "kubeconfig")]
    shard_cert: Option<Vec<PathBuf>>,

    /// In front of shards, honour `kubectl --as` within a workspace that gives the right
    #[arg(long, requires = "kubeconfig", conflicts_with = "filename")]
    allow_impersonation: bool,

    /// Serve Prometheus metrics at http://ADDR/metrics, to anyone who can reach it
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<SocketAddr>,

    #[command(flatten)]
    audit: AuditFlags,

    #[command(flatten)]
    serving: ServingFlags,

    #[command(flatten)]
    targets: TargetFlags,
}

fn parse_identity(text: &str) -> Result<(String, Identity)> {
    let (resource, hash) = text.split_once('=').context("expected RESOURCE.GROUP=HASH")?;
    Ok((resource.to_owned(), hash.parse()?))
}

fn main() -> ExitCode {
    terminal::main(|args: Args| {
        terminal::start_logging();
        tokio::runtime::Runtime::new()?.block_on(async {
            match &args.kubeconfig {
                Some(kubeconfig) => from_server(&args, kubeconfig).await,
                None => from_files(&args).await,
            }
        })
    })
}

async fn from_server(args: &Args, file: &Path) -> Result<()> {
    let mut proxy = args.targets.proxy_layer()?;
    let kubeconfig = Kubeconfig::load(Some(file), args.context.as_deref())?;
    let is_https = kubeconfig.server().scheme() == Scheme::HTTPS;
    ensure!(is_https, "the server of {} is not https, and would be sent tokens", file.display());
    let root = Client::new(kubeconfig.clone()).await?;
    let mut reviews = Reviews::new(root.clone(), Duration::from_secs(args.review_cache));
    let shard = root.url().filter(|_| root.style() == Style::Kcp);
    let tree = Tree::new(shard.cloned().map_or(Origin::Plain, Origin::Shard));
    let certificate = match args.shard_cert.as_deref() {
        Some([chain, key]) => Some(certificate_files(chain, key).context("--shard-cert")?),
        _ => None,
    };
    if shard.is_some() {
        proxy = proxy.bind_shards(shards::binding(&root, &kubeconfig, certificate));
        reviews = shards::route_reviews(reviews, root.clone(), tree.clone());
    } else {
        ensure!(certificate.is_none(), "--shard-cert needs a kcp-style server: use --target-cert");
        // A namespace's roles speak only of its Workspaces, and of who may enter.
        ensure!(!args.allow_impersonation, "--allow-impersonation needs a kcp-style server");
    }
    let access = Arc::new(Access {
        reviews: reviews.clone(),
        tree: tree.clone(),
        hides_callers: args.targets.hides_callers(),
        last_failure: None.into(),
    });
    let (_, listener) = listen(args).await?;
    let hint = format!(
        "--kubeconfig {} --certificate-authority {}",
        shell_word(file),
        shell_word(&args.serving.ca_file(&args.dir))
    );
    let overrides = args.identity.iter().cloned().collect();
    let feeding = tokio::spawn(Feed { root, overrides, tree: tree.clone() }.run());
    let gateway = Gateway { args, listener, tree, proxy, reviews: Some(reviews), hint };
    tokio::select! {
        served = gateway.serve(Arc::clone(&access), access) => served,
        // Routing by a tree that nothing keeps current would be worse than stopping.
        ended = feeding => ended.context("the watches have stopped"),
    }
}

async fn from_files(args: &Args) -> Result<()> {
    let proxy = args.targets.proxy_layer()?;
    let tree = files::load(&manifest::read(&args.filename)?)?;
    // The tokens derive from its key, with --tls-cert too.
    Authority::open(&args.dir)?;
    let (certificate, listener) = listen(args).await?;
    let (tokens, kubeconfig) = (files::tokens(&args.dir)?, args.dir.join("kubeconfig"));
    certificate.write_kubeconfig(
        &kubeconfig,
        &format!("{}/clusters/root", listener.url()),
        &tokens,
    )?;
    let hint = format!("--kubeconfig {}", shell_word(&kubeconfig));
    let gateway = Gateway { args, listener, tree: tree.clone(), proxy, reviews: None, hint };
    let authorizer = move |request: &Attributes<'_>| files::authorize(&tree, request);
    gateway.serve(files::authenticator(&tokens), authorizer).await
}

async fn listen(args: &Args) -> Result<(ServingCertificate, Listener)> {
    let (listener, certificate) = args.serving.listen(args.listen, &args.dir, None).await?;
    tracing::info!("listening on {}", listener.url());
    Ok((certificate, listener))
}

struct Gateway<'a> {
    args: &'a Args,
    listener: Listener,
    tree: Tree,
    proxy: ProxyLayer<Transport>,
    reviews: Option<Reviews>,
    /// The flags that kubectl needs beside `--server`.
    hint: String,
}

impl Gateway<'_> {
    async fn serve(
        self,
        authenticator: impl Authenticator + 'static,
        authorizer: impl Authorizer + 'static,
    ) -> Result<()> {
        let Self { args, listener, tree, proxy, reviews, hint } = self;
        let url = listener.url();
        let mut server = Server::new();
        let awaited = tree.clone();
        server.add_post_start_hook("read-workspaces", async move |(), stop| {
            tokio::select! {
                () = awaited.synced() => {}
                () = stop => return Ok(()),
            }
            let example = format!("kubectl {hint} --server {url}/clusters/root get workspaces");
            Ok(terminal::print(&format!("ready: {url}\n\n  {}\n", terminal::safe(&example)))?)
        })?;
        let sources = tree.clone();
        // While any shard can be routed to, a load balancer should keep this replica.
        server.add_ready_check("sources", move || {
            let states = sources.states();
            let text =
                Vec::from_iter(states.iter().map(|(name, state)| format!("{name} is {state}")))
                    .join(", ");
            if states.is_empty() || states.iter().any(|(_, state)| *state == "live") {
                Ok(text)
            } else {
                Err(text)
            }
        });

        let authenticator = Arc::new(args.serving.authenticator(authenticator)?);
        let (mut resolver, mut homes) =
            (Resolver::new(tree.clone()).with_policy(args.targets.policy()), None);
        if let Origin::Shard(root) = tree.origin() {
            resolver = resolver.with_services(root.clone());
            homes = Some(Homes::new(
                tree.clone(),
                root.clone(),
                Arc::clone(&authenticator),
                proxy.clone(),
            ));
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let tenants = tree.clone();
        let limits = LimitLayer::new()
            .seats(cores, 64 * cores)
            .tenants(move |user| Some(format!("workspace:{}", tenants.tenant(user.origin()?)?)));
        let stack = StackLayer::new(authenticator, resolver, authorizer)
            .default_cluster(WorkspacePath::root());
        let mut stack = stack.limits(limits.clone()).proxy(proxy);
        if args.allow_impersonation {
            stack = stack.allow_impersonation();
        }
        let gauges =
            Gauges { tree: tree.clone(), limits, revocations: stack.revocations(), reviews };
        let (requests, metrics) = metrics::new(gauges);
        if let Some(address) = args.metrics_listen {
            let listener = Listener::bind_plain(address).await.context("--metrics-listen")?;
            tracing::info!("metrics are at {}/metrics", listener.url());
            tokio::spawn(listener.serve(metrics, pending()));
        }
        let service = ServiceBuilder::new()
            .map_request(|request: Request<_>| request.map(Body::new))
            .layer(from_fn_with_state(requests, metrics::observe))
            .layer(from_fn_with_state(args.audit.open()?, audit::record))
            .layer(from_fn_with_state(homes, homes::make_on_first_use))
            .layer(stack)
            .layer(TableLayer::new(TableProvider::new(), SystemTime::now))
            .service(local::service(tree));
        Ok(listener.run(server, service).await?)
    }
}
