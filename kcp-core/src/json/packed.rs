//! The layout of a value in its buffer: a tag, the length of its body, and the body.
//!
//! A list's body is its items. A map's is each key, as a string, and its value, sorted by key. A
//! number's is its text. The head is ASCII, so the buffer is a `str` and a string is a slice of it.
//! A value has only one layout, so two are equal if their bytes are.

use arrayvec::ArrayString;

pub(super) const NULL: u8 = b'n';
pub(super) const FALSE: u8 = b'f';
pub(super) const TRUE: u8 = b't';
pub(super) const NUMBER: u8 = b'#';
pub(super) const STRING: u8 = b'"';
pub(super) const LIST: u8 = b'[';
pub(super) const MAP: u8 = b'{';

/// A length is written six bits to a byte, the lowest first. This bit says that more follow.
const MORE: u8 = 0x40;

/// Appends a value.
#[inline]
pub(super) fn push(buffer: &mut String, tag: u8, body: &str) {
    buffer.push_str(&head(tag, body.len()));
    buffer.push_str(body);
}

/// Begins a list or a map, whose body is then appended. Gives what [`close`] needs.
#[inline]
pub(super) fn open(buffer: &mut String) -> usize {
    buffer.push_str("n\0");
    buffer.len()
}

/// Ends the value whose body began at `start`.
pub(super) fn close(buffer: &mut String, tag: u8, start: usize) {
    buffer.replace_range(start - 2..start, &head(tag, buffer.len() - start));
}

#[inline]
fn head(tag: u8, mut length: usize) -> ArrayString<12> {
    let mut head = ArrayString::new();
    head.push(char::from(tag & 0x7f));
    while length >= usize::from(MORE) {
        head.push(char::from(MORE | (length as u8 % MORE)));
        length /= usize::from(MORE);
    }
    head.push(char::from(length as u8 % MORE));
    head
}

/// The tag and the body of the first value in `packed`, and what follows it.
#[inline]
pub(super) fn split(packed: &str) -> Option<(u8, &str, &str)> {
    let (bytes, mut length, mut at) = (packed.as_bytes(), 0, 1);
    loop {
        let digit = *bytes.get(at)?;
        length |= usize::from(digit % MORE) << (6 * (at - 1));
        at += 1;
        if digit < MORE {
            let (body, rest) = packed.get(at..)?.split_at_checked(length)?;
            return Some((*bytes.first()?, body, rest));
        }
    }
}

/// Takes the first value off `packed`, whole.
#[inline]
pub(super) fn take<'a>(packed: &mut &'a str) -> Option<&'a str> {
    let (.., rest) = split(packed)?;
    let value = packed.get(..packed.len() - rest.len());
    *packed = rest;
    value
}

/// Takes the first key and its value off a map's body.
#[inline]
pub(super) fn take_field<'a>(body: &mut &'a str) -> Option<(&'a str, &'a str)> {
    let (_, key, rest) = split(body)?;
    *body = rest;
    Some((key, take(body)?))
}

/// Sorts the fields from `start` on. Of two with one key the last stays, and that key is given.
pub(super) fn sort(buffer: &mut String, start: usize) -> Option<String> {
    let fields = || {
        let mut body = buffer.get(start..).unwrap_or_default();
        std::iter::from_fn(move || take_field(&mut body))
    };
    if fields().is_sorted_by(|a, b| a.0 < b.0) {
        return None;
    }
    let (mut fields, mut repeated) = (Vec::from_iter(fields()), None);
    fields.sort_by_key(|(key, _)| *key);
    let mut sorted = String::with_capacity(buffer.len() - start);
    for same in fields.chunk_by(|a, b| a.0 == b.0) {
        let [earlier @ .., (key, value)] = same else { continue };
        repeated = repeated.or(earlier.first().map(|_| *key));
        push(&mut sorted, STRING, key);
        sorted.push_str(value);
    }
    let repeated = repeated.map(str::to_owned);
    buffer.truncate(start);
    buffer.push_str(&sorted);
    repeated
}
