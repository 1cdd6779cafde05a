//! A durable multi-tenant server for one kind, `Widget`. `docs/tutorial.md` builds it step by step.

mod api;
mod store;

use std::{convert::Infallible, net::SocketAddr, path::PathBuf, sync::LazyLock, time::SystemTime};

use axum::body::Body;
use clap::Parser;
use http::{Request, Response, request::Parts};
use kcp_core::discovery::{ApiResource, Discovery};
use kcp_core::resolve::{Resolver, TargetUrl};
use kcp_core::{BoxError, WorkspacePath, auth::User, lifecycle::Lifecycle, rbac};
use kcp_handlers::home::{HomeLayer, Homes};
use kcp_handlers::table::{TableLayer, TableProvider};
use kcp_handlers::{DiscoveryLayer, StackLayer, bearer_token, server::Server};
use kcp_hyper::{Authority, Listener};
use serde_json::json;
use subtle::ConstantTimeEq;
use tower::{ServiceBuilder, util::BoxCloneSyncService};

use store::Store;

/// Serves Widgets in any number of workspaces, and keeps them in SQLite.
#[derive(Parser)]
struct Args {
    /// The address to serve on
    #[arg(long, default_value = "127.0.0.1:8443")]
    listen: SocketAddr,

    /// The folder for the database, the CA and the kubeconfig
    #[arg(long, default_value = ".kcp/tutorial")]
    dir: PathBuf,
}

static RESOURCES: LazyLock<Discovery> = LazyLock::new(|| {
    let widgets = ApiResource::new("example.com/v1", "Widget", "widgets");
    let tenancy = [ApiResource::workspaces(Default::default()), ApiResource::logical_clusters()];
    [widgets].into_iter().chain(tenancy).chain(ApiResource::rbac()).collect()
});

type Service = BoxCloneSyncService<Request<Body>, Response<Body>, Infallible>;

/// Gives the service, and each user's name and token.
fn build(dir: &std::path::Path, url: TargetUrl) -> Result<(Service, store::Tokens), BoxError> {
    let store = Store::open(&dir.join("widgets.sqlite"), Lifecycle::new(url.clone()))?;
    let tokens = store.tokens(&["admin", "alice", "bob"])?;
    let known = tokens.clone();
    let authenticate = move |request: &Parts| {
        let sent = bearer_token(&request.headers)?.as_bytes();
        let (name, _) = known.iter().find(|(_, token)| token.as_bytes().ct_eq(sent).into())?;
        Some(User::new(name).with_groups((name == "admin").then_some(rbac::ADMINS)))
    };

    let homes = Homes::new(store.clone(), store.lifecycle.clone());
    let stack =
        StackLayer::new(authenticate, Resolver::new(store.index.clone()), store.rbac.clone())
            .default_cluster(WorkspacePath::root())
            .homes(HomeLayer::new(homes, store.rbac.clone(), url));

    let colour = json!({"name": "Colour", "type": "string", "jsonPath": ".spec.colour"});
    let tables = TableProvider::new().with_crd(&json!({"spec": {
        "group": "example.com",
        "names": {"kind": "Widget"},
        "versions": [{"name": "v1", "additionalPrinterColumns": [colour]}],
    }}))?;
    let service = ServiceBuilder::new()
        .layer(stack.boxed(Body::new))
        .layer(DiscoveryLayer::new(RESOURCES.clone()))
        .layer(TableLayer::new(tables, SystemTime::now))
        .service_fn(move |request| api::serve(store.clone(), request));
    Ok((service, tokens))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Args { listen, dir } = Args::parse();
    let authority = Authority::open(&dir)?;
    let listener = Listener::bind(listen, &authority).await?;
    let url = listener.url();
    let (service, tokens) = build(&dir, url.parse()?).map_err(anyhow::Error::from_boxed)?;
    authority.write_kubeconfig(dir.join("kubeconfig"), &format!("{url}/clusters/root"), &tokens)?;
    println!("ready: {url}");
    let service = tower::ServiceExt::map_request(service, |it: Request<_>| it.map(Body::new));
    Ok(listener.run(Server::new(), service).await?)
}

#[cfg(test)]
mod test;
