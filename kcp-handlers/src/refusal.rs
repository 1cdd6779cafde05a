use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WARNING, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use kcp_core::Status;

/// A request that is turned away, as data. Every layer's refusals are rendered here.
///
/// The response carries the message twice: in a Kubernetes `Status`, and in a `Warning` header,
/// which is all that kubectl shows during discovery. At other times it prints both, so a handler's
/// everyday 404 or 409 is better sent as a plain [`Status`].
///
/// It is not axum's `IntoResponse`. An axum handler returns `Result<T, Response<Body>>`, with
/// `Err(refusal.into_response())`.
///
/// ```
/// use kcp_handlers::Refusal;
///
/// let response = Refusal::new(http::StatusCode::NOT_FOUND, "no such widget").into_response::<bytes::Bytes>();
/// assert_eq!(response.headers()["warning"], r#"299 - "no such widget""#);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.status.message)]
pub struct Refusal(Box<Fields>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Fields {
    status: Status,
    headers: HeaderMap,
    /// It is a no, whatever its code says.
    is_final: bool,
}

/// Room for the longest workspace path, within the 8 KiB that proxies allow a header.
const MAX_WARNING: usize = 6 * 1024;

impl Refusal {
    /// A refusal with the reason that Kubernetes gives for `code`.
    #[cold]
    pub fn new(code: StatusCode, message: impl Into<String>) -> Self {
        Status::failure(code, message).into()
    }

    /// Sets a response header.
    #[must_use]
    pub fn with_header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.0.headers.insert(name, value);
        self
    }

    /// The body.
    pub fn status(&self) -> &Status {
        &self.0.status
    }

    /// The HTTP status code: the `Status`'s own, or 500 if that is not one.
    pub fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.0.status.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    /// Renders it. A `Status` that asks for a retry also gets a `Retry-After` header.
    pub fn into_response<B: From<Bytes>>(self) -> Response<B> {
        let code = self.status_code();
        let Fields { status, mut headers, .. } = *self.0;
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        // Browsers keep a 301 for ever, and a mount can change at any time.
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        if let Some(seconds) =
            status.details.as_ref().and_then(|details| details.retry_after_seconds)
        {
            headers.insert(RETRY_AFTER, seconds.into());
        }
        if let Ok(warning) = HeaderValue::try_from(warning(&status.message)) {
            headers.append(WARNING, warning);
        }
        // A `Status` has only string keys, so it always serializes.
        let mut response =
            Response::new(Bytes::from(serde_json::to_vec(&status).unwrap_or_default()).into());
        (*response.status_mut(), *response.headers_mut()) = (code, headers);
        response
    }

    /// Whether it says nothing about the caller, and the same request may pass later.
    pub(crate) fn is_transient(&self) -> bool {
        let code = self.status_code();
        !self.0.is_final && (code.is_server_error() || code == StatusCode::TOO_MANY_REQUESTS)
    }

    #[cold]
    pub(crate) fn try_again(later: &kcp_core::auth::TryAgain) -> Self {
        tracing::debug!(cause = %later, "a request cannot be authenticated or authorized yet");
        let mut refusal = Self::from(later.status());
        refusal.0.is_final = later.hides_refusal();
        refusal
    }

    #[cold]
    pub(crate) fn bad_request(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause.to_string())
    }

    /// The host's mistake: `earlier` has not run, and `later` cannot do without it.
    #[cold]
    pub(crate) fn misordered(earlier: &str, later: &str) -> Self {
        let message =
            format!("the server's layers are misconfigured: {earlier} must run before {later}");
        tracing::error!("{message}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        Self(Box::new(Fields { status, headers: HeaderMap::new(), is_final: false }))
    }
}

/// A quoted string of printable ASCII, whatever the message holds.
fn warning(message: &str) -> String {
    let mut text = String::from("299 - \"");
    for c in message.chars() {
        if text.len() >= MAX_WARNING {
            text.push_str("...");
            break;
        }
        match c {
            '"' | '\\' => text.extend(['\\', c]),
            ' '..='~' => text.push(c),
            _ => text.extend(std::iter::once('\\').chain(c.escape_default())),
        }
    }
    text + "\""
}
