//! The registry on a real kube-apiserver, and that server as a registered cluster.

use std::{fs, sync::LazyLock};

use crate::common::{MERGE, kube_admin, list};
use crate::registry::common::{API, GLOBAL, health, manual_manifests};
use kcp_core::auth::{Attributes, Authorizer, Decision, Scope, User};
use kcp_core::{ClusterName, Condition, RequestInfo};
use kcp_examples::testing::{self, ExampleServer, KubeApiserver, eventually};
use kcp_registry::{Cluster, ClusterStatus, GlobalReaders, ObjectReference};
use serde_json::json;
use tempfile::TempDir;

/// The server, set up as the manual says, with one global Cluster, `shared`.
static KUBE: LazyLock<&KubeApiserver> = LazyLock::new(|| {
    let kube = KubeApiserver::shared();
    let admin = kube.kubectl();
    admin.apply(&testing::explain(&["clusters", "--manifests"], "").success());
    let (shared, alice) =
        (json!(Cluster::new(GLOBAL, "shared")).to_string(), admin.context("alice"));
    eventually("the CRD and the Role to take effect", || {
        admin.run_with_input(&["apply", "-f", "-"], &shared);
        alice.run(&["get", "clusters", "-n", GLOBAL]).stdout.contains("shared").then_some(())
    });
    kube
});

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn a_kube_apiserver_stores_a_whole_cluster_and_prints_its_columns() {
    let admin = KUBE.kubectl();
    let mut cluster = Cluster::new("default", "whole")
        .with_endpoint("0.0.0.0", "api.example")
        .with_ca_bundle("Y2E=");
    cluster.spec.auth_info.controller = Some(ObjectReference::new("Secret", "default", "token"));
    cluster.spec.kubernetes_api_endpoints.server_endpoints[0]
        .unknown
        .insert("zone".into(), json!(1));
    cluster.unknown.insert("later".into(), json!({"kept": true}));
    admin.apply(&json!(cluster).to_string());
    cluster.status.report(Condition::new(ClusterStatus::OK, true), std::time::SystemTime::now());
    admin.patch_status("cluster/whole", &json!({"status": cluster.status}));

    let stored: Cluster = serde_json::from_value(admin.json(&["get", "cluster", "whole"])).unwrap();
    cluster.metadata = stored.metadata.clone();
    assert_eq!(stored, cluster);
    let table = admin.ok(&["get", "cluster", "whole"]);
    let words: Vec<_> = table.split_whitespace().take(9).collect();
    assert_eq!(words.join(" "), "NAME CIDR SERVER OK AGE whole 0.0.0.0 api.example True");
}

#[tokio::test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn the_crd_admits_no_time_that_would_stop_a_watch() {
    KUBE.kubectl().apply(&json!(Cluster::new("default", "timed")).to_string());
    let (admin, path) = (kube_admin(), format!("{API}/namespaces/default/clusters/timed/status"));
    for (time, admitted) in [
        ("2026-01-31T12:00:00.123456789-08:00", true),
        ("2026-01-31T12:00:00.1234567891Z", false),
        ("2026-01-31T12:00:00+99:00", false),
        ("2026-01-31T12:00:00x5Z", false),
        ("2026-02-31T12:00:00Z", false),
        ("9999-12-31T23:59:59Z", false),
    ] {
        let mut patch = health("True");
        patch["status"]["conditions"][0]["lastTransitionTime"] = json!(time);
        let reply = admin.patch(&path, MERGE, patch).await;
        assert_eq!(reply.code, if admitted { 200 } else { 422 }, "{time}: {}", reply.body);
        if admitted {
            serde_json::from_value::<Cluster>(reply.body).expect(time);
        }
    }
}

/// Every verb, on collections, objects and subresources, in and across namespaces. None changes anything.
fn requests() -> Vec<(&'static str, String)> {
    let mut collections = vec![
        format!("{API}/clusters"),
        format!("/api/v1/namespaces/{GLOBAL}/secrets"),
        format!("/apis/cluster.x-k8s.io/v1beta1/namespaces/{GLOBAL}/clusters"),
        format!("{API}/watch/namespaces/{GLOBAL}/clusters"),
    ];
    let namespaces = [GLOBAL, "default", "kube-public", "kube-multicluster-public-2"];
    collections.extend(namespaces.map(|name| format!("{API}/namespaces/{name}/clusters")));
    let narrowed = format!("?fieldSelector=metadata.namespace%3D{GLOBAL}");
    let endings = [
        ("GET", ""),
        ("GET", "?watch=1"),
        ("GET", &narrowed),
        ("GET", "/shared"),
        ("GET", "/shared/status"),
        ("POST", ""),
        ("PUT", "/absent"),
        ("PATCH", "/absent"),
        ("PATCH", "/absent/status"),
        ("DELETE", "/absent"),
        ("DELETE", "?labelSelector=absent"),
    ];
    let each = |base: &String| endings.map(|(method, ending)| (method, format!("{base}{ending}")));
    collections.iter().flat_map(each).collect()
}

