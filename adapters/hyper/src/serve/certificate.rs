use std::path::{Path, PathBuf};
use std::{fmt, sync::Arc};

use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use super::peer::ProofOfKey;
use crate::error::{Error, Result};
use crate::reload::Reloading;
use crate::tls::{self, pem};

/// The certificate that a [`Listener`](crate::Listener) presents.
#[derive(Clone)]
pub struct ServingCertificate(pub(crate) Source);

#[derive(Clone)]
pub(crate) enum Source {
    /// The chain's file is kept for kubeconfigs.
    Files(
        #[cfg_attr(not(feature = "authority"), expect(dead_code))] PathBuf,
        Arc<Reloading<Arc<CertifiedKey>>>,
    ),
    /// It is issued once the listener's address is known.
    #[cfg(feature = "authority")]
    Issued(crate::Authority, Vec<String>),
}

impl ServingCertificate {
    /// A certificate chain, leaf first, and the leaf's private key, from PEM files. They may be
    /// replaced: a second later, new connections get the new certificate. While the two do not
    /// belong together, the last pair that did is used.
    pub fn from_files(chain: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Self, Error> {
        let key = pem::certified_key_files(chain.as_ref(), key.as_ref(), |key, _, _| key.into())?;
        Ok(Self(Source::Files(chain.as_ref().to_owned(), Arc::new(key))))
    }

    /// Settings for a listener that clients reach at `host`.
    #[cfg_attr(not(feature = "authority"), expect(unused_variables))]
    pub(super) fn server_config(self, host: String) -> Result<ServerConfig> {
        let resolver: Arc<dyn ResolvesServerCert> = match self.0 {
            Source::Files(_, key) => key,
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
