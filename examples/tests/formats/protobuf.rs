//! The wire format's corners. `oracle` compares whole objects.

use kcp_formats::protobuf::decode;
use serde_json::json;

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value > 0x7f {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    [bytes, vec![value as u8]].concat()
}

fn int(number: u64, value: i64) -> Vec<u8> {
    [varint(number << 3), varint(value.cast_unsigned())].concat()
}

fn bytes(number: u64, value: impl AsRef<[u8]>) -> Vec<u8> {
    let value = value.as_ref();
    [&varint(number << 3 | 2), &varint(value.len() as u64), value].concat()
}

fn message(number: u64, fields: &[Vec<u8>]) -> Vec<u8> {
    bytes(number, fields.concat())
}

fn body(api_version: &str, kind: &str, fields: &[Vec<u8>]) -> Vec<u8> {
    let type_ = message(1, &[bytes(1, api_version), bytes(2, kind)]);
    [b"k8s\0".to_vec(), type_, message(2, fields), bytes(3, ""), bytes(4, "")].concat()
}

fn deployment() -> Vec<u8> {
    let metadata = message(1, &[bytes(1, "web"), bytes(2, ""), int(7, 0), bytes(8, "")]);
    let surge = message(2, &[int(1, 1), int(2, 0), bytes(3, "25%")]);
    let strategy = message(4, &[message(2, &[message(1, &[int(1, 0), int(2, 0)]), surge])]);
    let security = message(14, &[int(2, 0), int(4, 5), bytes(4, [6, 7])]);
    let template = message(3, &[message(2, &[int(25, -1), int(11, 0), security])]);
    body("apps/v1", "Deployment", &[metadata, message(2, &[int(1, 0), strategy, template])])
}

#[test]
fn a_zero_is_kept_where_go_tells_it_from_nothing() {
    let pod = json!({
        "priority": -1,
        "securityContext": {"runAsUser": 0, "supplementalGroups": [5, 6, 7]},
    });
    let expected = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {
            "replicas": 0,
            "strategy": {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": "25%"}},
            "template": {"spec": pod},
        },
    });
    assert_eq!(decode(&deployment()).unwrap(), expected);
}

#[test]
fn maps_bytes_and_times_take_their_json_form() {
    let metadata = message(1, &[message(8, &[int(1, 86_400)]), message(11, &[bytes(1, "empty")])]);
    let data = message(2, &[bytes(1, "k"), bytes(2, [0xff, 0])]);
    let secret = decode(&body("v1", "Secret", &[metadata, data])).unwrap();
    assert_eq!(secret["data"], json!({"k": "/wA="}));
    assert_eq!(
        secret["metadata"],
        json!({"creationTimestamp": "1970-01-02T00:00:00Z", "labels": {"empty": ""}})
    );
}

#[test]
fn options_are_read_in_any_group() {
    let options = decode(&body("apps/v1", "DeleteOptions", &[bytes(5, "All")])).unwrap();
    assert_eq!(options["dryRun"], json!(["All"]));
}

#[test]
fn nothing_that_is_set_is_dropped() {
    decode(&body("v1", "ConfigMap", &[bytes(99, ""), int(98, 0)])).unwrap();
    let refused = decode(&body("v1", "ConfigMap", &[message(1, &[int(99, 1)])])).unwrap_err();
    assert!(refused.code == 400 && refused.message.contains("field 99 of ObjectMeta"));
    for (api_version, kind) in [("v1", "Node"), ("v1", "PodSpec"), ("example.com/v1", "Pod")] {
        assert_eq!(decode(&body(api_version, kind, &[])).unwrap_err().code, 415);
    }
}

#[test]
fn damage_is_named() {
    let whole = deployment();
    for (body, words) in [
        (b"{}".to_vec(), "prefix"),
        (whole[..whole.len() - 10].to_vec(), "ends inside"),
        (body("v1", "Secret", &[bytes(3, [0xff])]), "not UTF-8, in the field type"),
        (body("v1", "Secret", &[int(1, 1)]), "a number stands for bytes"),
        (body("v1", "Secret", &[vec![0xff; 11]]), "ten bytes"),
    ] {
        let refused = decode(&body).unwrap_err();
        assert!(refused.code == 400 && refused.message.contains(words), "{refused:?}");
    }
}

#[test]
fn a_small_body_cannot_stand_for_a_huge_object() {
    let containers = message(2, &[bytes(1, ""), int(17, 1), int(16, 1)]).repeat(200_000);
    assert_eq!(decode(&body("v1", "Pod", &[bytes(2, containers)])).unwrap_err().code, 413);
}
