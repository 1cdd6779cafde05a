//! From bytes to text.

use std::borrow::Cow;

const BOM: char = '\u{feff}';

/// Reads UTF-8, or UTF-16 in either byte order, and drops byte-order marks.
pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let text = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            return Err("UTF-32 is not read; save the file as UTF-8".to_owned());
        }
        // Without a mark, a manifest's first character is ASCII, so a zero byte tells the order.
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes)?.into(),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes)?.into(),
        _ => Cow::from(utf8(bytes)?),
    };
    // A YAML parser would take this for the end of the file, and lose the rest.
    if let Some((before, _)) = text.split_once('\0') {
        let line = last_line(before.as_bytes());
        return Err(format!("line {line} holds a zero byte; save the file as UTF-8 text"));
    }
    if !text.contains(BOM) {
        return Ok(text);
    }
    // Files joined with `cat` have a mark at the start of later lines too.
    Ok(text.split_inclusive('\n').map(|line| line.trim_start_matches(BOM)).collect())
}

fn utf8(bytes: &[u8]) -> Result<&str, String> {
    str::from_utf8(bytes).map_err(|error| {
        let line = last_line(bytes.get(..error.valid_up_to()).unwrap_or_default());
        format!("line {line} is not UTF-8; save the file as UTF-8")
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, []) = bytes.as_chunks() else {
        return Err("the UTF-16 text ends in the middle of a character".to_owned());
    };
    let mut text = String::with_capacity(pairs.len());
    for c in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(c.map_err(|_| format!("line {} is not UTF-16", last_line(text.as_bytes())))?);
    }
    Ok(text)
}

fn last_line(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count() + 1
}
