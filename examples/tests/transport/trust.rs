//! Who is believed, and who gets the host's secrets.

use std::sync::atomic::Ordering::SeqCst;

use kcp_examples::testing::eventually_async;
use kcp_handlers::proxy::{Binding, ProxyLayer};
use kcp_hyper::Authority;
use kcp_hyper::{Transport, tls::MAX_CA_BUNDLE};

use crate::backend::Backend;
use crate::front::{fails, front, get, mount};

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
    let front = front(ProxyLayer::new(Transport::builder().build().unwrap()), &mounts);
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
    eventually_async("a connection to be reused", async || {
        get(&front, "0/version").await;
        (backend.requests() > opened.load(SeqCst)).then_some(())
    })
    .await;
    assert_eq!(closed.load(SeqCst), 0);

    assert_eq!(get(&front, "2/version").await.0, 200);
    eventually_async("a pool to close", async || (closed.load(SeqCst) == 1).then_some(())).await;
    assert_eq!(get(&front, "1/version").await.0, 200);
}

#[tokio::test]
async fn a_ca_bundle_may_be_as_large_as_the_limit_and_no_larger() {
    let backend = Backend::start().await;
    let padded = |size: usize| backend.ca_pem.clone() + &"#".repeat(size - backend.ca_pem.len());
    let mounts =
        [MAX_CA_BUNDLE, MAX_CA_BUNDLE + 1].map(|size| mount(&backend.url, Some(&padded(size))));
    let front = front(trusting(&stranger()), &mounts);
    assert_eq!(get(&front, "0/version").await.0, 200);
    fails(&front, "1/version", "larger than 512 KiB").await;
}
