//! Unmodified kubectl.

use kcp_examples::testing::{Kubectl, run};
use serde_json::json;

use crate::common::*;

const APP: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: nginx, image: 'nginx:1', ports: [{containerPort: 80}]}
      - {name: logs, image: busybox}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
";

/// Runs a command that is split at its spaces.
#[track_caller]
fn ok(kubectl: &Kubectl, command: &str) -> String {
    let output = kubectl.run(&command.split(' ').collect::<Vec<_>>());
    assert!(!output.stderr.contains("Warning"), "{output}");
    output.success()
}

#[track_caller]
fn fails(kubectl: &Kubectl, command: &str, words: &str) {
    let error = kubectl.run(&command.split(' ').collect::<Vec<_>>()).failure();
    assert!(error.contains(words), "{command}: {error}");
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn the_commands_that_the_server_prints_work() {
    let server = Server::start(&[]);
    server.process().wait_for("get workspace");
    let printed = server.process().output().stdout;
    let script: Vec<_> = printed.lines().filter(|line| line.starts_with("  ")).collect();
    let mut shell = std::process::Command::new("sh");
    let output = run(shell.arg("-e").env("HOME", server.dir()), script.join("\n")).success();
    assert!(output.contains("configmap/hello created") && output.contains(":alice-"), "{output}");
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn the_readmes_tour_prints_what_it_shows() {
    let server = Server::start(&[]);
    let readme = include_str!("../../../README.md").split_once("## With kubectl").unwrap().1;
    let tour = readme.split("```").nth(1).unwrap().trim_start_matches("console");
    let tour = tour.replace("https://127.0.0.1:6443", server.url()).replace("/.kcp/", "/");
    let (commands, shown): (Vec<_>, Vec<_>) = tour.lines().partition(|line| line.starts_with("$ "));
    let script: String = commands.iter().map(|line| format!("{}\n", &line[2..])).collect();
    let mut shell = std::process::Command::new("sh");
    shell.arg("-e").env("HOME", server.dir()).current_dir(server.dir());
    let printed = run(&mut shell, format!("exec 2>&1\n{script}")).success();

    // A cluster's name is random, and an age depends on the machine.
    let cluster = ok(&server.kubectl(), "get ws team -o jsonpath={.spec.cluster}");
    let printed = printed.replace(&cluster, "6xgzdztx7mz957vc");
    let is_age = |word: &str| word.strip_suffix('s').is_some_and(|age| age.parse::<u32>().is_ok());
    let words = |text: &str| {
        Vec::from_iter(text.split_whitespace().filter(|word| !is_age(word)).map(str::to_owned))
    };
    assert_eq!(words(&printed), words(&shown.join("\n")));
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn a_first_session_holds_no_surprise() {
    let server = Server::start(&[]);
    let kubectl = &server.kubectl();
    assert!(ok(kubectl, "version").contains("Server Version: v1.34"));
    assert!(ok(kubectl, "api-resources").contains("workspaces"));
    assert_eq!(ok(kubectl, "get --raw /readyz"), "ok");

    ok(kubectl, "create namespace shop");
    let watch = kubectl.spawn(&["get", "cm", "-n", "shop", "--watch", "--output-watch-events"]);
    ok(kubectl, "create configmap -n shop colours --from-literal=sky=blue");
    watch.wait_for("ADDED");
    let stale = ok(kubectl, "get cm -n shop colours -o yaml");
    ok(kubectl, "label cm -n shop colours tier=web");
    watch.wait_for("MODIFIED");
    assert_eq!(ok(kubectl, "get cm -A -l tier=web -o name"), "configmap/colours\n");
    let replace = |text: &str| kubectl.run_with_input(&["replace", "-f", "-"], text);
    assert!(replace(&stale).failure().contains("has been modified"));
    replace(&ok(kubectl, "get cm -n shop colours -o yaml").replace("blue", "grey")).success();
    ok(kubectl, r#"patch cm -n shop colours -p {"data":{"sea":"green"}}"#);
    assert_eq!(
        ok(kubectl, "get cm -n shop colours -o jsonpath={.data.sky},{.data.sea}"),
        "grey,green"
    );
    ok(kubectl, "delete cm -n shop colours --dry-run=server");
    assert!(ok(kubectl, "describe cm -n shop colours").contains("grey"));
    ok(kubectl, "delete namespace shop");
    watch.wait_for("DELETED");

    fails(kubectl, "get cm colours", r#"configmaps "colours" not found"#);
    ok(kubectl, "create secret generic s");
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn a_deployment_is_applied_again_and_printed_as_on_kubernetes() {
    let server = Server::start(&[]);
    let kubectl = &server.kubectl();
    assert_eq!(kubectl.apply(APP), "deployment.apps/web created\nservice/web created\n");
    assert_eq!(kubectl.apply(APP), "deployment.apps/web unchanged\nservice/web unchanged\n");
    let wide = ok(kubectl, "get deploy -o wide");
    let mut rows: Vec<Vec<_>> =
        wide.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[0].join(" "), "NAME READY UP-TO-DATE AVAILABLE AGE CONTAINERS IMAGES SELECTOR");
    assert!(rows[1].remove(4).starts_with(|c: char| c.is_ascii_digit()), "{wide}");
    assert_eq!(rows[1].join(" "), "web 0/1 0 0 nginx,logs nginx:1,busybox app=web");

    ok(kubectl, "scale deploy web --replicas=3");
    ok(kubectl, r#"patch deploy web --subresource=status -p {"status":{"readyReplicas":2}}"#);
    kubectl.apply(&APP.replace("nginx:1", "nginx:2").replace("- {name: logs, image: busybox}", ""));
    let wide = ok(kubectl, "get deploy web -o wide");
    assert!(wide.contains(" 2/3 ") && wide.contains(" nginx:2 "), "{wide}");
    assert!(ok(kubectl, "describe deploy web").contains("3 desired"));

    let typo = kubectl.run_with_input(&["apply", "-f", "-"], &APP.replace("ports:", "prots:"));
    assert!(typo.failure().contains(r#"unknown field "spec.prots""#));
    ok(kubectl, "delete all --all");
    assert_eq!(ok(kubectl, "get all"), "");
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn workspaces_nest_and_the_wildcard_spans_them() {
    let server = Server::start(&[]);
    let [root, org, team, all] =
        &["root", "root:org", "root:org:team", "*"].map(|path| server.kubectl_in(path));
    root.apply(&workspace("org", json!({})).to_string());
    assert!(root.apply(&workspace("org", json!({})).to_string()).contains("unchanged"));
    let table = ok(root, "get ws");
    assert!(table.contains("Ready") && table.contains("/clusters/root:org"), "{table}");
    org.apply(&workspace("team", json!({})).to_string());
    ok(team, "create configmap mine");
    assert_eq!(ok(org, "get cm -A"), "");
    let own = ok(org, "get ws team -o jsonpath={.spec.cluster}");
    assert!(ok(all, "get cm -A").contains(&own));
    fails(&all.context("alice"), "get cm -A", "alice");

    ok(root, "delete ws org");
    assert_eq!(ok(all, "get cm -A"), "");
    fails(team, "get cm", "root:org:team");
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn under_each_scheme_alice_writes_at_home_at_once_and_bob_is_refused() {
    for scheme in ["base32", "buckets", "hashed"] {
        let server = Server::start(&["--home-scheme", scheme]);
        let alice = server.kubectl().context("alice");
        let url = ok(&alice, "get workspace ~ -o jsonpath={.spec.URL}");
        assert!(ok(&alice, "get workspace ~").contains(&url));
        let home = alice.server(&url);
        ok(&home, "create configmap diary");
        assert_eq!(ok(&home, "get cm -o name"), "configmap/diary\n");
        fails(&home.context("bob"), "get cm", r#"User "bob" cannot"#);
    }
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd: run .ci/e2e"]
fn kubectl_makes_roles_and_tokens_and_asks_what_it_may_do() {
    let server = Server::start(&["--allow-impersonation"]);
    let alice = server.kubectl().context("alice");
    let alice = &alice.server(&ok(&alice, "get workspace ~ -o jsonpath={.spec.URL}"));
    let bob = &alice.context("bob");
    ok(
        alice,
        "create clusterrolebinding guests --clusterrole=system:kcp:workspace:access --user=bob",
    );
    ok(alice, "create role reader --verb=get,list --resource=configmaps");
    ok(alice, "create rolebinding readers --role=reader --user=bob --serviceaccount=default:robot");
    ok(alice, "create clusterrole viewer --verb=list --resource=deployments.apps");
    assert_eq!(ok(bob, "auth can-i list configmaps"), "yes\n");
    assert_eq!(bob.run(&["auth", "can-i", "get", "secrets"]).stdout, "no\n");
    assert_eq!(alice.run(&["auth", "can-i", "get", "secrets", "--as", "bob"]).stdout, "no\n");
    assert!(ok(bob, "auth can-i --list").contains("configmaps"));
    assert!(ok(bob, "auth whoami").contains("bob"));

    ok(alice, "create serviceaccount robot");
    ok(alice, "create configmap hers");
    let robot =
        server.kubectl().server(server.url()).flag("token", ok(alice, "create token robot").trim());
    assert_eq!(ok(&robot, "get configmaps -o name"), "configmap/hers\n");
}

#[test]
#[ignore = "needs helm: run .ci/e2e"]
fn helm_manages_a_release_in_a_users_home() {
    let server = Server::start(&[]);
    let alice = server.kubectl().context("alice");
    let home = ok(&alice, "get workspace ~ -o jsonpath={.spec.URL}");
    let helm = |line: &str| {
        let mut helm = std::process::Command::new("helm");
        helm.env("HOME", server.dir())
            .current_dir(server.dir())
            .arg("--kubeconfig")
            .arg(server.kubeconfig());
        run(
            helm.args(["--kube-context", "alice", "--kube-apiserver", &home]).args(line.split(' ')),
            "",
        )
        .success()
    };
    let replicas =
        || ok(&alice.server(&home), "get deployments -o jsonpath={.items[*].spec.replicas}");
    helm("create web");
    helm("install shop ./web");
    helm("upgrade shop ./web --set replicaCount=3");
    assert_eq!(replicas(), "3");
    helm("rollback shop 1");
    assert_eq!(replicas(), "1");
    assert!(helm("list").contains("deployed"));
    helm("uninstall shop");
    assert_eq!(
        ok(&alice.server(&home), "get deployments,services,serviceaccounts,secrets -o name"),
        ""
    );
}
