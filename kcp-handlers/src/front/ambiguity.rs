//! Finds the paths that two parsers could read differently.
//!
//! kube-apiserver decodes `%2F` before it routes, and cleans nothing. Routers do not decode, and
//! proxies may clean. An authorizer and a handler could then disagree about one request.

use std::borrow::Cow;

use http::Method;
use kcp_core::{Quoted, RequestInfo};

use crate::{Refusal, uri};

/// Refuses an ambiguous path. Otherwise gives it with its needless escapes decoded (`%61pi` is
/// `api`, RFC 3986 section 6.2.2.2), so that a router matches the words that the authorizer sees.
pub(super) fn canonical(path: &str) -> Result<Cow<'_, str>, Refusal> {
    // Past client-go's wildcard nearly no path has these, and a fold with no early exit is vectorized.
    let rest = path.strip_prefix("/clusters/%2A").unwrap_or(path).as_bytes();
    let is_odd = |a, b| (a == b'/') & ((b == b'/') | (b == b'.')) | (b == b'%');
    if let [b'/', tail @ ..] = rest
        && !std::iter::zip(rest, tail).fold(false, |found, (&a, &b)| found | is_odd(a, b))
    {
        return Ok(path.into());
    }
    let refuse = |fault| {
        Refusal::bad_request(format_args!("ambiguous request path {}: {fault}", Quoted(path)))
    };
    let plain =
        decode_unreserved(path).ok_or_else(|| refuse("'%' must be followed by two hex digits"))?;
    let bytes = plain.as_bytes();
    let (mut has_dots, mut first) = (starts_with_dot_segment(bytes), None);
    for at in memchr::memchr2_iter(b'/', b'%', bytes) {
        let Some(after) = after_slash(&bytes[at..]) else { continue };
        has_dots |= starts_with_dot_segment(after);
        match bytes[at..] {
            [b'%', ..] => _ = first.get_or_insert((at, "it has an encoded slash")),
            [_, b'/', ..] => _ = first.get_or_insert((at, "it has an empty segment")),
            _ => {}
        }
    }
    match first {
        _ if has_dots => Err(refuse("it has a '.' or '..' segment")),
        Some((at, fault)) if !is_in_proxy_tail(&plain, at) => Err(refuse(fault)),
        _ => Ok(plain),
    }
}

/// What follows the slash, encoded or not, with which `text` starts.
fn after_slash(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b'/', after @ ..] | [b'%', b'2', b'F' | b'f', after @ ..] => Some(after),
        _ => None,
    }
}

fn starts_with_dot_segment(text: &[u8]) -> bool {
    match text {
        [b'.', b'.', after @ ..] | [b'.', after @ ..] => {
            after.is_empty() || after_slash(after).is_some()
        }
        _ => false,
    }
}

/// What follows a `proxy` subresource belongs to the proxied server, and no API parser reads it.
fn is_in_proxy_tail(path: &str, at: usize) -> bool {
    let head =
        path.as_bytes().get(..=at).and_then(|head| head.iter().rposition(|&byte| byte == b'/'));
    let head = head.and_then(|end| path.get(..end)).unwrap_or_default();
    let head = uri::split_cluster(head).map_or(head, |(_, rest)| rest);
    RequestInfo::parse(&Method::GET, head).is_ok_and(|info| info.subresource() == Some("proxy"))
}

/// `None` if an escape is malformed: decoding around one could assemble a new escape.
fn decode_unreserved(path: &str) -> Option<Cow<'_, str>> {
    let (mut plain, mut copied) = (String::new(), 0);
    for at in memchr::memchr_iter(b'%', path.as_bytes()) {
        let hex = path.get(at + 1..at + 3).filter(|hex| !hex.starts_with('+'))?;
        let byte = u8::from_str_radix(hex, 16).ok()?;
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            plain.push_str(path.get(copied..at)?);
            plain.push(byte.into());
            copied = at + 3;
        }
    }
    Some(if copied == 0 { path.into() } else { (plain + path.get(copied..)?).into() })
}
