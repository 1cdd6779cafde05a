//! Reads of an object only what some column needs.

use std::sync::LazyLock;

use kcp_core::ObjectMeta;
use kcp_core::json::{JsonBuf, Outline, Reader};
use serde::Deserializer;

/// Whatever is deeper than any column looks is left out, so that no object costs a list its table.
pub(super) const MAX_DEPTH: usize = 120;

/// What every row needs: the object's kind, name and logical cluster.
pub(super) fn names() -> Outline {
    Outline::of("apiVersion kind metadata.name")
        .with(["metadata", "annotations", ObjectMeta::CLUSTER_ANNOTATION], Outline::WHOLE)
}

/// What says whether a document is a list, of which kind, and where it goes on.
pub(super) static HEAD: LazyLock<Outline> = LazyLock::new(|| {
    Outline::of("resourceVersion continue remainingItemCount name apiVersion kind metadata.name")
});

pub(super) fn read<'de>(from: impl Deserializer<'de>, outline: &Outline) -> Option<JsonBuf> {
    Reader::new().max_depth(MAX_DEPTH).only(outline).read(from).ok()
}

/// `json` is one value, and nothing after it is looked at.
pub(super) fn parse(json: &str, outline: &Outline) -> Option<JsonBuf> {
    read(&mut serde_json::Deserializer::from_str(json), outline)
}
