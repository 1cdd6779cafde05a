use kcp_core::{Condition, ConditionStatus};
use kcp_registry::{Cluster, ClusterStatus, ObjectReference, manifests};
use serde_json::{Value, json};

use crate::{at, full_cluster, read};

#[test]
fn every_field_of_the_original_api_is_typed() {
    let cluster: Cluster = read(full_cluster());
    let endpoints = &cluster.spec.kubernetes_api_endpoints;
    assert_eq!(endpoints.server_endpoints[0].client_cidr, "10.0.0.0/8");
    assert_eq!(endpoints.server_endpoints[0].server_address, "10.0.0.1:6443");
    assert_eq!(endpoints.ca_bundle, "Y2E=");
    let auth = &cluster.spec.auth_info;
    assert_eq!(auth.user, Some(ObjectReference::new("ConfigMap", "a", "login")));
    assert_eq!(auth.controller, Some(ObjectReference::new("Secret", "a", "token")));
    let transition = cluster.status.ok().unwrap().last_transition_time;
    assert_eq!(transition, "2026-01-01T00:00:00Z".parse().ok());
    assert_eq!(cluster.status.last_heartbeat("OK"), "2026-01-02T00:00:00Z".parse().ok());
    assert_eq!(cluster.validate(), Ok(()));
}

#[test]
fn unknown_fields_survive_at_every_depth() {
    fn add_everywhere(value: &mut Value) {
        if let Some(object) = value.as_object_mut() {
            object.values_mut().for_each(add_everywhere);
            object.insert("later".into(), json!("kept"));
        }
        value.as_array_mut().into_iter().flatten().for_each(add_everywhere);
    }
    let mut object = full_cluster();
    add_everywhere(&mut object);
    assert_eq!(json!(read::<Cluster>(object.clone())), object);
}

#[test]
fn absent_null_and_empty_parts_read_as_empty() {
    for spec in [
        json!(null),
        json!({}),
        json!({"kubernetesApiEndpoints": null, "authInfo": null}),
        json!({"kubernetesApiEndpoints": {"serverEndpoints": null, "caBundle": null}}),
        json!({"authInfo": {"user": null}}),
    ] {
        for status in [json!(null), json!({}), json!({"conditions": null})] {
            let metadata = json!({"namespace": "a", "name": "x", "creationTimestamp": null});
            let object = json!({"metadata": metadata, "spec": spec, "status": status});
            assert_eq!(read::<Cluster>(object), Cluster::new("a", "x"));
        }
    }
    let bare: Cluster = read(json!({"metadata": {"name": "x"}}));
    assert_eq!((bare.namespace(), bare.validate()), ("default", Ok(())));
}

#[test]
fn times_that_go_left_unset_are_valid() {
    let ok = json!({"type": "OK", "status": "True", "lastHeartbeatTime": null, "lastTransitionTime": null});
    let cluster: Cluster = read(json!({"metadata": {"name": "x"}, "status": {"conditions": [ok]}}));
    assert_eq!((cluster.validate(), cluster.status.last_heartbeat("OK")), (Ok(()), None));
}

#[test]
fn a_report_moves_the_heartbeat_always_and_the_transition_only_on_a_change() {
    let mut status = ClusterStatus::default();
    for (ok, now, transition) in [(true, 1, 1), (true, 2, 1), (false, 3, 3), (false, 4, 3)] {
        status.report(Condition::new("OK", ok), at(now));
        assert_eq!(status.last_heartbeat("OK"), Some(at(now).into()));
        assert_eq!(status.ok().unwrap().last_transition_time, Some(at(transition).into()));
    }
}

#[test]
fn a_report_keeps_foreign_fields_and_clears_a_stale_twin() {
    let mut status: ClusterStatus = read(json!({"conditions": [
        {"type": "OK", "status": "True", "probe": "eu"},
        {"type": "Synced", "status": "True"},
        {"type": "OK", "status": "False"},
    ]}));
    assert_eq!(status.ok().unwrap().status, ConditionStatus::False);
    status.report(Condition::new("OK", true), at(1));
    assert_eq!(status.conditions.len(), 2);
    assert_eq!(status.ok().unwrap().status, ConditionStatus::True);
    assert_eq!(status.ok().unwrap().unknown["probe"], "eu");
}

#[test]
fn the_crd_declares_every_field_and_prunes_none() {
    fn check(value: &Value, schema: &Value) {
        match value {
            Value::Object(fields) => {
                assert_eq!(schema["x-kubernetes-preserve-unknown-fields"], true, "{value}");
                for (name, field) in fields.iter().filter(|(name, _)| *name != "metadata") {
                    check(field, &schema["properties"][name]);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| check(item, &schema["items"])),
            _ => assert_eq!(schema["type"], "string", "{value}"),
        }
    }
    let crd = manifests::crd();
    assert_eq!(crd["spec"]["scope"], "Namespaced");
    check(&full_cluster(), &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
}

#[cfg(feature = "schemars")]
#[test]
fn the_crd_and_the_types_name_the_same_fields_in_the_spec() {
    use std::collections::BTreeSet;

    fn names(schema: &Value) -> BTreeSet<String> {
        let own = schema["properties"].as_object().into_iter().flat_map(|all| all.keys().cloned());
        own.chain(schema.as_object().into_iter().flat_map(|all| all.values().flat_map(names)))
            .collect()
    }
    let crd = manifests::crd();
    let declared = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let derived = names(schemars::schema_for!(kcp_registry::ClusterSpec).as_value());
    assert!(derived.contains("clientCIDR"));
    assert_eq!(derived, names(declared));
}
