//! The flags that say which certificate a server presents, and whose certificates it believes.
//!
//! ```
//! use clap::Parser;
//! use http::request::Parts;
//! use kcp_examples::serving::ServingFlags;
//!
//! #[derive(Parser)]
//! struct Args {
//!     #[command(flatten)]
//!     serving: ServingFlags,
//! }
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! # let dir = tempfile::tempdir()?;
//! let args = Args::try_parse_from(["server", "--tls-name", "kcp.example.com"])?;
//! let (listener, certificate) = args.serving.listen("127.0.0.1:0".parse()?, dir.path(), None).await?;
//! certificate.write_kubeconfig(dir.path().join("kubeconfig"), &listener.url(), &[("admin", "s3cret")])?;
//! let authenticator = args.serving.authenticator(|_: &Parts| None)?;
//! # Ok(()) }
//! ```

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use http::request::Parts;
use kcp_core::resolve::TargetUrl;
use kcp_handlers::{Authenticator, proxy::FrontProxyAuthenticator};
use kcp_hyper::{
    Authority, CertificateAuthenticator, ClientCa, Listener, Peer, ServingCertificate,
};

/// Flatten these into a program's arguments.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Certificates", about = None, long_about = None)]
pub struct ServingFlags {
    /// Add a name or an address, such as a load balancer's, to the certificate that DIR's CA issues
    #[arg(long, value_name = "HOST", conflicts_with = "tls_cert")]
    tls_name: Vec<String>,

    /// Present this PEM certificate chain instead. It is read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The key of --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Take a client certificate from this CA as a user: CN is the name, and each O a group
    #[arg(long, value_name = "FILE")]
    client_ca: Vec<PathBuf>,

    /// Let a client with a certificate from this CA name any user, in X-Remote-* headers
    #[arg(long, value_name = "FILE")]
    front_proxy_ca: Vec<PathBuf>,

    /// Only if the certificate has this CN
    #[arg(long, value_name = "NAME", requires = "front_proxy_ca")]
    front_proxy_name: Vec<String>,
}

impl ServingFlags {
    /// Readies the process to be a server, and binds `address`. Without `--tls-cert`, the CA in
    /// `dir` issues the certificate, for the host of `external_url` too.
    pub async fn listen(
        &self,
        address: SocketAddr,
        dir: &Path,
        external_url: Option<&TargetUrl>,
    ) -> Result<(Listener, ServingCertificate)> {
        prepare_process()?;
        let certificate = match self.tls_cert.as_ref().zip(self.tls_key.as_ref()) {
            Some((chain, key)) => ServingCertificate::from_files(chain, key)?,
            None => {
                let external = external_url.map(|url| url.host().trim_matches(['[', ']']));
                let hosts = self.tls_name.iter().map(String::as_str).chain(external);
                Authority::open(dir)?.serving_certificate(hosts)
            }
        };
        Ok((Listener::bind(address, certificate.clone()).await?, certificate))
    }

    /// The file that tells a client whom to trust: `--tls-cert`, or else the CA in `dir`.
    pub fn ca_file(&self, dir: &Path) -> PathBuf {
        self.tls_cert.clone().unwrap_or_else(|| dir.join("ca.crt"))
    }

    /// In kube-apiserver's order: a front proxy's word, a user's certificate, and then `next`.
    pub fn authenticator<A: Authenticator>(&self, next: A) -> Result<impl Authenticator + use<A>> {
        let names = self.front_proxy_name.clone();
        ensure!(
            self.client_ca.is_empty() || self.front_proxy_ca.is_empty() || !names.is_empty(),
            "--front-proxy-ca beside --client-ca needs --front-proxy-name: \
             if they share a CA, every user could name any other"
        );
        let users = ClientCa::from_files(&self.client_ca).context("--client-ca")?;
        let proxies = ClientCa::from_files(&self.front_proxy_ca).context("--front-proxy-ca")?;
        let is_proxy = move |request: &Parts| {
            let certificate =
                Peer::of(&request.extensions).and_then(|peer| peer.certificate(&proxies));
            certificate.is_some_and(|own| {
                names.is_empty() || names.iter().any(|name| own.common_name() == Some(name))
            })
        };
        Ok(FrontProxyAuthenticator::new(is_proxy).or(CertificateAuthenticator::new(users).or(next)))
    }
}

fn prepare_process() -> Result<()> {
    // Each watch over HTTP/1.1 holds a descriptor, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    // Operators send it to have files read again, which happens anyway. The handler outlasts the value.
    #[cfg(unix)]
    drop(tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?);
    Ok(())
}
