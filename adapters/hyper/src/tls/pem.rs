//! Certificates and keys, from PEM. The parser's own errors are left out: they may quote a key.

use std::path::Path;

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::sign::CertifiedKey;
use x509_parser::certificate::X509Certificate;

use super::PROVIDER;
use crate::error::{Context, Error, Result};
use crate::reload::{Reloading, without_mark};

/// At least one.
pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(without_mark(pem)).collect();
    match all {
        Err(_) => Err(Error::new("it is not well-formed PEM")),
        Ok(all) if all.is_empty() => Err(Error::new("it holds no PEM certificate")),
        Ok(all) => Ok(all),
    }
}

pub(crate) fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(without_mark(pem))
        .map_err(|_| Error::new("the key is not an unencrypted private key in PEM"))
}

pub(crate) fn parse(der: &[u8]) -> Result<X509Certificate<'_>> {
    let parsed = x509_parser::parse_x509_certificate(der);
    Ok(parsed.map_err(|_| Error::new("it holds a malformed certificate"))?.1)
}

/// A chain, leaf first, with the leaf's key.
pub(crate) fn certified_key(chain: &[u8], key: &[u8]) -> Result<CertifiedKey> {
    let chain = certificates(chain)?;
    let key = PROVIDER.key_provider.load_private_key(private_key(key)?);
    let certified = CertifiedKey::new(chain, key.context("cannot use the key")?);
    // rustls' own comparison refuses a certificate of version 1, which older OpenSSL makes.
    let leaf = parse(certified.end_entity_cert().map_err(Error::new)?)?;
    if certified.key.public_key().is_some_and(|own| *own != *leaf.public_key().raw) {
        return Err(Error::new("the key does not suit the certificate"));
    }
    Ok(certified)
}

/// The same from two files that may be replaced. `keep` also gets their contents.
pub(crate) fn certified_key_files<T: Clone + 'static>(
    chain: &Path,
    key: &Path,
    keep: fn(CertifiedKey, &[u8], &[u8]) -> T,
) -> Result<Reloading<T>> {
    let what = format!("cannot use {} with {}", chain.display(), key.display());
    Reloading::new(vec![chain.into(), key.into()], move |contents| {
        let [chain, key] = contents else { return Err(Error::new("a file is missing")) };
        Ok(keep(certified_key(chain, key).context(&what)?, chain, key))
    })
}
