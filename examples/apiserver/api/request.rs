//! Reads a request's options and its body.

use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderMap, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kcp_core::Quoted;
use kcp_examples::manifest;
use serde_json::Value;

use super::protobuf;
use crate::errors::{self, Result, bad_request};
use crate::store::Mode;

const MAX_BODY: usize = 3 << 20;

/// How long a client has to send its body.
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// The query parameters that the server acts on. `limit` is not one: a list is always whole.
pub struct Options {
    pub mode: Mode,
    pub unknown_fields: UnknownFields,
    /// Never 0, which means any version.
    pub resource_version: Option<u64>,
    pub exact: bool,
    pub timeout: Option<Duration>,
    pub bookmarks: bool,
    pub initial_events: Option<bool>,
}

/// `fieldValidation`: what becomes of a field that the kind does not have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnknownFields {
    Ignore,
    Warn,
    Strict,
}

impl Options {
    pub fn parse(query: Option<&str>) -> Result<Self> {
        let mut options = Self {
            mode: Mode::Client,
            unknown_fields: UnknownFields::Warn,
            resource_version: None,
            exact: false,
            timeout: None,
            bookmarks: false,
            initial_events: None,
        };
        for (name, value) in form_urlencoded::parse(query.unwrap_or_default().as_bytes()) {
            let invalid = || bad_request(format_args!("{name} cannot be {}", Quoted(&value)));
            let positive =
                || value.parse().map(|n: u64| (n > 0).then_some(n)).map_err(|_| invalid());
            let flag = !(value == "0" || value.eq_ignore_ascii_case("false"));
            match (&*name, &*value) {
                (_, "") => {}
                ("dryRun", "All") => options.mode = Mode::DryRun,
                ("fieldValidation", "Ignore") => options.unknown_fields = UnknownFields::Ignore,
                ("fieldValidation", "Warn") => options.unknown_fields = UnknownFields::Warn,
                ("fieldValidation", "Strict") => options.unknown_fields = UnknownFields::Strict,
                ("resourceVersion", _) => options.resource_version = positive()?,
                ("resourceVersionMatch", word) => options.exact = word == "Exact",
                ("timeoutSeconds", _) => options.timeout = positive()?.map(Duration::from_secs),
                ("allowWatchBookmarks", _) => options.bookmarks = flag,
                ("sendInitialEvents", _) => options.initial_events = Some(flag),
                ("dryRun" | "fieldValidation" | "continue", _) => return Err(invalid()),
                _ => {}
            }
        }
        Ok(options)
    }
}

/// A request's whole body.
pub struct Payload {
    pub media_type: String,
    pub bytes: Bytes,
}

impl Payload {
    pub async fn read(headers: &HeaderMap, body: Body) -> Result<Self> {
        let too_large = || {
            let message = format!("a request's body may hold {} MiB", MAX_BODY >> 20);
            errors::failure(StatusCode::PAYLOAD_TOO_LARGE, message)
        };
        let read = tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY).collect());
        let bytes = match read.await {
            Ok(Ok(collected)) => collected.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
            Ok(Err(error)) => {
                return Err(bad_request(format_args!("cannot read the body: {error}")));
            }
            Err(_) => {
                return Err(errors::failure(
                    StatusCode::REQUEST_TIMEOUT,
                    "the body came too slowly",
                ));
            }
        };
        let media_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let media_type = media_type.and_then(|value| value.split(';').next()).unwrap_or_default();
        Ok(Self { media_type: media_type.trim().to_ascii_lowercase(), bytes })
    }

    /// The body as an object, in whichever format its type names.
    pub fn object(&self) -> Result<Value> {
        match self.media_type.as_str() {
            "" | "application/json" => self.json(),
            "application/yaml" => self.yaml(),
            protobuf::MEDIA_TYPE => protobuf::decode(&self.bytes),
            _ => Err(self.unsupported("application/json or application/yaml")),
        }
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_slice(&self.bytes)
            .map_err(|error| bad_request(format_args!("the body is not JSON: {error}")))
    }

    pub fn yaml(&self) -> Result<Value> {
        let objects = manifest::parse("the body", &self.bytes).map_err(bad_request)?;
        let [object] =
            objects.try_into().map_err(|_| bad_request("the body must be one object"))?;
        Ok(object.into_value())
    }

    pub fn unsupported(&self, supported: &str) -> Box<kcp_core::Status> {
        let message = format!("the body's type is {}: send {supported}", Quoted(&self.media_type));
        errors::failure(StatusCode::UNSUPPORTED_MEDIA_TYPE, message)
    }
}
