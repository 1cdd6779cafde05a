use bytes::Bytes;
use serde_json::{Value, json};

use crate::{discovery::ApiResource, json::JsonBuf};

/// Writes a list's JSON around objects that are JSON already.
///
/// ```
/// use kcp_core::{api::ListWriter, discovery::ApiResource};
///
/// let mut list = ListWriter::new(&ApiResource::new("v1", "Pod", "pods"), 7, None);
/// list.push(br#"{"metadata":{"name":"web"}}"#);
/// let list: serde_json::Value = serde_json::from_slice(&list.finish())?;
/// assert_eq!((&list["kind"], &list["items"][0]["metadata"]["name"]), (&"PodList".into(), &"web".into()));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug)]
pub struct ListWriter {
    json: Vec<u8>,
    has_items: bool,
}

impl ListWriter {
    /// Begins a list as of `revision`. A page that is not the last has a `continue_token`.
    pub fn new(resource: &ApiResource, revision: u64, continue_token: Option<&str>) -> Self {
        let mut metadata = JsonBuf::from(json!({"resourceVersion": revision.to_string()}));
        metadata.set(&["continue"], continue_token);
        let kind = Value::from(format!("{}List", resource.kind()));
        let api_version = Value::from(resource.api_version());
        let head = format!(
            r#"{{"kind":{kind},"apiVersion":{api_version},"metadata":{metadata},"items":["#
        );
        Self { json: head.into_bytes(), has_items: false }
    }

    /// Adds an object.
    pub fn push(&mut self, object: &[u8]) {
        self.json.extend(std::mem::replace(&mut self.has_items, true).then_some(b','));
        self.json.extend_from_slice(object);
    }

    /// What has been written since the last call, for a list that is sent in pieces.
    pub fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.json).into()
    }

    /// The rest of the list.
    pub fn finish(mut self) -> Bytes {
        self.json.extend(b"]}");
        self.take()
    }
}
