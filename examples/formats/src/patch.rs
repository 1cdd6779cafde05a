//! The four kinds of patch.

use http::StatusCode;
use kcp_core::Quoted;
use kcp_core::api::Extent;
use kcp_core::json::{Json, JsonBuf};

use super::{Result, Writer, apply, failure, operations, parse_json, strategic};
use crate::manifest;

/// The body of a PATCH.
pub struct Patch(Format);

enum Format {
    Json(JsonBuf),
    Merge(JsonBuf),
    Strategic(JsonBuf),
    Apply { config: JsonBuf, force: bool },
}

impl Patch {
    /// `media_type` is in lower case, without parameters. `force` is the query parameter.
    pub fn parse(media_type: &str, body: &[u8], force: bool) -> Result<Self> {
        let format = match media_type {
            "application/json-patch+json" => {
                let patch = parse_json(body)?;
                operations::check(&patch)?;
                Format::Json(patch)
            }
            "application/merge-patch+json" => Format::Merge(parse_json(body)?),
            "application/strategic-merge-patch+json" => Format::Strategic(parse_json(body)?),
            "application/apply-patch+yaml" => Format::Apply { config: config(body)?, force },
            _ => {
                let message = format_args!(
                    "the body's type is {}: send a JSON, merge, strategic merge or apply patch",
                    Quoted(media_type)
                );
                return Err(failure(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
            }
        };
        if force && !matches!(format, Format::Apply { .. }) {
            return Err(failure(
                StatusCode::UNPROCESSABLE_ENTITY,
                "only an apply patch takes force",
            ));
        }
        Ok(Self(format))
    }

    /// Whether it is a server-side apply, which may create its object.
    pub fn is_apply(&self) -> bool {
        matches!(self.0, Format::Apply { .. })
    }

    /// The patched object. `live` is null where an apply creates it.
    ///
    /// An apply writes `metadata.managedFields`, and a conflict gives 409. After any other patch,
    /// call [`record_update`](super::record_update).
    pub fn apply(&self, live: &Json, writer: &Writer<'_>) -> Result<JsonBuf> {
        match &self.0 {
            Format::Json(patch) => operations::apply(live, patch),
            Format::Merge(patch) => Ok(live.merged(patch)),
            Format::Strategic(patch) => strategic::merge(live, patch),
            Format::Apply { config, force } => apply::apply(live, config, writer, *force),
        }
    }
}

/// Leaves the content out: it may be a Secret's.
impl std::fmt::Debug for Patch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Patch").field("is_apply", &self.is_apply()).finish_non_exhaustive()
    }
}

fn config(body: &[u8]) -> Result<JsonBuf> {
    let config = manifest::parse_one(body)?;
    Extent::of_object(&config).check()?;
    Ok(config)
}
