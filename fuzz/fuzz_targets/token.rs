//! The claims of a service account's token. The input is tried as a whole token, and as the JSON
//! payload of one.
#![no_main]

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::{Request, header::AUTHORIZATION};
use kcp_core::WorkspacePath;
use kcp_handlers::{Filter, FrontLayer, RequestContext, ServiceAccountLayer};
use serde_json::Value;

const URI: &str = "/api/v1/pods?watch=1";

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if route(data).is_some() {
        assert_eq!(data.iter().filter(|&&byte| byte == b'.').count(), 2);
    }
    let routed = route(&token(data));
    let Ok(claims) = serde_json::from_slice::<Value>(data) else { return };
    // A claim that is there twice may stop the rewrite, so only clean JSON must give the same.
    assert!(routed.is_none() || routed == claimed(&claims), "{routed:?}");
    let clean = token(claims.to_string().as_bytes());
    let is_read = clean.len() <= ServiceAccountLayer::MAX_TOKEN_LEN;
    assert_eq!(route(&clean), claimed(&claims).filter(|_| is_read));
});

fn token(payload: &[u8]) -> Vec<u8> {
    format!("e30.{}.c2ln", URL_SAFE_NO_PAD.encode(payload)).into()
}

/// The workspace that a token leads to. No token changes anything else, or gets a refusal.
fn route(token: &[u8]) -> Option<WorkspacePath> {
    let request = Request::get(URI).header(AUTHORIZATION, [b"Bearer ", token].concat());
    let mut request = request.body(()).ok()?.into_parts().0;
    FrontLayer::new().apply(&mut request).unwrap();
    let context = RequestContext::of(&request.extensions).unwrap();
    assert_eq!(request.uri, URI);
    assert_eq!(context.original_uri().unwrap(), URI);
    context.requested_cluster().map(|cluster| cluster.as_path().expect("the wildcard").clone())
}

/// A claim of the wrong type spoils the token.
fn claimed(claims: &Value) -> Option<WorkspacePath> {
    fn text<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
        object.as_object()?.get(key).map_or(Some(""), Value::as_str)
    }
    let legacy = text(claims, "kubernetes.io/serviceaccount/clusterName")?;
    let bound = match &claims["kubernetes.io"] {
        Value::Null => "",
        bound => text(bound, "clusterName")?,
    };
    if bound.is_empty() { legacy } else { bound }.parse().ok()
}
