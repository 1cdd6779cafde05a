//! Upgrades through the `apiserver` example.

use std::{fs, sync::Arc};

use kcp_examples::testing::{DEADLINE, ExampleServer, eventually_async};
use kcp_hyper::Authority;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{ClientConfig, RootCertStore};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::backend::Backend;
use crate::front::mount;

fn mounting(backend: &Backend) -> ExampleServer {
    let workspace = json!({
        "apiVersion": "tenancy.kcp.io/v1alpha1", "kind": "Workspace", "metadata": {"name": "edge"},
        "spec": mount(&backend.url, Some(&backend.ca_pem)),
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, workspace.to_string()).unwrap();
    ExampleServer::start(
        "apiserver",
        &["--allow-target", "127.0.0.1", "-f", file.path().to_str().unwrap()],
    )
}

async fn connect(server: &ExampleServer) -> BufReader<TlsStream<TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(server.dir().join("ca.crt")).unwrap()).unwrap();
    let provider =
        Authority::generate().unwrap().client_config().unwrap().crypto_provider().clone();
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_root_certificates(roots).with_no_client_auth();
    let tcp = TcpStream::connect(server.url().trim_start_matches("https://")).await.unwrap();
    let tls = TlsConnector::from(Arc::new(config)).connect("localhost".try_into().unwrap(), tcp);
    BufReader::new(tls.await.unwrap())
}

#[tokio::test]
async fn websocket_and_spdy_upgrades_pass_until_the_caller_leaves() {
    for (method, protocol) in [("GET", "websocket"), ("POST", "SPDY/3.1")] {
        let backend = Backend::start().await;
        let server = mounting(&backend);
        let config: Value =
            serde_json::from_slice(&fs::read(server.kubeconfig()).unwrap()).unwrap();
        let token = config["users"][0]["user"]["token"].as_str().unwrap();
        let request = format!(
            "{method} /clusters/root:edge/api/v1/namespaces/n/pods/p/exec HTTP/1.1\r\nHost: front\r\n\
             Authorization: Bearer {token}\r\nConnection: Upgrade\r\nUpgrade: {protocol}\r\n\
             X-Stream-Protocol-Version: v4\r\nX-Stream-Protocol-Version: v3\r\n\r\n"
        );
        let talk = async {
            let mut caller = connect(&server).await;
            caller.write_all(request.as_bytes()).await.unwrap();
            let mut head = String::new();
            while caller.read_line(&mut head).await.unwrap() > 2 {}
            assert!(head.starts_with("HTTP/1.1 101"), "{head}");
            assert!(head.contains(&format!("upgrade: {protocol}\r\n")), "{head}");
            for message in [*b"\x00\xffhi", *b"\r\n\r\n"] {
                caller.write_all(&message).await.unwrap();
                assert_eq!(caller.read_u32().await.unwrap().to_be_bytes(), message);
            }
        };
        timeout(DEADLINE, talk).await.unwrap();

        let seen = backend.seen.requests.lock().unwrap().remove(0).headers;
        assert!(seen["x-remote-user"] == "admin" && !seen.contains_key("authorization"));
        assert_eq!(seen.get_all("x-stream-protocol-version").iter().count(), 2);
        let has_ended = async || backend.seen.steps.is_closed().then_some(());
        eventually_async("the backend to see the end", has_ended).await;
    }
}
