//! Changes an object as text. Kubernetes lets a tenant nest one deeper than a parser here goes.

use std::collections::BTreeMap;

use bytes::Bytes;
use kcp_core::json::{Json, JsonBuf, Reader};
use serde_json::value::{RawValue, to_raw_value};

/// `json` as `change` leaves it. That sees down to an annotation's value, and null below.
pub fn edit(json: &[u8], change: impl FnOnce(&mut JsonBuf)) -> serde_json::Result<Bytes> {
    let before = Reader::new().max_depth(3).parse(json)?;
    let mut after = before.clone();
    change(&mut after);
    let text = splice(serde_json::from_slice(json)?, &before, &after)?;
    // A copy, since a buffer that was shrunk in place leaves a gap beside each object that is kept.
    Ok(Bytes::copy_from_slice(text.get().as_bytes()))
}

/// Writes `after`, with `text` for each part that is as it was `before`.
fn splice(text: &RawValue, before: &Json, after: &Json) -> serde_json::Result<Box<RawValue>> {
    if before == after {
        return Ok(text.to_owned());
    }
    if !(before.is_object() && after.is_object()) {
        return to_raw_value(after);
    }
    let texts: BTreeMap<String, &RawValue> = serde_json::from_str(text.get())?;
    let mut fields = BTreeMap::new();
    for (key, before, after) in before.join(after) {
        match (texts.get(key).zip(before), after) {
            (Some((text, before)), Some(after)) => fields.insert(key, splice(text, before, after)?),
            (None, Some(after)) => fields.insert(key, to_raw_value(after)?),
            (_, None) => None,
        };
    }
    to_raw_value(&fields)
}
