use kcp_core::Status;
use kcp_registry::Cluster;
use serde_json::json;

use crate::read;

fn bad_fields(cluster: &Cluster) -> Vec<String> {
    let error = cluster.validate().err();
    error.iter().flat_map(|error| error.causes()).map(|cause| cause.field.clone()).collect()
}

#[test]
fn every_bad_field_is_named_at_once() {
    let cluster: Cluster = read(json!({
        "apiVersion": "clusterregistry.k8s.io/v2",
        "kind": "cluster",
        "metadata": {"name": "Prod", "namespace": "a.b", "labels": {"-a": "x", "b": "x y"}},
        "spec": {
            "kubernetesApiEndpoints": {
                "serverEndpoints": [
                    {"clientCIDR": "10.0.0.0/33", "serverAddress": "ftp://x"},
                    {"serverAddress": "fine.example"},
                    {},
                ],
                "caBundle": "?",
            },
            "authInfo": {"user": {"namespace": "A"}, "controller": {"namespace": "B"}},
        },
        "status": {"conditions": [
            {"type": "OK", "lastHeartbeatTime": "yesterday"},
            {"type": "OK"},
            {"type": ""},
        ]},
    }));
    let expected = [
        "apiVersion",
        "kind",
        "metadata.name",
        "metadata.namespace",
        r#"metadata.labels["-a"]"#,
        r#"metadata.labels["b"]"#,
        "spec.kubernetesApiEndpoints.serverEndpoints[0].clientCIDR",
        "spec.kubernetesApiEndpoints.serverEndpoints[0].serverAddress",
        "spec.kubernetesApiEndpoints.serverEndpoints[2].serverAddress",
        "spec.kubernetesApiEndpoints.caBundle",
        "spec.authInfo.user.namespace",
        "spec.authInfo.controller.namespace",
        "status.conditions[0].lastHeartbeatTime",
        "status.conditions[1].type",
        "status.conditions[2].type",
    ];
    assert_eq!(bad_fields(&cluster), expected);

    let status = Status::from(cluster.validate().unwrap_err());
    assert_eq!((status.code, status.reason.as_str()), (422, "Invalid"));
    assert!(expected.iter().all(|field| status.message.contains(field)), "{status}");
    let details = status.details.unwrap();
    assert_eq!((details.kind.as_str(), details.name.as_str()), ("Cluster", "Prod"));
    assert_eq!(details.causes[7].reason, "FieldValueInvalid");
    assert_eq!(details.causes[8].reason, "FieldValueRequired");
}

#[test]
fn names_follow_kubernetes_up_to_its_limits() {
    for name in ["a", "0", "eu.prod-1", &"a".repeat(253)] {
        assert_eq!(Cluster::new("a".repeat(63), name).validate(), Ok(()));
    }
    for name in ["", "a/b", "a..b", ".a", "a-", "a_b", "A", "é", &"a".repeat(254)] {
        assert_eq!(bad_fields(&Cluster::new("a", name)), ["metadata.name"], "{name}");
    }
    assert_eq!(bad_fields(&Cluster::new("a".repeat(64), "x")), ["metadata.namespace"]);
}

#[test]
fn labels_follow_kubernetes_up_to_its_limits() {
    let valid =
        |key: &str, value: &str| Cluster::new("a", "x").with_label(key, value).validate().is_ok();
    let (fits, over) = ("a".repeat(63), "a".repeat(64));
    assert!(valid("example.com/A_b.c", "") && valid(&fits, &fits));
    for key in ["", "/a", "a/", "a/b/c", "Example.com/a", &over] {
        assert!(!valid(key, "x"), "{key}");
    }
    assert!(!valid("a", &over) && !valid("a", "_x"));
}

#[test]
fn a_ca_bundle_may_be_wrapped_but_not_plain_pem() {
    assert_eq!(Cluster::new("a", "x").with_ca_bundle("Y2Fj\r\nYQ==\n").validate(), Ok(()));
    let pem = Cluster::new("a", "x").with_ca_bundle("-----BEGIN CERTIFICATE-----\nY2E=");
    assert!(pem.validate().unwrap_err().to_string().ends_with("must be base 64, but is plain PEM"));
}

#[test]
fn an_error_repeats_no_secret_and_no_control_character() {
    let cluster = Cluster::new("a", "\u{1b}[2J")
        .with_label("\n", "\r")
        .with_endpoint("\u{7}".repeat(100_000), "admin:hunter2@api.example")
        .with_endpoint("", "https://api.example?token=hunter2")
        .with_ca_bundle("hunter2!");
    let message = cluster.validate().unwrap_err().to_string();
    assert!(!message.contains("hunter2") && !message.contains(char::is_control), "{message}");
    assert!(message.len() < 4096);
}

#[test]
fn a_hundred_thousand_faults_make_a_short_error() {
    let cluster = (0..100_000).fold(Cluster::new("a", "b"), |it, _| it.with_endpoint("", ""));
    let error = cluster.validate().unwrap_err();
    assert_eq!(error.causes().len(), 100);
    assert!(error.to_string().ends_with("; and 99984 more") && error.to_string().len() < 2000);
    assert!(format!("{:?}", cluster.mount_object(None)).len() < 2000);
}
