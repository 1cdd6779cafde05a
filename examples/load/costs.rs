//! What one tenant's large but legal input costs the server, and a neighbour who writes meanwhile.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use futures_util::future::try_join_all;
use http_body_util::BodyExt;
use kcp_examples::terminal::print;
use kcp_examples::testing::{ExampleServer, MockServer};
use serde_json::{Value, json};

use crate::caller::{
    CONFIG_MAPS, Caller, JSON, MERGE, TABLE, WORKSPACES, beside_bob, config_map, home, object,
    workspace,
};
use crate::memory;

const MOUNTS: &str = "mounts.example.com/v1alpha1";
const REGISTRY: &str = "clusterregistry.k8s.io/v1alpha1";
const APIS: &str = "apis.kcp.io/v1alpha2";

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Input {
    SharedCaBundle,
    TinyMaps,
    TinyMapsInWorkspaces,
    TinyMapsInYaml,
    TinyMapsPatched,
    NestedMapsApplied,
    TinyVolumes,
    LargeDiscovery,
    UnreadLists,
    ManyEndpoints,
    LongSelector,
    LargeTable,
    DeleteBindings,
    DeleteConfigMaps,
    DeleteFullWorkspace,
    BindFullWorkspace,
    LargeMounts,
}

pub async fn run(filter: &str) -> Result<()> {
    print(
        "input                 sent MiB  stored MiB  apiserver MiB  gateway MiB  longest wait ms\n",
    )?;
    for input in
        Input::value_variants().iter().filter(|input| format!("{input:?}").contains(filter))
    {
        measure(*input).await?;
    }
    Ok(())
}

/// Memory is the growth of each program's peak.
async fn measure(input: Input) -> Result<()> {
    let document = json!({"kind": "APIResourceList", "groupVersion": "v1", "resources": [
        {"name": "pods", "kind": "Pod", "namespaced": true, "verbs": vec!["a"; 2_000_000]},
    ]});
    let document = bytes::Bytes::from(document.to_string());
    let serve = axum::routing::get(async move || ([("content-type", JSON)], document));
    let target = MockServer::start(axum::Router::new().route("/api/v1", serve)).await?;
    let flags = ["--allow-proxy-target", "127.0.0.1", "--target-ca", &target.file("ca.crt")];
    let server = ExampleServer::start("apiserver", &flags);
    let gateway = ExampleServer::start("gateway", &["--kubeconfig", &server.file("kubeconfig")]);

    let bobs = home("bob")? + CONFIG_MAPS;
    Caller::new(&server, "bob").fill(&bobs, 1, config_map).await?;
    let (alice, alices) = (Caller::new(&server, "alice"), home("alice")?);
    alice.fill(&format!("{alices}{WORKSPACES}"), 1, |it| workspace(it, json!({}))).await?;
    let before = [memory(&server, "VmHWM")?, memory(&gateway, "VmHWM")?];
    let work = send(input, &alice, &alices, target.url());
    let ((), waits) = beside_bob(server.clone(), (MERGE, bobs + "/n0"), work).await?;
    // For the gateway's watches.
    tokio::time::sleep(Duration::from_secs(2)).await;
    Ok(print(&format!(
        "{:<21} {:>8.1} {:>11.1} {:>14.0} {:>12.0} {:>16}\n",
        format!("{input:?}"),
        alice.sent.get() as f64 / f64::from(1 << 20),
        alice.stored.get() as f64 / f64::from(1 << 20),
        memory(&server, "VmHWM")? - before[0],
        memory(&gateway, "VmHWM")? - before[1],
        waits.last().map_or(0, Duration::as_millis),
    ))?)
}

