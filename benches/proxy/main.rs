//! The Rust proxies that `run` compares: `bench-proxy kcp|bare|hyper BACKEND_URL`.
//!
//! They share one server, and differ only in the service that it calls. If `TLS_DIR` is set, that is
//! kcp-hyper's listener, with the folder's `tls.crt` and `tls.key`.

mod bare;
mod stack;

use std::{cell::RefCell, path::PathBuf};

use anyhow::{Result, bail};
use bytes::Bytes;
use http::{Request, Response};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use kcp_core::BoxError;
use kcp_handlers::server::Server;
use kcp_hyper::{Listener, ServingCertificate};
use tokio::net::TcpListener;
use tower::Service;

/// What every proxy takes off the path.
const PREFIX: &str = "/clusters/root:team-3:team-7:edge";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [kind, backend] if kind == "bare" => {
            serve(bare::proxy(backend.parse()?, kcp_hyper::Transport::builder().build()?)).await
        }
        [kind, backend] if kind == "hyper" => {
            serve(bare::proxy(backend.parse()?, bare::stock_client())).await
        }
        [kind, backend] if kind == "kcp" => serve(stack::proxy(backend.parse()?)?).await,
        _ => bail!("usage: bench-proxy kcp|bare|hyper BACKEND_URL"),
    }
}

/// Each connection has its own clone of `service`, which must always be ready.
async fn serve<S, B>(service: S) -> Result<()>
where
    S: Service<Request<Incoming>, Response = Response<B>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    if let Some(dir) = std::env::var_os("TLS_DIR").map(PathBuf::from) {
        let certificate = ServingCertificate::from_files(dir.join("tls.crt"), dir.join("tls.key"))?;
        let listener = Listener::bind("127.0.0.1:0".parse()?, certificate).await?;
        println!("ready: {}", listener.url());
        return Ok(listener.run(Server::new(), service).await?);
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("ready: http://{}", listener.local_addr()?);
    loop {
        let (tcp, _) = listener.accept().await?;
        tcp.set_nodelay(true)?;
        let service = RefCell::new(service.clone());
        let service = hyper::service::service_fn(move |request| service.borrow_mut().call(request));
        tokio::spawn(
            http1::Builder::new().serve_connection(TokioIo::new(tcp), service).with_upgrades(),
        );
    }
}
