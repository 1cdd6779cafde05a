//! What a listener presents, and whose certificates it believes.

use std::{fs, net::SocketAddr, sync::Arc};

use axum::{Router, extract::Request};
use kcp_handlers::Authenticator;
use kcp_hyper::tls::client_config;
use kcp_hyper::{Authority, CertificateAuthenticator, ClientCa, Peer, ServingCertificate};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};
use tempfile::TempDir;

use crate::common::{Caller, connect, connect_with, fixture, read, request, start, until};

/// Answers with the caller's name and groups.
fn whoami(ca: ClientCa) -> Router {
    Router::new().fallback(async move |request: Request| {
        let (head, _) = request.into_parts();
        let user = CertificateAuthenticator::new(ca).authenticate(&head).await.unwrap();
        user.map_or("nobody".into(), |user| {
            format!("{} in {:?}", user.name(), user.groups().collect::<Vec<_>>())
        })
    })
}

/// A client that presents `chain` and signs with `key`, whether or not they belong together.
async fn presenting(
    (address, server): (SocketAddr, &Authority),
    version: &'static SupportedProtocolVersion,
    (chain, key): (&str, &str),
) -> std::io::Result<tokio_rustls::client::TlsStream<tokio::net::TcpStream>> {
    let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let provider = server.client_config().unwrap().crypto_provider().clone();
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
    let key =
        CertifiedKey::new(vec![der(chain)], provider.key_provider.load_private_key(key).unwrap());
    let mut roots = RootCertStore::empty();
    roots.add(der(&server.pem())).unwrap();
    let config = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&[version])
        .unwrap()
        .with_root_certificates(roots)
        .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key)));
    connect_with(address, config, "http/1.1").await
}

#[tokio::test]
async fn a_certificate_names_its_holder_only_if_the_ca_vouches_for_it() {
    let [server, users] = [(); 2].map(|()| Authority::generate().unwrap());
    let ca = ClientCa::from_pem((users.pem() + &read("ec-ca.crt")).as_bytes()).unwrap();
    let address = start(&server, whoami(ca)).await;
    assert_eq!(Caller::new(connect(address, &server, "h2").await).await.get().await, "nobody");
    for ((chain, key), expected) in [
        (users.issue_client("alice", Some("staff")).unwrap(), r#"alice in ["staff"]"#),
        ((read("v1.crt"), read("v1.key")), r#"carol in ["dev", "ops"]"#),
        (server.issue_client("alice", None).unwrap(), "nobody"),
        (users.issue_client("", Some("staff")).unwrap(), "nobody"),
        ((read("v1-forged.crt"), read("v1.key")), "nobody"),
        ((read("v1-expired.crt"), read("v1.key")), "nobody"),
    ] {
        for version in [&TLS12, &TLS13] {
            let stream = presenting((address, &server), version, (&chain, &key)).await;
            assert_eq!(Caller::new(stream).await.get().await, expected, "{version:?}");
        }
    }
}

#[tokio::test]
async fn a_certificate_is_worth_nothing_without_its_key() {
    let server = Authority::generate().unwrap();
    let ca = ClientCa::from_files([fixture("ec-ca.crt")]).unwrap();
    let address = start(&server, whoami(ca)).await;
    let (chain, key) = (read("v1.crt"), server.issue_client("other", None).unwrap().1);
    presenting((address, &server), &TLS12, (&chain, &key)).await.unwrap_err();
    // In TLS 1.3 the client finishes first.
    let mut caller =
        Caller::new(presenting((address, &server), &TLS13, (&chain, &key)).await).await;
    caller.send(request("/").body(Default::default()).unwrap()).await.unwrap_err();
}

#[tokio::test]
async fn a_replaced_client_ca_applies_to_open_connections() {
    let (server, dir) = (Authority::generate().unwrap(), TempDir::new().unwrap());
    let file = dir.path().join("clients.crt");
    fs::write(&file, read("ec-ca.crt")).unwrap();
    let address = start(&server, whoami(ClientCa::from_files([&file]).unwrap())).await;
    let stream = presenting((address, &server), &TLS13, (&read("v1.crt"), &read("v1.key"))).await;
    let mut caller = Caller::new(stream).await;
    assert!(caller.get().await.starts_with("carol"));
    fs::write(&file, server.pem()).unwrap();
    until("the trust to end", async || caller.get().await == "nobody").await;
}

#[tokio::test]
async fn a_request_knows_where_it_came_from() {
    let server = Authority::generate().unwrap();
    let origin =
        async |request: Request| Peer::of(request.extensions()).unwrap().address().to_string();
    let address = start(&server, Router::new().fallback(origin)).await;
    for protocol in ["http/1.1", "h2"] {
        let stream = connect(address, &server, protocol).await;
        let own = stream.as_ref().unwrap().get_ref().0.local_addr().unwrap();
        assert_eq!(Caller::new(stream).await.get().await, own.to_string());
    }
}

#[tokio::test]
async fn a_replaced_serving_certificate_is_used_once_its_key_is_there() {
    let [old, new] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let dir = TempDir::new().unwrap();
    let (chain, key) = (dir.path().join("tls.crt"), dir.path().join("tls.key"));
    fs::write(&chain, old.cert.pem()).unwrap();
    fs::write(&key, old.signing_key.serialize_pem()).unwrap();
    let address = start(ServingCertificate::from_files(&chain, &key).unwrap(), Router::new()).await;
    let presents = async |certificate: &rcgen::Certificate| {
        let config = client_config(Some(certificate.pem().as_bytes()), None).unwrap();
        connect_with(address, config, "h2").await.is_ok()
    };

    fs::write(&chain, new.cert.pem()).unwrap();
    let error = ServingCertificate::from_files(&chain, &key).unwrap_err().to_string();
    assert!(error.contains("tls.key: the key does not suit"), "{error}");
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    assert!(presents(&old.cert).await);

    fs::write(&key, new.signing_key.serialize_pem()).unwrap();
    until("the new certificate", async || presents(&new.cert).await).await;
}

#[tokio::test]
async fn a_handler_can_read_the_whole_certificate() {
    let (server, ca) = (Authority::generate().unwrap(), fixture("ec-ca.crt"));
    let (ca, chain) = (ClientCa::from_files([ca]).unwrap(), read("v1.crt"));
    let sent = CertificateDer::from_pem_slice(chain.as_bytes()).unwrap();
    let is_whole = async move |request: Request| {
        let seen = Peer::of(request.extensions()).unwrap().certificate(&ca).unwrap();
        (seen.der() == &*sent).to_string()
    };
    let address = start(&server, Router::new().fallback(is_whole)).await;
    let stream = presenting((address, &server), &TLS13, (&chain, &read("v1.key"))).await;
    assert_eq!(Caller::new(stream).await.get().await, "true");
}
