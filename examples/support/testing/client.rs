//! kube-rs clients.

use std::path::Path;

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

/// The configuration of one context. With a `workspace`, the server's path becomes
/// `/clusters/<workspace>`. Retries are off, so that a test sees each 429 and 503.
pub async fn kube_config(
    kubeconfig: impl AsRef<Path>,
    context: &str,
    workspace: Option<&str>,
) -> Config {
    let file = Kubeconfig::read_from(kubeconfig).expect("a kubeconfig");
    let options = KubeConfigOptions { context: Some(context.to_owned()), ..Default::default() };
    let mut config = Config::from_custom_kubeconfig(file, &options).await.expect("a context");
    config.default_retry = false;
    // kube-rs would take one from the environment, even for loopback.
    config.proxy_url = None;
    if let Some(workspace) = workspace {
        let mut url = config.cluster_url.into_parts();
        url.path_and_query = Some(format!("/clusters/{workspace}").parse().expect("a URL path"));
        config.cluster_url = url.try_into().expect("a server URL");
    }
    config
}

/// A client made from [`kube_config`].
pub async fn kube_client(
    kubeconfig: impl AsRef<Path>,
    context: &str,
    workspace: Option<&str>,
) -> Client {
    kube_config(kubeconfig, context, workspace).await.try_into().expect("a kube-rs client")
}
