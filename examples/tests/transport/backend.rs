//! A loopback backend that tells what reached it, and misbehaves on request.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Request, Response, header::UPGRADE, request::Parts};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kcp_core::BoxError;
use kcp_handlers::proxy::ClientCertificate;
use kcp_hyper::Authority;
use rustls::pki_types::PrivatePkcs8KeyDer;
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
    /// Each permit lets `/api/v1/pods` take one step: its headers, then each line.
    pub steps: Semaphore,
}

impl Backend {
    pub async fn start() -> Self {
        let issue = |name: &str| rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
        let (server, client) = (issue("127.0.0.1"), issue("proxy"));
        let mut clients = RootCertStore::empty();
        clients.add(client.cert.der().clone()).unwrap();
        let provider = Authority::generate().unwrap().client_config().unwrap();
        let provider = provider.crypto_provider();
        let verifier =
            WebPkiClientVerifier::builder_with_provider(clients.into(), provider.clone());
        let key = PrivatePkcs8KeyDer::from(server.signing_key.serialize_der());
        let config = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier.allow_unauthenticated().build().unwrap())
            .with_single_cert(vec![server.cert.der().clone()], key.into());

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let backend = Self {
            url: format!("https://{}", listener.local_addr().unwrap()),
            ca_pem: server.cert.pem(),
            certificate: ClientCertificate::from_pem(
                client.cert.pem(),
                client.signing_key.serialize_pem(),
            ),
            seen: Arc::new(Seen {
                requests: Mutex::default(),
                connections: 0.into(),
                closed: 0.into(),
                steps: Semaphore::new(0),
            }),
        };
        tokio::spawn(accept(listener, Arc::new(config.unwrap()).into(), backend.seen.clone()));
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
            let served = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
            let _ = served.with_upgrades().await;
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
        "/crash" => return Err("the connection closes with no answer".into()),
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
