//! How to reach a server and whom to be there, with every file that is named read.

use std::path::MAIN_SEPARATOR;

use http::HeaderValue;
use hyper_util::client::proxy::matcher::Matcher;
use kube::config::{AuthInfo, ExecAuthCluster};
use serde_json::Value;

use super::document::Entry;
use crate::ConfigError;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) ca_bundle: Option<Vec<u8>>,
    pub(crate) tls_server_name: Option<String>,
    pub(crate) skips_verification: bool,
    pub(crate) proxy_url: Option<String>,
    /// The client's certificate and key, in PEM.
    pub(crate) identity: Option<(Vec<u8>, Vec<u8>)>,
    /// The other credentials, which kube-rs applies.
    pub(crate) auth_info: AuthInfo,
}

impl Settings {
    pub(super) fn read(cluster: &Entry, user: Option<&Entry>) -> Result<Self, ConfigError> {
        let skips_verification = match cluster.fields.get("insecure-skip-tls-verify") {
            None => false,
            Some(Value::Bool(skips)) => *skips,
            Some(_) => {
                return Err(cluster.error("insecure-skip-tls-verify", "is not true or false"));
            }
        };
        let proxy_url = cluster.text("proxy-url")?;
        let probe = http::Uri::from_static("https://server");
        if proxy_url
            .is_some_and(|url| Matcher::builder().all(url).build().intercept(&probe).is_none())
        {
            return Err(cluster.error("proxy-url", "is not an http, https or socks5 URL"));
        }
        let mut settings = Self {
            ca_bundle: cluster.data("certificate-authority")?,
            tls_server_name: cluster.text("tls-server-name")?.map(Into::into),
            skips_verification,
            proxy_url: proxy_url.map(Into::into),
            identity: user.map(identity).transpose()?.flatten(),
            auth_info: user.map(auth_info).transpose()?.unwrap_or_default(),
        };
        let told = settings.for_plugin(cluster)?;
        if let Some(exec) = &mut settings.auth_info.exec {
            exec.cluster = exec.provide_cluster_info.then_some(told);
        }
        Ok(settings)
    }

    fn for_plugin(&self, cluster: &Entry) -> Result<ExecAuthCluster, ConfigError> {
        let extensions = cluster.fields.get("extensions").and_then(Value::as_array);
        let own = (extensions.into_iter().flatten())
            .find(|extension| extension["name"] == "client.authentication.k8s.io/exec");
        Ok(ExecAuthCluster {
            server: cluster.text("server")?.map(Into::into),
            insecure_skip_tls_verify: self.skips_verification.then_some(true),
            certificate_authority_data: self.ca_bundle.clone(),
            proxy_url: self.proxy_url.clone(),
            tls_server_name: self.tls_server_name.clone(),
            config: own.map(|extension| extension["extension"].clone()),
        })
    }
}

impl PartialEq for Settings {
    fn eq(&self, other: &Self) -> bool {
        // `AuthInfo` can be compared only as it is written.
        let user = |settings: &Self| serde_json::to_value(&settings.auth_info).ok();
        self.ca_bundle == other.ca_bundle
            && self.tls_server_name == other.tls_server_name
            && self.skips_verification == other.skips_verification
            && self.proxy_url == other.proxy_url
            && self.identity == other.identity
            && user(self) == user(other)
    }
}

type Pems = (Vec<u8>, Vec<u8>);

fn identity(user: &Entry) -> Result<Option<Pems>, ConfigError> {
    match (user.data("client-certificate")?, user.data("client-key")?) {
        (Some(certificate), Some(key)) => Ok(Some((certificate, key))),
        (Some(_), None) => Err(user.error("client-key", "is missing")),
        (None, _) => Ok(None),
    }
}

fn auth_info(user: &Entry) -> Result<AuthInfo, ConfigError> {
    let mut fields = user.fields.clone();
    fields.retain(|field, _| {
        !field.starts_with("client-") && !matches!(&**field, "token" | "tokenFile" | "extensions")
    });
    if let Some(token) = token(user)? {
        fields.insert("token".to_owned(), token.into());
    }
    let mut info: AuthInfo = user.decode(&fields.into())?;
    // A bare name is looked for in `PATH`.
    if let Some(command) = info.exec.as_mut().and_then(|exec| exec.command.as_mut())
        && command.contains(['/', MAIN_SEPARATOR])
    {
        *command = user.resolve(command).to_string_lossy().into_owned();
    }
    Ok(info)
}

/// As in kubectl, a `tokenFile` that can be read wins over a `token`.
fn token(user: &Entry) -> Result<Option<String>, ConfigError> {
    let (field, token) = match (user.content("tokenFile"), user.text("token")?) {
        (Ok(Some(bytes)), _) => ("tokenFile", encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
        (_, Some(token)) => ("token", token.to_owned()),
        (unread, None) => return unread.map(|_| None),
    };
    match token.trim() {
        "" => Err(user.error(field, "is empty")),
        token if HeaderValue::from_str(token).is_err() => {
            Err(user.error(field, "has a line break or another control character"))
        }
        token => Ok(Some(token.to_owned())),
    }
}
