//! kubectl through each kind of mount of the `apiserver` example, to a real kube-apiserver.

use std::{collections::BTreeSet, fs, sync::LazyLock};

use kcp_examples::testing::{ExampleServer, KubeApiserver, Kubectl, eventually};
use kcp_hyper::Authority;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::workspace;

/// The kube-apiserver. It also knows `visitor`, by the `visitor.{crt,key}` in its folder.
static TARGET: LazyLock<KubeApiserver> = LazyLock::new(|| {
    let dir = TempDir::new().unwrap();
    let clients = Authority::open(&dir).unwrap();
    let (chain, key) = clients.issue_client("visitor", Some("system:masters")).unwrap();
    let ca = dir.path().join("ca.crt");
    let target = KubeApiserver::start_with(&[&format!("--client-ca-file={}", ca.display())]);
    fs::write(target.file("visitor.crt"), chain).unwrap();
    fs::write(target.file("visitor.key"), key).unwrap();
    target
});

/// A server that allows the target, and no more unless `flags` say so.
fn start(flags: &[&str]) -> ExampleServer {
    ExampleServer::start("apiserver", &[&["--allow-target", "127.0.0.1"], flags].concat())
}

/// A server that impersonates its callers, with the token in this file of the target's folder.
fn impersonating(token: &str) -> ExampleServer {
    let [ca, token] = ["ca.crt", token].map(|name| TARGET.file(name));
    start(&["--target-ca", &ca, "--target-impersonate", TARGET.url(), &token])
}

fn mount(kubectl: &Kubectl, name: &str, type_: &str, url: &str) {
    kubectl.apply(&workspace(name, json!({"URL": url, "mount": {"type": type_}})).to_string());
}

fn lease(name: &str, holder: &str) -> String {
    let spec = json!({"holderIdentity": holder});
    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name}, "spec": spec}).to_string()
}

fn audited(verb: &str, name: &str) -> Value {
    TARGET.audit_event(|event| event["verb"] == verb && event["objectRef"]["name"] == name)
}

