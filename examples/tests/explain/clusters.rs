//! `explain clusters`, run as a program.

use kcp_examples::testing::{Output, explain};
use kcp_formats::manifest;
use kcp_registry::manifests;
use serde_json::{Value, json};

const CLUSTERS: &str = r#"
apiVersion: clusterregistry.k8s.io/v1alpha1
kind: Cluster
metadata: {namespace: team-b, name: prod}
spec:
---
apiVersion: clusterregistry.k8s.io/v1alpha1
kind: Cluster
metadata: {namespace: team-a, name: prod, labels: {env: prod}}
spec:
  kubernetesApiEndpoints:
    serverEndpoints:
      - {clientCIDR: 10.0.0.0/8, serverAddress: "10.0.0.1:6443"}
      - {clientCIDR: 0.0.0.0/0, serverAddress: a.example}
status:
  conditions: [{type: OK, status: False}]
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: Unrelated}
---
apiVersion: clusterregistry.k8s.io/v1alpha1
kind: Cluster
metadata: {namespace: kube-multicluster-public, name: prod}
spec: {kubernetesApiEndpoints: {serverEndpoints: [{clientCIDR: "0.0.0.0", serverAddress: 192.0.2.1}]}}
status: {}
---
apiVersion: clusterregistry.k8s.io/v1alpha1
kind: Cluster
metadata: {name: bare}
"#;

fn run(args: &[&str], input: &str) -> Output {
    explain(&[&["clusters", "-f", "-"], args].concat(), input)
}

fn column(field: &str, args: &[&str], input: &str) -> Value {
    let rows = run(&[args, &["-o", "json"]].concat(), input).json();
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

fn cluster(metadata: Value, endpoint: Value) -> String {
    let spec = json!({"kubernetesApiEndpoints": {"serverEndpoints": [endpoint]}});
    let api_version = "clusterregistry.k8s.io/v1alpha1";
    let object =
        json!({"apiVersion": api_version, "kind": "Cluster", "metadata": metadata, "spec": spec});
    format!("{object}\n")
}

#[test]
fn all_clusters_are_listed_by_namespace_with_their_widest_server() {
    let namespaces = json!(["default", "kube-multicluster-public", "team-a", "team-b"]);
    assert_eq!(column("namespace", &[], CLUSTERS), namespaces);
    assert_eq!(column("name", &[], CLUSTERS), json!(["bare", "prod", "prod", "prod"]));
    let servers = json!([null, "https://192.0.2.1", "https://a.example", null]);
    assert_eq!(column("server", &[], CLUSTERS), servers);
    assert_eq!(column("name", &[], "# nothing\n"), json!([]));
}

#[test]
fn a_view_for_a_client_reads_as_a_table() {
    assert_eq!(
        run(&["--namespace", "team-a", "--client-ip", "::ffff:10.1.2.3"], CLUSTERS).success(),
        "NAMESPACE                  NAME   SERVER                  OK\n\
         kube-multicluster-public   prod   https://192.0.2.1       <none>\n\
         team-a                     prod   https://10.0.0.1:6443   False\n\n\
         A bare name is looked for in team-a, then in kube-multicluster-public.\n\
         Each server is that of the narrowest clientCIDR that holds ::ffff:10.1.2.3.\n"
    );
}

#[test]
fn names_labels_and_the_global_namespace_narrow_the_list() {
    let namespaces = |args| column("namespace", args, CLUSTERS);
    assert_eq!(namespaces(&["-n", "team-b", "prod"]), json!(["team-b"]));
    assert_eq!(namespaces(&["-n", "team-c", "prod"]), json!(["kube-multicluster-public"]));
    assert_eq!(namespaces(&["-l", "env=prod"]), json!(["team-a"]));
    assert_eq!(namespaces(&["-n", "x", "--global-namespace", "team-b"]), json!(["team-b"]));
    run(&["-n", "team-a", "team-b/prod"], CLUSTERS).fails(r#"no Cluster "team-b/prod""#);
}

#[test]
fn namesakes_in_two_logical_clusters_stay_apart() {
    let of = |at| {
        let metadata = json!({"name": "x", "annotations": {"kcp.io/cluster": at}});
        cluster(metadata, json!({"serverAddress": at}))
    };
    let input = of("two") + &of("one");
    assert_eq!(column("server", &["-n", "default"], &input), json!(["https://one", "https://two"]));
    assert_eq!(column("cluster", &["--cluster", "two"], &input), json!(["two"]));
    assert!(run(&[], &input).success().starts_with("LOGICAL CLUSTER"));
}

#[test]
fn of_two_with_one_key_the_later_counts_with_a_warning() {
    let of = |server| cluster(json!({"name": "x"}), json!({"serverAddress": server}));
    let output = run(&["-o", "json"], &(of("old") + &of("new")));
    assert!(output.stderr.contains("replaces an earlier Cluster"), "{output:?}");
    assert_eq!(output.json()[0]["server"], "https://new");
}

#[test]
fn a_bad_cluster_is_refused_with_its_file_its_name_and_every_bad_field() {
    let input = cluster(json!({"name": "broken"}), json!({"clientCIDR": "10.0.0.0/33"}));
    let error = run(&[], &input).failure();
    for part in ["standard input", "broken", "[0].clientCIDR", "[0].serverAddress: is required"] {
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn a_slip_in_a_kind_a_group_or_a_field_is_never_silent() {
    let input = cluster(json!({"name": "x"}), json!({"clientCIDR": "::1", "serverAddress": "a"}));
    assert_eq!(run(&[], &input).stderr, "");
    for (right, slip, complaint) in [
        (r#""Cluster""#, r#""cluster""#, r#"kind: "cluster" must be "Cluster""#),
        ("clusterregistry", "ClusterRegistry", "apiVersion: "),
        (
            "clusterregistry",
            "cluster-registry",
            "nor any other object is in clusterregistry.k8s.io",
        ),
        ("clientCIDR", "clientCidr", r#""clientCidr" of a server endpoint is not read"#),
        ("ApiEndpoints", "APIEndpoints", r#""kubernetesAPIEndpoints" of spec is not read"#),
    ] {
        let output = run(&[], &input.replace(right, slip));
        assert!(output.stderr.contains(complaint), "{output:?}");
    }
}

#[test]
fn a_bad_argument_is_named() {
    for (flag, value) in [("--client-ip", "10.0.0"), ("--namespace", "A"), ("--selector", "a in")] {
        run(&[flag, value], CLUSTERS).fails(flag);
    }
}

#[test]
fn the_printed_manifests_are_the_generated_ones() {
    for format in ["text", "json"] {
        let args = ["-o", format, "clusters", "--manifests", "--global-namespace", "yes"];
        let objects = manifest::parse("printed", explain(&args, "").success().as_bytes()).unwrap();
        let printed: Vec<_> = objects.into_iter().map(|object| object.into_value()).collect();
        assert_eq!(printed, manifests::all(&"yes".parse().unwrap()));
    }
}

#[test]
fn conversion_goes_both_ways_and_warns_of_losses() {
    let output = run(&["--convert", "fleet"], CLUSTERS);
    assert_eq!(output.stderr.lines().count(), 1, "{output:?}");
    assert!(output.stderr.contains("left out spec.kubernetesApiEndpoints.serverEndpoints[0]"));
    let profiles = output.json();
    assert_eq!(profiles["items"][1]["kind"], "ClusterProfile");
    let back = run(&["--convert", "fleet"], &profiles.to_string()).success();
    for field in ["namespace", "name", "server", "ok"] {
        assert_eq!(column(field, &[], &back), column(field, &[], CLUSTERS));
    }
}
