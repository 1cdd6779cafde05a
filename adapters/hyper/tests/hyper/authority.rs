//! The folder that holds an authority.

use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, path::Path};

use axum::Router;
use kcp_hyper::{Authority, tls::client_config};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, KeyUsagePurpose};
use tempfile::TempDir;

use crate::common::{connect, connect_with, read, start};

fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
    dir
}

fn stored(dir: &Path) -> String {
    fs::read_to_string(dir.join("ca.crt")).unwrap()
}

/// Whether a client with `ca` accepts a server that starts on `dir`.
async fn trusts(ca: &str, dir: &Path) -> bool {
    let address = start(&Authority::open(dir).unwrap(), Router::new()).await;
    connect_with(address, client_config(Some(ca.as_bytes()), None).unwrap(), "h2").await.is_ok()
}

/// A certificate and its key, with rcgen's dates of 1975 to 4096.
fn make(name: &str, edit: impl FnOnce(&mut CertificateParams)) -> (String, String) {
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    edit(&mut params);
    (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
}

#[tokio::test]
async fn servers_are_trusted_alike_only_if_they_share_the_key() {
    let first = folder(&[]);
    let ca = Authority::open(first.path()).unwrap().pem();
    assert!(trusts(&ca, first.path()).await);
    assert_eq!(stored(first.path()), ca);
    let key = fs::read_to_string(first.path().join("ca.key")).unwrap();
    assert!(trusts(&ca, folder(&[("ca.key", &key)]).path()).await);
    assert!(!trusts(&ca, folder(&[]).path()).await);
}

#[test]
fn replicas_that_start_at_once_agree() {
    let dir = folder(&[]);
    let opened = std::thread::scope(|threads| {
        let open = |_| threads.spawn(|| Authority::open(dir.path()).unwrap().pem());
        [(); 8].map(open).map(|thread| thread.join().unwrap())
    });
    assert!(opened.iter().all(|pem| *pem == stored(dir.path())));
}

#[tokio::test]
async fn a_folder_of_version_0_1_starts_and_stays_trusted() {
    let (certificate, key) = make("kcp example authority", |_| {});
    let gateways = folder(&[("ca.crt", &certificate), ("ca.key", &key)]);
    assert!(trusts(&certificate, gateways.path()).await);
    assert_eq!(stored(gateways.path()), certificate);
    assert!(trusts(&certificate, folder(&[("ca.key", &key)]).path()).await);

    // Its apiserver kept no key, and wrote its certificate over a gateway's.
    let (keyless, _) = make("kcp example authority", |_| {});
    let apiservers = folder(&[("ca.crt", &keyless)]);
    Authority::open(apiservers.path()).unwrap();
    assert!(trusts(&stored(apiservers.path()), apiservers.path()).await);
    assert!(trusts(&certificate, folder(&[("ca.crt", &keyless), ("ca.key", &key)]).path()).await);
}

#[cfg(feature = "aws-lc-rs")]
#[tokio::test]
async fn an_operators_ca_is_used_as_it_was_saved() {
    let on_windows = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let bundle = on_windows(read("ec-ca.crt") + &read("rsa-ca.crt"));
    let dir = folder(&[("ca.crt", &bundle), ("ca.key", &on_windows(read("rsa-ca.key")))]);
    assert!(trusts(&read("rsa-ca.crt"), dir.path()).await);
    assert_eq!(stored(dir.path()), bundle);
}

#[test]
fn an_operators_ca_that_cannot_be_used_is_refused_and_left_alone() {
    let good = make("operator", |_| {});
    let leaf = make("operator", |params| params.is_ca = IsCa::ExplicitNoCa);
    let expired = make("operator", |params| params.not_after = rcgen::date_time_ymd(2001, 1, 1));
    let ours_and_more = Authority::generate().unwrap().pem() + &good.0;
    for (certificate, key, cause) in [
        (&good.0, None, "ca.key: put its key there"),
        (&ours_and_more, None, "ca.key: put its key there"),
        (&read("README.md"), None, "ca.key: put its key there"),
        (&good.0, Some(&leaf.1), "does not suit"),
        (&good.0, Some(&good.0), "not an unencrypted private key"),
        (&leaf.0, Some(&leaf.1), "not a CA's"),
        (&expired.0, Some(&expired.1), "valid only from"),
    ] {
        let files = [Some(("ca.crt", &**certificate)), key.map(|key| ("ca.key", &**key))];
        let files: Vec<_> = files.into_iter().flatten().collect();
        let dir = folder(&files);
        let error = Authority::open(dir.path()).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("ca."), "{error}");
        assert_eq!(&stored(dir.path()), certificate);
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), files.len());
    }
}

#[cfg(unix)]
#[test]
fn only_their_owner_can_read_the_secrets() {
    use std::os::unix::fs::PermissionsExt;
    let dir = folder(&[("kubeconfig", "readable by all")]);
    let (authority, users) = (Authority::open(dir.path()).unwrap(), [("admin", "s3cret")]);
    authority.write_kubeconfig(dir.path().join("kubeconfig"), "https://a.test", &users).unwrap();
    for name in ["ca.key", "kubeconfig"] {
        let mode = fs::metadata(dir.path().join(name)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
}

#[tokio::test]
async fn certificates_have_ordinary_dates() {
    let authority = Authority::generate().unwrap();
    let stream = connect(start(&authority, Router::new()).await, &authority, "h2").await.unwrap();
    let serving = stream.get_ref().1.peer_certificates().unwrap()[0].to_vec();
    let der = |pem: String| x509_parser::pem::parse_x509_pem(pem.as_bytes()).unwrap().1.contents;
    let client = der(authority.issue_client("alice", None).unwrap().0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs().cast_signed();
    for (der, days) in [(der(authority.pem()), 3650), (serving, 365), (client, 365)] {
        let (_, certificate) = x509_parser::parse_x509_certificate(&der).unwrap();
        let dates = [certificate.validity.not_before, certificate.validity.not_after];
        assert_eq!(dates.map(|date| (date.timestamp() - now + 43_200) / 86_400), [0, days]);
    }
}
