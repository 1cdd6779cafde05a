//! Which headers cross the proxy.

use http::header::{
    AUTHORIZATION, CONNECTION, CONTENT_LENGTH, HOST, SEC_WEBSOCKET_PROTOCOL, TRANSFER_ENCODING,
    UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use smallvec::SmallVec;

use crate::credentials::{is_token_protocol as is_token, items, split};
use crate::identity_headers::{is_claim, is_named};
use crate::{Refusal, bearer_token};

/// The most times that one request is proxied, counted in `X-Kcp-Mount-Hops`.
pub(crate) const MAX_HOPS: usize = 3;

pub(super) static HOPS: HeaderName = HeaderName::from_static("x-kcp-mount-hops");

/// A framing header that is spelt with `_` did not frame this message, and must not frame the next.
const HOP_BY_HOP: &[&str] = &[
    "content_length",
    "http2-settings",
    "keep-alive",
    "proxy-",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// What is meant for this server, or what a backend might take for this server's word.
const PRIVATE: &[&str] = &[
    "cookie",
    "expect",
    "forwarded",
    // Only when it is spelt with `_`, since the true one is searched for a token first.
    "sec-websocket-protocol",
    "x-forwarded-",
    "x-kcp-mount-hops",
    "x-kubernetes-cluster",
    "x-real-ip",
];

/// What would let a backend speak for this server's whole origin, which tenants share.
const ORIGIN_WIDE: &[&str] = &[
    "access-control-",
    "alt-svc",
    "clear-site-data",
    "nel",
    "refresh",
    "report-to",
    "service-worker-allowed",
    "set-cookie",
    "set-cookie2",
    "strict-transport-security",
    "www-authenticate",
];

/// The count for the next hop to see, by the number made so far.
static NEXT_HOP: [HeaderValue; MAX_HOPS] =
    [HeaderValue::from_static("1"), HeaderValue::from_static("2"), HeaderValue::from_static("3")];

pub(crate) fn hops_made(headers: &HeaderMap) -> Result<usize, Refusal> {
    let mut made = 0;
    for count in items(headers, &HOPS) {
        if count.is_empty() || !count.iter().all(u8::is_ascii_digit) {
            return Err(Refusal::bad_request("the header X-Kcp-Mount-Hops is not a whole number"));
        }
        let count = str::from_utf8(count).ok().and_then(|count| count.parse().ok());
        made = made.max(count.unwrap_or(usize::MAX));
    }
    Ok(made)
}

fn next_hop(made: usize) -> Result<HeaderValue, Refusal> {
    NEXT_HOP.get(made).cloned().ok_or_else(|| {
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

/// What a request's headers said before they were cleaned.
pub(super) struct Cleaned {
    /// The value of [`HOPS`] for the backend.
    pub(super) next_hop: Result<HeaderValue, Refusal>,
    pub(super) upgrade: Option<Upgrade>,
    /// Whether a token of the caller's is left.
    pub(super) has_token: bool,
}

/// Drops the hop-by-hop and the private headers, and the caller's token unless `keep_token`.
pub(super) fn clean_request(headers: &mut HeaderMap, keep_token: bool) -> Cleaned {
    let mut has_protocols = false;
    let doomed = hop_by_hop_and(headers, |name| match *name {
        HOST => true,
        AUTHORIZATION => !keep_token,
        SEC_WEBSOCKET_PROTOCOL => {
            has_protocols = true;
            false
        }
        _ => is_claim(name) || is_among(name, PRIVATE),
    });
    let made = if doomed.contains(&HOPS) { hops_made(headers) } else { Ok(0) };
    let upgrade = doomed.contains(&UPGRADE).then(|| Upgrade::of(headers)).flatten();
    remove(headers, &doomed);

    // If this token was the one that authenticated, it is in `Authorization` too.
    if has_protocols && items(headers, &SEC_WEBSOCKET_PROTOCOL).any(is_token) {
        let others: Vec<_> =
            items(headers, &SEC_WEBSOCKET_PROTOCOL).filter(|item| !is_token(item)).collect();
        match HeaderValue::from_bytes(&others.join(&b", "[..])) {
            Ok(others) if !others.is_empty() => headers.insert(SEC_WEBSOCKET_PROTOCOL, others),
            _ => headers.remove(SEC_WEBSOCKET_PROTOCOL),
        };
    }
    let has_token = keep_token && bearer_token(headers).is_some();
    Cleaned { next_hop: made.and_then(next_hop), upgrade, has_token }
}

/// Drops the hop-by-hop headers, and those that act on the whole origin.
pub(super) fn clean_response(headers: &mut HeaderMap) {
    let doomed = hop_by_hop_and(headers, |name| is_among(name, ORIGIN_WIDE));
    remove(headers, &doomed);
}

/// One pass over the few names that are there costs less than a look-up of each that must go.
#[inline]
fn hop_by_hop_and(
    headers: &HeaderMap,
    mut unwanted: impl FnMut(&HeaderName) -> bool,
) -> SmallVec<[HeaderName; 4]> {
    let mut doomed = SmallVec::new();
    for (name, value) in headers {
        if name == CONNECTION {
            // The usual option names a header that goes anyway.
            if value != "keep-alive" {
                doomed.extend(split(value).flat_map(HeaderName::from_bytes));
            }
            doomed.push(CONNECTION);
        } else if name == TRANSFER_ENCODING {
            // A length beside it is not the body's, and would frame the next hop wrongly.
            doomed.extend([TRANSFER_ENCODING, CONTENT_LENGTH]);
        } else if unwanted(name) || is_among(name, HOP_BY_HOP) {
            doomed.push(name.clone());
        }
    }
    doomed
}

fn remove(headers: &mut HeaderMap, names: &[HeaderName]) {
    for name in names {
        headers.remove(name);
    }
}

#[inline]
fn is_among(name: &HeaderName, patterns: &[&str]) -> bool {
    let name = name.as_str();
    patterns.iter().any(|pattern| is_named(name, pattern))
}
