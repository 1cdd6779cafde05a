//! Finds the paths that two parsers could read differently.
//!
//! kube-apiserver decodes `%2F` before it routes, and cleans nothing. Routers do not decode, and
//! proxies may clean. An authorizer and a handler could then disagree about one request.

use http::Method;
use kcp_core::{Quoted, RequestInfo};
use percent_encoding::percent_decode_str;

use crate::{Refusal, uri};

/// Whether `path` has a `%`, a `//` or a `/.`, and so needs a closer look.
#[inline]
pub(super) fn is_unusual(path: &str) -> bool {
    /// With no early exit, so that the compiler can vectorise it.
    #[inline]
    fn any_pair(bytes: &[u8]) -> bool {
        let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
        pairs.fold(false, |found, (&a, &b)| {
            found | (b == b'%') | ((a == b'/') & matches!(b, b'/' | b'.'))
        })
    }

    // Windows of one fixed size, the last overlapping the others, leave no slow tail.
    let bytes = path.as_bytes();
    let Some(last) = bytes.last_chunk::<17>() else {
        return bytes.starts_with(b"%") || any_pair(bytes);
    };
    bytes.starts_with(b"%")
        || any_pair(last)
        || bytes.array_windows::<17>().step_by(16).any(|window| any_pair(window))
}

/// Refuses an ambiguous path. Otherwise gives it with its needless escapes decoded (`%61pi` is
/// `api`, RFC 3986 section 6.2.2.2), so that a router matches the words that the authorizer sees.
pub(super) fn canonical(path: &str) -> Result<String, Refusal> {
    let refuse = |fault| {
        Refusal::bad_request(format_args!("ambiguous request path {}: {fault}", Quoted(path)))
    };
    let plain =
        decode_unreserved(path).ok_or_else(|| refuse("'%' must be followed by two hex digits"))?;
    if percent_decode_str(&plain)
        .decode_utf8_lossy()
        .split('/')
        .any(|segment| matches!(segment, "." | ".."))
    {
        return Err(refuse("it has a '.' or '..' segment"));
    }
    let first = [("//", "it has an empty segment"), ("%2F", ENCODED_SLASH), ("%2f", ENCODED_SLASH)]
        .into_iter()
        .filter_map(|(pattern, fault)| Some((plain.find(pattern)?, fault)))
        .min();
    match first {
        Some((at, fault)) if !is_in_proxy_tail(&plain, at) => Err(refuse(fault)),
        _ => Ok(plain),
    }
}

const ENCODED_SLASH: &str = "it has an encoded slash";

/// What follows a `proxy` subresource belongs to the proxied server, and no API parser reads it.
fn is_in_proxy_tail(path: &str, at: usize) -> bool {
    let head =
        path.as_bytes().get(..=at).and_then(|head| head.iter().rposition(|&byte| byte == b'/'));
    let head = head.and_then(|end| path.get(..end)).unwrap_or_default();
    let head = uri::split_cluster(head).map_or(head, |(_, rest)| rest);
    RequestInfo::parse(&Method::GET, head).is_ok_and(|info| info.subresource() == Some("proxy"))
}

/// `None` if an escape is malformed: decoding around one could assemble a new escape.
fn decode_unreserved(path: &str) -> Option<String> {
    let mut pieces = path.split('%');
    let mut plain = String::with_capacity(path.len());
    plain.push_str(pieces.next()?);
    for piece in pieces {
        let (hex, after) = piece.split_at_checked(2).filter(|(hex, _)| !hex.starts_with('+'))?;
        match u8::from_str_radix(hex, 16).ok()? {
            byte if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                plain.push(byte.into())
            }
            _ => plain.extend(["%", hex]),
        }
        plain.push_str(after);
    }
    Some(plain)
}
