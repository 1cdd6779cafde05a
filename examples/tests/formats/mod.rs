//! Protobuf, patches and server-side apply: alone, and beside kube-apiserver.

mod apply;
mod oracle;
mod patch;
mod protobuf;

use kcp_formats::Writer;

const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";

fn writer(manager: &str) -> Writer<'_> {
    Writer { manager, subresource: None, has_status: true, time: "2030-01-01T00:00:00Z" }
}
