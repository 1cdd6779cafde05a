//! A request's way through the front and guard stages. The input is `METHOD URI`, and then one
//! `X-Kubernetes-Cluster` header a line.
#![no_main]

use http::{Method, Request, request::Parts};
use kcp_core::{RequestInfo, Verb};
use kcp_fuzz::check_refusal;
use kcp_handlers::{Filter, FrontLayer, GuardLayer, IdentityLayer, RequestContext};
use percent_encoding::percent_decode_str;

const HEADER: &str = "x-kubernetes-cluster";

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some(sent) = read(data) {
        check(&sent, IdentityLayer::new());
        check(&sent, IdentityLayer::new().allow_any_cluster());
    }
});

fn read(data: &[u8]) -> Option<Parts> {
    let mut lines = data.split(|&byte| byte == b'\n');
    let mut words = lines.next()?.splitn(2, |&byte| byte == b' ');
    let request = Request::builder().method(words.next()?).uri(words.next()?);
    let request = lines.fold(request, |request, line| request.header(HEADER, line));
    Some(request.body(()).ok()?.into_parts().0)
}

fn check(sent: &Parts, identity: IdentityLayer) {
    let front = FrontLayer::new().identity(identity);
    let mut seen = sent.clone();
    if let Err(refusal) = front.apply(&mut seen).and_then(|()| GuardLayer::new().apply(&mut seen)) {
        return check_refusal(refusal);
    }
    let context = RequestContext::of(&seen.extensions).unwrap();
    let info = context.request_info().unwrap();

    assert_eq!(info, &RequestInfo::new(&seen.method, &seen.uri).unwrap());
    assert_eq!(context.original_uri(), Some(&sent.uri));
    assert_eq!(seen.uri.query(), sent.uri.query());
    assert_eq!(seen.uri.scheme(), sent.uri.scheme());
    assert_eq!(seen.uri.authority(), sent.uri.authority());
    check_nothing_is_lost(sent, &seen, context);
    check_routers_agree(&seen, info);
    check_guards(&seen.method, context);

    // A second hop that is given the same workspace reads the same request.
    if let Some(cluster) = context.requested_cluster().filter(|_| seen.uri.path().starts_with('/'))
    {
        let uri = format!("/clusters/{cluster}{}", seen.uri.path_and_query().unwrap());
        let request = Request::builder().method(&seen.method).uri(uri).body(()).unwrap();
        let mut again = request.into_parts().0;
        front.apply(&mut again).unwrap();
        assert_eq!(RequestContext::of(&again.extensions).unwrap().request_info(), Some(info));
    }
}

/// As a router reads a path: split first, and then decoded.
fn segments(path: &str) -> Vec<String> {
    path.split('/').map(|raw| percent_decode_str(raw).decode_utf8().unwrap().into()).collect()
}

/// The workspace, the identity and the new path together are the path that was sent.
fn check_nothing_is_lost(sent: &Parts, seen: &Parts, context: &RequestContext) {
    let mut expected = segments(sent.uri.path());
    let named = if expected.len() > 2 && expected[..2] == ["", "clusters"] {
        let cluster = expected.drain(1..3).next_back();
        expected.resize(expected.len().max(2), String::new());
        cluster
    } else {
        let mut values = sent.headers.get_all(HEADER).iter().filter(|value| !value.is_empty());
        let first = values.next();
        assert!(values.all(|other| Some(other) == first));
        first.map(|value| value.to_str().unwrap().to_owned())
    };
    assert_eq!(context.requested_cluster().map(ToString::to_string), named);

    let mut found = segments(seen.uri.path());
    if let Some(identity) = context.identity() {
        let position = context.request_info().unwrap().resource_position().unwrap();
        found[position] += &format!(":{identity}");
    }
    assert_eq!(found, expected);
}

/// Neither a router that does not decode nor a proxy that cleans paths finds another object.
fn check_routers_agree(seen: &Parts, info: &RequestInfo) {
    assert!(!info.path().split('/').any(|segment| matches!(segment, "." | "..")), "{info:?}");
    let routed = segments(seen.uri.path());
    let read = match (info.subresource(), info.resource_position()) {
        (Some("proxy"), Some(resource)) => resource + 3,
        _ => usize::MAX,
    };
    assert!(routed.iter().take(read).eq(info.path().split('/').take(read)), "{info:?}");
    assert!(!routed[..routed.len() - 1].iter().take(read).skip(1).any(String::is_empty));
    for (raw, word) in seen.uri.path().split('/').zip(&routed) {
        assert!(raw == word || !word.chars().all(|c| c.is_ascii_alphanumeric()), "{raw}");
    }
}

fn check_guards(method: &Method, context: &RequestContext) {
    let info = context.request_info().unwrap();
    if context.is_wildcard() || info.verb() == &Verb::Watch {
        assert!(matches!(*method, Method::GET | Method::HEAD));
        assert!(!info.is_resource_request() || matches!(info.verb(), Verb::List | Verb::Watch));
    }
    if context.requested_cluster().is_some() {
        let first = info.path().split('/').find(|segment| !segment.is_empty());
        let is_the_servers = ["metrics", "debug", "logs", "flagz", "statusz", "services"]
            .contains(&first.unwrap_or_default());
        assert!(!is_the_servers, "{info:?}");
    }
}
