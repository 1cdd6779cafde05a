//! How requests and reviews reach each shard.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use kcp_core::auth::{Scope, TryAgain};
use kcp_core::resolve::{Lookup, Placement, Resolver, TargetUrl};
use kcp_core::{ClusterName, RequestInfo, WorkspacePath};
use kcp_handlers::proxy::{Binding, ClientCertificate};
use kcp_kube::{Client, Kubeconfig, Reviews};
use tokio::sync::watch;

use crate::tree::Tree;

/// Every shard is verified with the kubeconfig's CA as it is now. It gets the caller's own token, which
/// it reviews anyway, or with a `certificate` the caller's identity in headers.
pub fn binding(
    root: &Client,
    kubeconfig: &Kubeconfig,
    certificate: Option<ClientCertificate>,
) -> impl Fn(&TargetUrl) -> Binding + use<> {
    let trust = |it: &Kubeconfig| {
        (it.ca_bundle().map(Bytes::copy_from_slice), it.tls_server_name().map(str::to_owned))
    };
    let (sender, current) = watch::channel(trust(kubeconfig));
    if let Some(transport) = root.transport().cloned() {
        tokio::spawn(async move {
            while sender.send(trust(&transport.kubeconfig().await)).is_ok() {
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        });
    }
    let own = kubeconfig.server().clone();
    move |url| {
        let (ca_bundle, server_name) = current.borrow().clone();
        let binding = match &certificate {
            Some(certificate) => {
                Binding::remote_headers().with_client_certificate(certificate.clone())
            }
            None => Binding::pass_token(),
        };
        let server_name =
            server_name.filter(|_| (url.host(), url.port()) == (own.host(), own.port()));
        server_name.into_iter().fold(
            ca_bundle.into_iter().fold(binding, Binding::with_ca_bundle),
            Binding::with_server_name,
        )
    }
}

/// Reviews a request on the shard that holds its cluster, and a token that root does not know in the
/// workspace that the request names.
pub fn route_reviews(reviews: Reviews, root: Client, tree: Tree) -> Reviews {
    let (clusters, resolver) = (tree.clone(), Resolver::new(tree));
    let shard_of = move |cluster: &ClusterName| match clusters.cluster(cluster) {
        Some(Placement::Shard(url)) => {
            root.at(&url).map(Some).map_err(|error| TryAgain::new(error.to_string()))
        }
        _ => Ok(None),
    };
    let cluster_of = move |path: &WorkspacePath| {
        let Ok(info) = RequestInfo::parse(&Method::GET, "/") else { return Ok(None) };
        match resolver.resolve(&path.clone().into(), &info).scope() {
            Some(Scope::Cluster(cluster)) => Ok(Some(cluster.clone())),
            Some(Scope::Mount(mount)) => Ok(Some(mount.parent().clone())),
            _ if resolver.lookup().is_in_doubt() => Err(TryAgain::new("a shard is away")),
            _ => Ok(None),
        }
    };
    reviews.with_shards(shard_of).with_workspace_tokens(cluster_of)
}
