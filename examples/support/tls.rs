//! A certificate authority of the program's own, and the files that let kubectl trust it.
//!
//! kubectl sends no bearer token over plain http, so even a server on loopback needs TLS.
//!
//! ```
//! use kcp_examples::tls::{self, Authority};
//!
//! let dir = tempfile::tempdir()?;
//! let authority = Authority::generate()?;
//! let users = [("admin", tls::random_token()?)];
//! authority.write_kubeconfig(&dir.path().join("kubeconfig"), "https://127.0.0.1:6443", &users)?;
//! # Ok::<(), anyhow::Error>(())
//! ```

use std::io::{ErrorKind, Write};
use std::{fmt, fs, path::Path, sync::Arc};

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde_json::json;
use tempfile::NamedTempFile;

/// A self-signed certificate authority.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// An authority with a new key, which never leaves memory.
    pub fn generate() -> Result<Self> {
        Self::with_key(KeyPair::generate()?)
    }

    /// The authority whose key is `dir/ca.key`, which is made if it is missing. Replicas and
    /// restarts that share the folder are trusted alike.
    pub fn open(dir: &Path) -> Result<Self> {
        let path = dir.join("ca.key");
        if !path.exists() {
            let staged = stage(&path, &KeyPair::generate()?.serialize_pem())?;
            // Of two replicas that start at once, the first one's key stands.
            if let Err(lost) = staged.persist_noclobber(&path)
                && lost.error.kind() != ErrorKind::AlreadyExists
            {
                return Err(lost.error).with_context(|| format!("cannot write {}", path.display()));
            }
        }
        let read = || anyhow::Ok(KeyPair::from_pem(&fs::read_to_string(&path)?)?);
        Self::with_key(read().with_context(|| format!("cannot read {}", path.display()))?)
    }

    fn with_key(key: KeyPair) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "kcp example authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        Ok(Self(CertifiedIssuer::self_signed(params, key)?))
    }

    /// The authority's certificate, in PEM.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// The same in base 64, as a `caBundle` field or a kubeconfig holds it.
    pub fn ca_bundle(&self) -> String {
        STANDARD.encode(self.pem())
    }

    /// TLS settings with a new certificate for `hosts`, which are DNS names or IP addresses.
    pub fn server_config(&self, hosts: &[&str]) -> Result<ServerConfig> {
        let hosts: Vec<String> = hosts.iter().map(|&host| host.into()).collect();
        let mut params = CertificateParams::new(hosts)?;
        params.distinguished_name.push(DnType::CommonName, "kcp example server");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &self.0)?.der().clone()];
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }

    /// TLS settings for a client that trusts this authority and no other.
    pub fn client_config(&self) -> Result<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone())?;
        Ok(ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth())
    }

    /// Writes the authority's certificate.
    pub fn write_certificate(&self, path: &Path) -> Result<()> {
        write_private(path, &self.pem())
    }

    /// Writes a kubeconfig for `server`, with a context for each user's name and token. The first
    /// is current.
    pub fn write_kubeconfig(
        &self,
        path: &Path,
        server: &str,
        users: &[(&str, String)],
    ) -> Result<()> {
        // A cluster for each context, so that one user's `ws use` does not move the others.
        let cluster = json!({"server": server, "certificate-authority-data": self.ca_bundle()});
        let (mut clusters, mut tokens, mut contexts) = (Vec::new(), Vec::new(), Vec::new());
        for (name, token) in users {
            clusters.push(json!({"name": name, "cluster": cluster}));
            tokens.push(json!({"name": name, "user": {"token": token}}));
            contexts.push(json!({"name": name, "context": {"cluster": name, "user": name}}));
        }
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": users.first().map_or("", |(name, _)| name),
            "clusters": clusters,
            "users": tokens,
            "contexts": contexts,
        });
        write_private(path, &format!("{config:#}\n"))
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority").finish_non_exhaustive()
    }
}

/// A bearer token of 256 random bits.
pub fn random_token() -> Result<String> {
    let mut bits = [0; 32];
    getrandom::fill(&mut bits).context("the system has no source of randomness")?;
    Ok(URL_SAFE_NO_PAD.encode(bits))
}

/// Replaces a file in one step with one that only its owner can read. Makes its folder if need be.
pub fn write_private(path: &Path, contents: &str) -> Result<()> {
    let persisted = stage(path, contents)?.persist(path).map_err(|failed| failed.error);
    persisted.map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// A temporary file is born with mode 0600, so a secret is never readable, even for a moment.
fn stage(path: &Path, contents: &str) -> Result<NamedTempFile> {
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let write = || {
        fs::create_dir_all(dir)?;
        let mut file = NamedTempFile::new_in(dir)?;
        file.write_all(contents.as_bytes())?;
        std::io::Result::Ok(file)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
