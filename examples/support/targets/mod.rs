//! The flags that say where mounts may lead, and what each target is told.
//!
//! ```
//! use clap::Parser;
//! use kcp_examples::targets::TargetFlags;
//!
//! #[derive(Parser)]
//! struct Args {
//!     #[command(flatten)]
//!     targets: TargetFlags,
//! }
//!
//! let args = Args::try_parse_from(["server", "--allow-target", "*.example.com"])?;
//! assert!(args.targets.policy().check_proxy(&"https://edge.example.com".parse()?).is_ok());
//! let layer = args.targets.proxy_layer()?;
//! # Ok::<(), anyhow::Error>(())
//! ```

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use http::uri::Scheme;
use kcp_core::resolve::{HostPattern, TargetPolicy, TargetUrl};
use kcp_handlers::proxy::{Binding, ProxyLayer};
use kcp_hyper::{Transport, TransportBuilder, certificate_files, token_file};

/// Flatten these into a program's arguments. Every flag that takes a value may repeat.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Targets of mounts and shards", about = None, long_about = None)]
pub struct TargetFlags {
    /// Let mounts proxy and redirect to HOST, HOST:PORT or *.DOMAIN. kubectl sends its token
    /// wherever it is redirected
    #[arg(long, value_name = "HOST")]
    allow_target: Vec<HostPattern>,

    /// Let mounts proxy to these hosts, but not redirect to them
    #[arg(long, value_name = "HOST")]
    allow_proxy_target: Vec<HostPattern>,

    /// Let mounts proxy to any host, this machine and its network included
    #[arg(long)]
    allow_any_target: bool,

    /// Let shards and proxied mounts use http://
    #[arg(long)]
    allow_plain_http: bool,

    /// Verify targets with the authorities in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE")]
    target_ca: Vec<PathBuf>,

    /// Present this client certificate to the target at exactly URL, as a front proxy does
    #[arg(long, num_args = 3, value_names = ["URL", "CERT_FILE", "KEY_FILE"])]
    target_cert: Vec<String>,

    /// Send the token in this file to the target at exactly URL, and impersonate the caller
    #[arg(long, num_args = 2, value_names = ["URL", "TOKEN_FILE"])]
    target_impersonate: Vec<String>,

    /// Pass the caller's own token to the target at exactly URL
    #[arg(long, value_name = "URL")]
    target_pass_token: Vec<String>,

    /// Tell the target at exactly URL nothing about the caller
    #[arg(long, value_name = "URL")]
    target_no_identity: Vec<String>,
}

impl TargetFlags {
    /// Where mounts may lead. Binding a credential to a URL does not allow its host.
    pub fn policy(&self) -> TargetPolicy {
        let any = self.allow_any_target.then(HostPattern::any);
        let proxied = self.allow_target.iter().chain(&self.allow_proxy_target).cloned().chain(any);
        let policy = proxied.fold(TargetPolicy::new(), TargetPolicy::allow_proxy_to);
        let policy =
            self.allow_target.iter().cloned().fold(policy, TargetPolicy::allow_redirect_to);
        if self.allow_plain_http { policy.allow_plain_http() } else { policy }
    }

    /// Whether some target is told nothing about callers, so that no decision can be left to it.
    pub fn hides_callers(&self) -> bool {
        !self.target_no_identity.is_empty()
    }

    /// The proxy, with every file read and checked.
    pub fn proxy_layer(&self) -> Result<ProxyLayer<Transport>> {
        let files = self.target_ca.iter();
        let transport = files.fold(Transport::builder(), TransportBuilder::with_ca_file).build();
        let layer = ProxyLayer::new(transport.context("--target-ca")?);
        Ok(self.bindings()?.into_iter().fold(layer, |layer, (url, to)| layer.bind(url, to)))
    }

    fn bindings(&self) -> Result<HashMap<TargetUrl, Binding>> {
        let mut chosen = Vec::new();
        for [url, file] in self.target_impersonate.as_chunks().0 {
            chosen.push(("--target-impersonate", url, Binding::impersonate(token_file(file)?)));
        }
        for url in &self.target_pass_token {
            chosen.push(("--target-pass-token", url, Binding::pass_token()));
        }
        for url in &self.target_no_identity {
            chosen.push(("--target-no-identity", url, Binding::no_identity()));
        }
        let mut bindings = HashMap::new();
        for (flag, url, binding) in chosen {
            let url = self.url(url).context(flag)?;
            let is_first = bindings.insert(url.clone(), binding).is_none();
            ensure!(is_first, "{flag}: another flag already says what {url} is told");
        }

        let mut certified = Vec::new();
        for [url, chain, key] in self.target_cert.as_chunks().0 {
            let url = self.url(url).context("--target-cert")?;
            ensure!(url.scheme() == Scheme::HTTPS, "--target-cert: {url} is not https");
            ensure!(!certified.contains(&url), "--target-cert: {url} already has a certificate");
            let certificate = certificate_files(chain, key).context("--target-cert")?;
            let binding = bindings.remove(&url).unwrap_or_else(Binding::remote_headers);
            bindings.insert(url.clone(), binding.with_client_certificate(certificate));
            certified.push(url);
        }
        Ok(bindings)
    }

    /// Parsed here, because clap would repeat a URL that holds a password.
    fn url(&self, text: &str) -> Result<TargetUrl> {
        let url: TargetUrl = text.parse()?;
        let is_usable = self.allow_plain_http || url.scheme() == Scheme::HTTPS;
        ensure!(is_usable, "{url} is not https, which needs --allow-plain-http");
        Ok(url)
    }
}
