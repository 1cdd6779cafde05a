//! What a client needs to know of any server.

use std::fs;
use std::path::{Path, PathBuf};

use base64::{Engine, engine::general_purpose::STANDARD};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::Kubectl;

/// A server's URL, and the folder that has its `ca.crt` and its `kubeconfig`.
#[derive(Clone, Debug)]
pub struct Endpoint {
    url: String,
    dir: PathBuf,
}

impl Endpoint {
    /// The folder is read only when it is needed.
    pub fn new(url: &str, dir: &Path) -> Self {
        Self { url: url.into(), dir: dir.into() }
    }

    /// The same, in the workspace at `path`.
    #[must_use]
    pub fn at(&self, path: &str) -> Self {
        Self::new(&format!("{}/clusters/{path}", self.url), &self.dir)
    }

    /// Such as `https://127.0.0.1:6443`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// `HOST:PORT`.
    pub fn address(&self) -> &str {
        self.url.trim_start_matches("https://")
    }

    /// The folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The path of a file in the folder, for a flag.
    pub fn file(&self, name: &str) -> String {
        self.dir.join(name).display().to_string()
    }

    /// It has a context for each user.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.join("kubeconfig")
    }

    /// Its CA, as a `caBundle`.
    pub fn ca_bundle(&self) -> String {
        STANDARD.encode(fs::read(self.file("ca.crt")).expect("a CA"))
    }

    /// The token of a user of the kubeconfig.
    pub fn token(&self, user: &str) -> String {
        let file = fs::read_to_string(self.kubeconfig()).expect("a kubeconfig");
        let file: serde_json::Value = serde_saphyr::from_str(&file).expect("YAML");
        let mut users = file["users"].as_array().into_iter().flatten();
        let entry = users.find(|entry| entry["name"] == user).expect("a user of that name");
        entry["user"]["token"].as_str().expect("a token").to_owned()
    }

    /// kubectl with the kubeconfig.
    pub fn kubectl(&self) -> Kubectl {
        Kubectl::new(self.kubeconfig())
    }

    /// kubectl with the kubeconfig, in the workspace at `path`.
    pub fn kubectl_in(&self, path: &str) -> Kubectl {
        self.kubectl().server(self.at(path).url())
    }

    /// For kube-rs. Retries are off, so that a test sees each 429 and 503.
    pub fn config(&self, token: Option<&str>) -> kube::Config {
        let ca = CertificateDer::from_pem_file(self.file("ca.crt")).expect("a CA");
        let mut config = kube::Config::new(self.url.parse().expect("a URL"));
        config.root_cert = Some(vec![ca.to_vec()]);
        config.auth_info.token = token.map(Into::into);
        config.default_retry = false;
        config
    }

    /// A kube-rs client for a user of the kubeconfig.
    pub fn client(&self, user: &str) -> kube::Client {
        self.config(Some(&self.token(user))).try_into().expect("a kube-rs client")
    }
}
