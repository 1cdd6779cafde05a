//! `van-controller` on a real kube-apiserver, and on `apiserver` across `/clusters/*`.

use std::path::Path;

use kcp_examples::testing::{
    Health, KubeApiserver, Kubectl, MockShard, Process, eventually, eventually_async, example, run,
};
use kcp_van::{Kind, manifests};
use serde_json::{Value, json};

use crate::common::{Caller, root};

/// Gives it once every status has been looked at.
fn start(kubeconfig: &Path) -> Process {
    let controller = Process::spawn(example("van-controller").arg("--kubeconfig").arg(kubeconfig));
    controller.wait_for("ready: ");
    controller
}

fn print(what: &str) -> String {
    run(example("van-controller").args(["--print", what]), "").success()
}

/// The `default` namespace of one cluster.
struct Tenant(Caller);

fn collection(kind: Kind) -> String {
    let scope = if kind.is_namespaced() { "/namespaces/default" } else { "" };
    format!("/apis/{}{scope}/{}", Kind::API_VERSION, kind.plural())
}

impl Tenant {
    async fn create(&self, kind: Kind, name: &str, spec: Value) {
        let (api_version, metadata) = (Kind::API_VERSION, json!({"name": name}));
        let object = json!({"apiVersion": api_version, "kind": kind.as_str(), "metadata": metadata, "spec": spec});
        self.0.post(&collection(kind), object).await.ok();
    }

    async fn attach(&self, site: &str) {
        let spec = json!({"siteRef": {"namespace": "default", "name": site}});
        self.create(Kind::NetworkAttach, "default", spec).await;
    }

    async fn delete(&self, kind: Kind, name: &str) {
        self.0.delete(&format!("{}/{name}", collection(kind))).await.ok();
    }

    /// Waits for an object's status to have this word, and this text in its message.
    async fn sees(&self, kind: Kind, name: &str, word: &str, text: &str) -> Value {
        eventually_async(&format!("{kind} {name} to be {word} with {text}"), async || {
            let object = self.0.get(&format!("{}/{name}", collection(kind))).await.body;
            let status = &object["status"];
            (status["status"] == word && status["message"].as_str()?.contains(text))
                .then_some(object)
        })
        .await
    }
}

#[test]
fn it_prints_definitions_and_refuses_a_missing_kubeconfig() {
    let list: Value = serde_json::from_str(&print("crds")).unwrap();
    let kinds = list["items"].as_array().unwrap().iter().map(|it| &it["spec"]["names"]["kind"]);
    assert_eq!(Vec::from_iter(kinds), ["VAN", "NetworkAttach", "MultiTenantSite"]);

    run(&mut example("van-controller"), "").fails("--kubeconfig");
    run(example("van-controller").args(["--kubeconfig", "no-such-file"]), "").fails("no-such-file");
}

