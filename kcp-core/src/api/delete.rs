use serde::Deserialize;

use super::{Call, Result, options::is_dry_run};
use crate::wire::{empty_as_none, null_as_default};
use crate::{Quoted, Status, json::Json};

/// The options of a deletion.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeleteOptions {
    /// Make every check and give the answer, but change nothing.
    pub dry_run: bool,
    /// Delete the object only if it has this UID.
    pub uid: Option<String>,
    /// Delete the object only if it has this version.
    pub resource_version: Option<String>,
}

impl DeleteOptions {
    /// Reads a request's `body`, which is null if it has none. A dry run may be asked for there, as
    /// kubectl does, or in the query.
    pub fn new(call: &Call, body: &Json) -> Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Sent {
            #[serde(deserialize_with = "null_as_default")]
            dry_run: Vec<String>,
            #[serde(deserialize_with = "null_as_default")]
            preconditions: Preconditions,
        }

        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Preconditions {
            #[serde(deserialize_with = "empty_as_none")]
            uid: Option<String>,
            #[serde(deserialize_with = "empty_as_none")]
            resource_version: Option<String>,
        }

        let Sent { dry_run, preconditions } = null_as_default(body).map_err(|error| {
            Status::bad_request(format_args!(
                "invalid DeleteOptions: {}",
                Quoted(&error.to_string())
            ))
        })?;
        let dry_run =
            is_dry_run(dry_run.iter().map(String::as_str))? || call.write_options().dry_run;
        Ok(Self {
            dry_run,
            uid: preconditions.uid,
            resource_version: preconditions.resource_version,
        })
    }
}
