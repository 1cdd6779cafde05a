use kcp_van::*;
use serde_json::{Value, json};

use crate::support::*;

fn fault(kind: &str, spec: Value) -> (Reason, String) {
    let topology = site_and_network();
    let error = topology.select(&ROOT, &read(kind, "db", spec)).into_outcome().unwrap_err();
    (error.reason(), error.to_string())
}

#[test]
fn every_kind_is_written_back_as_it_came() {
    let specs = [
        json!({"routingKey": "db", "port": 5432, "settings": {"a": null}, "van": {"name": "eng"}}),
        json!({"name": "eng", "network": "x", "siteRef": {"name": "a", "namespace": "b", "c": 1}}),
        json!({"strategy": {"random": {}, "priority": {"routingKeys": ["a"], "sticky": true}}}),
        json!({"van": "eng", "routingKey": [1]}),
        json!(null),
        json!("text"),
    ];
    for kind in Kind::ALL {
        for spec in &specs {
            let mut json = manifest(kind.as_str(), "db", spec.clone());
            json["metadata"]["finalizers"] = json!(["example.com/keep"]);
            json["status"] = json!({"conditions": [{"type": "Odd", "status": "Maybe"}], "n": 1});
            json["future"] = json!([1.5, {}]);
            let object: Object = serde_json::from_str(&json.to_string()).unwrap();
            assert_eq!(object.kind(), *kind);
            assert_eq!(serde_json::to_value(&object).unwrap(), json);
        }
    }
}

