use std::time::{Duration, SystemTime};

use http::StatusCode;
use kcp_core::workspace::{LogicalCluster, Shard, Workspace};
use kcp_core::{ClusterName, Condition, ConditionStatus, ObjectKey, ObjectMeta, Status, Time};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::common::at;

fn round_trip<T: Serialize + DeserializeOwned>(object: Value) {
    assert_eq!(json!(serde_json::from_value::<T>(object.clone()).unwrap()), object);
}

#[test]
fn unknown_fields_and_words_survive_at_every_level() {
    round_trip::<Workspace>(json!({
        "apiVersion": "tenancy.kcp.io/v1alpha1", "kind": "Workspace", "x": 1,
        "metadata": {"name": "a", "creationTimestamp": "2026-01-31T12:00:00Z", "finalizers": ["f"], "labels": {"a": "b"}},
        "spec": {
            "cluster": "c1", "URL": "https://a.example", "caBundle": "AA==", "type": {"name": "team"},
            "mount": {
                "type": "Tunnel", "x": 2,
                "ref": {"apiVersion": "g/v", "kind": "K", "name": "n", "namespace": "ns", "x": 3},
                "resources": [{"group": "apps", "version": "v1", "resource": "deployments", "x": 4}],
            },
        },
        "status": {"phase": "Terminating", "x": 5, "conditions": [{"type": "T", "status": "False", "severity": "Error"}]},
    }));
    round_trip::<Shard>(
        json!({"apiVersion": "core.kcp.io/v1alpha1", "kind": "Shard", "metadata": {"name": "s"}, "spec": {"baseURL": "https://s", "x": 1}, "status": {}}),
    );
    round_trip::<LogicalCluster>(
        json!({"apiVersion": "core.kcp.io/v1alpha1", "kind": "LogicalCluster", "metadata": {"name": "cluster"}, "spec": {"x": 1}}),
    );
    round_trip::<Status>(json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "code": 422, "x": 1,
        "details": {"uid": "u", "causes": [{"field": "f", "origin": "o"}]},
    }));
}

#[test]
fn empty_and_null_fields_read_as_absent() {
    let workspace: Workspace = serde_json::from_value(json!({
        "metadata": {"name": "a", "namespace": "", "creationTimestamp": null, "labels": null},
        "spec": {"cluster": "", "URL": "", "mount": null},
        "status": null,
    }))
    .unwrap();
    assert_eq!(workspace, Workspace::new("a"));
}

#[test]
fn an_annotation_or_a_label_with_no_value_is_empty() {
    let metadata = json!({"annotations": {"note": null}, "labels": {"tag": null}});
    let read: ObjectMeta = serde_json::from_value(metadata).unwrap();
    assert_eq!(json!(read), json!({"annotations": {"note": ""}, "labels": {"tag": ""}}));
}

#[test]
fn a_status_has_kubernetes_form() {
    let status = Status::failure(StatusCode::CONFLICT, "m")
        .with_reason("AlreadyExists")
        .with_object("g", "k", "n")
        .with_cause("f", "r", "c")
        .with_retry_after(2);
    let expected = json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "message": "m", "reason": "AlreadyExists", "code": 409,
        "details": {"group": "g", "kind": "k", "name": "n", "retryAfterSeconds": 2, "causes": [{"field": "f", "reason": "r", "message": "c"}]},
    });
    assert_eq!(serde_json::to_value(status).unwrap(), expected);
}

#[test]
fn two_tenants_namesakes_have_different_keys() {
    let mut metadata = ObjectMeta::namespaced("default", "x");
    metadata.set_cluster(&"theirs".parse().unwrap());
    assert_eq!(metadata.cluster().unwrap().unwrap(), "theirs");
    let key = |cluster: &str| ObjectKey::of(cluster.parse().unwrap(), &metadata);
    assert_ne!(key("mine"), key("theirs"));
    assert_eq!(key("mine").to_string(), "mine|default/x");
    assert_eq!(ObjectKey::new(ClusterName::root(), Some(""), "x").to_string(), "root|x");
}

#[test]
fn times_are_whole_seconds_in_utc() {
    assert_eq!(
        Time::from(at(86_400) + Duration::from_millis(999)).to_string(),
        "1970-01-02T00:00:00Z"
    );
    let time: Time = "1970-01-02T02:00:00+02:00".parse().unwrap();
    assert_eq!(SystemTime::from(time), at(86_400));
    assert_eq!(
        SystemTime::from("1969-12-31T23:59:59Z".parse::<Time>().unwrap()) + Duration::from_secs(1),
        at(0)
    );
    assert!(Time::from(at(1 << 50)).to_string().starts_with("9999-"));
    assert!("yesterday".parse::<Time>().unwrap_err().to_string().contains("RFC 3339"));
}

#[test]
fn every_time_that_go_writes_is_read() {
    for time in ["9999-12-31T23:59:59Z", "0001-01-01T00:00:00Z", "2026-01-31T12:00:00.123456Z"] {
        assert_eq!(time.parse::<Time>().unwrap().to_string(), time);
    }
    assert_eq!(
        "2026-01-31T12:00:00.1234567891234Z".parse::<Time>().unwrap().to_string(),
        "2026-01-31T12:00:00.123456789Z"
    );
    assert!(
        "2026-01-31Z".parse::<Time>().is_err() && "2026-01-31T12:00:00".parse::<Time>().is_err()
    );
}

#[test]
fn a_transition_time_moves_only_with_the_status() {
    let mut conditions = vec![Condition::new("Other", true)];
    let time = |conditions: &[Condition]| {
        Condition::find(conditions, "Ready").unwrap().last_transition_time
    };
    assert!(Condition::new("Ready", false).set_in(&mut conditions, at(1)));
    assert!(!Condition::new("Ready", false).set_in(&mut conditions, at(2)));
    assert!(
        Condition::new("Ready", false).because("Why", "because").set_in(&mut conditions, at(3))
    );
    assert_eq!(time(&conditions), Some(at(1).into()));
    assert!(Condition::new("Ready", true).set_in(&mut conditions, at(4)));
    assert_eq!((time(&conditions), conditions.len()), (Some(at(4).into()), 2));
}

#[test]
fn a_condition_status_may_be_an_unquoted_boolean() {
    let read = |status: Value| serde_json::from_value::<ConditionStatus>(status).ok();
    assert_eq!(
        [json!(true), json!("False"), json!(""), json!("maybe")].map(read),
        [Some(true.into()), Some(false.into()), Some(ConditionStatus::Unknown), None]
    );
}

#[test]
fn a_failure_has_the_reason_that_clients_match_on() {
    let reason = |code| Status::failure(StatusCode::from_u16(code).unwrap(), "no").reason;
    assert_eq!(
        [401, 403, 404, 429].map(reason),
        ["Unauthorized", "Forbidden", "NotFound", "TooManyRequests"]
    );
}
