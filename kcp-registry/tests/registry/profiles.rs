use kcp_registry::Cluster;
use kcp_registry::profile::{ClusterProfile, Converted, Converter};
use serde_json::{Value, json};

use crate::{at, full_cluster, read};

const ENDPOINTS: &str = "spec.kubernetesApiEndpoints.serverEndpoints";

fn lost<T>(converted: &Converted<T>) -> Vec<&str> {
    converted.losses.iter().map(|loss| loss.field()).collect()
}

fn to_profile(cluster: &Cluster) -> Converted<ClusterProfile> {
    Converter::new("fleet").to_profile(cluster, at(0))
}

fn with_conditions(conditions: Value) -> Converted<ClusterProfile> {
    to_profile(&read(json!({"status": {"conditions": conditions}})))
}

fn full_profile() -> Value {
    json!({
        "apiVersion": "multicluster.x-k8s.io/v1alpha1",
        "kind": "ClusterProfile",
        "metadata": {"namespace": "a", "name": "prod", "uid": "1", "finalizers": ["fleet"]},
        "spec": {"displayName": "Production", "clusterManager": {"name": "another"}},
        "status": {
            "version": {"kubernetes": "1.34.0"},
            "properties": [{"name": "location", "value": "eu"}],
            "conditions": [{
                "type": "ControlPlaneHealthy", "status": "False", "reason": "Down", "message": "",
                "lastTransitionTime": "2026-01-01T00:00:00Z",
            }],
            "accessProviders": [
                {"name": "oidc", "cluster": {"server": "https://oidc.example"}},
                {"name": "kubeconfig", "cluster": {
                    "server": "https://prod.example",
                    "certificate-authority-data": "Y2E=",
                    "tls-server-name": "api",
                }},
            ],
            "credentialProviders": [{"name": "kubeconfig", "cluster": {"server": "https://old.example"}}],
        },
    })
}

#[test]
fn a_cluster_becomes_a_profile_and_what_has_no_equivalent_is_reported() {
    let converted = to_profile(&read(full_cluster()));
    let labels = json!({"env": "prod", "x-k8s.io/cluster-manager": "fleet"});
    let server = json!({"server": "https://prod.example", "certificate-authority-data": "Y2E="});
    let expected = json!({
        "apiVersion": "multicluster.x-k8s.io/v1alpha1",
        "kind": "ClusterProfile",
        "metadata": {"namespace": "a", "name": "prod", "labels": labels},
        "spec": {"clusterManager": {"name": "fleet"}},
        "status": {
            "accessProviders": [{"name": "kubeconfig", "cluster": server}],
            "conditions": [{
                "type": "ControlPlaneHealthy", "status": "True", "reason": "Reachable",
                "message": "it answers", "lastTransitionTime": "2026-01-01T00:00:00Z",
            }],
        },
    });
    assert_eq!(json!(converted.object), expected);
    assert_eq!(
        lost(&converted),
        [
            &format!("{ENDPOINTS}[0]"),
            "spec.authInfo.user",
            "spec.authInfo.controller",
            "status.conditions[0].lastHeartbeatTime",
        ]
    );
}

#[test]
fn a_profile_becomes_a_cluster_and_what_has_no_equivalent_is_reported() {
    let converted = Converter::new("fleet").to_cluster(&read(full_profile()));
    let mut expected =
        Cluster::new("a", "prod").with_endpoint("", "https://prod.example").with_ca_bundle("Y2E=");
    expected.status = read(json!({"conditions": [
        {"type": "OK", "status": "False", "reason": "Down", "lastTransitionTime": "2026-01-01T00:00:00Z"},
    ]}));
    assert_eq!(converted.object, expected);
    assert_eq!(
        lost(&converted),
        [
            "metadata.finalizers",
            "spec.displayName",
            "spec.clusterManager.name",
            "status.accessProviders[0]",
            "status.accessProviders[1].cluster.tls-server-name",
            "status.credentialProviders[0]",
            "status.properties",
            "status.version",
        ]
    );
}

#[test]
fn a_profile_is_written_back_as_it_was_read() {
    assert_eq!(json!(read::<ClusterProfile>(full_profile())), full_profile());
}

