//! The flags that `apiserver` and `gateway` share.

use clap::Parser;
use kcp_examples::targets::TargetFlags;
use tempfile::TempDir;

use crate::backend::Backend;
use crate::front::{front, get, mount};

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    targets: TargetFlags,
}

fn parse(line: &str) -> TargetFlags {
    Args::try_parse_from(["server"].into_iter().chain(line.split_whitespace())).unwrap().targets
}

/// The backend's files, as an editor on Windows would save them.
fn files(backend: &Backend) -> TempDir {
    let dir = TempDir::new().unwrap();
    let (chain, key) = backend.certificate.pem();
    let text = |pem| str::from_utf8(pem).unwrap();
    for (name, contents) in [
        ("ca", backend.ca_pem.as_str()),
        ("crt", text(&chain)),
        ("key", text(&key)),
        ("other-key", &rcgen::KeyPair::generate().unwrap().serialize_pem()),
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
    let backend = Backend::start().await;
    let (dir, url) = (files(&backend), &backend.url);
    let line = format!(
        "--target-ca DIR/ca --target-cert {url}/0 DIR/crt DIR/key \
         --target-impersonate {url}/1 DIR/token --target-pass-token {url}/2 \
         --target-no-identity {url}/3 --target-cert {url}/3 DIR/crt DIR/key"
    );
    let flags = parse(&line.replace("DIR", dir.path().to_str().unwrap()));
    assert!(flags.hides_callers() && !parse("").hides_callers());
    let mounts = [0, 1, 2, 3].map(|number| mount(&format!("{url}/{number}"), None));
    let front = front(flags.proxy_layer().unwrap(), &mounts);
    for (path, tls, expected) in [
        ("0/version", "certified", [Some("alice"), None, None]),
        ("1/version", "anonymous", [None, Some("alice"), Some("Bearer s3cret")]),
        ("2/version", "anonymous", [None, None, Some("Bearer of-alice")]),
        ("3/version", "certified", [None, None, None]),
    ] {
        assert_eq!(get(&front, path).await.1, tls);
        let headers = backend.seen.requests.lock().unwrap().remove(0).headers;
        let names = ["x-remote-user", "impersonate-user", "authorization"];
        assert_eq!(
            names.map(|name| headers.get(name).map(|value| value.to_str().unwrap())),
            expected
        );
    }
}

#[tokio::test]
async fn a_bad_flag_names_its_cause_and_no_secret() {
    let dir = files(&Backend::start().await);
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