/// Applies, watches, gets and deletes the Lease `name`, all of which the target must put down to `user`.
fn exercise(kubectl: &Kubectl, name: &str, user: &str) {
    kubectl.apply(&lease(name, "first"));
    let watch = kubectl.spawn(&["get", "lease", name, "--watch"]);
    watch.wait_for("first");
    kubectl.apply(&lease(name, "second"));
    watch.wait_for("second");
    assert_eq!(kubectl.json(&["get", "lease", name])["spec"]["holderIdentity"], "second");
    drop(watch);
    kubectl.ok(&["delete", "lease", name, "--wait=false"]);
    for verb in ["create", "patch", "get", "watch", "delete"] {
        assert_eq!(audited(verb, name)["user"]["username"], user, "{verb}");
    }
    assert_eq!(audited("delete", name)["responseStatus"]["code"], 200);
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn kubectl_works_through_a_proxy_mount() {
    let server = TARGET.front("apiserver", &[]);
    mount(&server.kubectl(), "edge", "Proxy", TARGET.url());
    let edge = server.kubectl_in("root:edge");
    exercise(&edge, "proxied", "admin");
    // Typed commands send protobuf.
    edge.ok(&["create", "configmap", "typed"]);
    assert_eq!(audited("create", "typed")["user"]["username"], "admin");
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn kubectl_works_through_a_link() {
    let server = TARGET.front("apiserver", &[]);
    mount(&server.kubectl(), "edge", "Proxy", TARGET.url());
    mount(&server.kubectl(), "link", "LogicalCluster", "/clusters/root:edge");
    exercise(&server.kubectl_in("root:link"), "linked", "admin");
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn kubectl_works_through_a_local_and_an_external_redirect() {
    let server = TARGET.front("apiserver", &[]);
    mount(&server.kubectl(), "edge", "Proxy", TARGET.url());
    mount(&server.kubectl(), "moved", "Redirect", "/clusters/root:edge");
    exercise(&server.kubectl_in("root:moved"), "redirected", "admin");

    // Here kubectl meets the target itself, so it needs to trust it and to be known there.
    mount(&server.kubectl(), "away", "Redirect", TARGET.url());
    let both = server.dir().join("both.crt");
    let pems = [server.dir(), TARGET.dir()].map(|dir| fs::read(dir.join("ca.crt")).unwrap());
    fs::write(&both, pems.concat()).unwrap();
    let away = (server.kubectl_in("root:away"))
        .flag("certificate-authority", both.to_str().unwrap())
        .flag("client-certificate", &TARGET.file("visitor.crt"))
        .flag("client-key", &TARGET.file("visitor.key"));
    exercise(&away, "sent-away", "visitor");
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn kubectl_finds_and_uses_picked_resources_beside_the_workspaces_own() {
    let server = TARGET.front("apiserver", &[]);
    let resources = json!([
        {"group": "coordination.k8s.io", "resource": "leases"},
        {"group": "", "version": "v1", "resource": "limitranges"},
    ]);
    let spec = json!({"URL": TARGET.url(), "mount": {"resources": resources}});
    server.kubectl().apply(&workspace("mixed", spec).to_string());
    let mixed = server.kubectl_in("root:mixed");

    let names = |kubectl: &Kubectl| {
        let listed = kubectl.run(&["api-resources", "-o", "name"]);
        assert_eq!(listed.stderr, "");
        listed.success().lines().map(String::from).collect::<BTreeSet<_>>()
    };
    let (own, merged) = (names(&server.kubectl()), names(&mixed));
    assert!(own.is_subset(&merged));
    assert_eq!(Vec::from_iter(merged.difference(&own)), ["limitranges"]);

    exercise(&mixed, "picked", "admin");
    mixed.ok(&["get", "limits"]);
    mixed.ok(&["create", "configmap", "stays-here"]);
    TARGET.kubectl().run(&["get", "configmap", "stays-here"]).fails("NotFound");
}

/// kubectl as alice, in a mount of the target in her home.
fn alices_mount(server: &ExampleServer) -> Kubectl {
    let alice = server.kubectl().context("alice");
    let home = eventually("alice's home", || {
        let home = alice.json(&["get", "workspace", "~"]);
        home["spec"]["URL"].as_str().map(String::from)
    });
    mount(&alice.server(&home), "edge", "Proxy", TARGET.url());
    alice.server(&format!("{home}:edge"))
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn the_target_judges_the_real_caller_by_either_kind_of_header() {
    let servers = [TARGET.front("apiserver", &[]), impersonating("admin.token")];
    for (server, field) in servers.into_iter().zip(["user", "impersonatedUser"]) {
        let (alice, name) = (alices_mount(&server), field.to_lowercase());
        let refusal = alice.run(&["get", "configmaps", "--as=admin", "--as-group=system:masters"]);
        refusal.fails("impersonat");
        let refusal = alice.run(&["create", "configmap", &name]);
        refusal.fails(r#"User "alice" cannot create resource "configmaps""#);

        let (admin, only) = (TARGET.kubectl(), format!("--resource-name={name}"));
        admin.ok(&["create", "role", &name, "--verb=get", "--resource=configmaps", &only]);
        admin.ok(&["create", "rolebinding", &name, "--role", &name, "--user=alice"]);
        eventually("the role to apply", || {
            alice.run(&["get", "configmap", &name]).failure().contains("NotFound").then_some(())
        });
        let caller = &audited("get", &name)[field];
        assert_eq!(
            (&caller["username"], &caller["groups"]),
            (&json!("alice"), &json!(["system:authenticated"]))
        );
        let refusal = alice.context("bob").run(&["get", "configmap", &name]);
        refusal.fails("does not exist, or does not allow this");
    }
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn an_unverifiable_target_is_refused_until_the_mount_names_its_authority() {
    let server = start(&[]);
    let edge = server.kubectl_in("root:edge");
    let version = || edge.run(&["get", "--raw", "/version"]);
    mount(&server.kubectl(), "edge", "Proxy", TARGET.url());
    version().fails("invalid peer certificate");

    let ca = TARGET.ca_bundle();
    let spec = json!({"URL": TARGET.url(), "caBundle": ca, "mount": {"type": "Proxy"}});
    server.kubectl().apply(&workspace("edge", spec).to_string());
    assert_eq!(version().json()["major"], "1");
    // With no front-proxy certificate the target believes no identity.
    edge.run(&["get", "--raw", "/api/v1/pods"]).fails("system:anonymous");
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn the_manuals_role_lets_a_host_impersonate_a_user_with_a_uid() {
    let mut blocks = include_str!("../../docs/mounts.md").split("```");
    let role = blocks.find(|block| block.contains("name: kcp-impersonator")).unwrap();
    let token_of = |kubectl: &Kubectl, name: &str, role: &str| {
        let account = format!("--serviceaccount=default:{name}");
        kubectl.ok(&["create", "serviceaccount", name]);
        kubectl.ok(&["create", "clusterrolebinding", name, "--clusterrole", role, &account]);
        kubectl.ok(&["create", "token", name])
    };
    TARGET.kubectl().apply(role.trim_start_matches("yaml"));
    let token = token_of(&TARGET.kubectl(), "host", "kcp-impersonator");
    fs::write(TARGET.dir().join("host.token"), token).unwrap();

    let server = impersonating("host.token");
    mount(&server.kubectl(), "edge", "Proxy", TARGET.url());
    let token = token_of(&server.kubectl(), "robot", "cluster-admin");
    let url = format!("{}/clusters/root:edge", server.url());
    let seen = eventually("the role to apply", || {
        let args = ["--server", &url, "--token", token.trim(), "auth", "whoami", "-o", "json"];
        serde_json::from_str::<Value>(&server.kubectl().run(&args).stdout).ok()
    });
    let user = &seen["status"]["userInfo"];
    assert_eq!(user["username"], "system:kcp:serviceaccount:root:default:robot");
    assert!(user["uid"].is_string(), "{user}");
}
