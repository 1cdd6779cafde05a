use std::{fmt, str::FromStr, sync::Arc};

use bytes::Bytes;
use http::HeaderValue;

/// What one target is told about callers, and which of the host's secrets it gets.
///
/// Give it to [`ProxyLayer::bind`](super::ProxyLayer::bind). A target with no binding gets
/// [`remote_headers`](Self::remote_headers) and no secret.
///
/// A mount's own `spec.caBundle` never verifies a target that gets a secret, be it the host's or
/// the caller's: whoever chooses the authority chooses who may answer.
#[derive(Clone, Debug)]
pub struct Binding {
    pub(super) disclosure: Disclosure,
    pub(super) certificate: Option<ClientCertificate>,
    pub(super) ca_bundle: Option<Bytes>,
    pub(super) server_name: Option<Arc<str>>,
    pub(super) privileged_groups: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Disclosure {
    RemoteHeaders,
    CallersToken,
    /// With no token, the client certificate is the host's credential.
    Impersonation(Option<BearerToken>),
    Nothing,
}

pub(super) static UNBOUND: Binding = Binding::new(Disclosure::RemoteHeaders);
pub(super) static RESTRICTED: Binding = Binding::new(Disclosure::Nothing);

impl Binding {
    const fn new(disclosure: Disclosure) -> Self {
        Self {
            disclosure,
            certificate: None,
            ca_bundle: None,
            server_name: None,
            privileged_groups: false,
        }
    }

    /// Names the caller in `X-Remote-*`. A kube-apiserver believes these headers only from a client
    /// with a front-proxy [certificate](Self::with_client_certificate).
    pub fn remote_headers() -> Self {
        Self::new(Disclosure::RemoteHeaders)
    }

    /// Passes the caller's own token. The target can then act as the caller wherever that token works.
    ///
    /// If the caller was let to impersonate, the target gets its `Impersonate-*` headers too.
    pub fn pass_token() -> Self {
        Self::new(Disclosure::CallersToken)
    }

    /// Sends the host's `token`, and names the caller in `Impersonate-*`.
    pub fn impersonate(token: BearerToken) -> Self {
        Self::new(Disclosure::Impersonation(Some(token)))
    }

    /// Presents the host's `certificate`, and names the caller in `Impersonate-*`.
    pub fn impersonate_with_certificate(certificate: ClientCertificate) -> Self {
        Self::new(Disclosure::Impersonation(None)).with_client_certificate(certificate)
    }

    /// Says nothing about the caller, so the host's authorizer must decide every request itself.
    ///
    /// This covers every URL on the target's host and port that has no binding of its own.
    pub fn no_identity() -> Self {
        Self::new(Disclosure::Nothing)
    }

    /// Has the transport present `certificate` to the target.
    #[must_use]
    pub fn with_client_certificate(self, certificate: ClientCertificate) -> Self {
        Self { certificate: Some(certificate), ..self }
    }

    /// Has the transport verify the target with these PEM certificates, and with no others.
    #[must_use]
    pub fn with_ca_bundle(self, pem: impl Into<Bytes>) -> Self {
        Self { ca_bundle: Some(pem.into()), ..self }
    }

    /// Has the transport expect `name` in the target's certificate, in place of the URL's host, as a
    /// kubeconfig's `tls-server-name` does.
    #[must_use]
    pub fn with_server_name(self, name: impl Into<Arc<str>>) -> Self {
        Self { server_name: Some(name.into()), ..self }
    }

    /// Tells a shard of the caller's [privileged groups](kcp_core::auth::is_privileged_group) too,
    /// such as `system:masters`. A shard trusts its front proxy to leave them out.
    #[must_use]
    pub fn allow_privileged_groups(self) -> Self {
        Self { privileged_groups: true, ..self }
    }

    pub(super) fn sends_secret(&self) -> bool {
        self.certificate.is_some()
            || matches!(self.disclosure, Disclosure::CallersToken | Disclosure::Impersonation(_))
    }
}

/// A token of the host's. It never shows in `Debug` or in an error.
#[derive(Clone)]
pub struct BearerToken(Arc<dyn Fn() -> HeaderValue + Send + Sync>);

impl BearerToken {
    /// A token that is rotated: `current` is asked at each request.
    pub fn from_fn(current: impl Fn() -> Self + Send + Sync + 'static) -> Self {
        Self(Arc::new(move || current().header()))
    }

    pub(super) fn header(&self) -> HeaderValue {
        (self.0)()
    }
}

/// Text that cannot be a bearer token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a bearer token is one word of visible ASCII characters")]
#[non_exhaustive]
pub struct BearerTokenError;

impl FromStr for BearerToken {
    type Err = BearerTokenError;

    fn from_str(token: &str) -> Result<Self, BearerTokenError> {
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(BearerTokenError);
        }
        let mut value =
            HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| BearerTokenError)?;
        value.set_sensitive(true);
        Ok(Self(Arc::new(move || value.clone())))
    }
}

impl fmt::Debug for BearerToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BearerToken").finish_non_exhaustive()
    }
}

/// A TLS client certificate and its key, which only the transport reads. A clone never allocates,
/// and `Debug` shows neither.
#[derive(Clone)]
pub struct ClientCertificate(Arc<dyn Fn() -> (Bytes, Bytes) + Send + Sync>);

impl ClientCertificate {
    /// A certificate chain, leaf first, and the leaf's private key.
    pub fn from_pem(chain: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        let pem = (Bytes::from(chain.into()), Bytes::from(key.into()));
        Self(Arc::new(move || pem.clone()))
    }

    /// A certificate that is rotated: `current` is asked at each request.
    pub fn from_fn(current: impl Fn() -> Self + Send + Sync + 'static) -> Self {
        Self(Arc::new(move || current().pem()))
    }

    /// The certificate chain and the private key, as they are now.
    pub fn pem(&self) -> (Bytes, Bytes) {
        (self.0)()
    }
}

impl fmt::Debug for ClientCertificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientCertificate").finish_non_exhaustive()
    }
}
