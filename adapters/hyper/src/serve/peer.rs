//! Who is at the other end of a connection.
//!
//! As on kube-apiserver, the handshake only proves that a client holds its certificate's key.
//! Whether the certificate is trusted is asked for each request, and of one [`ClientCa`] at a time.
//! So users and front proxies can have different authorities, a stray certificate does not shut out
//! a good token, and an open connection does not outlive its certificate's trust.

use std::sync::{Arc, Mutex};
use std::{fmt, net::SocketAddr, path::Path};

use http::Extensions;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, SignatureScheme};
use x509_parser::x509::AttributeTypeAndValue;

use crate::error::{Context, Error, Result};
use crate::lock;
use crate::reload::Reloading;
use crate::tls::trust::{Trust, is_signed};
use crate::tls::{PROVIDER, pem};

/// For how many seconds a connection remembers whether an authority trusts it.
const REMEMBER: u64 = 10;

/// The client of a connection: an extension of every request that a
/// [`Listener`](crate::Listener) serves.
#[derive(Clone)]
pub struct Peer(Arc<Connection>);

struct Connection {
    address: SocketAddr,
    chain: Vec<CertificateDer<'static>>,
    verdicts: Mutex<Vec<Verdict>>,
}

struct Verdict {
    trust: Arc<Trust>,
    time: UnixTime,
    certificate: Option<Arc<PeerCertificate>>,
}

impl Peer {
    pub(super) fn new(address: SocketAddr, chain: &[CertificateDer<'static>]) -> Self {
        Self(Arc::new(Connection { address, chain: chain.to_vec(), verdicts: Mutex::default() }))
    }

    /// The peer among a request's extensions.
    pub fn of(extensions: &Extensions) -> Option<&Self> {
        extensions.get()
    }

    /// Where the connection came from.
    pub fn address(&self) -> SocketAddr {
        self.0.address
    }

    /// The client's certificate, if `ca` vouches for it. There is no way to get one unverified.
    pub fn certificate(&self, ca: &ClientCa) -> Option<Arc<PeerCertificate>> {
        let leaf = self.0.chain.first()?;
        let (trust, now) = (ca.0.get(), UnixTime::now());
        let mut verdicts = lock(&self.0.verdicts);
        verdicts.retain(|verdict| now.as_secs().abs_diff(verdict.time.as_secs()) < REMEMBER);
        if let Some(verdict) = verdicts.iter().find(|verdict| Arc::ptr_eq(&verdict.trust, &trust)) {
            return verdict.certificate.clone();
        }
        let verified =
            trust.verify_client(&self.0.chain, now).and_then(|()| PeerCertificate::new(leaf));
        let certificate = verified.map(Arc::new).inspect_err(|error| {
            tracing::debug!(peer = %self.0.address, ?ca, %error, "a client certificate is not trusted");
        });
        let certificate = certificate.ok();
        verdicts.push(Verdict { trust, time: now, certificate: certificate.clone() });
        certificate
    }
}

impl fmt::Debug for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Peer").field("address", &self.0.address).finish_non_exhaustive()
    }
}

/// A client's certificate, which a [`ClientCa`] has verified.
#[derive(Clone, Debug)]
pub struct PeerCertificate {
    der: CertificateDer<'static>,
    common_name: Option<String>,
    organizations: Vec<String>,
}

impl PeerCertificate {
    fn new(der: &CertificateDer<'static>) -> Result<Self> {
        let certificate = pem::parse(der)?;
        let text = |part: &AttributeTypeAndValue<'_>| {
            part.as_str().map(str::to_owned).context("its subject is not UTF-8")
        };
        let subject = certificate.subject();
        Ok(Self {
            der: der.clone(),
            common_name: subject.iter_common_name().last().map(text).transpose()?,
            organizations: subject.iter_organization().map(text).collect::<Result<_>>()?,
        })
    }

    /// The subject's `CN`. Of several it is the last, as in Kubernetes.
    pub fn common_name(&self) -> Option<&str> {
        self.common_name.as_deref()
    }

    /// Each `O` of the subject.
    pub fn organizations(&self) -> impl Iterator<Item = &str> {
        self.organizations.iter().map(String::as_str)
    }

    /// The whole certificate.
    pub fn der(&self) -> &[u8] {
        &self.der
    }
}

/// The authorities of one sort of client, such as users or front proxies. Clones share them.
#[derive(Clone, Debug)]
pub struct ClientCa(Arc<Reloading<Arc<Trust>>>);

impl ClientCa {
    /// Trusts these PEM certificates.
    pub fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        let trust = Trust::from_pem(pem).context("bad client CA")?;
        Ok(Self(Arc::new(trust.and_files(Vec::new())?)))
    }

    /// Trusts the certificates in these PEM files, and with no file, nobody. A replaced file applies
    /// a second later, to open connections too.
    pub fn from_files(paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self, Error> {
        let paths = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        Ok(Self(Arc::new(Trust::none().and_files(paths)?)))
    }
}

/// Takes any certificate whose key the client holds, or none.
#[derive(Debug)]
pub(super) struct ProofOfKey;

impl ClientCertVerifier for ProofOfKey {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    // rustls' usual functions for these two refuse a certificate of version 1.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let leaf = pem::parse(der).map_err(|_| CertificateError::BadEncoding)?;
        let mut schemes = PROVIDER.signature_verification_algorithms.mapping.iter();
        let is_valid = schemes.any(|&(scheme, algorithms)| {
            scheme == signed.scheme && is_signed(&leaf, algorithms, message, signed.signature())
        });
        is_valid
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let leaf = pem::parse(der).map_err(|_| CertificateError::BadEncoding)?;
        let (key, algorithms) =
            (leaf.public_key().raw.into(), &PROVIDER.signature_verification_algorithms);
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
