//! The flags that `apiserver` and `gateway` share.

use axum::{Json, Router};
use clap::Parser;
use http::request::Parts;
use kcp_examples::targets::TargetFlags;
use kcp_hyper::{Authority, ClientCa, Listener, Peer};
use serde_json::json;
use tempfile::TempDir;

use crate::common::{Server, list, workspace};

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    targets: TargetFlags,
}

fn parse(line: &str) -> TargetFlags {
    Args::try_parse_from(["server"].into_iter().chain(line.split_whitespace())).unwrap().targets
}

/// The backend's files, as an editor on Windows would save them.
fn files(authority: &Authority) -> TempDir {
    let dir = TempDir::new().unwrap();
    let (chain, key) = authority.issue_client("front", None).unwrap();
    for (name, contents) in [
        ("ca", authority.pem().as_str()),
        ("crt", &chain),
        ("key", &key),
        ("other-key", &authority.issue_client("other", None).unwrap().1),
        ("token", "s3cret\n"),
    ] {
        let contents = format!("\u{feff}{}", contents.replace('\n', "\r\n"));
        std::fs::write(dir.path().join(name), contents).unwrap();
    }
    dir
}

#[test]
fn each_flag_allows_only_what_it_names() {
    let allowed = |line: &str, url: &str| {
        let (policy, url) = (parse(line).policy(), url.parse().unwrap());
        (policy.check_proxy(&url).is_ok(), policy.check_redirect(&url).is_ok())
    };
    assert_eq!(allowed("", "https://a.test"), (false, false));
    assert_eq!(allowed("--target-pass-token https://a.test", "https://a.test"), (false, false));
    assert_eq!(allowed("--allow-target a.test", "https://a.test"), (true, true));
    assert_eq!(allowed("--allow-target a.test", "https://b.test"), (false, false));
    assert_eq!(allowed("--allow-target a.test", "http://a.test"), (false, false));
    assert_eq!(allowed("--allow-target a.test --allow-plain-http", "http://a.test"), (true, false));
    assert_eq!(allowed("--allow-proxy-target a.test", "https://a.test"), (true, false));
    assert_eq!(allowed("--allow-any-target", "https://b.test"), (true, false));
}

#[tokio::test]
async fn each_binding_flag_reaches_its_own_url() {
    let authority = Authority::generate().unwrap();
    let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), &authority).await.unwrap();
    let (dir, url) = (files(&authority), listener.url());
    let ca = ClientCa::from_pem(authority.pem().as_bytes()).unwrap();
    let echo = Router::new().fallback(async move |request: Parts| {
        let is_certified = Peer::of(&request.extensions).unwrap().certificate(&ca).is_some();
        let header = |name| request.headers.get(name).map(|value| value.to_str().unwrap());
        let headers = ["x-remote-user", "impersonate-user", "authorization"].map(header);
        Json(json!([is_certified, headers]))
    });
    tokio::spawn(listener.serve(echo, std::future::pending()));
    let line = format!(
        "--target-ca DIR/ca --target-cert {url}/0 DIR/crt DIR/key \
         --target-impersonate {url}/1 DIR/token --target-pass-token {url}/2 \
         --target-no-identity {url}/3 --target-cert {url}/3 DIR/crt DIR/key"
    );
    let mounts = [0, 1, 2, 3].map(|number| {
        let spec = json!({"URL": format!("{url}/{number}"), "mount": {}});
        workspace(&format!("m{number}"), spec)
    });
    std::fs::write(dir.path().join("mounts"), list(&mounts)).unwrap();
    let line = format!("{line} --allow-target 127.0.0.1 -f DIR/mounts");
    let line = line.replace("DIR", dir.path().to_str().unwrap());
    let server = Server::start(&Vec::from_iter(line.split_whitespace()));
    let own = format!("Bearer {}", server.token("admin"));
    for (mount, expected) in [
        ("m0", json!([true, ["admin", null, null]])),
        ("m1", json!([false, [null, "admin", "Bearer s3cret"]])),
        ("m2", json!([false, [null, null, own]])),
        ("m3", json!([true, [null, null, null]])),
    ] {
        let seen = server.admin(&format!("root:{mount}")).get("/version").await.ok();
        assert_eq!(seen, expected, "{mount}");
    }
}

#[tokio::test]
async fn a_bad_flag_names_its_cause_and_no_secret() {
    let dir = files(&Authority::generate().unwrap());
    for (line, cause) in [
        ("--target-ca DIR/missing", "cannot read"),
        ("--target-ca DIR/token", "no PEM certificate"),
        ("--target-impersonate https://a.test DIR/key", "does not hold a token"),
        ("--target-pass-token https://me:s3cret@a.test", "has user info"),
        ("--target-pass-token http://a.test", "--allow-plain-http"),
        ("--target-pass-token https://a.test --target-no-identity https://A.test/", "already says"),
        ("--target-cert https://a.test DIR/crt DIR/token", "not an unencrypted private key"),
        ("--target-cert https://a.test DIR/crt DIR/other-key", "does not suit"),
        ("--allow-plain-http --target-cert http://a.test DIR/crt DIR/key", "is not https"),
    ] {
        let flags = parse(&line.replace("DIR", dir.path().to_str().unwrap()));
        let error = format!("{:#}", flags.proxy_layer().unwrap_err());
        assert!(error.contains(cause), "{line}: {error}");
        assert!(!error.contains("s3cret") && !error.contains("BEGIN"), "{line}: {error}");
    }
}
