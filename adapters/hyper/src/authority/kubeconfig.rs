//! Kubeconfigs that trust a server's certificate.

use std::{net::IpAddr, path, path::Path};

use serde_json::{Value, json};
use x509_parser::extensions::GeneralName;

use super::{Authority, folder};
use crate::error::{Error, Result};
use crate::serve::Source;
use crate::{ServingCertificate, tls::pem};

impl Authority {
    /// Writes a kubeconfig for `server` that only its owner can read, with a context for each user's
    /// name and token. The first is current.
    pub fn write_kubeconfig(
        &self,
        path: impl AsRef<Path>,
        server: &str,
        users: &[(impl AsRef<str>, impl AsRef<str>)],
    ) -> Result<(), Error> {
        let cluster = json!({"server": server, "certificate-authority-data": self.ca_bundle()});
        write(path.as_ref(), &cluster, users)
    }
}

impl ServingCertificate {
    /// As [`Authority::write_kubeconfig`]. A certificate from a file is trusted by that file's path,
    /// so that the kubeconfig follows its rotation, and under the first name that it is good for.
    pub fn write_kubeconfig(
        &self,
        path: impl AsRef<Path>,
        server: &str,
        users: &[(impl AsRef<str>, impl AsRef<str>)],
    ) -> Result<(), Error> {
        let (file, key) = match &self.0 {
            Source::Issued(authority, _) => return authority.write_kubeconfig(path, server, users),
            Source::Files(file, key) => (path::absolute(file).map_err(Error::new)?, key.get()),
        };
        let mut cluster =
            json!({"server": server, "certificate-authority": file.display().to_string()});
        if let Some(name) = key.cert.first().and_then(|leaf| first_name(leaf)) {
            cluster["tls-server-name"] = name.into();
        }
        write(path.as_ref(), &cluster, users)
    }
}

fn first_name(der: &[u8]) -> Option<String> {
    let certificate = pem::parse(der).ok()?;
    let names = certificate.subject_alternative_name().ok()??;
    names.value.general_names.iter().find_map(|name| match *name {
        GeneralName::DNSName(name) => Some(name.replace('*', "any")),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            Some(v4.or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()?.to_string())
        }
        _ => None,
    })
}

/// As JSON, which is YAML too.
fn write(path: &Path, cluster: &Value, users: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<()> {
    // A cluster for each context, so that a user who changes workspace does not move the others.
    let (mut clusters, mut tokens, mut contexts) = (Vec::new(), Vec::new(), Vec::new());
    for (name, token) in users {
        let name = name.as_ref();
        clusters.push(json!({"name": name, "cluster": cluster}));
        tokens.push(json!({"name": name, "user": {"token": token.as_ref()}}));
        contexts.push(json!({"name": name, "context": {"cluster": name, "user": name}}));
    }
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": users.first().map_or("", |(name, _)| name.as_ref()),
        "clusters": clusters,
        "users": tokens,
        "contexts": contexts,
    });
    folder::replace(path, &format!("{config:#}\n"))
}
