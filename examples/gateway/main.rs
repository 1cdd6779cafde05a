//! A stateless front proxy for a tree of workspaces. `docs/gateway.md` is its manual.

mod access;
mod cache;
mod feed;
mod files;
mod listed;
mod local;
mod mounted;
mod objects;
mod reviews;
mod tree;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{io::IsTerminal, net::SocketAddr, process::ExitCode, sync::Arc};

use anyhow::{Context, Result, ensure};
use axum::body::Body;
use base64::{Engine, engine::general_purpose::STANDARD};
use clap::{ArgGroup, Parser, value_parser};
use http::{Response, StatusCode, uri::Scheme};
use kcp_core::auth::{Attributes, Authorizer};
use kcp_core::resolve::{Resolver, Route, TargetUrl};
use kcp_core::{Identity, WorkspacePath};
use kcp_examples::watch::{Source, Style};
use kcp_examples::{manifest, serving::ServingFlags, targets::TargetFlags, terminal};
use kcp_handlers::proxy::{Binding, ProxyLayer};
use kcp_handlers::table::{TableLayer, TableProvider};
use kcp_handlers::{Authenticator, StackLayer, server::Server};
use kcp_hyper::{Authority, Listener, ServingCertificate, Transport};
use tower::ServiceBuilder;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::{layer::SubscriberExt, util::SubscriberInitExt};

use access::Access;
use feed::Identities;
use reviews::Reviews;
use tree::{Origin, Tree};

/// A stateless front proxy: routes /clusters/PATH to shards and mounts
#[derive(Parser)]
#[command(name = "gateway", group = ArgGroup::new("objects").required(true))]
struct Args {
    /// Watch this API server, and have it review tokens and access. It is kcp-style if its URL ends
    /// in /clusters/PATH
    #[arg(long, value_name = "FILE", group = "objects")]
    kubeconfig: Option<PathBuf>,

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

    /// The export that a watched resource comes from, as in workspaces.tenancy.kcp.io=HASH
    #[arg(long, value_name = "RESOURCE=HASH", value_parser = parse_identity)]
    identity: Vec<(String, Identity)>,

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
        start_logging();
        tokio::runtime::Runtime::new()?.block_on(async {
            match &args.kubeconfig {
                Some(kubeconfig) => from_server(&args, kubeconfig).await,
                None => from_files(&args).await,
            }
        })
    })
}

fn start_logging() {
    let colours = std::io::stderr().is_terminal();
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(colours);
    // kube-rs logs every failed call. We log each fault once, with its cause.
    let wanted =
        Targets::new().with_default(LevelFilter::INFO).with_target("kube", LevelFilter::OFF);
    tracing_subscriber::registry().with(lines.with_target(false)).with(wanted).init();
}

async fn from_server(args: &Args, kubeconfig: &Path) -> Result<()> {
    let mut proxy = args.targets.proxy_layer()?;
    let (config, style) = Source::configure(kubeconfig).await?;
    let server = || format!("the server of {}", kubeconfig.display());
    let url: TargetUrl = config.cluster_url.to_string().parse().with_context(server)?;
    ensure!(url.scheme() == Scheme::HTTPS, "{} is not https, and would be sent tokens", server());
    let tree = Tree::new(match style {
        Style::Plain => Origin::Plain,
        Style::Kcp => {
            // It reviews every token anyway, so passing them gives nothing away.
            let authorities = config.root_cert.as_deref().map(pem);
            let binding =
                authorities.into_iter().fold(Binding::pass_token(), Binding::with_ca_bundle);
            proxy = proxy.bind(url.clone(), binding);
            Origin::Shard(url)
        }
    });
    let source = Source::new(config.try_into().with_context(server)?, style);
    let access = Arc::new(Access {
        reviews: Reviews::new(source.clone(), Duration::from_secs(args.review_cache)),
        tree: tree.clone(),
        hides_callers: args.targets.hides_callers(),
        is_failing: false.into(),
    });
    let (_, listener) = listen(args).await?;
    let ca = args.serving.ca_file(&args.dir);
    let hint =
        format!("--kubeconfig {} --certificate-authority {}", quoted(kubeconfig), quoted(&ca));
    let identities = Identities(args.identity.iter().cloned().collect());
    let feeding = tokio::spawn(feed::run(source, identities, tree.clone()));
    let gateway = Gateway { args, listener, tree, proxy, hint };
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
    let hint = format!("--kubeconfig {}", quoted(&kubeconfig));
    let gateway = Gateway { args, listener, tree: tree.clone(), proxy, hint };
    let authorizer = move |request: &Attributes<'_>| files::authorize(&tree, request);
    gateway.serve(files::authenticator(&tokens), authorizer).await
}

/// As one word of a shell command.
fn quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}

fn pem(certificates: &[Vec<u8>]) -> String {
    let block = |der| {
        format!(
            "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
            STANDARD.encode(der)
        )
    };
    certificates.iter().map(block).collect()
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
    /// The flags that kubectl needs beside `--server`.
    hint: String,
}

impl Gateway<'_> {
    async fn serve(
        self,
        authenticator: impl Authenticator + 'static,
        authorizer: impl Authorizer + 'static,
    ) -> Result<()> {
        let Self { args, listener, tree, proxy, hint } = self;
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
        let resolver = Resolver::new(tree.clone()).with_policy(args.targets.policy());
        let stack =
            StackLayer::new(args.serving.authenticator(authenticator)?, resolver, authorizer);
        let watched = tree.clone();
        let service = ServiceBuilder::new()
            .map_response(move |response: Response<_>| doubt(&watched, response.map(Body::new)))
            .layer(stack.default_cluster(WorkspacePath::root()).proxy(proxy))
            .layer(TableLayer::new(TableProvider::new(), SystemTime::now))
            .service(local::router(tree));
        Ok(listener.run(server, service).await?)
    }
}

/// While the API server is out of reach, a 403 of ours may mean only that a review failed or that a
/// workspace has not arrived. Every one is then a 503, so this tells nothing about any workspace.
fn doubt(tree: &Tree, response: Response<Body>) -> Response<Body> {
    let is_ours = || response.extensions().get::<Route>().is_none();
    match response.status() == StatusCode::FORBIDDEN && tree.is_cut_off() && is_ours() {
        true => access::unreachable().into_response(),
        false => response,
    }
}
