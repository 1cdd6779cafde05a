//! Makes certificates.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{fmt, iter};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use x509_parser::x509::X509Version;

use crate::error::{Context, Error, Result};
use crate::lock;
use crate::tls::{PROVIDER, pem};

/// Clients know an authority by its name and its key, so under another name a stored key would no
/// longer be trusted.
const NAME: &str = "kcp example authority";

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) fn new_key() -> Result<KeyPair> {
    KeyPair::generate().context("cannot make a key")
}

/// From an hour ago, for clocks that lag.
fn params(name: &str, hosts: Vec<String>, days: u32) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts).context("bad name for a certificate")?;
    let now = SystemTime::UNIX_EPOCH.elapsed().context("the clock is wrong")?;
    let now = rcgen::date_time_ymd(1970, 1, 1) + now;
    (params.not_before, params.not_after) = (now - DAY / 24, now + DAY * days);
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(params)
}

/// An authority's certificate, in PEM.
pub(super) fn self_signed(key: &KeyPair) -> Result<String> {
    let mut params = params(NAME, Vec::new(), 3650)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    Ok(params.self_signed(key).context("cannot make a certificate")?.pem())
}

/// Whether `bundle` holds what [`self_signed`] made, and nothing else.
pub(super) fn is_self_made(bundle: &[u8]) -> bool {
    let certificates = pem::certificates(bundle).unwrap_or_default();
    let [only] = &certificates[..] else { return false };
    let name = format!("CN={NAME}");
    pem::parse(only)
        .is_ok_and(|own| own.subject().to_string() == name && own.issuer() == own.subject())
}

pub(super) struct Signer {
    /// What clients should trust, in PEM.
    pub(super) bundle: String,
    issuer: Issuer<'static, KeyPair>,
    /// The issuer's certificate, if it is not a root.
    intermediate: Option<CertificateDer<'static>>,
}

impl Signer {
    /// Signs as the certificate in `bundle` that belongs to `key`.
    pub(super) fn new(bundle: &str, key: KeyPair) -> Result<Self> {
        let (certificates, public) =
            (pem::certificates(bundle.as_bytes())?, key.subject_public_key_info());
        // A bundle may hold an expired certificate beside its renewal.
        let (der, own) = (certificates.iter())
            .filter_map(|der| Some((der, pem::parse(der).ok()?)))
            .filter(|(_, own)| own.public_key().raw == public)
            .max_by_key(|(_, own)| (own.validity().is_valid(), own.validity().not_after))
            .ok_or(Error::new("the key does not suit the certificate"))?;
        if !own.is_ca() && own.version() != X509Version::V1 {
            return Err(Error::new("the certificate is not a CA's"));
        }
        if !own.validity().is_valid() {
            let (from, to) = (own.validity().not_before, own.validity().not_after);
            return Err(Error::new(format!("the certificate is valid only from {from} to {to}")));
        }
        let signer = Self {
            bundle: bundle.to_owned(),
            issuer: Issuer::from_ca_cert_der(der, key).map_err(Error::new)?,
            intermediate: (own.issuer() != own.subject()).then(|| der.clone()),
        };
        // rcgen keeps one value of each part of a name, and no client would find the issuer.
        let (trial, _) = signer.sign(params("trial", Vec::new(), 1)?)?;
        if pem::parse(trial.der())?.issuer().as_raw() != own.subject().as_raw() {
            return Err(Error::new("cannot sign for a subject that repeats a part, such as OU"));
        }
        Ok(signer)
    }

    fn sign(&self, mut params: CertificateParams) -> Result<(rcgen::Certificate, KeyPair)> {
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        Ok((params.signed_by(&key, &self.issuer).context("cannot make a certificate")?, key))
    }

    pub(super) fn client(&self, name: &str, group: Option<&str>) -> Result<(String, String)> {
        let mut params = params(name, Vec::new(), 365)?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        if let Some(group) = group {
            params.distinguished_name.push(DnType::OrganizationName, group);
        }
        let (certificate, key) = self.sign(params)?;
        Ok((certificate.pem(), key.serialize_pem()))
    }

    fn server(&self, hosts: &[String]) -> Result<Arc<CertifiedKey>> {
        let mut params = params("kcp server", hosts.to_vec(), 365)?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let (certificate, key) = self.sign(params)?;
        let chain = iter::once(certificate.into()).chain(self.intermediate.clone()).collect();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        CertifiedKey::from_der(chain, key, &PROVIDER).map(Arc::new).map_err(Error::new)
    }
}

/// A serving certificate that is issued again each month, so that no server outlives it.
pub(super) struct Renewing {
    signer: Arc<Signer>,
    hosts: Vec<String>,
    issued: Mutex<(SystemTime, Arc<CertifiedKey>)>,
}

impl Renewing {
    pub(super) fn new(signer: Arc<Signer>, hosts: Vec<String>) -> Result<Self> {
        let issued = Mutex::new((SystemTime::now(), signer.server(&hosts)?));
        Ok(Self { signer, hosts, issued })
    }

    fn at(&self, now: SystemTime) -> Arc<CertifiedKey> {
        let mut issued = lock(&self.issued);
        if !now.duration_since(issued.0).is_ok_and(|age| age < DAY * 30) {
            match self.signer.server(&self.hosts) {
                Ok(renewed) => *issued = (now, renewed),
                Err(error) => tracing::warn!(%error, "cannot renew the serving certificate"),
            }
        }
        Arc::clone(&issued.1)
    }
}

impl ResolvesServerCert for Renewing {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.at(SystemTime::now()))
    }
}

impl fmt::Debug for Renewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renewing").field("hosts", &self.hosts).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_serving_certificate_is_renewed_long_before_it_expires() {
        let signer = crate::Authority::generate().unwrap().0;
        let renewing = Renewing::new(signer, vec!["localhost".into()]).unwrap();
        let now = SystemTime::now();
        let [first, soon, later] = [0, 29, 31].map(|days| renewing.at(now + DAY * days));
        assert_eq!(first.cert, soon.cert);
        assert_ne!(first.cert, later.cert);
    }
}
