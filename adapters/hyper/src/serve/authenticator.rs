use std::fmt;

use http::{header::AUTHORIZATION, request::Parts};
use kcp_core::{BoxError, auth::User, change::Subscription};
use kcp_handlers::Authenticator;

use super::{ClientCa, Peer};

/// Takes the caller from a client certificate, as kube-apiserver does: its `CN` is the user's name,
/// and each `O` is a group.
///
/// ```no_run
/// use http::request::Parts;
/// use kcp_core::auth::User;
/// use kcp_hyper::{CertificateAuthenticator, ClientCa};
///
/// let anonymous = |_: &Parts| Some(User::anonymous());
/// let users = ClientCa::from_files(["client-ca.crt"])?;
/// let authenticator = CertificateAuthenticator::new(users).or(anonymous);
/// # Ok::<(), kcp_hyper::Error>(())
/// ```
#[derive(Clone)]
pub struct CertificateAuthenticator<A = fn(&Parts) -> Option<User>> {
    ca: ClientCa,
    next: A,
}

impl CertificateAuthenticator {
    /// Knows the holders of certificates from `ca`, and no other caller.
    pub fn new(ca: ClientCa) -> Self {
        Self { ca, next: |_| None }
    }

    /// Leaves it to `next` when a request has no such certificate.
    pub fn or<A: Authenticator>(self, next: A) -> CertificateAuthenticator<A> {
        CertificateAuthenticator { ca: self.ca, next }
    }
}

impl<A> CertificateAuthenticator<A> {
    fn holder(&self, request: &Parts) -> Option<User> {
        let certificate = Peer::of(&request.extensions)?.certificate(&self.ca)?;
        let name = certificate.common_name().filter(|name| !name.is_empty())?;
        Some(User::new(name).with_groups(certificate.organizations()))
    }
}

impl<A: Authenticator> Authenticator for CertificateAuthenticator<A> {
    async fn authenticate(&self, request: &Parts) -> Result<Option<User>, BoxError> {
        match self.holder(request) {
            Some(user) => Ok(Some(user)),
            None => self.next.authenticate(request).await,
        }
    }

    fn authenticate_now(&self, request: &Parts) -> Option<Result<Option<User>, BoxError>> {
        let holder = self.holder(request).map(|user| Ok(Some(user)));
        holder.or_else(|| self.next.authenticate_now(request))
    }

    fn subscribe(&self, request: &Parts, subscription: &mut Subscription) {
        self.next.subscribe(request, subscription);
    }

    fn ignores_token(&self, request: &Parts) -> bool {
        // With no token there is nothing to ignore, and the certificate is not looked up twice.
        request.headers.contains_key(AUTHORIZATION)
            && (self.holder(request).is_some() || self.next.ignores_token(request))
    }
}

impl<A> fmt::Debug for CertificateAuthenticator<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CertificateAuthenticator").field("ca", &self.ca).finish_non_exhaustive()
    }
}
