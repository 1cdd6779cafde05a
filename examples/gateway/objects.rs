//! Reads no more of a watched object than routing needs, so that its shape costs no memory.

use std::collections::BTreeMap;

use kcp_core::workspace::{MountKind, MountObject, Workspace};
use kcp_core::{ObjectMeta, Quoted};
use kcp_examples::tree::registry_kind;
use kcp_kube::RawObject;
use kcp_registry::Cluster;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

macro_rules! parts {
    ($($name:ident { $($(#[$rename:meta])? $field:ident: $type:ty,)* })*) => {$(
        #[derive(Default, Deserialize, Serialize)]
        #[serde(rename_all = "camelCase")]
        struct $name {
            $($(#[$rename])? #[serde(skip_serializing_if = "Option::is_none")] $field: Option<$type>,)*
        }
    )*};
}

parts! {
    Routed { metadata: Name, spec: Spec, status: Status, }
    Name { name: String, }
    Spec { cluster: String, #[serde(rename = "URL")] url: String, ca_bundle: String, mount: Mount, }
    Mount { r#type: String, r#ref: Reference, resources: Vec<Pick>, }
    Reference { api_version: String, kind: String, namespace: String, name: String, }
    Pick { group: String, version: String, resource: String, }
    Status { phase: String, #[serde(rename = "URL")] url: String, ca_bundle: String, conditions: Vec<Condition>, }
    Condition { r#type: String, status: String, reason: String, message: String, severity: String, last_transition_time: String, }
    Mounted { status: Status, }
}

/// A Workspace with only the fields that say where it leads.
pub fn routed(json: &[u8]) -> serde_json::Result<Workspace> {
    serde_json::from_slice(&serde_json::to_vec(&serde_json::from_slice::<Routed>(json)?)?)
}

/// An object's JSON, less the record of who set each field, which is often most of it.
pub fn without_managed_fields(json: &[u8]) -> serde_json::Result<Box<[u8]>> {
    let mut object: BTreeMap<String, &RawValue> = serde_json::from_slice(json)?;
    let metadata = object.get("metadata").map_or("{}", |it| it.get());
    let mut metadata: BTreeMap<String, &RawValue> = serde_json::from_str(metadata)?;
    metadata.remove("managedFields");
    let metadata = serde_json::value::to_raw_value(&metadata)?;
    object.insert("metadata".into(), &metadata);
    // A copy, since shrinking in place would leave a gap beside each.
    Ok(serde_json::to_vec(&object)?[..].into())
}

/// The name and the target of an object that a `spec.mount.ref` may name.
pub fn mounted(kind: &MountKind, object: &RawObject) -> (ObjectMeta, MountObject) {
    let target = match *kind == registry_kind() {
        true => object.decode::<Cluster>().map(|cluster| cluster.mount_object(None)),
        false => object.decode::<Mounted>().map(|it| MountObject::from_json(&json!(it))),
    };
    let malformed = |error: kcp_kube::DecodeError| {
        MountObject::not_ready(format!("it is malformed: {}", Quoted(&error.to_string())))
    };
    let metadata = ObjectMeta::namespaced(object.namespace().unwrap_or_default(), object.name());
    (metadata, target.unwrap_or_else(malformed))
}
