//! Percent-decoding that refuses a malformed escape, as Go does, where the URL standard lets it pass.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

fn escapes_are_whole(text: &str) -> bool {
    text.split('%').skip(1).all(|after| matches!(after.as_bytes(), [a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit()))
}

#[inline]
pub(super) fn decode_path(path: &str) -> Result<Cow<'_, str>, &'static str> {
    if memchr::memchr(b'%', path.as_bytes()).is_none() {
        return Ok(path.into());
    }
    if !escapes_are_whole(path) {
        return Err("'%' must be followed by two hex digits");
    }
    percent_decode_str(path).decode_utf8().map_err(|_| "it is not UTF-8")
}

/// Whether a piece of a query means just what it says.
#[inline]
pub(super) fn is_plain(text: &str) -> bool {
    memchr::memchr3(b'%', b'+', b';', text.as_bytes()).is_none()
}

/// A key or value of a query; `None` if Go would drop its pair.
#[inline]
pub(crate) fn decode_query(text: &str) -> Option<Cow<'_, str>> {
    if is_plain(text) {
        return Some(Cow::Borrowed(text));
    }
    (!text.contains(';') && escapes_are_whole(text)).then(|| {
        percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned().into()
    })
}
