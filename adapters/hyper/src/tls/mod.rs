//! TLS settings that take the certificates that kubectl takes.
//!
//! The cryptography is chosen by this crate's features. rustls' process-wide default is neither
//! read nor set.

pub(crate) mod pem;
pub(crate) mod trust;

use std::sync::{Arc, LazyLock};

use rustls::crypto::CryptoProvider;
use rustls::server::ResolvesServerCert;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, ServerConfig};

use crate::error::{Context, Error, Result};
use trust::Trust;

pub(crate) static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    #[cfg(feature = "aws-lc-rs")]
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    #[cfg(not(feature = "aws-lc-rs"))]
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, and the user chose it")]
    let provider = rustls::crypto::ring::default_provider();
    Arc::new(provider)
});

/// Settings for a client that trusts the PEM certificates in `ca_bundle`, or else the system's, and
/// presents `identity`: a certificate chain and its key, in PEM. They name no ALPN protocol.
///
/// The bundle may hold the server's own certificate, and the client's may be of X.509 version 1.
/// The server's name and dates are always checked.
pub fn client_config(
    ca_bundle: Option<&[u8]>,
    identity: Option<(&[u8], &[u8])>,
) -> Result<ClientConfig, Error> {
    let trust = match ca_bundle {
        Some(pem) => Trust::from_pem(pem).context("bad CA bundle")?,
        None => Trust::system(),
    };
    client_config_with(Arc::new(trust), identity)
}

pub(crate) fn client_config_with(
    trust: Arc<Trust>,
    identity: Option<(&[u8], &[u8])>,
) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(Arc::clone(&PROVIDER))
        .with_safe_default_protocol_versions()
        .map_err(Error::new)?
        .dangerous()
        .with_custom_certificate_verifier(trust);
    Ok(match identity {
        Some((chain, key)) => {
            let key = pem::certified_key(chain, key).context("bad client certificate")?;
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key)))
        }
        None => builder.with_no_client_auth(),
    })
}

pub(crate) fn server_config(
    certificate: Arc<dyn ResolvesServerCert>,
    clients: Arc<dyn ClientCertVerifier>,
) -> Result<ServerConfig> {
    let mut config = ServerConfig::builder_with_provider(Arc::clone(&PROVIDER))
        .with_safe_default_protocol_versions()
        .map_err(Error::new)?
        .with_client_cert_verifier(clients)
        .with_cert_resolver(certificate);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}
