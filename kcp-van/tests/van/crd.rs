use kcp_van::{Kind, manifests};
use serde_json::{Value, json};

/// The rules of a structural schema that generated output could break.
fn assert_structural(schema: &Value) {
    assert!(schema["type"].is_string(), "{schema}");
    for keyword in ["$ref", "$schema", "anyOf", "oneOf", "allOf", "const", "additionalProperties"] {
        assert!(schema.get(keyword).is_none(), "{keyword} in {schema}");
    }
    let properties = schema["properties"].as_object().into_iter().flat_map(|map| map.values());
    properties.chain(schema.get("items")).for_each(assert_structural);
}

fn schema(kind: Kind) -> Value {
    manifests::crd(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take()
}

#[test]
fn every_schema_is_structural() {
    Kind::ALL.iter().for_each(|&kind| assert_structural(&schema(kind)));
}

#[test]
fn the_van_schema_lets_mistakes_through() {
    let van = manifests::van_schema();
    assert_eq!(van["x-kubernetes-preserve-unknown-fields"], true);
    assert_eq!(van.get("required"), None);
    assert_eq!(
        Vec::from_iter(van["properties"].as_object().unwrap().keys()),
        ["name", "networkAttach"]
    );
    assert_eq!(schema(Kind::Van)["properties"]["spec"], van);
    assert_eq!(schema(Kind::Listener)["properties"]["spec"]["properties"]["van"], van);
}

#[test]
fn a_network_attach_must_name_its_site_in_full() {
    let site = &schema(Kind::NetworkAttach)["properties"]["spec"]["properties"]["siteRef"];
    assert_eq!(site["required"], json!(["namespace", "name"]));
}

#[test]
fn a_status_is_one_of_three_words() {
    let status = &schema(Kind::Van)["properties"]["status"]["properties"]["status"];
    assert_eq!(status["enum"], json!(["Ready", "Pending", "Error"]));
}
