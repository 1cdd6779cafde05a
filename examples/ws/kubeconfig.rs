//! Finds the context, and the file that holds its server, as kubectl does.

use std::{env, path::PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use kcp_core::{Quoted, resolve::TargetUrl};
use kube::config::{Config, KubeConfigOptions, Kubeconfig, KubeconfigError};

pub struct Selected {
    /// The first file that defines `cluster`.
    pub file: PathBuf,
    /// The name of the context's entry in `clusters`.
    pub cluster: String,
    pub server: TargetUrl,
    pub config: Config,
}

impl Selected {
    pub async fn load(file: Option<PathBuf>, context: Option<String>) -> anyhow::Result<Self> {
        let (mut merged, mut files) = (Kubeconfig::default(), Vec::new());
        for path in file.map_or_else(default_files, |file| Ok(vec![file]))? {
            let read = Kubeconfig::read_from(&path).map_err(without_content);
            let read = read.with_context(|| format!("cannot read {}", path.display()))?;
            files.push((path, read.clusters.clone()));
            merged = merged.merge(read)?;
        }

        let name = context.or(merged.current_context.clone()).filter(|name| !name.is_empty());
        let name = name.context("the kubeconfig has no current context; pass --context")?;
        let context = merged.contexts.iter().find(|context| context.name == name);
        let cluster = context.and_then(|named| Some(named.context.as_ref()?.cluster.clone()));
        let cluster = cluster.with_context(|| format!("there is no context {}", Quoted(&name)))?;
        let defined = files.into_iter().find_map(|(file, clusters)| {
            Some((file, clusters.into_iter().find(|named| named.name == cluster)?.cluster?))
        });
        let shown = Quoted(&cluster);
        let (file, entry) = defined.with_context(|| format!("there is no cluster {shown}"))?;
        ensure!(entry.proxy_url.is_none(), "cluster {shown} has a proxy-url, which ws cannot use");
        let server = entry.server.unwrap_or_default().parse::<TargetUrl>();
        let server = server.with_context(|| format!("cannot use the server of cluster {shown}"))?;

        let options = KubeConfigOptions { context: Some(name), ..Default::default() };
        let config = Config::from_custom_kubeconfig(merged, &options).await?;
        Ok(Self { file, cluster, server, config })
    }
}

fn default_files() -> anyhow::Result<Vec<PathBuf>> {
    let Some(list) = env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) else {
        let home = env::home_dir().context("there is no home folder; pass --kubeconfig")?;
        return Ok(vec![home.join(".kube").join("config")]);
    };
    let files: Vec<_> = env::split_paths(&list).filter(|path| path.exists()).collect();
    if files.is_empty() {
        bail!("no file in KUBECONFIG exists: {}", list.display());
    }
    Ok(files)
}

/// A parser's error goes on to quote the lines around the fault, which may hold a token.
fn without_content(error: KubeconfigError) -> anyhow::Error {
    anyhow!("{}", error.to_string().lines().next().unwrap_or_default())
}
