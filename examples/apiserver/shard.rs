//! Just enough to be a second shard on one machine.
//!
//! The root shard only names the cluster of a Workspace whose `spec.location` selects another shard.
//! That shard watches the root's Workspaces, makes and removes such clusters, and says when one is ready.

use std::{collections::HashSet, path::Path, time::Duration};

use anyhow::{Context, Result};
use futures_util::StreamExt;
use kcp_core::api;
use kcp_core::json::{Json, JsonBuf, Outlined};
use kcp_core::lifecycle::{NewCluster, Objects};
use kcp_core::workspace::{LogicalCluster, Phase, Shard, Workspace};
use kcp_core::{ClusterName, ObjectKey, Quoted, Status, WatchEvent, WorkspacePath};
use kcp_kube::{Client, Kubeconfig};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use serde_json::json;

use crate::kinds::Kind;
use crate::store::{Settings, State, Store, Transaction};
use crate::users::tenant_of;

pub const ROOT: &str = "root";

/// The shard that `spec.location` selects, as kcp's Shards are labelled.
fn location(workspace: &Json) -> Option<&str> {
    workspace["spec"]["location"]["selector"]["matchLabels"]["name"].as_str()
}

impl Settings {
    /// Where the cluster of `workspace` goes, if it needs one.
    pub fn place(
        &self,
        workspace: &Json,
        new: NewCluster,
        state: &State,
    ) -> api::Result<NewCluster> {
        let Some(other) = location(workspace).filter(|&shard| shard != self.shard) else {
            return Ok(new);
        };
        let shard = ObjectKey::new(ClusterName::root(), None, other);
        let fault = match state.find(Kind::named("Shard")?, &shard) {
            None => format!("this shard cannot place a workspace on {}", Quoted(other)),
            // The other shard takes the path from `spec.URL`, which in a mount is its author's.
            Some(_) if !workspace["spec"]["mount"].is_null() => "a mount has no location".into(),
            Some(_) => return Ok(new.deferred()),
        };
        let name = workspace["metadata"]["name"].text();
        Err(Status::invalid(self.lifecycle.workspaces(), name, [("spec.location", fault)]).into())
    }
}

