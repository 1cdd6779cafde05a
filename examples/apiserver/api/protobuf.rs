//! The two protobuf bodies that a first session needs: `kubectl create configmap` and
//! `kubectl create namespace`. kubectl does not fall back to JSON.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use http::StatusCode;
use prost::Message;
use serde::Serialize;
use serde_json::{Value, json};

use crate::errors::{self, Result, bad_request};

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";

#[derive(Message)]
struct Envelope {
    #[prost(message, required, tag = "1")]
    type_meta: TypeMeta,
    #[prost(bytes, tag = "2")]
    object: Vec<u8>,
}

#[derive(Message)]
struct TypeMeta {
    #[prost(string, tag = "1")]
    api_version: String,
    #[prost(string, tag = "2")]
    kind: String,
}

#[derive(Message)]
struct Namespace {
    #[prost(message, required, tag = "1")]
    metadata: Metadata,
}

#[derive(Message)]
struct ConfigMap {
    #[prost(message, required, tag = "1")]
    metadata: Metadata,
    #[prost(btree_map = "string, string", tag = "2")]
    data: BTreeMap<String, String>,
    #[prost(btree_map = "string, bytes", tag = "3")]
    binary_data: BTreeMap<String, Vec<u8>>,
    #[prost(bool, optional, tag = "4")]
    immutable: Option<bool>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    generate_name: String,
    #[prost(string, tag = "3")]
    namespace: String,
    #[prost(string, tag = "5")]
    uid: String,
    #[prost(string, tag = "6")]
    resource_version: String,
    #[prost(btree_map = "string, string", tag = "11")]
    labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = "12")]
    annotations: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "13")]
    owner_references: Vec<Owner>,
    #[prost(string, repeated, tag = "14")]
    finalizers: Vec<String>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct Owner {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "3")]
    name: String,
    #[prost(string, tag = "4")]
    uid: String,
    #[prost(string, tag = "5")]
    api_version: String,
    #[prost(bool, optional, tag = "6")]
    controller: Option<bool>,
    #[prost(bool, optional, tag = "7")]
    block_owner_deletion: Option<bool>,
}

pub fn decode(body: &[u8]) -> Result<Value> {
    let envelope = body.strip_prefix(b"k8s\0").and_then(|rest| Envelope::decode(rest).ok());
    let Envelope { type_meta, object } = envelope.ok_or_else(unsupported)?;
    let mut value = match (type_meta.api_version.as_str(), type_meta.kind.as_str()) {
        ("v1", "Namespace") => {
            json!({"metadata": Namespace::decode(&*object).map_err(bad_request)?.metadata})
        }
        ("v1", "ConfigMap") => config_map(ConfigMap::decode(&*object).map_err(bad_request)?),
        _ => return Err(unsupported()),
    };
    value["kind"] = type_meta.kind.into();
    Ok(value)
}

fn config_map(map: ConfigMap) -> Value {
    let mut value = json!({"metadata": map.metadata, "immutable": map.immutable});
    for (key, text) in map.data {
        value["data"][key] = text.into();
    }
    for (key, bytes) in map.binary_data {
        value["binaryData"][key] = STANDARD.encode(bytes).into();
    }
    value
}

pub fn unsupported() -> Box<kcp_core::Status> {
    errors::failure(
        StatusCode::UNSUPPORTED_MEDIA_TYPE,
        "this server reads protobuf only for ConfigMaps and Namespaces: put the object in a file \
         and use -f, or add `--dry-run=client -o yaml | kubectl apply -f -`",
    )
}
