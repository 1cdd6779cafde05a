//! CustomResourceDefinitions, generated from this crate's types.
//!
//! ```
//! use kcp_van::{Kind, manifests};
//!
//! let definition = manifests::crd(Kind::NetworkAttach);
//! assert_eq!(definition["metadata"]["name"], "networkattaches.skupper.io");
//! assert_eq!(definition["spec"]["scope"], "Cluster");
//!
//! // Skupper's own kinds need only one more field.
//! assert_eq!(manifests::van_schema()["x-kubernetes-preserve-unknown-fields"], true);
//! ```

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use crate::{Kind, MultiTenantSiteSpec, NetworkAttachSpec, SiteSpec, SkupperStatus, VanSpec};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// The kinds that Skupper does not have.
pub const NEW_KINDS: &[Kind] = &[Kind::Van, Kind::NetworkAttach, Kind::MultiTenantSite];

/// The definition of a kind.
///
/// For a kind outside [`NEW_KINDS`] it is a stand-in that takes any spec, for a cluster without
/// Skupper. Where Skupper is installed, keep its definitions and apply [`van_patch`].
pub fn crd(kind: Kind) -> Value {
    let column = |name, path| json!({"name": name, "type": "string", "jsonPath": path});
    let (spec, mut columns) = match kind {
        Kind::Site => (schema::<SiteSpec>(), vec![]),
        Kind::MultiTenantSite => (schema::<MultiTenantSiteSpec>(), vec![]),
        Kind::Van => (
            van_schema(),
            vec![column("VAN", ".spec.name"), column("Network Attach", ".spec.networkAttach")],
        ),
        Kind::NetworkAttach => (
            schema::<NetworkAttachSpec>(),
            vec![
                column("Site Namespace", ".spec.siteRef.namespace"),
                column("Site", ".spec.siteRef.name"),
            ],
        ),
        Kind::Listener
        | Kind::Connector
        | Kind::MultiKeyListener
        | Kind::AttachedConnectorBinding => {
            (json!({"type": "object", PRESERVE: true, "properties": {"van": van_schema()}}), vec![])
        }
    };
    if kind != Kind::NetworkAttach {
        columns.extend([column("Status", ".status.status"), column("Message", ".status.message")]);
    }
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", kind.plural(), Kind::GROUP)},
        "spec": {
            "group": Kind::GROUP,
            "scope": if kind.is_namespaced() { "Namespaced" } else { "Cluster" },
            "names": {
                "kind": kind.as_str(),
                "listKind": format!("{kind}List"),
                "plural": kind.plural(),
                "singular": kind.as_str().to_ascii_lowercase(),
            },
            "versions": [{
                "name": Kind::VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "properties": {"spec": spec, "status": schema::<SkupperStatus>()},
                }},
            }],
        },
    })
}

/// The schema of an endpoint's `spec.van`.
///
/// It keeps unknown fields and requires none, so that a mistake reaches the controller and is
/// reported as `InvalidVAN`.
pub fn van_schema() -> Value {
    schema::<VanSpec>()
}

/// A JSON patch that adds [`van_schema`] to Skupper's definition of an endpoint kind. It fails
/// unless that definition's first version is [`Kind::VERSION`].
pub fn van_patch() -> Value {
    let van = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/van";
    json!([
        {"op": "test", "path": "/spec/versions/0/name", "value": Kind::VERSION},
        {"op": "add", "path": van, "value": van_schema()},
    ])
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(make_structural)).into_generator();
    generator.into_root_schema_for::<T>().into()
}

/// Rewrites what schemars emits into the subset of OpenAPI that Kubernetes calls structural.
fn make_structural(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("title");
    schema.remove("default");
    // An optional field: the server drops a null, which is how we read one too.
    if let Some(Value::Array(choices)) = schema.remove("anyOf")
        && let Some(Value::Object(some)) = choices.into_iter().next()
    {
        for (keyword, value) in some {
            schema.entry(keyword).or_insert(value);
        }
    }
    if let Some(kind @ Value::Array(_)) = schema.get_mut("type") {
        *kind = kind[0].clone();
    }
    // An enum whose variants have doc comments.
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        let words = variants.iter().map(|variant| variant["const"].clone());
        schema.insert("enum".to_owned(), words.collect());
        schema.insert("type".to_owned(), "string".into());
    }
    if schema.get("additionalProperties") == Some(&Value::Bool(true)) {
        schema.remove("additionalProperties");
        schema.insert(PRESERVE.to_owned(), true.into());
    }
    if schema.get("required") == Some(&json!([])) {
        schema.remove("required");
    }
}
