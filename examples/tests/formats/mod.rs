//! Protobuf, patches and server-side apply: alone, and beside kube-apiserver.

mod apply;
mod oracle;
mod patch;
mod protobuf;

use kcp_core::{Status, json::JsonBuf};
use kcp_formats::{Patch, Writer};
use serde_json::Value;

const APPLY: &str = "application/apply-patch+yaml";

fn writer(manager: &str) -> Writer<'_> {
    Writer { manager, subresource: None, has_status: true, time: "2030-01-01T00:00:00Z" }
}

fn apply_patch(patch: &Patch, live: &Value, by: &Writer<'_>) -> Result<Value, Box<Status>> {
    patch.apply(&JsonBuf::from(live), by).map(|patched| patched.to_value())
}

fn record_update(old: Option<&Value>, new: &mut Value, by: &Writer<'_>) {
    let mut packed = JsonBuf::from(&*new);
    kcp_formats::record_update(old.map(JsonBuf::from).as_deref(), &mut packed, by);
    *new = packed.to_value();
}
