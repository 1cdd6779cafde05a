//! What the server does in pieces comes out as if it had been done at once.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::*;

const PODS: &str = "/api/v1/namespaces/default/pods";
const EXPORTS: &str = "/apis/apis.kcp.io/v1alpha2/apiexports";
const BINDINGS: &str = "/apis/apis.kcp.io/v1alpha2/apibindings";

/// Three times what one transaction takes on.
async fn fill(tenant: &Caller) {
    let map = json!({"metadata": {"generateName": "m-"}, "data": {"a": "x".repeat(256 << 10)}});
    for _ in 0..12 {
        tenant.post(MAPS, map.clone()).await.ok();
    }
}

/// Binds the tenant's ConfigMaps, and gives the path of the export's view of them.
async fn bind(tenant: &Caller) -> String {
    let export = with_spec("e", json!({"resources": [{"name": "configmaps"}]}));
    let export = tenant.post(EXPORTS, export).await.ok();
    tenant
        .post(BINDINGS, with_spec("b", json!({"reference": {"export": {"name": "e"}}})))
        .await
        .ok();
    format!("{ALL_MAPS}:{}", text(&export["status"]["identityHash"]))
}

#[tokio::test]
async fn a_large_pod_is_checked_and_pruned_as_a_small_one_is() {
    let (_server, admin) = root();
    let variables = Value::from_iter((0..2000).map(|it| json!({"name": format!("V{it}")})));
    let labels = Value::from_iter((0..2000).map(|it| (format!("l{it}"), "v")));
    let container = |name, env: &Value| json!({"name": name, "image": "i", "env": env});
    let spec = json!({
        "containers": [container("a", &json!([])), container("b", &variables)],
        "nodeSelector": labels, "restartPolicy": "Never", "volumes": [{"name": "v", "gitRepo": {"repository": "r"}}],
    });

    let mut sent = with_spec("a", spec.clone());
    sent["spec"]["containers"][1]["env"][1500]["valeu"] = "1".into();
    sent["spec"]["extra"] = variables.clone();
    let reply = admin.post(PODS, sent).await;
    let warnings = Vec::from_iter(reply.headers.get_all("warning").iter().cloned());
    let unknown = ["spec.containers[1].env[1500].valeu", "spec.extra"];
    assert_eq!(warnings, unknown.map(|field| format!(r#"299 - "unknown field \"{field}\"""#)));
    assert_eq!(reply.ok()["spec"], spec);

    for (pointer, value, fault) in [
        (
            "/containers/1/env/1500/name",
            json!(7),
            "spec.containers[1].env[1500].name: invalid type",
        ),
        ("/containers/1/env", labels.clone(), "spec.containers[1].env: invalid type"),
        ("/nodeSelector/l999", variables.clone(), "spec.nodeSelector.l999: invalid type"),
    ] {
        let mut spec = spec.clone();
        *spec.pointer_mut(pointer).unwrap() = value;
        admin.post(PODS, with_spec("b", spec)).await.fails(422, fault);
    }
}

#[tokio::test]
async fn a_binding_or_a_deletion_is_answered_when_it_has_reached_every_object() {
    let (server, admin) = root();
    let all = server.admin("*");
    let outer = server.admin(&admin.workspace("outer").await);
    let inner = server.admin(&outer.workspace("inner").await);
    fill(&outer).await;
    fill(&inner).await;
    admin.make(MAPS, "kept").await;

    let bound = bind(&inner).await;
    assert_eq!(all.names(&bound).await.len(), 12);
    inner.delete(&format!("{BINDINGS}/b")).await.ok();
    assert_eq!(all.names(&bound).await, [""; 0]);

    assert_eq!(outer.delete(MAPS).await.ok()["items"].as_array().unwrap().len(), 12);
    assert_eq!(outer.names(MAPS).await, [""; 0]);

    admin.delete(&format!("{WORKSPACES}/outer")).await.ok();
    assert_eq!(all.names(ALL_MAPS).await, ["kept"]);
    assert_eq!(all.names(WORKSPACES).await, [""; 0]);
    assert_eq!(all.names("/apis/core.kcp.io/v1alpha1/logicalclusters").await.len(), 1);
}

/// The client hangs up as soon as a change is stored, and so never runs out of seats.
#[tokio::test]
async fn a_change_of_a_binding_is_refused_while_too_many_are_under_way() {
    let (_server, admin) = root();
    for _ in 0..4 {
        fill(&admin).await;
    }
    bind(&admin).await;
    admin.post(EXPORTS, with_spec("f", json!({"resources": [{"name": "configmaps"}]}))).await.ok();
    let path = format!("{BINDINGS}/b");
    for name in ["f", "e"].into_iter().cycle().take(200) {
        let reference = json!({"export": {"name": name}});
        let (patch, stored) = (json!({"spec": {"reference": reference}}), reference.to_string());
        tokio::select! {
            reply = admin.patch(&path, MERGE, patch) => if reply.code != 200 {
                return reply.fails(429, "still under way");
            },
            _ = admin.until(&path, 200, &stored) => {}
        }
    }
    panic!("no change was refused");
}

#[tokio::test]
async fn every_large_workspace_that_mounts_an_object_comes_to_show_its_target() {
    let (_server, admin) = root();
    let to =
        json!({"apiVersion": "mounts.example.com/v1alpha1", "kind": "MountTarget", "name": "t"});
    let spec = json!({"mount": {"ref": to}, "notes": "x".repeat(600 << 10)});
    for name in ["a", "b", "c", "d", "e"] {
        admin.post(WORKSPACES, with_spec(name, spec.clone())).await.ok();
    }
    let status = json!({"phase": "Ready", "URL": "https://t.test"});
    let target = json!({"metadata": {"name": "t"}, "status": status});
    admin.post("/apis/mounts.example.com/v1alpha1/mounttargets", target).await.ok();
    kcp_examples::testing::eventually_async("the status", async || {
        let list = admin.get(WORKSPACES).await.ok();
        let is_shown =
            |it: &&Value| it["status"]["phase"] == "Ready" && it["spec"]["notes"] == spec["notes"];
        (list["items"].as_array()?.iter().filter(is_shown).count() == 5).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_start_finishes_what_a_crash_cut_short() {
    let dir = TempDir::new().unwrap();
    let server = Server::start_in(dir.path(), &[]);
    let admin = server.admin("root");
    fill(&server.admin(&admin.workspace("doomed").await)).await;
    let held = json!({"metadata": {"name": "held", "finalizers": ["example.com/f"]}});
    admin.post(WORKSPACES, held).await.ok();
    let tenant = server.admin("root:held");
    fill(&tenant).await;
    let bound = bind(&tenant).await;
    drop(server);

    // As each is after its first transaction.
    let crash = "
        DELETE FROM objects WHERE resource LIKE 'apibindings%';
        UPDATE objects SET json = CAST(json_set(CAST(json AS TEXT),
            '$.metadata.deletionTimestamp', '2030-01-01T00:00:00Z') AS BLOB)
        WHERE resource LIKE 'workspaces%'";
    rusqlite::Connection::open(dir.path().join("objects.sqlite"))
        .unwrap()
        .execute_batch(crash)
        .unwrap();

    let server = Server::start_in(dir.path(), &[]);
    let all = server.admin("*");
    assert_eq!(all.names(WORKSPACES).await, ["held"]);
    assert_eq!((all.names(ALL_MAPS).await.len(), all.names(&bound).await.len()), (12, 0));
}

/// Or a tenant could stay ahead of it. A deletion may be over before any write arrives, hence the rounds.
#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_created_below_a_workspace_that_is_being_deleted() {
    let (server, admin) = root();
    for _ in 0..20 {
        let outer = server.admin(&admin.workspace("outer").await);
        let inner = outer.workspace("inner").await;
        fill(&outer).await;
        let mut writers = tokio::task::JoinSet::new();
        for _ in 0..4 {
            let tenant = server.admin(&inner);
            let map = json!({"metadata": {"generateName": "m-"}});
            tenant.post(MAPS, map.clone()).await.ok();
            writers.spawn(async move {
                loop {
                    let reply = tenant.post(MAPS, map.clone()).await;
                    if reply.code != 201 {
                        return reply.body["message"].to_string();
                    }
                }
            });
        }
        admin.delete(&format!("{WORKSPACES}/outer")).await.ok();
        let refusals = writers.join_all().await;
        assert_eq!(server.admin("*").names(ALL_MAPS).await, [""; 0]);
        if refusals.iter().any(|it| it.contains("is being deleted")) {
            return;
        }
    }
    panic!("no write was refused");
}
