//! Where a caller's token is.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue};

/// Browsers cannot set `Authorization` on a WebSocket, so Kubernetes takes a token in this form too.
const TOKEN_PROTOCOL: &[u8] = b"base64url.bearer.authorization.k8s.io.";

/// The token of an `Authorization: Bearer` header.
///
/// The layers copy a token that came as a WebSocket subprotocol to that header, before an
/// [`Authenticator`](crate::Authenticator) is asked.
pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) =
        headers.get(AUTHORIZATION)?.as_bytes().split_at_checked("Bearer ".len())?;
    let token = str::from_utf8(token.trim_ascii()).ok()?;
    (scheme.eq_ignore_ascii_case(b"Bearer ") && !token.is_empty()).then_some(token)
}

pub(crate) fn is_token_protocol(protocol: &[u8]) -> bool {
    protocol.starts_with(TOKEN_PROTOCOL)
}

/// Gives a WebSocket request with no `Authorization` the one token among its subprotocols.
#[inline]
pub(crate) fn adopt_protocol_token(headers: &mut HeaderMap) {
    if !headers.contains_key(AUTHORIZATION)
        && let Some(mut value) = protocol_token(headers)
    {
        value.set_sensitive(true);
        // With no room for it the request has no token, and gets 401.
        let _ = headers.try_insert(AUTHORIZATION, value);
    }
}

fn protocol_token(headers: &HeaderMap) -> Option<HeaderValue> {
    items(headers, &UPGRADE).find(|offer| offer.eq_ignore_ascii_case(b"websocket"))?;
    let mut tokens = items(headers, &SEC_WEBSOCKET_PROTOCOL)
        .filter_map(|protocol| protocol.strip_prefix(TOKEN_PROTOCOL));
    let (Some(token), None) = (tokens.next(), tokens.next()) else { return None };
    HeaderValue::from_bytes(&[&b"Bearer "[..], &URL_SAFE_NO_PAD.decode(token).ok()?].concat()).ok()
}

/// The items of a comma-separated header, over all of its lines.
pub(crate) fn items<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    headers.get_all(name).into_iter().flat_map(split)
}

pub(crate) fn split(line: &HeaderValue) -> impl Iterator<Item = &[u8]> {
    line.as_bytes().split(|&byte| byte == b',').map(<[u8]>::trim_ascii)
}