#[test]
fn the_named_provider_is_preferred_and_else_the_first_with_a_server() {
    let convert = |provider, profile| {
        Converter::new("fleet").with_provider(provider).to_cluster(&read(profile))
    };
    let server =
        |converted: &Converted<Cluster>| converted.object.server_for(None).unwrap().unwrap();
    assert_eq!(server(&convert("oidc", full_profile())), "https://oidc.example");
    let mut profile = full_profile();
    profile["status"]["accessProviders"] = json!([{"name": "google"}]);
    let converted = convert("google", profile);
    assert_eq!(server(&converted), "https://old.example");
    assert!(lost(&converted).contains(&"status.credentialProviders[0].name"));
}

#[test]
fn a_restriction_or_an_unusable_field_is_never_dropped_silently() {
    let cluster = Cluster::new("a", "x").with_label("x-k8s.io/cluster-manager", "another");
    let cluster =
        cluster.with_endpoint("", "a b").with_endpoint("10.0.0.0/8", "a").with_ca_bundle("?");
    assert_eq!(
        lost(&to_profile(&cluster)),
        [
            r#"metadata.labels["x-k8s.io/cluster-manager"]"#,
            &format!("{ENDPOINTS}[0]"),
            &format!("{ENDPOINTS}[1].clientCIDR"),
            "spec.kubernetesApiEndpoints.caBundle",
        ]
    );
    let no_endpoint = Cluster::new("a", "x").with_ca_bundle("Y2E=");
    assert_eq!(lost(&to_profile(&no_endpoint)), ["spec.kubernetesApiEndpoints.caBundle"]);
}

#[test]
fn unknown_fields_are_reported_as_text_and_the_servers_own_are_not() {
    let annotations = json!({"kcp.io/cluster": "other", "note": "kept"});
    let converted = to_profile(&read(json!({
        "metadata": {"resourceVersion": "7", "managedFields": [{}], "annotations": annotations},
        "spec": {"a\n": 1, "unset": null, "authInfo": {"b": 1}, "kubernetesApiEndpoints": {"c": 1}},
        "status": {"d": 1},
        "e": 1,
    })));
    let expected = [
        r#"metadata.annotations["kcp.io/cluster"]"#,
        "spec.kubernetesApiEndpoints.c",
        "spec.authInfo.b",
        r#"spec["a\n"]"#,
        "status.d",
        "e",
    ];
    assert_eq!(lost(&converted), expected);
    assert_eq!(json!(converted.object.metadata.annotations), json!({"note": "kept"}));
    assert_eq!(converted.object.metadata.resource_version, None);
}

#[test]
fn conditions_get_what_the_profile_schema_requires() {
    let converted = with_conditions(json!([
        {"type": "OK", "status": "True"},
        {"type": "Synced", "status": "True", "lastHeartbeatTime": "2026-01-02T00:00:00Z"},
    ]));
    let complete = |type_, time| json!({"type": type_, "status": "True", "reason": "Unspecified", "message": "", "lastTransitionTime": time});
    let expected = [
        complete("ControlPlaneHealthy", "1970-01-01T00:00:00Z"),
        complete("Synced", "2026-01-02T00:00:00Z"),
    ];
    assert_eq!(json!(converted.object.status)["conditions"], json!(expected));
}

#[test]
fn conditions_are_cut_to_the_profile_schemas_limits() {
    let long = |extra: usize| {
        let (reason, message) = ("a".repeat(1024 + extra), "é".repeat(32_768 + extra));
        with_conditions(json!([{"type": "OK", "reason": reason, "message": message}]))
    };
    assert!(long(0).losses.is_empty());
    assert_eq!(lost(&long(1)), ["status.conditions[0].reason", "status.conditions[0].message"]);
    assert_eq!(long(1).object.status.conditions[0].message.chars().count(), 32_768);

    let odd =
        with_conditions(json!([{"type": "not a type"}, {"type": "OK", "reason": "two words"}]));
    assert_eq!(lost(&odd), ["status.conditions[0]", "status.conditions[1].reason"]);
}

#[test]
fn no_other_condition_hides_a_failing_health_check() {
    for (first, second) in [("ControlPlaneHealthy", "OK"), ("OK", "OK")] {
        let converted = with_conditions(
            json!([{"type": first, "status": "True"}, {"type": second, "status": "False"}]),
        );
        assert_eq!(lost(&converted), ["status.conditions[0]"]);
        assert_eq!(json!(converted.object.status)["conditions"][0]["status"], "False");
    }
}
