//! Who is believed, and who gets the host's secrets.

use std::{fs, sync::atomic::Ordering::SeqCst};

use kcp_handlers::proxy::{Binding, ProxyLayer};
use kcp_hyper::{Authority, Transport, certificate_files, token_file};
use rcgen::{
    BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyPair, date_time_ymd,
};
use tempfile::TempDir;

use crate::backend::Backend;
use crate::common::{read, until};
use crate::front::{fails, front, get, mount, proxy};

fn trusting(pem: &str) -> ProxyLayer<Transport> {
    ProxyLayer::new(Transport::builder().with_ca_bundle(pem.to_owned()).build().unwrap())
}

fn stranger() -> String {
    Authority::generate().unwrap().pem()
}

#[tokio::test]
async fn a_certificate_that_cannot_be_verified_is_refused() {
    let backend = Backend::start().await;
    let other_name = backend.url.replace("127.0.0.1", "localhost");
    let mounts = [
        mount(&backend.url, Some(&backend.ca_pem)),
        mount(&backend.url, None),
        mount(&backend.url, Some(&stranger())),
        mount(&other_name, Some(&backend.ca_pem)),
        mount(&backend.url, Some("not PEM")),
    ];
    let front = front(proxy(), &mounts);
    // This leaves a verified connection in a pool, which the others must not get.
    assert_eq!(get(&front, "0/version").await.0, 200);
    fails(&front, "1/version", "invalid peer certificate").await;
    fails(&front, "2/version", "invalid peer certificate").await;
    fails(&front, "3/version", "not valid for name").await;
    fails(&front, "4/version", "no PEM certificate").await;
    assert_eq!(backend.requests(), 1);
}

#[tokio::test]
async fn a_tenants_authority_cannot_win_it_a_secret() {
    let backend = Backend::start().await;
    let certified = Binding::remote_headers().with_client_certificate(backend.certificate.clone());
    for binding in
        [Binding::impersonate("s3cret".parse().unwrap()), Binding::pass_token(), certified]
    {
        let proxy = trusting(&stranger()).bind(backend.url.parse().unwrap(), binding);
        let front = front(proxy, &[mount(&backend.url, Some(&backend.ca_pem))]);
        fails(&front, "0/version", "invalid peer certificate").await;
    }
    assert_eq!(backend.seen.connections.load(SeqCst), 0);
}

#[tokio::test]
async fn a_connection_with_a_client_certificate_serves_only_its_own_url() {
    let backend = Backend::start().await;
    let binding = Binding::remote_headers().with_client_certificate(backend.certificate.clone());
    let proxy = trusting(&backend.ca_pem).bind(backend.url.parse().unwrap(), binding);
    let front =
        front(proxy, &[mount(&backend.url, None), mount(&format!("{}/x", backend.url), None)]);
    for _ in 0..3 {
        assert_eq!(get(&front, "0/version").await.1, "certified");
        assert_eq!(get(&front, "1/version").await.1, "anonymous");
    }
}

#[tokio::test]
async fn pools_are_reused_and_past_their_limit_the_oldest_is_closed() {
    let backend = Backend::start().await;
    let bundles = ["a", "b", "c"].map(|note| format!("# {note}\n{}", backend.ca_pem));
    let transport = Transport::builder().with_max_pools(2).build().unwrap();
    let front =
        front(ProxyLayer::new(transport), &bundles.map(|pem| mount(&backend.url, Some(&pem))));
    let (opened, closed) = (&backend.seen.connections, &backend.seen.closed);

    for path in ["0/version", "1/version"] {
        assert_eq!(get(&front, path).await.0, 200);
    }
    // A connection goes back to its pool a moment after its response has ended.
    until("a connection to be reused", async || {
        get(&front, "0/version").await;
        backend.requests() > opened.load(SeqCst)
    })
    .await;
    assert_eq!(closed.load(SeqCst), 0);

    assert_eq!(get(&front, "2/version").await.0, 200);
    until("a pool to close", async || closed.load(SeqCst) == 1).await;
    assert_eq!(get(&front, "1/version").await.0, 200);
}

#[tokio::test]
async fn a_ca_bundle_may_be_as_large_as_the_limit_and_no_larger() {
    let backend = Backend::start().await;
    let padded = |size: usize| backend.ca_pem.clone() + &"#".repeat(size - backend.ca_pem.len());
    let mounts = [0, 1].map(|over| mount(&backend.url, Some(&padded(512 * 1024 + over))));
    let front = front(trusting(&stranger()), &mounts);
    assert_eq!(get(&front, "0/version").await.0, 200);
    fails(&front, "1/version", "larger than 512 KiB").await;
}

