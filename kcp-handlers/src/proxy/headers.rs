//! Which headers cross the proxy.

use http::header::{
    CONNECTION, CONTENT_LENGTH, SEC_WEBSOCKET_PROTOCOL, TRANSFER_ENCODING, UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use smallvec::SmallVec;

use crate::{Refusal, bearer_token};

/// The most times that one request is proxied, counted in `X-Kcp-Mount-Hops`.
const MAX_HOPS: usize = 3;

pub(super) static HOPS: HeaderName = HeaderName::from_static("x-kcp-mount-hops");

/// Browsers cannot set `Authorization` on a WebSocket, so Kubernetes takes a token in this form too.
const TOKEN_PROTOCOL: &[u8] = b"base64url.bearer.authorization.k8s.io.";

/// The count for the next hop to see.
pub(super) fn next_hop(headers: &HeaderMap) -> Result<HeaderValue, Refusal> {
    static NEXT: [HeaderValue; MAX_HOPS] = [
        HeaderValue::from_static("1"),
        HeaderValue::from_static("2"),
        HeaderValue::from_static("3"),
    ];
    let mut made = 0;
    for count in items(headers, &HOPS) {
        if count.is_empty() || !count.iter().all(u8::is_ascii_digit) {
            return Err(Refusal::bad_request("the header X-Kcp-Mount-Hops is not a whole number"));
        }
        let count = str::from_utf8(count).ok().and_then(|count| count.parse().ok());
        made = made.max(count.unwrap_or(usize::MAX));
    }
    NEXT.get(made).cloned().ok_or_else(|| {
        let message = format!(
            "the request has been proxied {MAX_HOPS} times, which is the limit: the mounts may form a loop"
        );
        Refusal::new(StatusCode::LOOP_DETECTED, message)
    })
}

/// A protocol that a connection may switch to.
///
/// There are no others, because one that carries HTTP, as `h2c` does, would let the caller write
/// its own identity headers on a connection that bears the host's certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Upgrade {
    WebSocket,
    Spdy,
}

impl Upgrade {
    /// What a request asks for, or a response agrees to.
    pub(super) fn of(headers: &HeaderMap) -> Option<Self> {
        let upgrade = items(headers, &UPGRADE).find_map(|offer| {
            let is = |known: &Self| offer.eq_ignore_ascii_case(known.as_str().as_bytes());
            [Self::WebSocket, Self::Spdy].into_iter().find(is)
        })?;
        items(headers, &CONNECTION)
            .any(|option| option.eq_ignore_ascii_case(b"upgrade"))
            .then_some(upgrade)
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::WebSocket => "websocket",
            Self::Spdy => "SPDY/3.1",
        }
    }

    pub(super) fn write(self, headers: &mut HeaderMap) {
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, HeaderValue::from_static(self.as_str()));
    }
}

/// Drops all that is meant for this server, or that a backend might take for this server's word.
/// Says whether a token of the caller's is left, which it is only if `keep_token`.
pub(super) fn clean_request(headers: &mut HeaderMap, keep_token: bool) -> bool {
    let mut has_protocols = false;
    remove_hop_by_hop_and(headers, |name| match name {
        "authorization" => !keep_token,
        "sec-websocket-protocol" => {
            has_protocols = true;
            false
        }
        // Some servers read `_` as `-`.
        _ if has_underscore(name) => is_private(&name.replace('_', "-")),
        _ => is_private(name),
    });
    let is_token = |protocol: &[u8]| protocol.starts_with(TOKEN_PROTOCOL);
    if has_protocols && items(headers, &SEC_WEBSOCKET_PROTOCOL).any(is_token) {
        if keep_token {
            return true;
        }
        let others: Vec<_> =
            items(headers, &SEC_WEBSOCKET_PROTOCOL).filter(|item| !is_token(item)).collect();
        match HeaderValue::from_bytes(&others.join(&b", "[..])) {
            Ok(others) if !others.is_empty() => headers.insert(SEC_WEBSOCKET_PROTOCOL, others),
            _ => headers.remove(SEC_WEBSOCKET_PROTOCOL),
        };
    }
    keep_token && bearer_token(headers).is_some()
}

/// Names are short, so a loop with no branch beats `contains`.
fn has_underscore(name: &str) -> bool {
    name.bytes().fold(false, |found, byte| found | (byte == b'_'))
}

#[inline]
fn is_private(name: &str) -> bool {
    matches!(
        name,
        "cookie"
            | "expect"
            | "forwarded"
            | "host"
            | "x-kcp-mount-hops"
            | "x-kubernetes-cluster"
            | "x-real-ip"
    ) || ["impersonate-", "x-forwarded-", "x-remote-"].iter().any(|start| name.starts_with(start))
}

/// Drops all that would let a backend speak for this server's whole origin, which tenants share.
pub(super) fn clean_response(headers: &mut HeaderMap) {
    remove_hop_by_hop_and(headers, |name| {
        matches!(
            name,
            "alt-svc"
                | "clear-site-data"
                | "nel"
                | "refresh"
                | "report-to"
                | "service-worker-allowed"
                | "set-cookie"
                | "set-cookie2"
                | "strict-transport-security"
                | "www-authenticate"
        ) || name.starts_with("access-control-")
    });
}

#[inline]
fn is_hop_by_hop(name: &str) -> bool {
    matches!(name, "connection" | "keep-alive" | "http2-settings" | "te" | "trailer" | "upgrade")
        || name.starts_with("proxy-")
}

/// One pass over the few names that are there costs less than a look-up of each that must go.
fn remove_hop_by_hop_and(headers: &mut HeaderMap, mut unwanted: impl FnMut(&str) -> bool) {
    let mut doomed = SmallVec::<[HeaderName; 4]>::new();
    for (name, value) in &*headers {
        if name == CONNECTION {
            // The usual option names a header that goes anyway.
            let named = split(value).filter(|option| !option.eq_ignore_ascii_case(b"keep-alive"));
            for name in named.flat_map(HeaderName::from_bytes) {
                doomed.push(name);
            }
            doomed.push(CONNECTION);
        } else if name == TRANSFER_ENCODING {
            // A length beside it is not the body's, and would frame the next hop wrongly.
            doomed.extend([TRANSFER_ENCODING, CONTENT_LENGTH]);
        } else if is_hop_by_hop(name.as_str()) || unwanted(name.as_str()) {
            doomed.push(name.clone());
        }
    }
    for name in &doomed {
        headers.remove(name);
    }
}

/// The items of a comma-separated header, over all of its lines.
fn items<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    headers.get_all(name).into_iter().flat_map(split)
}

fn split(line: &HeaderValue) -> impl Iterator<Item = &[u8]> {
    line.as_bytes().split(|&byte| byte == b',').map(<[u8]>::trim_ascii)
}