#[tokio::test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn rbac_decides_as_our_authorizer_does() {
    const MASTERS: &str = "system:masters";
    let admin = KUBE.kubectl();
    // It lives in the global namespace, which must give it no more than anyone.
    admin.ok(&["create", "serviceaccount", "robot", "-n", GLOBAL]);
    let robot = admin.ok(&["create", "token", "robot", "-n", GLOBAL]).trim().to_owned();
    let root = ClusterName::root();
    let known = |name: &str| User::new(name).with_groups([User::AUTHENTICATED]);
    let users = [
        (known("admin").with_groups([MASTERS]), Some(KUBE.token("admin"))),
        (known("alice"), Some(KUBE.token("alice"))),
        (
            known(&format!("system:serviceaccount:{GLOBAL}:robot")).with_origin(root.clone()),
            Some(robot),
        ),
        (User::anonymous(), None),
    ];
    let masters = |request: &Attributes<'_>| Decision::allow_if(request.user().is_in(MASTERS));
    let ours = GlobalReaders::in_cluster(root.clone()).or(masters);

    let mut allowed = Vec::new();
    for (user, token) in users {
        let config = KUBE.config(token.as_deref());
        let (client, mut count) = (kube::Client::try_from(config).unwrap(), 0);
        for (method, uri) in requests() {
            let info = RequestInfo::parse(&method.parse().unwrap(), &uri).unwrap();
            let request = Attributes::for_request(&user, Scope::Cluster(&root), &info);
            let we_allow = ours.authorize(&request).await.unwrap() == Decision::Allow;
            let request = http::Request::builder().method(method).uri(&uri);
            let code =
                client.send(request.body(Vec::new().into()).unwrap()).await.unwrap().status();
            assert_ne!(code, 401, "{user:?}");
            assert_eq!(we_allow, code != 403, "{user:?}: {method} {uri} gave {code}");
            count += usize::from(we_allow);
        }
        allowed.push(count);
    }
    // Four reads of the global namespace, and all under its legacy `/watch/` path but the subresource.
    assert_eq!(allowed, [requests().len(), 4 + 9, 4 + 9, 0]);
}

fn kube_as_a_mount() -> String {
    list(&manual_manifests(KUBE.address(), &KUBE.ca_bundle()))
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn kubectl_reaches_a_registered_cluster_through_the_gateway_as_its_own_user() {
    let dir = TempDir::new().unwrap();
    let file = dir.path().join("prod.json");
    fs::write(&file, kube_as_a_mount()).unwrap();
    let gateway = KUBE.front("gateway", &["-f", file.to_str().unwrap()]);

    let alice = gateway.kubectl_in("root:prod").context("alice");
    assert_eq!(
        alice.json(&["get", "clusters", "-n", GLOBAL])["items"][0]["metadata"]["name"],
        "shared"
    );
    let refusal = alice.run(&["get", "clusters", "-n", "default"]);
    refusal.fails(r#"User "alice" cannot list resource "clusters""#);
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn a_watching_gateway_follows_the_clusters_health() {
    let registry = ExampleServer::start("apiserver", &[]);
    registry.kubectl().apply(&kube_as_a_mount());
    let gateway = KUBE.front("gateway", &["--kubeconfig", &registry.file("kubeconfig")]);

    let admin = registry.kubectl().through(&gateway, "root:prod");
    assert!(admin.ok(&["get", "clusters", "-n", GLOBAL]).contains("shared"));

    for (ok, answer) in [("False", "probed"), ("True", "gitVersion")] {
        registry.kubectl().flag("namespace", GLOBAL).patch_status("cluster/prod", &health(ok));
        eventually("the gateway to follow", || {
            let output = admin.run(&["get", "--raw", "/version"]);
            (output.stdout + &output.stderr).contains(answer).then_some(())
        });
    }
}
