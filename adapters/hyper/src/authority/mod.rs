//! A certificate authority of the program's own.

mod folder;
mod issue;
mod kubeconfig;

use std::{fmt, path::Path, sync::Arc};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use rustls::server::{NoClientAuth, ResolvesServerCert};
use rustls::{ClientConfig, ServerConfig};

use crate::error::{Error, Result};
use crate::serve::Source;
use crate::{ServingCertificate, tls};
use issue::{Renewing, Signer};

/// A certificate authority for a server that has been given no certificate. kubectl sends no token
/// over plain HTTP, so even a server on loopback needs one. Clones share it.
///
/// ```
/// use kcp_hyper::{Authority, Listener, random_token};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), kcp_core::BoxError> {
/// # let dir = tempfile::tempdir()?;
/// # let dir = dir.path();
/// let authority = Authority::open(dir)?;
/// let listener = Listener::bind("127.0.0.1:0".parse()?, &authority).await?;
/// let users = [("admin", random_token()?)];
/// authority.write_kubeconfig(dir.join("kubeconfig"), &listener.url(), &users)?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Authority(Arc<Signer>);

impl Authority {
    /// An authority with a new key, which never leaves memory.
    pub fn generate() -> Result<Self, Error> {
        let key = issue::new_key()?;
        Ok(Self(Arc::new(Signer::new(&issue::self_signed(&key)?, key)?)))
    }

    /// The authority in `dir/ca.crt` and `dir/ca.key`. Replicas and restarts that share the key are
    /// trusted alike.
    ///
    /// Whatever is missing is made, for its owner alone to read. A CA from elsewhere is used if its
    /// key is there, and is an error otherwise; it is never overwritten.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self(Arc::new(folder::open(dir.as_ref())?)))
    }

    /// The authority's certificate, in PEM.
    pub fn pem(&self) -> String {
        self.0.bundle.clone()
    }

    /// The same in base 64, as a `caBundle` field or a kubeconfig holds it.
    pub fn ca_bundle(&self) -> String {
        STANDARD.encode(&self.0.bundle)
    }

    /// A certificate for loopback, for the listener's own address, and for `hosts`, which are DNS
    /// names or IP addresses. It is valid for a year, and renewed while the server runs.
    pub fn serving_certificate(
        &self,
        hosts: impl IntoIterator<Item: Into<String>>,
    ) -> ServingCertificate {
        let loopback = ["localhost", "127.0.0.1", "::1"].map(String::from);
        let hosts = hosts.into_iter().map(Into::into).chain(loopback).collect();
        ServingCertificate(Source::Issued(self.clone(), hosts))
    }

    /// A client's certificate and its key, in PEM, valid for a year. `name` is its `CN`, and `group`
    /// its `O`.
    pub fn issue_client(&self, name: &str, group: Option<&str>) -> Result<(String, String), Error> {
        self.0.client(name, group)
    }

    /// Settings for an accept loop of your own, with a certificate for exactly `hosts`.
    pub fn server_config(&self, hosts: &[&str]) -> Result<ServerConfig, Error> {
        let hosts = hosts.iter().map(|&host| host.into()).collect();
        tls::server_config(self.resolver(hosts)?, Arc::new(NoClientAuth))
    }

    /// Settings for a client that trusts this authority and no other.
    pub fn client_config(&self) -> Result<ClientConfig, Error> {
        tls::client_config(Some(self.0.bundle.as_bytes()), None)
    }

    pub(crate) fn resolver(&self, mut hosts: Vec<String>) -> Result<Arc<dyn ResolvesServerCert>> {
        hosts.sort_unstable();
        hosts.dedup();
        Ok(Arc::new(Renewing::new(Arc::clone(&self.0), hosts)?))
    }
}

/// A certificate for loopback and for the listener's own address.
impl From<&Authority> for ServingCertificate {
    fn from(authority: &Authority) -> Self {
        authority.serving_certificate(None::<String>)
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority").finish_non_exhaustive()
    }
}

/// A bearer token of 256 random bits.
pub fn random_token() -> Result<String, Error> {
    let mut bits = [0; 32];
    let filled = tls::PROVIDER.secure_random.fill(&mut bits);
    filled.map_err(|_| Error::new("the system has no source of randomness"))?;
    Ok(URL_SAFE_NO_PAD.encode(bits))
}
