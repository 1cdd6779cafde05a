//! Which certificates a CA bundle vouches for.
//!
//! webpki decides, except in two cases that Kubernetes accepts and it refuses: a certificate that
//! is itself in the bundle, and a client's certificate of X.509 version 1.

use std::{path::PathBuf, sync::Arc};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use webpki::{EndEntityCert, KeyUsage, RawPublicKeyEntity};
use x509_parser::{certificate::X509Certificate, extensions::ExtendedKeyUsage, x509::X509Version};

use super::{PROVIDER, pem};
use crate::error::{Context, Error, Result};
use crate::reload::Reloading;

#[derive(Clone, Debug)]
pub(crate) struct Trust {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl Trust {
    pub(crate) fn none() -> Self {
        Self { roots: RootCertStore::empty(), certificates: Vec::new() }
    }

    /// A system with no authorities, such as a bare container, gives none and no error.
    pub(crate) fn system() -> Self {
        let found = rustls_native_certs::load_native_certs();
        for error in &found.errors {
            tracing::warn!(%error, "cannot read some of the system's certificate authorities");
        }
        let mut trust = Self::none();
        trust.roots.add_parsable_certificates(found.certs);
        trust
    }

    pub(crate) fn from_pem(pem: &[u8]) -> Result<Self> {
        Self::none().and_pem(pem)
    }

    pub(crate) fn and_pem(mut self, pem: &[u8]) -> Result<Self> {
        for certificate in pem::certificates(pem)? {
            self.roots.add(certificate.clone()).context("it holds a malformed certificate")?;
            self.certificates.push(certificate);
        }
        Ok(self)
    }

    /// These, and whatever `paths` hold at the time.
    pub(crate) fn and_files(self, paths: Vec<PathBuf>) -> Result<Reloading<Arc<Self>>> {
        Reloading::new(paths.clone(), move |contents| {
            let all = paths.iter().zip(contents).try_fold(self.clone(), |trust, (path, pem)| {
                trust.and_pem(pem).context(format_args!("cannot use {}", path.display()))
            });
            all.map(Arc::new)
        })
    }

    pub(crate) fn verify_client(&self, chain: &[CertificateDer<'_>], now: UnixTime) -> Result<()> {
        let (der, intermediates) = chain.split_first().ok_or(Error::new("there is none"))?;
        let leaf = pem::parse(der)?;
        if self.certificates.contains(der) || self.signed_version_1(&leaf) {
            return check_alone(&leaf, now, |usage| usage.client_auth).map_err(Error::new);
        }
        let (algorithms, roots) =
            (PROVIDER.signature_verification_algorithms.all, &self.roots.roots);
        let usage = KeyUsage::client_auth();
        let leaf = EndEntityCert::try_from(der).map_err(Error::new)?;
        let path = leaf.verify_for_usage(algorithms, roots, intermediates, now, usage, None, None);
        path.map(drop).map_err(Error::new)
    }

    /// Version 1 has no extensions, so there is only the signature to check. An authority that
    /// constrains names vouches for none.
    fn signed_version_1(&self, leaf: &X509Certificate<'_>) -> bool {
        let signed = |authority: X509Certificate<'_>| {
            authority.subject().as_raw() == leaf.issuer().as_raw()
                && matches!(authority.name_constraints(), Ok(None))
                && is_signed(
                    &authority,
                    PROVIDER.signature_verification_algorithms.all,
                    leaf.tbs_certificate.as_ref(),
                    &leaf.signature_value.data,
                )
        };
        leaf.version() == X509Version::V1
            && self.certificates.iter().flat_map(|der| pem::parse(der)).any(signed)
    }
}

/// Whether the key of `signer` made `signature`, with one of `algorithms`.
pub(crate) fn is_signed(
    signer: &X509Certificate<'_>,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    RawPublicKeyEntity::try_from(&signer.public_key().raw.into()).is_ok_and(|key| {
        algorithms
            .iter()
            .any(|&algorithm| key.verify_signature(algorithm, message, signature).is_ok())
    })
}

/// What is left to check of a certificate whose issuer is not in doubt: its dates and its purpose.
fn check_alone(
    certificate: &X509Certificate<'_>,
    now: UnixTime,
    is_for_this: fn(&ExtendedKeyUsage<'_>) -> bool,
) -> Result<(), CertificateError> {
    let (validity, now) = (certificate.validity(), i128::from(now.as_secs()));
    match certificate.extended_key_usage() {
        _ if now < validity.not_before.timestamp().into() => Err(CertificateError::NotValidYet),
        _ if now > validity.not_after.timestamp().into() => Err(CertificateError::Expired),
        Ok(None) => Ok(()),
        Ok(Some(usage)) if usage.value.any || is_for_this(usage.value) => Ok(()),
        _ => Err(CertificateError::InvalidPurpose),
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let leaf = ParsedCertificate::try_from(der)?;
        if self.certificates.contains(der) {
            let leaf = pem::parse(der).map_err(|_| CertificateError::BadEncoding)?;
            check_alone(&leaf, now, |usage| usage.server_auth)?;
        } else {
            let (roots, all) = (&self.roots, PROVIDER.signature_verification_algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&leaf, roots, intermediates, now, all)?;
        }
        verify_server_name(&leaf, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, der, signed, &PROVIDER.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, der, signed, &PROVIDER.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
