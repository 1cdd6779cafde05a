//! The `gateway` program with real kubectl, watching a real kube-apiserver that is also its target.

use std::{fs, sync::LazyLock, time::Duration};

use kcp_examples::testing::{ExampleServer, KubeApiserver, Kubectl, eventually};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::common::{Caller, MAPS, WORKSPACES, Writer, assert_none_lost, echo, list};

/// The cluster with the shipped manifests. `gateway` in its folder is the kubeconfig of an account
/// that has only the shipped role. alice may use what is in `root`, and edit ConfigMaps in `default`.
/// One test restarts it, so they take turns.
static KUBE: LazyLock<Mutex<KubeApiserver>> = LazyLock::new(|| {
    let kube = KubeApiserver::start();
    let admin = kube.kubectl();
    admin.ok(&["apply", "-f", concat!(env!("CARGO_MANIFEST_DIR"), "/gateway")]);
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]});
    let objects = [
        kcp_registry::manifests::crd(),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "gateway"}}),
        json!({"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": "maps"}, "rules": [rule]}),
        binding(None, "kcp-gateway", "system:serviceaccount:default:gateway"),
        binding(Some("root"), "kcp-workspace-user", "alice"),
        binding(Some("default"), "maps", "alice"),
    ];
    apply(&admin, &objects);
    admin.ok(&["wait", "--for=condition=Established", "--timeout=120s", "crd", "--all"]);
    let token = admin.ok(&["create", "token", "gateway"]);
    let config =
        fs::read_to_string(kube.kubeconfig()).unwrap().replace(&kube.token("admin"), token.trim());
    fs::write(kube.dir().join("gateway"), config).unwrap();
    kube.into()
});

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const REGISTRY: &str = "clusterregistry.k8s.io/v1alpha1";

fn apply(kubectl: &Kubectl, objects: &[Value]) {
    kubectl.apply(&list(objects));
}

fn binding(namespace: Option<&str>, role: &str, user: &str) -> Value {
    json!({"apiVersion": RBAC, "kind": if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" },
        "metadata": {"name": format!("{role}-{user}"), "namespace": namespace},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "User", "name": user}]})
}

fn namespace(name: &str, annotations: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "annotations": annotations}})
}

/// Its annotation claims a cluster that it is not in, which must have no effect.
fn workspace(namespace: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "tenancy.kcp.io/v1alpha1", "kind": "Workspace", "spec": spec,
        "metadata": {"namespace": namespace, "name": name, "annotations": {"kcp.io/cluster": "default"}}})
}

fn mount_of(kube: &KubeApiserver, name: &str) -> Value {
    workspace("root", name, json!({"mount": {}, "URL": kube.url()}))
}

