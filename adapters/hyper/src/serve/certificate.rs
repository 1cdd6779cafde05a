use std::{fmt, path::Path, sync::Arc};

use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use super::peer::ProofOfKey;
use crate::error::{Context, Error, Result};
use crate::reload::Reloading;
use crate::tls::{self, pem};

/// The certificate that a [`Listener`](crate::Listener) presents.
#[derive(Clone)]
pub struct ServingCertificate(pub(crate) Source);

#[derive(Clone)]
pub(crate) enum Source {
    Given(Arc<dyn ResolvesServerCert>),
    /// It is issued once the listener's address is known.
    #[cfg(feature = "authority")]
    Issued(crate::Authority, Vec<String>),
}

impl ServingCertificate {
    /// A certificate chain, leaf first, and the leaf's private key.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let key = pem::certified_key(chain, key).context("bad serving certificate")?;
        Ok(Self(Source::Given(Arc::new(SingleCertAndKey::from(key)))))
    }

    /// The same from files, which may be replaced: a second later, new connections get the new
    /// certificate. While the two do not belong together, the last pair that did is used.
    pub fn from_files(chain: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Self, Error> {
        let files = [chain.as_ref().to_owned(), key.as_ref().to_owned()];
        let key = Reloading::new(files.to_vec(), move |contents| {
            pem::certified_key_of(&files, contents).map(Arc::new)
        })?;
        Ok(Self(Source::Given(Arc::new(key))))
    }

    /// Settings for a listener that clients reach at `host`.
    #[cfg_attr(not(feature = "authority"), expect(unused_variables))]
    pub(super) fn server_config(self, host: String) -> Result<ServerConfig> {
        let resolver = match self.0 {
            Source::Given(resolver) => resolver,
            #[cfg(feature = "authority")]
            Source::Issued(authority, hosts) => authority.resolver([hosts, vec![host]].concat())?,
        };
        tls::server_config(resolver, Arc::new(ProofOfKey))
    }
}

impl ResolvesServerCert for Reloading<Arc<CertifiedKey>> {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.get())
    }
}

impl fmt::Debug for ServingCertificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServingCertificate").finish_non_exhaustive()
    }
}