/// Registers this shard with the root shard, whose folder is `root_dir`, and serves it from then on.
pub async fn join(store: Store, name: String, url: String, root_dir: &Path) -> Result<()> {
    let root = Client::new(Kubeconfig::load(Some(&root_dir.join("kubeconfig")), None)?).await?;
    let own = root.url().context("the root shard has no URL")?.to_string();
    for (name, url) in [(ROOT, &own), (&name, &url)] {
        let mut shard = json!(Shard::new(name, url));
        shard["metadata"]["labels"] = json!({"name": name});
        let (shards, apply) = (
            api_in(&root, &ClusterName::root(), "core.kcp.io", "Shard"),
            PatchParams::apply("shard").force(),
        );
        let registered = shards.patch(name, &apply, &Patch::Apply(shard)).await;
        registered.context("cannot register with the root shard")?;
    }
    tokio::spawn(async move {
        loop {
            if let Err(error) = follow(&store, &name, &root).await {
                tracing::warn!("cannot follow the root shard: {error:#}");
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    });
    Ok(())
}

fn api_in(root: &Client, cluster: &ClusterName, group: &str, kind: &str) -> Api<DynamicObject> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1alpha1", kind));
    Api::all_with(root.in_cluster(cluster.clone()), &resource)
}

async fn follow(store: &Store, shard: &str, root: &Client) -> Result<()> {
    let mut events = root.watch_raw(kcp_kube::Kind::of::<kcp_kube::Workspace>());
    let (mut listed, mut reports) = (HashSet::new(), tokio::task::JoinSet::new());
    let (mut waiting, mut is_listing) = (Vec::new(), false);
    while let Some(event) = events.next().await {
        match event.map(|object| object.decode::<JsonBuf>().unwrap_or_default()) {
            WatchEvent::RelistStart => {
                (listed, waiting, is_listing) = (HashSet::new(), vec![], true)
            }
            WatchEvent::Apply(parent, workspace) | WatchEvent::RelistApply(parent, workspace) => {
                listed.insert(workspace["metadata"]["uid"].text().to_owned());
                if location(&workspace) == Some(shard)
                    && workspace["status"]["phase"] == Phase::Scheduling.as_str()
                {
                    waiting.push((parent, workspace));
                }
            }
            WatchEvent::Delete(_, workspace) => {
                listed.remove(workspace["metadata"]["uid"].text());
                store.transact(false, move |it| it.remove_clusters_below(&workspace)).await?;
            }
            _ => {
                let listed = listed.clone();
                store.transact(false, move |it| remove_orphans(it, &listed)).await?;
                is_listing = false;
            }
        }
        // The files can give a new Workspace the cluster's name of an orphan, which must go first.
        while let Some((parent, workspace)) = waiting.pop_if(|_| !is_listing) {
            let workspaces = api_in(root, &parent, "tenancy.kcp.io", "Workspace");
            let name = workspace["metadata"]["name"].text().to_owned();
            match adopt(store, parent, workspace).await {
                Ok(()) => _ = reports.spawn(report_ready(workspaces, name)),
                Err(status) if status.code >= 500 => return Err(status.into()),
                Err(status) => tracing::warn!("cannot place {}: {status}", Quoted(&name)),
            }
            while reports.try_join_next().is_some() {}
        }
    }
    Ok(())
}

async fn adopt(store: &Store, parent: ClusterName, workspace: JsonBuf) -> api::Result<()> {
    let path = workspace["spec"]["URL"].text().rsplit("/clusters/").next().unwrap_or_default();
    let path = path.parse::<WorkspacePath>().map_err(Status::bad_request)?;
    let owner =
        tenant_of(&Workspace::read_outline(&workspace).map_err(Status::bad_request)?.metadata);
    let create = move |it: &mut Transaction<'_>| {
        let (lifecycle, place, new) = (&it.settings.lifecycle, (&parent, &path), NewCluster::new());
        let puts = lifecycle.create_cluster(&it.state, place, &workspace, new, &mut it.stamp)?;
        it.put_new(puts, owner.map(Into::into))
    };
    store.transact(false, create).await
}

/// It runs beside the watch, since a tenant's picks can send this request to a target that hangs.
async fn report_ready(workspaces: Api<DynamicObject>, name: String) {
    let ready = Patch::Merge(json!({"status": {"phase": Phase::Ready}}));
    for seconds in (0..12).map(|tries| 1 << tries) {
        match workspaces.patch_status(&name, &PatchParams::default(), &ready).await {
            Ok(_) => return,
            Err(kube::Error::Api(status)) if status.code == 404 => return,
            Err(_) => tokio::time::sleep(Duration::from_secs(seconds)).await,
        }
    }
    tracing::warn!("cannot tell the root shard that {} is ready", Quoted(&name));
}

/// Removes the clusters whose Workspace went from the root shard while this one was not watching.
fn remove_orphans(it: &mut Transaction<'_>, listed: &HashSet<String>) -> api::Result<()> {
    let (before, kind) = (it.state.clone(), Kind::named("LogicalCluster")?);
    for stored in before.within(kind, (None, None), None) {
        let cluster: LogicalCluster =
            serde_json::from_slice(&stored.json).map_err(Status::internal)?;
        let Some(owner) = cluster.owner() else { continue };
        let uid = json!(cluster)["spec"]["owner"]["uid"].take();
        let is_own_child =
            before.get(kind, &ObjectKey::new(owner.parent().clone(), None, "cluster"))?.is_some();
        if !is_own_child && !listed.contains(uid.as_str().unwrap_or_default()) {
            it.remove_clusters_below(&JsonBuf::from(
                json!({"metadata": {"uid": uid}, "spec": {"cluster": stored.key.cluster()}}),
            ))?;
        }
    }
    Ok(())
}
