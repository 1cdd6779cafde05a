//! `ws use`: from what was typed to a server URL.

use std::env;

use anyhow::{Context, anyhow, bail};
use http::StatusCode;
use kcp_core::{Quoted, WorkspacePath, resolve::TargetUrl, workspace::Workspace};
use kcp_examples::terminal;
use kcp_kube::Kubeconfig;

use crate::api::{Api, Refused, url_of};
use crate::{edit, file::Locked, previous};

pub async fn run(api: &Api, kubeconfig: &Kubeconfig, typed: &str) -> anyhow::Result<()> {
    let candidates = match typed {
        "-" => vec![previous::read(kubeconfig)?],
        _ => {
            let paths = paths(api, kubeconfig.server(), typed).await?;
            paths.iter().map(|path| url_of(kubeconfig.server(), path)).collect::<Result<_, _>>()?
        }
    };
    let (asked, server) = enter_first(api, candidates).await?;

    if server != *kubeconfig.server() {
        let (cluster, path) = kubeconfig.cluster_entry();
        let save = || {
            let file = Locked::open(path)?;
            file.replace(&edit::set_server(&file.read()?, cluster, server.as_str())?)
        };
        save().with_context(|| format!("cannot update {}", path.display()))?;
        if let Err(error) = previous::write(kubeconfig, &server) {
            terminal::warn(format_args!("`ws use -` will not lead back: {error:#}"));
        }
    }
    if asked != server {
        terminal::print(&format!("{} redirects to {server}\n", name(&asked)))?;
    }
    Ok(terminal::print(&format!("Current workspace is {}.\n", name(&server)))?)
}

fn name(server: &TargetUrl) -> String {
    server.workspace().map_or_else(|| server.to_string(), |path| format!("\"{path}\""))
}

/// The first candidate that exists, and where it leads.
async fn enter_first(
    api: &Api,
    candidates: Vec<TargetUrl>,
) -> anyhow::Result<(TargetUrl, TargetUrl)> {
    let mut first_error = None;
    for candidate in candidates {
        let error = match api.enter(candidate.clone()).await {
            Ok(server) => return Ok((candidate, server)),
            Err(error) => error.context(format!("cannot use {}", name(&candidate))),
        };
        match error.downcast_ref() {
            Some(Refused { code: StatusCode::FORBIDDEN | StatusCode::NOT_FOUND, .. }) => {
                first_error.get_or_insert(error);
            }
            _ => return Err(error),
        }
    }
    Err(first_error.unwrap_or_else(|| anyhow!("no workspace was named")))
}

/// What `typed` may mean, likeliest first.
async fn paths(api: &Api, server: &TargetUrl, typed: &str) -> anyhow::Result<Vec<WorkspacePath>> {
    let typed = unexpand_tilde(typed);
    let mut segments = typed.split(':');
    let current = server.workspace();
    Ok(match (segments.next(), current) {
        (Some("~"), _) => vec![walk(home(api, server).await?, segments)?],
        (Some("." | ".."), Some(current)) => vec![walk(current, typed.split(':'))?],
        (Some("." | ".."), None) => bail!("{server} is not a workspace, so give a whole path"),
        (Some("" | "root" | "system"), _) | (_, None) => {
            vec![typed.strip_prefix(':').unwrap_or(&typed).parse()?]
        }
        // A child, or else a path that starts with a logical cluster's own name.
        (_, Some(current)) => {
            let child = walk(current, typed.split(':'))?;
            [child].into_iter().chain(typed.parse().ok()).collect()
        }
    })
}

/// A shell replaces an unquoted `~` with the user's folder.
fn unexpand_tilde(typed: &str) -> String {
    let home = env::home_dir().unwrap_or_default();
    match home.to_str().filter(|home| !home.is_empty()).and_then(|home| typed.strip_prefix(home)) {
        Some(rest) if rest.is_empty() || rest.starts_with(':') => format!("~{rest}"),
        _ => typed.to_owned(),
    }
}

fn walk<'a>(
    from: WorkspacePath,
    mut segments: impl Iterator<Item = &'a str>,
) -> anyhow::Result<WorkspacePath> {
    segments.try_fold(from, |path, segment| match segment {
        "." => Ok(path),
        ".." => path.parent().with_context(|| format!("\"{path}\" has no parent")),
        name => Ok(path.join(name)?),
    })
}

/// Only the path is taken from the answer: its host may be a shard's, behind the one that we call.
async fn home(api: &Api, server: &TargetUrl) -> anyhow::Result<WorkspacePath> {
    let root = url_of(server, &WorkspacePath::root())?;
    let home: Workspace = api.workspaces(&root, "/~").await.context("cannot find your home")?;
    let url = home.spec.url.unwrap_or_default();
    let path = url.rsplit_once("/clusters/").and_then(|(_, path)| path.parse().ok());
    path.with_context(|| format!("the URL of your home, {}, names no workspace", Quoted(&url)))
}
