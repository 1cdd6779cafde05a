use std::sync::Arc;

use bytes::Bytes;
use kcp_core::RequestInfo;
use kcp_core::resolve::{Forward, TargetUrl};

use super::{Binding, ClientCertificate};

/// How to reach a backend: an extension of every request that the proxy hands its transport.
///
/// The request's URI is absolute and its headers are final. The transport must verify TLS, must not
/// share a connection between requests whose [`ca_bundle`](Self::ca_bundle),
/// [`client_certificate`](Self::client_certificate) or [`server_name`](Self::server_name) differ,
/// and must not follow redirects or send a write twice.
#[derive(Clone, Debug)]
pub struct Target {
    url: TargetUrl,
    ca_bundle: Option<Bytes>,
    certificate: Option<ClientCertificate>,
    server_name: Option<Arc<str>>,
    timeout: Timeout,
}

/// How long a transport should wait for a backend that says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Timeout {
    /// A few seconds. The caller is waiting for an answer that can do without this one, as a
    /// discovery document can do without picked resources.
    Brief,
    /// As long as an ordinary request may take.
    Normal,
    /// As long as the caller stays: a watch, a log, an `exec` or the like.
    Unlimited,
}

impl Timeout {
    pub(super) fn of(request: &RequestInfo) -> Self {
        if request.is_long_running() { Self::Unlimited } else { Self::Normal }
    }
}

impl Target {
    pub(super) fn new(forward: &Forward, binding: &Binding, timeout: Timeout) -> Self {
        let tenants = forward.ca_bundle().filter(|_| !binding.sends_secret());
        Self {
            url: forward.target().clone(),
            ca_bundle: binding.ca_bundle.as_ref().or(tenants).cloned(),
            certificate: binding.certificate.clone(),
            server_name: binding.server_name.clone(),
            timeout,
        }
    }

    /// The shard's base URL or the mount's `spec.URL`.
    pub fn url(&self) -> &TargetUrl {
        &self.url
    }

    /// The PEM certificates to verify the backend with, in place of the transport's own. A tenant
    /// may have written them.
    pub fn ca_bundle(&self) -> Option<&Bytes> {
        self.ca_bundle.as_ref()
    }

    /// The certificate that the host bound to this URL.
    pub fn client_certificate(&self) -> Option<&ClientCertificate> {
        self.certificate.as_ref()
    }

    /// The name to verify the backend's certificate for, in place of the URL's host.
    pub fn server_name(&self) -> Option<&str> {
        self.server_name.as_deref()
    }

    /// How long to wait for the backend.
    pub fn timeout(&self) -> Timeout {
        self.timeout
    }
}