#[test]
fn a_site_with_no_namespace_spec_or_status_counts_in_default() {
    for spec in ["", r#", "spec": null, "status": null"#] {
        let head = r#""apiVersion": "skupper.io/v2alpha1", "kind": "Site""#;
        let json = format!(r#"{{{head}, "metadata": {{"name": "east"}}{spec}}}"#);
        let topology = topology([&serde_json::from_str(&json).unwrap()]);
        let endpoint = Endpoint::listener(kcp_core::ObjectMeta::namespaced("default", "db"), "db");
        assert_eq!(result(&topology, &endpoint), "site east");
    }
}

#[test]
fn an_object_of_another_kind_or_version_is_refused_by_name() {
    let error = |json| serde_json::from_value::<Endpoint>(json).unwrap_err().to_string();
    assert_eq!(error(manifest("Site", "a", json!({}))), "kind Site is not an endpoint");
    assert!(error(manifest("Link", "a", json!({}))).contains(r#"kind "Link""#));
    let mut other = manifest("Listener", "a", json!({}));
    other["apiVersion"] = json!("example.com/v1");
    assert!(error(other).contains(r#""example.com/v1""#));
}

#[test]
fn a_mistake_in_van_is_invalid_van_and_names_the_field() {
    for (van, message) in [
        (json!({}), "spec.van.name: is missing"),
        (json!({"networkAttach": "default"}), "spec.van.name: is missing"),
        (json!({"name": ""}), "it is empty"),
        (json!({"name": "Eng"}), "contains 'E'"),
        (json!({"name": "eng/db"}), "contains '/'"),
        (json!({"name": "eng.team"}), "contains '.'"),
        (json!({"name": "-eng"}), "starts or ends with '-'"),
        (json!({"name": 7}), "spec.van.name: must be a string, not the number 7"),
        (json!({"name": "eng", "network": "a"}), r#"unknown field "network""#),
        (json!({"name": "eng", "attachmentRef": "a"}), r#"unknown field "attachmentRef""#),
        (json!({"name": "eng", "networkattach": "a"}), r#"unknown field "networkattach""#),
        (json!({"name": "eng", "networkAttach": {}}), "spec.van.networkAttach: must be a string"),
        (json!("eng"), r#"spec.van: must be an object, not the string "eng""#),
        (json!(["eng"]), "spec.van: must be an object, not a list"),
        (json!(false), "spec.van: must be an object, not false"),
    ] {
        let (reason, text) = fault("Listener", json!({"routingKey": "db", "van": van}));
        assert_eq!(reason, Reason::InvalidVan, "{van}");
        assert!(text.contains(message), "{van}: {text}");
    }
}

#[test]
fn a_null_van_and_an_empty_attach_are_absent() {
    let topology = site_and_network();
    let with = |van: Value| result(&topology, &listener("db").with_spec_field("van", van));
    assert_eq!(with(json!(null)), "site west");
    for attach in [json!(null), json!("")] {
        assert_eq!(with(json!({"name": "a", "networkAttach": attach})), "van a default infra/edge");
    }
}

#[test]
fn a_van_name_has_at_most_63_characters() {
    assert!("a".repeat(63).parse::<VanName>().is_ok());
    let (reason, text) =
        fault("Listener", json!({"routingKey": "db", "van": {"name": "a".repeat(64)}}));
    assert_eq!(reason, Reason::InvalidVan);
    assert!(text.contains("the limit is 63"), "{text}");
}

#[test]
fn a_mistake_in_the_keys_is_invalid_endpoint_and_names_the_field() {
    let both = json!({"priority": {"routingKeys": ["a"]}, "weighted": {"routingKeys": {"a": 1}}});
    for (kind, spec, message) in [
        ("Listener", json!(null), "spec.routingKey: is missing"),
        ("Listener", json!([]), "spec: must be an object"),
        ("Connector", json!({"routingKey": ""}), "spec.routingKey: is empty"),
        ("AttachedConnectorBinding", json!({"routingKey": 80}), "must be a string"),
        ("MultiKeyListener", json!({"routingKey": "a"}), "exactly one of"),
        ("MultiKeyListener", json!({"strategy": both}), "exactly one of"),
        ("MultiKeyListener", strategy("priority", json!([])), "give at least one key"),
        ("MultiKeyListener", strategy("priority", json!({"a": 1})), "must be a list"),
        ("MultiKeyListener", strategy("priority", json!(["a", 1])), "must hold strings"),
        ("MultiKeyListener", strategy("priority", json!(["a", ""])), "has an empty key"),
        ("MultiKeyListener", strategy("priority", json!(["a", "a"])), r#"has "a" twice"#),
        ("MultiKeyListener", strategy("weighted", json!(["a"])), "must be an object"),
        ("MultiKeyListener", strategy("weighted", json!({"": 1})), "has an empty key"),
        ("MultiKeyListener", strategy("weighted", json!({"a": -1})), r#"the weight of "a""#),
        ("MultiKeyListener", strategy("weighted", json!({"a": 0.5})), r#"the weight of "a""#),
        ("MultiKeyListener", strategy("weighted", json!({"a": 1e30})), r#"the weight of "a""#),
    ] {
        let (reason, text) = fault(kind, spec.clone());
        assert_eq!(reason, Reason::InvalidEndpoint, "{spec}");
        assert!(text.contains(message), "{spec}: {text}");
    }
}

#[test]
fn a_weight_may_be_zero_or_a_whole_float() {
    let endpoint = multi_key("weighted", json!({"a": 0, "b": 2.0}));
    let keys = Vec::from_iter(endpoint.spec().unwrap().routing_keys().iter());
    assert_eq!(keys, [("a", Some(0)), ("b", Some(2))]);
}

#[test]
fn a_strategy_has_at_most_256_keys() {
    for count in [256, 257] {
        let keys: Vec<_> = (0..count).map(|number| format!("key-{number}")).collect();
        for endpoint in [
            multi_key("priority", json!(keys)),
            multi_key("weighted", keys.iter().map(|key| (key, 1)).collect()),
        ] {
            match endpoint.spec() {
                Ok(spec) => assert_eq!((count, spec.routing_keys().iter().count()), (256, 256)),
                Err(error) => assert!(error.to_string().ends_with("257 keys; the limit is 256")),
            }
        }
    }
}

#[test]
fn setting_a_spec_field_keeps_the_others() {
    let endpoint = listener("db").with_spec_field("port", 5432).with_van(van("eng"));
    assert_eq!(endpoint.spec_field("port").and_then(|port| port.as_i64()), Some(5432));
    let spec = json!({"routingKey": "db", "port": 5432, "van": {"name": "eng"}});
    assert_eq!(json!(endpoint), manifest("Listener", "db", spec));
}
