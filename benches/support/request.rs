//! Requests as kubectl and client-go send them.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, HOST, USER_AGENT};
use http::{HeaderValue, Request, Uri, request::Parts};
use serde_json::json;

/// A list in one workspace.
pub const PLAIN: &str = "/clusters/2x7k9q0m4hw1c8zt/apis/apps/v1/namespaces/shop/deployments";

/// An informer's wildcard watch on an exported resource.
pub const WATCH: &str = "/clusters/%2A/apis/toys.example.com/v1/\
    widgets:5d1c0e7a9b3f42688c7d2e1f0a4b6c9d8e7f60514233a2b1c0d9e8f7a6b5c4d3\
    ?allowWatchBookmarks=true&resourceVersion=48213&timeout=7m12s&timeoutSeconds=432&watch=true";

/// A `GET` with a client's usual headers. As in hyper, the URI and the values share one buffer.
pub fn request(uri: &str, token: &str) -> Parts {
    let authorization = format!("Bearer {token}");
    let headers = [
        (HOST, "kcp.example.com:6443"),
        (USER_AGENT, "kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1"),
        (ACCEPT, "application/json, */*"),
        (AUTHORIZATION, &authorization),
        (ACCEPT_ENCODING, "gzip"),
    ];
    let mut buffer =
        Bytes::from(headers.iter().fold(uri.to_owned(), |text, (_, value)| text + value));
    let (mut parts, ()) = Request::new(()).into_parts();
    parts.uri = Uri::from_maybe_shared(buffer.split_to(uri.len())).expect("a valid URI");
    for (name, value) in headers {
        parts.headers.insert(
            name,
            HeaderValue::from_maybe_shared(buffer.split_to(value.len())).expect("a valid header"),
        );
    }
    parts
}

/// A pod's bound token, with the usual claims and a signature of RS256's size.
pub fn service_account_token() -> String {
    let uid = "0b6f3c1e-52d4-4c8a-9a57-3e1f6d2b7c90";
    let claims = json!({
        "aud": ["https://kcp.default.svc"], "exp": 1_830_000_000, "iat": 1_798_000_000, "nbf": 1_798_000_000,
        "iss": "https://kcp.default.svc", "jti": uid, "sub": "system:serviceaccount:shop:default",
        "kubernetes.io": {
            "clusterName": "2x7k9q0m4hw1c8zt", "namespace": "shop",
            "pod": {"name": "web-5d4f8c7b9-x2k4q", "uid": uid},
            "serviceaccount": {"name": "default", "uid": uid},
        },
    });
    let header = json!({"alg": "RS256", "kid": "k".repeat(43)});
    [header.to_string(), claims.to_string(), "s".repeat(256)]
        .map(|piece| URL_SAFE_NO_PAD.encode(piece))
        .join(".")
}
