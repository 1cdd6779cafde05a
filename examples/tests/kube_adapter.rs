//! `kcp-kube` against `apiserver`.

use std::sync::{Arc, Mutex};
use std::{fs, time::Duration};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kcp_core::ClusterName;
use kcp_examples::testing::eventually_async;
use kcp_kube::{Action, Controller, Kind, Leader, Reconcile};
use kube::{Api, Resource, ResourceExt};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::common::*;

#[tokio::test]
async fn five_tenants_namesakes_are_each_reconciled_and_again_when_what_they_own_goes() {
    const SECRETS: &str = "/api/v1/namespaces/default/secrets";
    let (server, admin) = root();
    let mut tenants = Vec::new();
    for number in 0..5 {
        let cluster = admin.workspace(&format!("t{number}")).await;
        let tenant = server.admin(&cluster);
        tenant.make(MAPS, "web").await;
        tenants.push((cluster, tenant));
    }
    let failed_once = Arc::new(Mutex::new(std::collections::HashSet::new()));
    let controller = Controller::<ConfigMap>::new(connect(&server.kubeconfig()).await)
        .owns(Kind::of::<Secret>());
    let store = controller.store();
    let _running = AbortOnDropHandle::new(tokio::spawn(controller.run(move |Reconcile { object, cluster, client, .. }| {
        let is_first = failed_once.lock().unwrap().insert(cluster.clone());
        async move {
            anyhow::ensure!(!is_first, "the first try fails");
            let metadata = json!({"name": object.name_any(), "ownerReferences": [object.controller_owner_ref(&())]});
            let secret = serde_json::from_value(json!({"metadata": metadata, "type": cluster}))?;
            let secrets = Api::<Secret>::default_namespaced(client);
            if secrets.get_opt("web").await?.is_none() {
                secrets.create(&Default::default(), &secret).await?;
            }
            Ok(Action::await_change())
        }
    })));
    for (cluster, tenant) in tenants.iter().chain(&tenants[..1]) {
        let path = format!("{SECRETS}/web");
        assert_eq!(tenant.until(&path, 200, "").await.body["type"], **cluster);
        assert_eq!(store.list(&cluster.parse().unwrap()).len(), 1);
        tenant.delete(&path).await.ok();
    }
}

#[tokio::test]
async fn one_replica_leads_until_it_resigns() {
    let (_server, admin) = root();
    let elect = |identity| Leader::elect(admin.0.clone(), "work", identity);
    let holder = async || {
        admin.get("/apis/coordination.k8s.io/v1/namespaces/default/leases/work").await.ok()["spec"]
            ["holderIdentity"]
            .take()
    };
    let (first, mut second) = (elect("first").await, Box::pin(elect("second")));
    assert!(tokio::time::timeout(Duration::from_millis(500), &mut second).await.is_err());
    assert_eq!(holder().await, "first");
    first.resign().await;
    second.await;
    assert_eq!(holder().await, "second");
}

#[tokio::test]
async fn a_kubeconfig_that_kubectl_takes_is_taken() {
    let server = Server::start(&[]);
    let (file, token_file) = (server.dir().join("mine"), server.dir().join("token"));
    let ca = server.ca_bundle();
    let wrapped =
        Vec::from_iter(ca.as_bytes().chunks(64).map(|line| str::from_utf8(line).unwrap()))
            .join("\n      ");
    let config = format!(
        "\
current-context: me
contexts:
- {{name: me, context: {{cluster: c, user: u, namespace: ''}}}}
- {{name: broken}}
clusters:
- name: unused
- name: c
  cluster:
    server: {}/clusters/root
    tls-server-name: localhost
    proxy-url: ''
    certificate-authority: ''
    certificate-authority-data: |
      {wrapped}
users:
- {{name: u, user: {{tokenFile: token, token: '', client-certificate: ''}}}}
",
        server.url()
    );
    fs::write(&file, format!("\u{feff}{}", config.replace('\n', "\r\n"))).unwrap();
    fs::write(&token_file, "stale\n").unwrap();
    let client = connect(&file).await;
    let list = async || client.get::<Value>(&ClusterName::root(), MAPS).await;
    assert_eq!(list().await.unwrap_err().code(), Some(http::StatusCode::UNAUTHORIZED));
    fs::write(&token_file, server.token("admin") + "\n").unwrap();
    eventually_async("the new token to be used", async || list().await.ok()).await;

    fs::write(&file, config.replace("localhost", "other.example")).unwrap();
    assert!(connect(&file).await.get::<Value>(&ClusterName::root(), MAPS).await.is_err());
}
