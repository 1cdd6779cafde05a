//! `ws tree`: the workspaces below the current one.

use std::collections::HashSet;

use http::StatusCode;
use kcp_core::workspace::{MountType, Phase, Workspace};
use kcp_core::{WorkspacePath, resolve::TargetUrl, wire};
use kcp_examples::terminal;

use crate::api::{Api, Refused, url_of};

#[derive(serde::Deserialize)]
struct List {
    #[serde(default, deserialize_with = "wire::null_as_default")]
    items: Vec<Workspace>,
}

/// A workspace that has yet to be printed.
struct Row {
    workspace: Workspace,
    parent: Option<WorkspacePath>,
    indent: String,
    is_last: bool,
}

pub async fn run(api: &Api, server: &TargetUrl) -> anyhow::Result<()> {
    let top = server.workspace();
    let mut pending = children(api, server, top.as_ref(), "").await?;
    terminal::print(&format!("{}\n", top.as_ref().map_or(server.as_str(), AsRef::as_ref)))?;

    let mut visited = HashSet::new();
    while let Some(Row { workspace, parent, indent, is_last }) = pending.pop() {
        let (branch, stem) =
            if is_last { ("└── ", "    ") } else { ("├── ", "│   ") };
        let name = &workspace.metadata.name;
        let phase = workspace.status.phase.as_ref().filter(|phase| **phase != Phase::Ready);
        let mut notes: Vec<_> = mount(&workspace).into_iter().collect();
        notes.extend(phase.map(Phase::to_string));
        let own = workspace.spec.cluster.clone();
        if notes.is_empty() && own.is_some_and(|own| !visited.insert(own)) {
            notes.push("shown above".to_owned());
        }
        // Each of those makes a leaf. A mount may lead to an ancestor, and the walk would never end.
        if let Some(parent) = parent.filter(|_| notes.is_empty()) {
            let below = async {
                let path = parent.join(name)?;
                children(api, &url_of(server, &path)?, Some(&path), &(indent.clone() + stem)).await
            };
            match below.await {
                Ok(rows) => pending.extend(rows),
                Err(error) => {
                    notes.push(format!("not listed: {}", error.downcast::<Refused>()?.code))
                }
            }
        }
        let notes =
            if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        let line = format!("{indent}{branch}{name}{notes}");
        terminal::print(&format!("{}\n", terminal::safe(&line)))?;
    }
    Ok(())
}

/// The rows for the workspaces in `server`, last name first.
async fn children(
    api: &Api,
    server: &TargetUrl,
    path: Option<&WorkspacePath>,
    indent: &str,
) -> anyhow::Result<Vec<Row>> {
    let mut workspaces = match api.workspaces::<List>(server, "").await {
        Ok(list) => list.items,
        Err(error) => match error.downcast_ref() {
            // A plain Kubernetes cluster has no such resource.
            Some(Refused { code: StatusCode::NOT_FOUND, .. }) => Vec::new(),
            _ => return Err(error),
        },
    };
    workspaces.sort_by(|a, b| b.metadata.name.cmp(&a.metadata.name));
    let row = |(index, workspace)| Row {
        workspace,
        parent: path.cloned(),
        indent: indent.to_owned(),
        is_last: index == 0,
    };
    Ok(workspaces.into_iter().enumerate().map(row).collect())
}

fn mount(workspace: &Workspace) -> Option<String> {
    let mount = workspace.spec.mount.as_ref()?;
    let how = match (mount.mount_type(), &mount.resources) {
        (MountType::LogicalCluster, _) => "link to",
        (MountType::Redirect, _) => "redirect to",
        (_, Some(_)) => "some resources from",
        (_, None) => "proxy to",
    };
    Some(format!("mount: {how} {}", workspace.spec.url.as_deref().unwrap_or("no target yet")))
}