#[tokio::test]
async fn two_tenants_with_the_same_names_get_their_own_results() {
    let (server, admin) = root();
    let mut tenants = Vec::new();
    for name in ["one", "two"] {
        let tenant = Tenant(server.admin(&admin.workspace(name).await));
        let site = format!("edge-{name}");
        tenant.create(Kind::MultiTenantSite, &site, json!({})).await;
        tenant.attach(&site).await;
        tenant.create(Kind::Van, "default", json!({"name": name})).await;
        tenant.create(Kind::Listener, "bad", json!({"routingKey": "db", "van": ["eng"]})).await;
        tenant.create(Kind::Listener, "db", json!({"routingKey": "db"})).await;
        tenants.push(tenant);
    }
    let [one, two] = &tenants[..] else { unreachable!() };

    let controller = start(&server.kubeconfig());
    one.sees(Kind::Listener, "db", "Ready", r#""default/edge-one") as "one/db""#).await;
    let before =
        two.sees(Kind::Listener, "db", "Ready", r#""default/edge-two") as "two/db""#).await;
    one.sees(Kind::Listener, "bad", "Error", "InvalidVAN").await;

    one.delete(Kind::NetworkAttach, "default").await;
    one.sees(Kind::Listener, "db", "Error", "NoAvailableNetworkAttach").await;
    one.attach("edge-one").await;
    one.sees(Kind::Listener, "db", "Ready", "one/db").await;
    assert_eq!(two.sees(Kind::Listener, "db", "Ready", "two/db").await, before);

    // Deleting one tenant's endpoint must not make the controller forget the other's.
    one.delete(Kind::Listener, "db").await;
    one.create(Kind::Listener, "later", json!({"routingKey": "later"})).await;
    one.sees(Kind::Listener, "later", "Ready", "one/later").await;
    two.create(Kind::Site, "west", json!({})).await;
    two.sees(Kind::Listener, "db", "Ready", r#"Site "west""#).await;

    controller.signal("TERM");
    controller.wait().success();
    // It logs each write, and each failure to write.
    assert_eq!(start(&server.kubeconfig()).output().stderr, "");
}

#[tokio::test]
async fn of_two_replicas_the_second_writes_only_once_the_first_has_gone() {
    let (server, admin) = root();
    let tenant = Tenant(admin);
    let replica = || {
        let mut command = example("van-controller");
        Process::spawn(command.arg("--leader-elect").arg("--kubeconfig").arg(server.kubeconfig()))
    };
    let first = replica();
    first.wait_for("ready: ");
    let second = replica();
    second.wait_for("waiting for the lease");
    tenant.create(Kind::Listener, "early", json!({"routingKey": "db"})).await;
    first.wait_for("default/early");
    assert_eq!(second.output().stdout, "");

    first.signal("TERM");
    first.wait().success();
    tenant.create(Kind::Listener, "late", json!({"routingKey": "db"})).await;
    second.wait_for("default/late");
    assert!(!second.output().stderr.contains("default/early"));
}

/// The controller, at rest before a mock that has Listeners and Sites.
async fn start_on_mock() -> (MockShard, Process) {
    let shard = MockShard::start().await.unwrap();
    shard.data().kinds.extend(["listeners", "sites"].map(|it| (it.into(), Default::default())));
    let controller = start(&shard.server.kubeconfig());
    (shard, controller)
}

fn put(shard: &MockShard, kind: Kind, namespace: &str, name: &str, spec: Value) {
    let metadata = json!({"namespace": namespace});
    let object = json!({"apiVersion": Kind::API_VERSION, "kind": kind.as_str(), "metadata": metadata, "spec": spec});
    shard.put(kind.plural(), "root", name, object);
}

#[tokio::test(flavor = "multi_thread")]
async fn after_an_outage_it_writes_nothing_until_every_kind_is_listed_again() {
    let (shard, controller) = start_on_mock().await;
    shard.server.set(Health::Dead);
    controller.wait_for("cannot watch sites");
    shard.data().broken.insert("sites".into());
    put(&shard, Kind::Site, "shop", "west", json!({}));
    put(&shard, Kind::Listener, "shop", "db", json!({"routingKey": "db"}));
    shard.server.restart();
    controller.wait_for("500 Internal");
    // Time for the Listeners to be listed, and for a write that must not happen.
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    shard.data().broken.clear();
    let first_write = controller.wait_for("shop/db");
    assert!(first_write.contains(r#"On Site "west""#), "{first_write}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_namespace_whose_writes_hang_holds_up_no_other() {
    let (shard, controller) = start_on_mock().await;
    for (number, namespace) in ["hanging"; 100].into_iter().chain(["shop"]).enumerate() {
        put(&shard, Kind::Listener, namespace, &format!("n{number}"), json!({"routingKey": "db"}));
    }
    controller.wait_for("shop/n100");
    assert!(!controller.output().stderr.contains("did not answer"), "it waited for a timeout");
}

/// As in Skupper's own definition, the server prunes whatever the schema does not name.
fn install_strict_listener(kubectl: &Kubectl) {
    let mut definition = manifests::crd(Kind::Listener);
    let version = &mut definition["spec"]["versions"][0];
    let field = |kind| json!({"type": kind});
    let fields =
        json!({"routingKey": field("string"), "host": field("string"), "port": field("integer")});
    version["schema"]["openAPIV3Schema"]["properties"]["spec"] =
        json!({"type": "object", "properties": fields});
    kubectl.apply(&definition.to_string());
    kubectl.ok(&["patch", "crd", "listeners.skupper.io", "--type=json", "-p", &print("van-patch")]);
}

/// Skupper's kinds have one definition for the whole server, so the stages share one test.
#[tokio::test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
async fn it_keeps_statuses_right_on_a_real_server() {
    let server = KubeApiserver::start();
    let (kubectl, tenant) = (server.kubectl(), Tenant(Caller(server.client("admin"))));
    install_strict_listener(&kubectl);
    let mut definitions: Value = serde_json::from_str(&print("all-crds")).unwrap();
    definitions["items"]
        .as_array_mut()
        .unwrap()
        .retain(|it| it["spec"]["names"]["kind"] != "Listener");
    kubectl.apply(&definitions.to_string());
    eventually("the definitions to be served", || {
        let manifest = include_str!("../van-controller/demo.yaml");
        (kubectl.run_with_input(&["apply", "-f", "-"], manifest).code == Some(0)).then_some(())
    });

    let controller = start(&server.kubeconfig());
    tenant.sees(Kind::Listener, "cache", "Ready", r#"On Site "west" as "cache""#).await;
    tenant.sees(Kind::MultiKeyListener, "db", "Ready", r#""data/db-a", "data/db-b""#).await;
    tenant.sees(Kind::Listener, "reports", "Error", "NetworkAttachNotFound").await;
    assert!(kubectl.ok(&["get", "connectors"]).contains("engteam/backend"));

    mistakes_reach_the_status(&tenant).await;
    other_writers_are_kept_or_corrected(&kubectl, &tenant).await;
    the_default_attach_flips_its_endpoints(&tenant).await;
    a_refused_write_is_tried_again(&kubectl, &tenant, &controller).await;
    drop(controller);
    at_rest_it_writes_nothing(&server, &tenant).await;
}

async fn mistakes_reach_the_status(tenant: &Tenant) {
    for (name, van, text) in [
        ("empty", json!({}), "InvalidVAN: mend spec.van.name"),
        ("draft", json!({"name": "eng", "network": "far"}), r#"unknown field "network""#),
        ("upper", json!({"name": "Eng"}), "contains 'E'"),
    ] {
        tenant.create(Kind::Listener, name, json!({"routingKey": "db", "van": van})).await;
        tenant.sees(Kind::Listener, name, "Error", text).await;
    }
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    tenant.create(Kind::Connector, "deep", json!({"x": deep})).await;
    tenant.create(Kind::Connector, "typed", json!({"routingKey": {"a": 1}})).await;
    tenant.sees(Kind::Connector, "typed", "Error", "InvalidEndpoint").await;

    tenant.create(Kind::AttachedConnectorBinding, "peer", json!({"routingKey": "peer"})).await;
    tenant.sees(Kind::AttachedConnectorBinding, "peer", "Ready", "west").await;
    tenant.create(Kind::Van, "eng", json!({"name": "eng"})).await;
    tenant.sees(Kind::Van, "eng", "Error", "ignored").await;
}

async fn other_writers_are_kept_or_corrected(kubectl: &Kubectl, tenant: &Tenant) {
    let matched = json!({"type": "Matched", "status": "True", "message": ""});
    let patch = json!({"status": {"status": "Pending", "conditions": [matched]}});
    kubectl.patch_status("connector/backend", &patch);
    let backend = tenant.sees(Kind::Connector, "backend", "Ready", "engteam/backend").await;
    assert_eq!(backend["status"]["conditions"][0], matched);
    assert_eq!(backend["status"]["conditions"][1]["type"], "Configured");
}

async fn the_default_attach_flips_its_endpoints(tenant: &Tenant) {
    let on_site = tenant.sees(Kind::Listener, "cache", "Ready", "west").await;
    tenant.delete(Kind::NetworkAttach, "default").await;
    tenant.sees(Kind::Connector, "backend", "Error", "NoAvailableNetworkAttach").await;
    tenant.sees(Kind::MultiKeyListener, "db", "Error", "NoAvailableNetworkAttach").await;
    tenant.attach("edge").await;
    tenant.sees(Kind::Connector, "backend", "Ready", "engteam/backend").await;
    tenant.sees(Kind::MultiKeyListener, "db", "Ready", "data/db-a").await;
    assert_eq!(tenant.sees(Kind::Listener, "cache", "Ready", "west").await, on_site);
}

/// The refusal comes from a schema that caps the message, which is then lifted.
async fn a_refused_write_is_tried_again(kubectl: &Kubectl, tenant: &Tenant, controller: &Process) {
    let path =
        "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/message/maxLength";
    let cap = |length: u32| {
        let patch = json!([{"op": "add", "path": path, "value": length}]).to_string();
        kubectl.ok(&["patch", "crd", "listeners.skupper.io", "--type=json", "-p", &patch]);
    };
    cap(100);
    let probe = json!({"status": {"message": "x".repeat(101)}}).to_string();
    eventually("the cap to be enforced", || {
        let flags = ["--subresource=status", "--type=merge", "--dry-run=server", "-p", &probe];
        (kubectl.run(&[&["patch", "listener", "cache"], &flags[..]].concat()).code == Some(1))
            .then_some(())
    });
    tenant.create(Kind::Listener, "long", json!({"routingKey": "x".repeat(100)})).await;
    controller.wait_for(r#"default/long" failed: cannot write its status: 422"#);
    tenant.create(Kind::Listener, "short", json!({"routingKey": "x"})).await;
    tenant.sees(Kind::Listener, "short", "Ready", "west").await;
    cap(32_768);
    tenant.sees(Kind::Listener, "long", "Ready", "west").await;
}

/// A restart is the hardest rest: a controller that acts before its lists are whole flaps. The
/// server's own log must show no write between two markers but the one that the second calls for.
async fn at_rest_it_writes_nothing(server: &KubeApiserver, tenant: &Tenant) {
    let is = |event: &Value, verb: &str, name: &str| {
        event["verb"] == verb && event["objectRef"]["name"] == name
    };
    tenant.create(Kind::MultiTenantSite, "first-marker", json!({})).await;
    let first = server.audit_event(|event| is(event, "create", "first-marker"));
    let _controller = start(&server.kubeconfig());
    tenant.create(Kind::Listener, "second-marker", json!({"routingKey": "db"})).await;
    server.audit_event(|event| is(event, "update", "second-marker"));

    let received = |event: &Value| event["requestReceivedTimestamp"].as_str().unwrap().to_owned();
    let mut writes = server.audit_events();
    writes
        .retain(|event| event["objectRef"]["apiGroup"] == Kind::GROUP && event["verb"] == "update");
    writes.retain(|event| received(event) > received(&first));
    let names: Vec<_> = writes.iter().map(|event| &event["objectRef"]["name"]).collect();
    assert_eq!(names, ["second-marker"]);
}