#[cfg(feature = "aws-lc-rs")]
#[tokio::test]
async fn a_p521_key_and_a_sha512_signature_are_accepted_by_their_ca_or_by_themselves() {
    let backend = Backend::presenting(&read("p521.crt"), &read("p521.key"), &[]).await;
    let mounts = ["ec-ca.crt", "p521.crt"].map(|ca| mount(&backend.url, Some(&read(ca))));
    let front = front(trusting(&stranger()), &mounts);
    assert_eq!(get(&front, "0/version").await.0, 200);
    assert_eq!(get(&front, "1/version").await.0, 200);
}

#[tokio::test]
async fn a_targets_own_certificate_as_its_bundle_is_checked_for_name_dates_and_purpose() {
    type Edit = fn(&mut CertificateParams);
    let cases: [(Edit, _); 5] = [
        (|_| {}, "anonymous"),
        (|own| own.subject_alt_names.truncate(1), "not valid for name"),
        (|own| own.not_after = date_time_ymd(2001, 1, 1), "Expired"),
        (|own| own.not_before = date_time_ymd(4000, 1, 1), "NotValidYet"),
        (|own| own.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth), "InvalidPurpose"),
    ];
    for (edit, expected) in cases {
        // As `openssl req -x509` makes it.
        let mut own = CertificateParams::new(["a.test".into(), "127.0.0.1".into()]).unwrap();
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        edit(&mut own);
        let key = KeyPair::generate().unwrap();
        let pem = own.self_signed(&key).unwrap().pem();
        let backend = Backend::presenting(&pem, &key.serialize_pem(), &[]).await;
        let front = front(trusting(&stranger()), &[mount(&backend.url, Some(&pem))]);
        let (_, text) = get(&front, "0/version").await;
        assert!(text.contains(expected), "{expected}: {text}");
    }
}

#[tokio::test]
async fn a_server_name_stands_in_for_the_host_of_its_own_url_alone() {
    let own = rcgen::generate_simple_self_signed(["shard.test".to_owned()]).unwrap();
    let backend = Backend::presenting(&own.cert.pem(), &own.signing_key.serialize_pem(), &[]).await;
    let binding = Binding::remote_headers().with_server_name("shard.test");
    let proxy = trusting(&backend.ca_pem).bind(backend.url.parse().unwrap(), binding);
    let front =
        front(proxy, &[mount(&backend.url, None), mount(&format!("{}/x", backend.url), None)]);
    assert_eq!(get(&front, "0/version").await.0, 200);
    fails(&front, "1/version", "not valid for name").await;
}

#[tokio::test]
async fn replaced_files_come_into_use() {
    let (backend, dir) = (Backend::start().await, TempDir::new().unwrap());
    let [ca, chain, key] = ["ca", "crt", "key"].map(|name| dir.path().join(name));
    fs::write(&ca, stranger()).unwrap();
    // Version 1, which the backend does not know.
    fs::write(&chain, read("v1.crt")).unwrap();
    fs::write(&key, read("v1.key")).unwrap();
    let binding = Binding::impersonate_with_certificate(certificate_files(&chain, &key).unwrap());
    let transport = Transport::builder().with_ca_file(&ca).build().unwrap();
    let proxy = ProxyLayer::new(transport).bind(backend.url.parse().unwrap(), binding);
    let front = front(proxy, &[mount(&backend.url, None)]);
    fails(&front, "0/version", "invalid peer certificate").await;

    let (new_chain, new_key) = backend.certificate.pem();
    fs::write(&ca, &backend.ca_pem).unwrap();
    fs::write(&chain, new_chain).unwrap();
    fs::write(&key, new_key).unwrap();
    until("the new files", async || get(&front, "0/version").await.1 == "certified").await;
}

#[tokio::test]
async fn a_replaced_token_comes_into_use() {
    let (backend, dir) = (Backend::start().await, TempDir::new().unwrap());
    let file = dir.path().join("token");
    fs::write(&file, "old\n").unwrap();
    let binding = Binding::impersonate(token_file(&file).unwrap());
    let proxy = trusting(&backend.ca_pem).bind(backend.url.parse().unwrap(), binding);
    let front = front(proxy, &[mount(&backend.url, None)]);
    let sent = async || {
        get(&front, "0/version").await;
        backend.seen.requests.lock().unwrap().pop().unwrap().headers["authorization"].clone()
    };
    assert_eq!(sent().await, "Bearer old");
    fs::write(&file, "new\n").unwrap();
    until("the new token", async || sent().await == "Bearer new").await;
}