async fn send(input: Input, alice: &Caller, home: &str, target: &str) -> Result<()> {
    let at = |path: &str| format!("{home}:n0{path}");
    let targets = at(&format!("/apis/{MOUNTS}/mounttargets"));
    let mount_target = |number, field, value| object(MOUNTS, "MountTarget", number, field, value);
    let tiny_maps = |bytes: usize| json!({"maps": vec![json!({"a": 1}); bytes / 8]});
    // That many Workspaces with `spec`, which all mount one object.
    let mount = async |count, mut spec: Value, api_version: &str, kind: &str| {
        spec["mount"] = json!({"ref": {"apiVersion": api_version, "kind": kind, "name": "n0"}});
        alice.fill(&at(WORKSPACES), count, |it| workspace(it, spec.clone())).await
    };
    let delete =
        async || alice.write("DELETE", &format!("{home}{WORKSPACES}/n0"), &Value::Null).await;
    let bind = async |count| {
        let resources = json!({"resources": [{"group": "", "name": "configmaps"}]});
        let export = |it| object(APIS, "APIExport", it, "spec", resources.clone());
        alice.fill(&at(&format!("/apis/{APIS}/apiexports")), 1, export).await?;
        let spec = json!({"reference": {"export": {"name": "n0"}}});
        let binding = |it| object(APIS, "APIBinding", it, "spec", spec.clone());
        alice.fill(&at(&format!("/apis/{APIS}/apibindings")), count, binding).await
    };
    match input {
        Input::SharedCaBundle => {
            let status =
                json!({"phase": "Ready", "URL": target, "caBundle": "QUJD".repeat(250_000)});
            alice.write("POST", &targets, &mount_target(0, "status", status)).await?;
            mount(500, json!({}), MOUNTS, "MountTarget").await
        }
        Input::TinyMaps => {
            alice.fill(&targets, 2, |it| mount_target(it, "spec", tiny_maps(2_800_000))).await
        }
        Input::TinyMapsInWorkspaces => {
            alice.fill(&at(WORKSPACES), 3, |it| workspace(it, tiny_maps(1_000_000))).await
        }
        Input::TinyMapsInYaml => {
            let head =
                format!("apiVersion: {MOUNTS}\nkind: MountTarget\nmetadata: {{name: n0}}\nspec:\n");
            alice.write("POST yaml", &targets, &(head + &"- a: 1\n".repeat(400_000)).into()).await
        }
        Input::TinyMapsPatched => {
            let path = format!("{targets}/n0");
            alice.write("POST", &targets, &mount_target(0, "spec", tiny_maps(2_800_000))).await?;
            let add = json!([{"op": "add", "path": "/spec/maps/7/b", "value": 2}]);
            alice.write("PATCH json-patch+json", &path, &add).await?;
            alice.write(MERGE, &path, &json!({"spec": {"b": 2}})).await?;
            alice.get(&targets, TABLE).await
        }
        Input::NestedMapsApplied => {
            let path = format!("{targets}/n0?fieldManager=a");
            for size in 1..3 {
                let spec = (0..80_000).map(|it| (format!("{it:x}"), json!({"a": size}))).collect();
                alice
                    .write("PATCH apply-patch+yaml", &path, &mount_target(0, "spec", spec))
                    .await?;
            }
            Ok(())
        }
        Input::TinyVolumes => {
            let volumes =
                Value::from_iter((0..80_000).map(|it| json!({"name": format!("{it:x}")})));
            let spec = json!({"containers": [{"name": "a", "image": "a"}], "volumes": volumes});
            let path = at("/api/v1/namespaces/default/pods");
            alice.write("POST", &path, &object("v1", "Pod", 0, "spec", spec)).await?;
            alice.get(&path, TABLE).await
        }
        Input::LargeDiscovery => {
            let spec =
                json!({"URL": target, "mount": {"resources": [{"group": "", "resource": "pods"}]}});
            alice.write("POST", &at(WORKSPACES), &workspace(0, spec)).await?;
            alice.get(&at(":n0/api/v1"), JSON).await
        }
        Input::UnreadLists => {
            let data = json!({"key": "x".repeat(1_000_000)});
            let path = at(CONFIG_MAPS);
            alice.fill(&path, 20, |it| object("v1", "ConfigMap", it, "data", data.clone())).await?;
            // Those past alice's seats are never answered.
            let lists = [JSON, TABLE].into_iter().cycle().take(60);
            let unread =
                try_join_all(lists.map(|accept| alice.send("GET", &path, accept, &Value::Null)));
            _ = tokio::time::timeout(Duration::from_secs(3), unread).await;
            Ok(())
        }
        Input::ManyEndpoints => {
            let endpoints = vec![json!({"serverAddress": target}); 20_000];
            let spec = json!({"kubernetesApiEndpoints": {"serverEndpoints": endpoints}});
            let path = at(&format!("/apis/{REGISTRY}/namespaces/default/clusters"));
            alice.write("POST", &path, &object(REGISTRY, "Cluster", 0, "spec", spec)).await?;
            mount(500, json!({}), REGISTRY, "Cluster").await?;
            alice.write(MERGE, &(path + "/n0"), &json!({"metadata": {"labels": {"a": "b"}}})).await
        }
        Input::LongSelector => {
            alice.fill(&at(CONFIG_MAPS), 5000, config_map).await?;
            let selector = Vec::from_iter((0..8500).map(|it| format!("!k{it}"))).join(",");
            let path =
                at(&format!("{CONFIG_MAPS}?watch=1&timeoutSeconds=2&labelSelector={selector}"));
            let events = alice.send("GET", &path, JSON, &Value::Null).await?.collect().await?;
            let count = events.to_bytes().iter().filter(|&&it| it == b'\n').count();
            ensure!(count >= 5000, "events are missing");
            Ok(())
        }
        Input::LargeTable => {
            alice.fill(&at(CONFIG_MAPS), 60_000, config_map).await?;
            alice.get(&at(CONFIG_MAPS), TABLE).await
        }
        Input::DeleteBindings => {
            bind(1000).await?;
            delete().await
        }
        Input::DeleteConfigMaps => {
            alice.fill(&at(CONFIG_MAPS), 5000, config_map).await?;
            delete().await
        }
        Input::DeleteFullWorkspace => {
            alice.fill(&at(CONFIG_MAPS), 100_000, config_map).await?;
            delete().await
        }
        Input::BindFullWorkspace => {
            alice.fill(&at(CONFIG_MAPS), 100_000, config_map).await?;
            bind(1).await
        }
        Input::LargeMounts => {
            mount(40, tiny_maps(1_000_000), MOUNTS, "MountTarget").await?;
            let status = json!({"phase": "Ready", "URL": target});
            alice.write("POST", &targets, &mount_target(0, "status", status)).await
        }
    }
}
