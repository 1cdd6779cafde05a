//! A loopback backend that tells what reached it, and misbehaves on request.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Request, Response, header::UPGRADE, request::Parts};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use kcp_core::BoxError;
use kcp_handlers::proxy::ClientCertificate;
use kcp_hyper::Authority;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{RootCertStore, ServerConfig, server::WebPkiClientVerifier};
use tokio::{net::TcpListener, sync::Semaphore};
use tokio_rustls::TlsAcceptor;

pub struct Backend {
    pub url: String,
    pub ca_pem: String,
    /// The one client certificate that it accepts. It does not demand it.
    pub certificate: ClientCertificate,
    pub seen: Arc<Seen>,
}

pub struct Seen {
    pub requests: Mutex<Vec<Parts>>,
    pub connections: AtomicUsize,
    pub closed: AtomicUsize,
    /// The bytes that `/endless` has been asked for.
    pub sent: AtomicUsize,
    /// Each permit lets `/api/v1/pods` take one step: its headers, then each line.
    pub steps: Semaphore,
}

impl Backend {
    pub async fn start() -> Self {
        Self::self_signed(&[]).await
    }

    /// It offers HTTP/2 as well, with 100 streams on a connection.
    pub async fn start_http2() -> Self {
        Self::self_signed(&["h2", "http/1.1"]).await
    }

    async fn self_signed(protocols: &[&str]) -> Self {
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        Self::presenting(&own.cert.pem(), &own.signing_key.serialize_pem(), protocols).await
    }

    pub async fn presenting(certificate: &str, key: &str, protocols: &[&str]) -> Self {
        let client = rcgen::generate_simple_self_signed(["proxy".to_owned()]).unwrap();
        let mut clients = RootCertStore::empty();
        clients.add(client.cert.der().clone()).unwrap();
        let provider = Authority::generate().unwrap().client_config().unwrap();
        let provider = provider.crypto_provider();
        let verifier =
            WebPkiClientVerifier::builder_with_provider(clients.into(), provider.clone());
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
        let mut config = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier.allow_unauthenticated().build().unwrap())
            .with_single_cert(
                vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()],
                key,
            )
            .unwrap();
        config.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let backend = Self {
            url: format!("https://{}", listener.local_addr().unwrap()),
            ca_pem: certificate.to_owned(),
            certificate: ClientCertificate::from_pem(
                client.cert.pem(),
                client.signing_key.serialize_pem(),
            ),
            seen: Arc::new(Seen {
                requests: Mutex::default(),
                connections: 0.into(),
                closed: 0.into(),
                sent: 0.into(),
                steps: Semaphore::new(0),
            }),
        };
        tokio::spawn(accept(listener, Arc::new(config).into(), backend.seen.clone()));
        backend
    }

    pub fn requests(&self) -> usize {
        self.seen.requests.lock().unwrap().len()
    }
}

async fn accept(listener: TcpListener, tls: TlsAcceptor, seen: Arc<Seen>) {
    while let Ok((tcp, _)) = listener.accept().await {
        let (tls, seen) = (tls.clone(), seen.clone());
        tokio::spawn(async move {
            let stream = tls.accept(tcp).await?;
            seen.connections.fetch_add(1, SeqCst);
            let certified = stream.get_ref().1.peer_certificates().is_some();
            let service = service_fn(|request| answer(request, certified, seen.clone()));
            let mut server = auto::Builder::new(TokioExecutor::new());
            server.http2().max_concurrent_streams(100);
            let _ = server.serve_connection_with_upgrades(TokioIo::new(stream), service).await;
            seen.closed.fetch_add(1, SeqCst);
            std::io::Result::Ok(())
        });
    }
}

async fn answer(
    mut request: Request<Incoming>,
    certified: bool,
    seen: Arc<Seen>,
) -> Result<Response<Body>, BoxError> {
    let upgraded = hyper::upgrade::on(&mut request);
    let (head, body) = request.into_parts();
    seen.requests.lock().unwrap().push(head.clone());
    if let Some(protocol) = head.headers.get(UPGRADE) {
        tokio::spawn(async move {
            let (mut from, mut to) = tokio::io::split(TokioIo::new(upgraded.await.unwrap()));
            let _ = tokio::io::copy(&mut from, &mut to).await;
            seen.steps.close();
        });
        let response = Response::builder().status(101).header("connection", "Upgrade");
        return Ok(response.header(UPGRADE, protocol).body(Body::empty())?);
    }
    Ok(Response::new(match head.uri.path() {
        "/endless" => Body::from_stream(stream::repeat_with(move || {
            const CHUNK: &[u8] = &[b'.'; 16 * 1024];
            seen.sent.fetch_add(CHUNK.len(), SeqCst);
            Ok::<_, BoxError>(CHUNK)
        })),
        "/echo" => Body::new(body),
        "/silent" | "/apis" => std::future::pending().await,
        "/stall" => {
            Body::from_stream(stream::iter([Ok::<_, BoxError>("{")]).chain(stream::pending()))
        }
        "/api/v1/pods" => {
            seen.steps.acquire().await?.forget();
            Body::from_stream(stream::unfold(seen, async |seen| {
                seen.steps.acquire().await.ok()?.forget();
                Some((Ok::<_, BoxError>(Bytes::from("event\n")), seen))
            }))
        }
        _ if certified => "certified".into(),
        _ => "anonymous".into(),
    }))
}
