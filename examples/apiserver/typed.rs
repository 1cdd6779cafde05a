//! Reads an object as its type and writes it again, so that no client's list can be spoilt by
//! another's mistake.
//!
//! A struct can take a thousand times the room of its `{}`. So a large object goes through in pieces,
//! each alone at its place in an object that has nothing else. k8s-openapi requires no field.

use std::fmt::Write;

use kcp_core::json::{Json, JsonBuf, List, Map};
use serde::{Serialize, de::DeserializeOwned};
use serde_path_to_error::Segment;

use crate::schema::Faults;

/// About the most that is read at once.
const PIECE: usize = 8 << 10;

/// `object` with the fields that a `T` has, and its defaults.
pub fn typed<T: DeserializeOwned + Serialize>(
    object: &Json,
    faults: &mut Faults,
) -> Option<JsonBuf> {
    Pieces { round_trip: round_trip::<T>, path: Vec::new(), faults }.conform(object)
}

/// Where an object is wrong, and how.
type Fault = (Vec<Segment>, String);

fn round_trip<T: DeserializeOwned + Serialize>(object: &Json) -> Result<JsonBuf, Fault> {
    let typed: T = serde_path_to_error::deserialize(object)
        .map_err(|error| (error.path().iter().cloned().collect(), error.inner().to_string()))?;
    JsonBuf::of(&typed).map_err(|error| (Vec::new(), error.to_string()))
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

struct Pieces<'a> {
    round_trip: fn(&Json) -> Result<JsonBuf, Fault>,
    /// To the value at hand.
    path: Vec<Step<'a>>,
    faults: &'a mut Faults,
}

impl<'a> Pieces<'a> {
    /// What the type makes of `value` at this place: null, if it has no such field.
    fn conform(&mut self, value: &'a Json) -> Option<JsonBuf> {
        // The one place in these kinds that takes any JSON.
        if matches!(
            self.path[..],
            [.., Step::Key("managedFields"), Step::Index(_), Step::Key("fieldsV1")]
        ) {
            return Some(value.to_owned());
        }
        if value.size() <= PIECE || value.is_string() {
            return self.piece(value, 0);
        }
        let empty =
            self.piece(if value.is_array() { Json::EMPTY_LIST } else { Json::EMPTY_MAP }, 0)?;
        if empty.is_null() {
            return Some(empty);
        }
        let (mut items, mut fields) = (List::new(), Map::new());
        empty.fields().for_each(|(key, default)| fields.push(key, default));
        let mut parts =
            value.items().map(|it| ("", it)).chain(value.fields()).enumerate().peekable();
        while let Some((index, (key, part))) = parts.next() {
            if part.size() > PIECE {
                self.path.push(if value.is_array() { Step::Index(index) } else { Step::Key(key) });
                match self.conform(part)? {
                    part if value.is_array() => items.push(&part),
                    part if part.is_null() => {}
                    part => fields.push(key, &part),
                }
                self.path.pop();
                continue;
            }
            let mut room = PIECE;
            let mut fits = |(_, (key, part)): &(_, (&str, &Json))| {
                room.checked_sub(key.len() + part.size()).map(|left| room = left).is_some()
            };
            let more = std::iter::from_fn(|| parts.next_if(&mut fits).map(|(_, part)| part));
            let run = std::iter::once((key, part)).chain(more);
            if value.is_array() {
                let run = JsonBuf::from_iter(run.map(|(_, item)| item));
                self.piece(&run, index)?.items().for_each(|item| items.push(item));
            } else {
                let run = JsonBuf::from_iter(run);
                // Less the defaults of the fields that other pieces have.
                for (key, sent, kept) in run.join(&self.piece(&run, 0)?) {
                    sent.and(kept).inspect(|kept| fields.push(key, kept));
                }
            }
        }
        Some(if value.is_array() { items.into() } else { fields.into() })
    }

    /// A piece of a list begins at the index `first`.
    fn piece(&mut self, value: &Json, first: usize) -> Option<JsonBuf> {
        let alone = self.path.iter().rfold(value.to_owned(), |inner, step| match step {
            Step::Key(key) => JsonBuf::from_iter([(key, inner)]),
            Step::Index(_) => JsonBuf::from_iter([inner]),
        });
        let (segments, fault) = match (self.round_trip)(&alone) {
            Ok(typed) => {
                let part = self.path.iter().fold(&*typed, |outer, step| match step {
                    Step::Key(key) => &outer[*key],
                    Step::Index(_) => &outer[0],
                });
                return Some(part.to_owned());
            }
            Err(fault) => fault,
        };
        let mut field = String::new();
        for (depth, segment) in segments.iter().enumerate() {
            let _ = match (segment, self.path.get(depth)) {
                (Segment::Seq { .. }, Some(Step::Index(index))) => write!(field, "[{index}]"),
                (Segment::Seq { index }, _) if depth == self.path.len() => {
                    write!(field, "[{}]", first + index)
                }
                (Segment::Seq { index }, _) => write!(field, "[{index}]"),
                (key, _) => write!(field, "{}{key}", if depth == 0 { "" } else { "." }),
            };
        }
        self.faults.add(if field.is_empty() { "." } else { &field }, fault);
        None
    }
}
