//! The layout of a value in its buffer: a tag, the length of its body, and the body.
//!
//! A list's body is its items. A map's is each key, as a string, and its value, sorted by key. A
//! number's is its text. The head is ASCII, so the buffer is a `str` and a string is a slice of it.
//! A value has only one layout, so two are equal if their bytes are.

use std::ops::Range;

use smallvec::SmallVec;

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
pub(super) fn push(buffer: &mut Vec<u8>, tag: u8, body: &str) {
    match u8::try_from(body.len()) {
        Ok(length @ ..MORE) => buffer.extend_from_slice(&[tag, length]),
        _ => buffer.extend(std::iter::once(tag).chain(digits(body.len()))),
    }
    buffer.extend_from_slice(body.as_bytes());
}

/// Begins a list or a map, whose body is then appended. Gives what [`close`] needs.
#[inline]
pub(super) fn open(buffer: &mut Vec<u8>, tag: u8) -> usize {
    push(buffer, tag, "");
    buffer.len()
}

/// Ends the value whose body began at `start`.
#[inline]
pub(super) fn close(buffer: &mut Vec<u8>, start: usize) {
    let (end, digits) = (buffer.len(), digits(buffer.len() - start));
    let more = digits.clone().count() - 1;
    if more > 0 {
        buffer.resize(end + more, 0);
        buffer.copy_within(start..end, start + more);
    }
    buffer.iter_mut().skip(start - 1).zip(digits).for_each(|(byte, digit)| *byte = digit);
}

#[inline]
fn digits(length: usize) -> impl Iterator<Item = u8> + Clone {
    let base = usize::from(MORE);
    let rests =
        std::iter::successors(Some(length), move |rest| (*rest >= base).then(|| rest / base));
    rests.map(move |rest| (rest % base) as u8 | if rest >= base { MORE } else { 0 })
}

/// Where the body of the value at `at` is. The next value begins at its end.
#[inline]
pub(super) fn body(packed: &[u8], mut at: usize) -> Option<Range<usize>> {
    let mut digit = *packed.get(at + 1)?;
    let (mut length, mut shift) = (usize::from(digit % MORE), 0);
    while digit >= MORE {
        (at, shift) = (at + 1, shift + 6);
        digit = *packed.get(at + 1)?;
        length |= usize::from(digit % MORE) << shift;
    }
    Some(at + 2..at + 2 + length)
}

/// Where each key's text and each whole value is, in the fields from `at` on.
#[inline]
pub(super) fn fields(
    packed: &[u8],
    mut at: usize,
) -> impl Iterator<Item = [Range<usize>; 2]> + Clone {
    std::iter::from_fn(move || {
        let key = body(packed, at)?;
        at = body(packed, key.end)?.end;
        Some([key.clone(), key.end..at])
    })
}

/// Sorts the fields from `start` on. Of two with one key the last stays, and that key is given.
#[inline]
pub(super) fn sort(buffer: &mut Vec<u8>, start: usize) -> Option<String> {
    // Byte by byte, since keys soon differ.
    let keys = fields(buffer, start).map(|[key, _]| buffer[key].iter());
    if keys.is_sorted_by(|a, b| a.clone().lt(b.clone())) { None } else { reorder(buffer, start) }
}

fn reorder(buffer: &mut Vec<u8>, start: usize) -> Option<String> {
    let (end, mut at, mut repeated) = (buffer.len(), start, None);
    let places = fields(buffer, start)
        .map(|[key, value]| (key, std::mem::replace(&mut at, value.end)..value.end));
    let mut places = SmallVec::<[_; 16]>::from_iter(places);
    places.sort_by(|(a, _), (b, _)| buffer[a.clone()].cmp(&buffer[b.clone()]));
    let mut places = places.into_iter().peekable();
    while let Some((key, field)) = places.next() {
        match places.peek().is_some_and(|(next, _)| buffer[next.clone()] == buffer[key.clone()]) {
            true => {
                _ = repeated
                    .get_or_insert_with(|| String::from_utf8_lossy(&buffer[key]).into_owned())
            }
            false => buffer.extend_from_within(field),
        }
    }
    buffer.drain(start..end);
    repeated
}
