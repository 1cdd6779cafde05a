//! From PEM to rustls' settings.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use kcp_handlers::proxy::ClientCertificate;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ClientConfig, RootCertStore};

/// The most bytes in one CA bundle. Tenants write them, and each pool keeps its own.
pub const MAX_CA_BUNDLE: usize = 512 * 1024;

/// Checks that a certificate and its key can be read and belong together.
pub fn check_certificate(certificate: &ClientCertificate) -> Result<()> {
    config(Arc::new(RootCertStore::empty()), Some(certificate)).map(drop)
}

/// A system with none, such as a bare container, can still reach targets that name their own.
pub(super) fn system_roots() -> RootCertStore {
    let found = rustls_native_certs::load_native_certs();
    for error in &found.errors {
        tracing::warn!(%error, "cannot read some of the system's certificate authorities");
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    roots
}

pub(super) fn roots(bundles: &[Bytes]) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for pem in bundles {
        ensure!(pem.len() <= MAX_CA_BUNDLE, "it is larger than {} KiB", MAX_CA_BUNDLE / 1024);
        for certificate in certificates(pem)? {
            roots.add(certificate).context("it holds a malformed certificate")?;
        }
    }
    Ok(roots)
}

pub(super) fn config(
    roots: Arc<RootCertStore>,
    certificate: Option<&ClientCertificate>,
) -> Result<ClientConfig> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let Some(certificate) = certificate else {
        return Ok(builder.with_no_client_auth());
    };
    let chain = certificates(certificate.chain_pem()).context("cannot read the certificate")?;
    // The parser's own error may quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(without_mark(certificate.key_pem()))
        .map_err(|_| anyhow!("the key is not an unencrypted private key in PEM"))?;
    builder.with_client_auth_cert(chain, key).context("the key does not suit the certificate")
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(without_mark(pem)).collect();
    let all = all.map_err(|_| anyhow!("it is not well-formed PEM"))?;
    ensure!(!all.is_empty(), "it holds no PEM certificate");
    Ok(all)
}

fn without_mark(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}
