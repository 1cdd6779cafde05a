//! The lines of a watch.

use bytes::Bytes;
use kcp_core::api::{Selection, StoredObject};
use kcp_core::{Status, discovery::ApiResource};
use serde::Deserialize;
use serde_json::json;

use super::log::Change;

/// An object that stops matching is deleted as far as this watch knows, and the other way round.
pub(super) fn of_change(change: &Change, selection: &Selection) -> Option<Bytes> {
    let [old, new] =
        [&change.old, &change.new].map(|it| it.as_ref().filter(|it| selection.matches(it)));
    Some(match (old, new) {
        (None, Some(new)) => added(new),
        (Some(_), Some(new)) => line("MODIFIED", &new.json),
        (Some(old), None) => {
            let last = with_revision(&old.json, change.revision);
            line("DELETED", last.as_deref().unwrap_or(&old.json))
        }
        (None, None) => return None,
    })
}

pub(super) fn added(object: &StoredObject) -> Bytes {
    line("ADDED", &object.json)
}

pub(super) fn bookmark(resource: &ApiResource, revision: u64, ends_existing: bool) -> Bytes {
    let mut metadata = json!({"resourceVersion": revision.to_string()});
    if ends_existing {
        metadata["annotations"] = json!({"k8s.io/initial-events-end": "true"});
    }
    let object = json!({"apiVersion": resource.api_version(), "kind": resource.kind(), "metadata": metadata});
    line("BOOKMARK", object.to_string().as_bytes())
}

/// Clients look for a 410 in the stream, where Kubernetes puts it.
pub(crate) fn error(status: &Status) -> Bytes {
    line("ERROR", json!(status).to_string().as_bytes())
}

fn line(type_: &str, object: &[u8]) -> Bytes {
    [br#"{"type":""#, type_.as_bytes(), br#"","object":"#, object, b"}\n"].concat().into()
}

/// A client resumes from a deleted object's version, so that must be the deletion's.
fn with_revision(json: &[u8], revision: u64) -> Option<Vec<u8>> {
    #[derive(Deserialize)]
    struct Object<'a> {
        #[serde(borrow)]
        metadata: Metadata<'a>,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata<'a> {
        resource_version: &'a str,
    }

    // The version is borrowed from the text, which tells where it is without building a tree.
    let old = serde_json::from_slice::<Object<'_>>(json).ok()?.metadata.resource_version;
    let (before, rest) =
        json.split_at_checked(old.as_ptr().addr().checked_sub(json.as_ptr().addr())?)?;
    Some([before, revision.to_string().as_bytes(), rest.get(old.len()..)?].concat())
}
