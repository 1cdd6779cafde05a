//! Reads a request's body.

use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderMap, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kcp_core::{Status, api::Result, json::JsonBuf};
use kcp_formats::{manifest, parse_json, protobuf};

const MAX_BODY: usize = 3 << 20;

/// How long a client has to send its body.
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// A request's whole body, and who sent it.
pub struct Payload {
    pub media_type: String,
    pub user_agent: String,
    pub bytes: Bytes,
}

impl Payload {
    pub async fn read(headers: &HeaderMap, body: Body) -> Result<Self> {
        let read = tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY).collect()).await;
        let late = |_| Status::failure(StatusCode::REQUEST_TIMEOUT, "the body came too slowly");
        let collected =
            read.map_err(late)?.map_err(|error| match error.is::<LengthLimitError>() {
                true => Status::failure(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    format!("a request's body may hold {} MiB", MAX_BODY >> 20),
                ),
                false => Status::bad_request(format_args!("cannot read the body: {error}")),
            })?;
        let text =
            |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let media_type = text(header::CONTENT_TYPE).split(';').next().unwrap_or_default();
        Ok(Self {
            media_type: media_type.trim().to_ascii_lowercase(),
            user_agent: text(header::USER_AGENT).to_owned(),
            bytes: collected.to_bytes(),
        })
    }

    /// The body as an object, in whichever format its type names.
    pub fn object(&self) -> Result<JsonBuf> {
        match self.media_type.as_str() {
            "" | "application/json" => parse_json(&self.bytes),
            "application/yaml" => manifest::parse_one(&self.bytes),
            protobuf::MEDIA_TYPE => protobuf::decode(&self.bytes),
            other => {
                Err(Status::unsupported_media_type(other, "application/json or application/yaml")
                    .into())
            }
        }
    }

    /// Runs `work`, whose cost follows a body or an object of `size` bytes, where it holds up no
    /// other request.
    pub fn crunch<T>(&self, size: usize, work: impl FnOnce() -> T) -> T {
        if size + self.bytes.len() > 16 << 10 { tokio::task::block_in_place(work) } else { work() }
    }
}
