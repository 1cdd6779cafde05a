//! Percent-decoding that refuses a malformed escape, as Go does, where the URL standard lets it pass.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

fn escapes_are_whole(text: &str) -> bool {
    text.split('%').skip(1).all(|after| matches!(after.as_bytes(), [a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit()))
}

#[inline]
pub(super) fn decode_path(path: &str) -> Result<Cow<'_, str>, &'static str> {
    if !path.as_bytes().contains(&b'%') {
        return Ok(path.into());
    }
    if !escapes_are_whole(path) {
        return Err("'%' must be followed by two hex digits");
    }
    percent_decode_str(path).decode_utf8().map_err(|_| "it is not UTF-8")
}

/// A key or value of a query; `None` if Go would drop its pair.
#[inline]
pub(super) fn decode_query(text: &str) -> Option<Cow<'_, str>> {
    // No early exit, so that the compiler can vectorise the usual case.
    if !text.bytes().fold(false, |found, byte| found | matches!(byte, b'%' | b'+' | b';')) {
        return Some(Cow::Borrowed(text));
    }
    (!text.contains(';') && escapes_are_whole(text)).then(|| {
        percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned().into()
    })
}
