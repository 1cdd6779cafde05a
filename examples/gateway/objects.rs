//! Reads no more of a watched object than routing needs, so that its shape costs no memory.

use std::collections::BTreeMap;

use kcp_core::workspace::{MountKind, MountObject};
use kcp_core::{ObjectMeta, Quoted, json::Outlined};
use kcp_examples::tree::registry_kind;
use kcp_kube::RawObject;
use kcp_registry::Cluster;
use serde_json::value::RawValue;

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
    let malformed = |error: serde_json::Error| {
        MountObject::not_ready(format!("it is malformed: {}", Quoted(&error.to_string())))
    };
    let target = match *kind == registry_kind() {
        true => {
            Cluster::parse_outline(object.json()).map_or_else(malformed, |it| it.mount_object(None))
        }
        false => MountObject::parse(object.json()),
    };
    (ObjectMeta::namespaced(object.namespace().unwrap_or_default(), object.name()), target)
}