/// A gateway that is the kube-apiserver's front proxy.
fn start(kube: &KubeApiserver, flags: &[&str]) -> ExampleServer {
    kube.front("gateway", &[&["--kubeconfig", &kube.file("gateway")], flags].concat())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn kubectl_works_through_each_kind_of_mount_and_the_audit_log_shows_its_user() {
    let kube = KUBE.lock().await;
    let local = |type_| json!({"URL": "/clusters/root:kube", "mount": {"type": type_}});
    let picked = json!({"resources": [{"resource": "configmaps"}]});
    #[rustfmt::skip]
    apply(&kube.kubectl(), &[
        mount_of(&kube, "kube"),
        workspace("root", "link", local("LogicalCluster")),
        workspace("root", "moved", local("Redirect")),
        workspace("root", "picked", json!({"cluster": "root", "URL": kube.url(), "mount": picked})),
    ]);
    let gateway = start(&kube, &[]);
    let alice = kube.kubectl().through(&gateway, "root:kube").context("alice");

    for name in ["kube", "link", "moved", "picked"] {
        let alice = kube.kubectl().through(&gateway, &format!("root:{name}")).context("alice");
        let watch = alice.spawn(&["get", "configmaps", "--watch"]);
        let map = format!("by-{name}");
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": map}});
        apply(&alice, &[object]);
        watch.wait_for(&map);
        alice.ok(&["delete", "configmap", &map]);
        for verb in ["create", "delete"] {
            let event = kube
                .audit_event(|event| event["verb"] == verb && event["objectRef"]["name"] == map);
            assert_eq!(event["user"]["username"], "alice");
        }
    }
    alice.run(&["get", "secrets"]).fails(r#"User "alice" cannot list"#);
    alice.run(&["get", "secrets", "--as", "admin"]).fails(r#"User "alice""#);
    let refusal = alice.context("bob").run(&["get", "configmaps"]);
    refusal.fails(r#"workspace "root:kube" does not exist, or does not allow"#);

    let listing = kube.kubectl().through(&gateway, "root").context("alice").ok(&["get", "ws"]);
    assert!(
        listing.lines().any(|line| line.starts_with("kube ") && line.contains(kube.url())),
        "{listing}"
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn a_namespace_is_a_logical_cluster_whose_mounts_reach_only_its_own_clusters() {
    let kube = KUBE.lock().await;
    let (admin, gateway) = (kube.kubectl(), start(&kube, &[]));
    let ca = kube.ca_bundle();
    let registered = |namespace| {
        json!({"apiVersion": REGISTRY, "kind": "Cluster", "metadata": {"namespace": namespace, "name": "prod"},
            "spec": {"kubernetesApiEndpoints": {"caBundle": ca, "serverEndpoints": [{"serverAddress": kube.url()}]}}})
    };
    let mount = |name, namespace: Option<&str>, kind| {
        let reference =
            json!({"apiVersion": REGISTRY, "kind": kind, "name": "prod", "namespace": namespace});
        workspace("shop", name, json!({"mount": {"ref": reference}}))
    };
    let robot = "system:serviceaccount:shop:robot";
    let author =
        json!({"apiGroups": ["tenancy.kcp.io"], "resources": ["workspaces"], "verbs": ["*"]});
    #[rustfmt::skip]
    apply(&admin, &[
        namespace("shop", json!({})), namespace("bank", json!({})), registered("bank"),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "shop", "name": "robot"}}),
        json!({"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": "author"}, "rules": [author]}),
        binding(Some("shop"), "author", "alice"), binding(None, "kcp-workspace-user", robot),
        workspace("root", "shop", json!({"cluster": "shop"})), mount_of(&kube, "outside"),
        mount("own", None, "Cluster"), mount("theirs", Some("bank"), "Cluster"), mount("odd", None, "Odd"),
    ]);
    let alice = Caller::new(&gateway, &kube.token("alice"));
    let robot = Caller::new(&gateway, admin.ok(&["create", "token", "robot", "-n", "shop"]).trim());
    alice.until("/clusters/root:shop:own/api", 503, "MountObjectNotFound").await;
    alice.until("/clusters/root:shop:odd/api", 503, "no such custom kind").await;
    apply(&admin, &[registered("shop")]);
    alice.until("/clusters/root:shop:own/api", 200, "APIVersions").await;
    alice.until("/clusters/root:shop:theirs/api", 503, "MountObjectNotFound").await;
    let claimed =
        Caller::new(&gateway, &kube.token("admin")).get("/clusters/default:own/api").await;
    assert_eq!(claimed.code, 403);
    assert_eq!(alice.get("/clusters/bank/api").await.code, 403);

    let refusal = robot.get("/clusters/root:shop:own/api/v1/secrets").await.body;
    assert!(refusal.to_string().contains("system:kcp:serviceaccount:shop:shop:robot"), "{refusal}");
    assert_eq!(robot.get("/clusters/root:outside/api").await.code, 403);

    let failing = json!({"status": {"conditions": [{"type": "OK", "status": "False"}]}});
    admin.flag("namespace", "shop").patch_status("cluster/prod", &failing);
    alice.until("/clusters/root:shop:own/api", 503, "OK condition is False").await;

    let create = |workspace: Value| {
        admin
            .context("alice")
            .run_with_input(&["create", "--dry-run=server", "-f", "-"], &workspace.to_string())
    };
    eventually("the admission policy to refuse a Cluster that alice may not get", || {
        create(mount("new", None, "Cluster")).stderr.contains("that you may not get").then_some(())
    });
    create(workspace("shop", "new", json!({"cluster": "shop"}))).success();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn a_workspace_is_shown_whole_however_deep_it_is() {
    let kube = KUBE.lock().await;
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!({"x": inner}));
    let depths = [1, 124, 126, 300];
    let deep = depths.map(|depth| {
        let spec = json!({"type": nested(depth), "mount": {}, "URL": kube.url()});
        workspace("deep", &format!("by-{depth}"), spec)
    });
    apply(&kube.kubectl(), &[namespace("deep", json!({}))]);
    for workspace in &deep {
        kube.kubectl().run_with_input(&["create", "-f", "-"], &workspace.to_string()).success();
    }
    let gateway = start(&kube, &[]);
    let admin = kube.kubectl().through(&gateway, "deep");
    let table = admin.ok(&["get", "ws"]);
    for depth in depths {
        let name = format!("by-{depth}");
        assert!(table.lines().any(|row| row.starts_with(&format!("{name} "))), "{table}");
        let shown = admin.ok(&["get", "ws", &name, "-o", "jsonpath={.spec.type}"]);
        assert_eq!(shown, nested(depth).to_string());
    }
    let all = admin.ok(&["get", "ws", "-o", "json", "--show-managed-fields"]);
    assert_eq!(all.matches(r#""kcp.io/cluster": "deep""#).count(), depths.len());
    assert!(!all.contains("managedFields") && !all.contains(r#""namespace""#));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn a_workspace_that_cannot_be_read_is_listed_and_unavailable_until_it_is_mended() {
    let kube = KUBE.lock().await;
    let (admin, gateway) = (kube.kubectl(), start(&kube, &[]));
    // alice has rights in `root` and in `inner`, and none in `outer`.
    #[rustfmt::skip]
    apply(&admin, &[
        mount_of(&kube, "odd"), namespace("outer", json!({})), namespace("inner", json!({})),
        workspace("outer", "odd", json!({"cluster": "inner"})),
        binding(Some("inner"), "kcp-workspace-user", "alice"),
    ]);
    let time = json!({"type": "A", "status": "True", "lastTransitionTime": "yesterday"});
    let faults = [
        (json!({"phase": 5}), "integer"),
        (json!({"phase": "Ready", "conditions": [time]}), "yesterday"),
    ];
    let [alice, bob, root] =
        ["alice", "bob", "admin"].map(|user| Caller::new(&gateway, &kube.token(user)));
    for (parent, (status, cause)) in ["root", "outer"].into_iter().zip(faults) {
        let (admin, api) =
            (kube.kubectl().flag("namespace", parent), format!("/clusters/{parent}:odd/api"));
        admin.patch_status("workspace/odd", &json!({"status": status}));
        alice.until(&api, 503, cause).await;
        bob.get(&api).await.fails(403, "does not exist, or does not allow");
        let shown = root.get(&format!("/clusters/{parent}{WORKSPACES}/odd")).await.ok();
        assert_eq!(shown["status"]["phase"], "Unavailable");
        let mended = json!({"status": {"phase": null, "conditions": null}});
        admin.patch_status("workspace/odd", &mended);
        alice.until(&api, 200, "APIVersions").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn a_namespace_that_names_a_shard_is_served_there_for_those_who_may_enter() {
    let kube = KUBE.lock().await;
    let shard = echo().await;
    #[rustfmt::skip]
    apply(&kube.kubectl(), &[
        json!({"apiVersion": "core.kcp.io/v1alpha1", "kind": "Shard", "metadata": {"name": "east"},
            "spec": {"baseURL": shard.url()}}),
        namespace("c1", json!({"kcp.io/shard": "east"})), binding(Some("c1"), "kcp-workspace-user", "bob"),
        workspace("root", "far", json!({"cluster": "c1"})),
    ]);
    let gateway = start(&kube, &["--target-ca", &shard.file("ca.crt")]);
    let [alice, bob] = ["alice", "bob"].map(|user| Caller::new(&gateway, &kube.token(user)));
    let seen = bob.until("/clusters/root:far/api/v1/pods", 200, "").await.body;
    assert_eq!(seen, json!({"uri": "/clusters/c1/api/v1/pods", "user": "bob", "token": null}));
    assert_eq!(alice.get("/clusters/root:far/api/v1/pods").await.code, 403);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn no_acknowledged_write_is_lost_when_a_replica_dies_or_the_api_server_restarts() {
    let kube = KUBE.lock().await;
    apply(&kube.kubectl(), &[mount_of(&kube, "durable")]);
    let first = start(&kube, &[]);
    let dir = first.dir().to_str().unwrap().to_owned();
    let replicas = [first, start(&kube, &["--dir", &dir])];

    let alice = |at: usize| Caller::new(&replicas[at], &kube.token("alice"));
    let path = format!("/clusters/root:durable{MAPS}");
    let [mut first, mut second] =
        [0, 1].map(|at| Writer::start(alice(at), path.clone(), Duration::ZERO));
    first.advance(10).await;
    // The writer is stopped too, since another program could take the dead replica's port.
    replicas[0].process().kill();
    let first = first.stop();
    second.advance(10).await;

    kube.crash();
    alice(1).until("/clusters/root:later/api", 503, "").await;
    kube.restart();
    second.advance(10).await;
    apply(&kube.kubectl(), &[mount_of(&kube, "later")]);
    alice(1).until("/clusters/root:later/api", 200, "APIVersions").await;
    let acknowledged = [first, second.stop()].concat();

    let stored = kube.kubectl().run(&["get", "--raw", MAPS]).json();
    assert_none_lost(&acknowledged, &stored);
    let replacement = start(&kube, &["--dir", &dir]);
    kube.kubectl().through(&replacement, "root:later").context("alice").ok(&["get", "configmaps"]);
}
