use std::{fmt, future::ready, path::Path, time::Duration};

use anyhow::{Context, ensure};
use futures_util::{StreamExt, stream::BoxStream};
use kcp_core::{ClusterName, WatchEvent};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde::de::DeserializeOwned;

use super::{Kind, WatchError, stream};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// What sort of server a [`Source`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Plain Kubernetes. Every object is reported in `root`. Anyone can write a `kcp.io/cluster`
    /// annotation there, so it is never read.
    Plain,
    /// It serves `/clusters/*`, and overwrites each object's `kcp.io/cluster` annotation.
    Kcp,
}

/// The API server that objects are watched in.
#[derive(Clone)]
pub struct Source {
    client: Client,
    style: Style,
}

impl Source {
    /// A source over a client. For [`Style::Kcp`] the client's URL has no `/clusters/` prefix.
    pub fn new(client: Client, style: Style) -> Self {
        Self { client, style }
    }

    /// The server of a kubeconfig's current context; see [`configure`](Self::configure).
    pub async fn from_kubeconfig(file: &Path) -> anyhow::Result<Self> {
        let (config, style) = Self::configure(file).await?;
        let client = Client::try_from(config).with_context(|| file.display().to_string())?;
        Ok(Self::new(client, style))
    }

    /// Reads a kubeconfig's current context. The server is kcp-style if its URL ends in
    /// `/clusters/<path>`, which is then cut off.
    pub async fn configure(file: &Path) -> anyhow::Result<(Config, Style)> {
        let read = async {
            let kubeconfig = Kubeconfig::read_from(file)?;
            let options = KubeConfigOptions::default();
            let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
            ensure!(
                !config.accept_invalid_certs,
                "it sets insecure-skip-tls-verify: give the server's certificate-authority instead"
            );
            config.connect_timeout = Some(CONNECT_TIMEOUT);
            // A watch backs off by itself, and the client's own retries would hide a fault for minutes.
            config.default_retry = false;
            let url = config.cluster_url.to_string();
            let Some(base) = without_cluster(&url) else {
                return Ok((config, Style::Plain));
            };
            config.cluster_url = base.parse()?;
            Ok((config, Style::Kcp))
        };
        read.await.with_context(|| format!("cannot use the kubeconfig {}", file.display()))
    }

    /// What sort of server it is.
    pub fn style(&self) -> Style {
        self.style
    }

    /// The client, for requests built with [`request`](Self::request) or [`prefix`](Self::prefix).
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// What a path in `cluster` starts with: `/clusters/<name>`, or nothing on a plain cluster.
    pub fn prefix(&self, cluster: &ClusterName) -> String {
        match self.style {
            Style::Plain => String::new(),
            Style::Kcp => format!("/clusters/{cluster}"),
        }
    }

    /// Builds requests for a kind in one cluster, such as a patch of an object's status.
    pub fn request(
        &self,
        cluster: &ClusterName,
        kind: &Kind,
        namespace: Option<&str>,
    ) -> kube::core::Request {
        kube::core::Request::new(self.prefix(cluster) + &kind.path(namespace))
    }

    /// Lists and watches a kind in every namespace and cluster, for ever.
    ///
    /// - After any failure it logs the cause, backs off and lists again.
    /// - An object that does not read as a `T` is logged and counts as absent.
    /// - A kind that is uninstalled after its first list has no objects.
    pub fn watch<T>(&self, kind: Kind) -> BoxStream<'static, WatchEvent<T>>
    where
        T: DeserializeOwned + Send + 'static,
    {
        self.try_watch(kind).filter_map(|event| ready(event.ok())).boxed()
    }

    /// Like [`watch`](Self::watch), and it also yields each failure before it tries again.
    pub fn try_watch<T>(&self, kind: Kind) -> BoxStream<'static, Result<WatchEvent<T>, WatchError>>
    where
        T: DeserializeOwned + Send + 'static,
    {
        stream::events(self.clone(), kind).boxed()
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("style", &self.style).finish_non_exhaustive()
    }
}

fn without_cluster(url: &str) -> Option<&str> {
    let (base, _) = url.trim_end_matches('/').rsplit_once('/')?;
    // In `https://clusters/x` it is the host's name.
    base.strip_suffix("/clusters").filter(|base| !base.ends_with('/'))
}

#[cfg(test)]
mod tests {
    use super::without_cluster;

    #[test]
    fn only_a_url_that_ends_in_a_cluster_is_kcp_style() {
        for (url, base) in [
            ("https://h:1/clusters/root", Some("https://h:1")),
            ("https://h/shard/clusters/*/", Some("https://h/shard")),
            ("https://h/", None),
            ("https://clusters/x", None),
            ("https://h/clusters/root/api", None),
            ("https://h/myclusters/root", None),
        ] {
            assert_eq!(without_cluster(url), base, "{url}");
        }
    }
}
