use std::fmt;

use http::header::AUTHORIZATION;
use http::{Extensions, HeaderName, Request};

/// What says who is calling. A `&str` or a `String` is taken as a bearer token, and the default is
/// nothing at all. No report shows their values.
#[derive(Clone, Default)]
pub struct Credentials {
    headers: Vec<(HeaderName, String)>,
    extensions: Extensions,
}

impl Credentials {
    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: HeaderName, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Adds an extension of the request, such as the certificate that your TLS layer would put there.
    #[must_use]
    pub fn extension(mut self, value: impl Clone + Send + Sync + 'static) -> Self {
        self.extensions.insert(value);
        self
    }

    pub(super) fn is_empty(&self) -> bool {
        self.headers.is_empty() && self.extensions.is_empty()
    }

    pub(super) fn add_to<B>(&self, request: &mut Request<B>) -> Result<(), String> {
        for (name, value) in &self.headers {
            let mut value = http::HeaderValue::try_from(value)
                .map_err(|_| format!("the credentials' {name} is not a valid header value"))?;
            value.set_sensitive(true);
            request.headers_mut().append(name, value);
        }
        request.extensions_mut().extend(self.extensions.clone());
        Ok(())
    }

    /// Each header's name, its scheme with a space if it has one, and its secret.
    pub(super) fn secrets(&self) -> impl Iterator<Item = (&HeaderName, &str, &str)> {
        self.headers.iter().map(|(name, value)| match value.strip_prefix("Bearer ") {
            Some(token) => (name, "Bearer ", token),
            None => (name, "", value.as_str()),
        })
    }
}

impl From<&str> for Credentials {
    fn from(token: &str) -> Self {
        Self::default().header(AUTHORIZATION, format!("Bearer {token}"))
    }
}

impl From<String> for Credentials {
    fn from(token: String) -> Self {
        token.as_str().into()
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}
