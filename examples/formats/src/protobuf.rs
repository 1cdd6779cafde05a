//! Reads Kubernetes' protobuf. kubectl's typed commands and helm send it, and do not fall back to
//! JSON.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use http::StatusCode;
use jiff::Timestamp;
use kcp_core::Quoted;
use kcp_core::api::Extent;
use kcp_core::json::{Json, JsonBuf, List, Map};

use super::schema::{Count, Field, Message, Type};
use super::{Result, bad_request, failure};

/// The `Content-Type` of such a body.
pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";

/// The object in `body`, as JSON with its `apiVersion` and `kind`.
///
/// A kind that is not built in gives 415. A field that the table lacks gives 400 unless it is
/// zero, which is how the clients of other versions send a field that is not set.
pub fn decode(body: &[u8]) -> Result<JsonBuf> {
    let envelope = body.strip_prefix(b"k8s\0").ok_or_else(|| damaged("it lacks the k8s prefix"))?;
    let [type_, object, encoding] = first_fields(envelope)?;
    let [api_version, kind] = first_fields(type_.bytes()?)?;
    let (api_version, kind) = (api_version.text()?, kind.text()?);
    let unsupported = |what: String| {
        let message = format_args!("this server does not read protobuf {what}: send JSON");
        failure(StatusCode::UNSUPPORTED_MEDIA_TYPE, message)
    };
    if !encoding.is_zero() {
        return Err(unsupported(format!("in the encoding {}", Quoted(encoding.text()?))));
    }
    let message = Message::of_kind(api_version, kind)
        .ok_or_else(|| unsupported(format!("for {}", Quoted(&format!("{api_version} {kind}")))))?;
    let mut fields = Map::new();
    Decoder { size: 0 }.message(message, &[object.bytes()?], &mut fields)?;
    fields.push("apiVersion", &JsonBuf::from(api_version));
    fields.push("kind", &JsonBuf::from(kind));
    Ok(fields.into())
}

struct Decoder {
    /// Of the JSON so far. Two bytes of protobuf can stand for a name of fifty.
    size: usize,
}

/// A field so far. It may come again: a list or a map then grows, and a message is merged.
enum Slot<'a> {
    List(List),
    Map(Map),
    Message(&'static Message, Vec<&'a [u8]>),
    Scalar(JsonBuf),
}

impl Decoder {
    /// Adds to `object` the fields of a message that came in `parts`.
    fn message(&mut self, message: &Message, parts: &[&[u8]], object: &mut Map) -> Result<()> {
        let mut slots = BTreeMap::new();
        for mut bytes in parts.iter().copied() {
            while let Some((number, wire)) = next_field(&mut bytes)? {
                let Some(field) = message.fields.iter().find(|field| field.number == number) else {
                    if wire.is_zero() {
                        continue;
                    }
                    return Err(bad_request(format_args!(
                        "the protobuf sets field {number} of {}, which this server does not know: send JSON",
                        message.name
                    )));
                };
                let empty = || match (field.count, field.message()) {
                    (Count::List, _) => Slot::List(List::new()),
                    (Count::Map, _) => Slot::Map(Map::new()),
                    (_, Some(message)) => Slot::Message(message, Vec::new()),
                    (_, None) => Slot::Scalar(JsonBuf::default()),
                };
                self.field(
                    field,
                    wire,
                    &mut slots.entry(number).or_insert_with(|| (field, empty())).1,
                )?;
            }
        }
        for (field, slot) in slots.into_values() {
            let value = match slot {
                Slot::Message(message, parts) if field.count == Count::Inline => {
                    self.message(message, &parts, object)?;
                    continue;
                }
                Slot::Message(message, parts) => self.object(message, &parts)?,
                Slot::List(items) => items.into(),
                Slot::Map(entries) => entries.into(),
                Slot::Scalar(it) if !field.keeps_zero && (it == "" || it == 0 || it == false) => {
                    continue;
                }
                Slot::Scalar(value) => value,
            };
            if !value.is_null() && *value != *Json::EMPTY_LIST {
                self.grow(field.name.len())?;
                object.push(field.name, &value);
            }
        }
        Ok(())
    }

    fn field<'a>(&mut self, field: &Field, wire: Wire<'a>, slot: &mut Slot<'a>) -> Result<()> {
        match (slot, wire) {
            (Slot::List(items), Wire::Bytes(mut packed)) if field.type_ == Type::Int => {
                while !packed.is_empty() {
                    items.push(&self.value(field, Wire::Int(varint(&mut packed)?))?);
                }
            }
            (Slot::List(items), _) => items.push(&self.value(field, wire)?),
            (Slot::Map(entries), _) => {
                let [key, entry] = first_fields(wire.bytes()?)?;
                self.grow(key.text()?.len())?;
                entries.push(key.text()?, &self.value(field, entry)?);
            }
            (Slot::Message(_, parts), _) => {
                parts.extend(Some(wire.bytes()?).filter(|it| !it.is_empty()))
            }
            (Slot::Scalar(value), _) => *value = self.value(field, wire)?,
        }
        Ok(())
    }

    fn object(&mut self, message: &Message, parts: &[&[u8]]) -> Result<JsonBuf> {
        let mut object = Map::new();
        self.grow(Extent::of(Json::EMPTY_MAP).size)?;
        self.message(message, parts, &mut object)?;
        Ok(object.into())
    }

    fn value(&mut self, field: &Field, wire: Wire<'_>) -> Result<JsonBuf> {
        if let Some(message) = field.message() {
            return self.object(message, &[wire.bytes()?]);
        }
        let value = scalar(field.type_, wire).map_err(|mut error| {
            error.message = format!("{}, in the field {}", error.message, field.name);
            error
        })?;
        self.grow(Extent::of(&value).size)?;
        Ok(value)
    }

    fn grow(&mut self, size: usize) -> Result<()> {
        self.size += size;
        Extent { size: self.size, depth: 0 }.check()
    }
}

fn scalar(type_: Type, wire: Wire<'_>) -> Result<JsonBuf> {
    Ok(match type_ {
        Type::Bool => (wire.int()? != 0).into(),
        Type::Int => wire.int()?.into(),
        Type::Text => wire.text()?.into(),
        Type::Bytes => STANDARD.encode(wire.bytes()?).into(),
        Type::Time(_) | Type::Json if wire.bytes()?.is_empty() => JsonBuf::default(),
        Type::Time(digits) => {
            let [seconds, nanos] = first_fields(wire.bytes()?)?;
            let (seconds, nanos) = (seconds.int()?, i32::try_from(nanos.int()?).ok());
            let time = nanos.and_then(|nanos| Timestamp::new(seconds, nanos).ok());
            format!("{:.digits$}", time.ok_or_else(|| damaged("a time is out of range"))?).into()
        }
        Type::Quantity => {
            let [text] = first_fields(wire.bytes()?)?;
            text.text()?.into()
        }
        Type::IntOrText => match first_fields(wire.bytes()?)? {
            [is_text, int, _] if is_text.is_zero() => int.int()?.into(),
            [_, _, text] => text.text()?.into(),
        },
        Type::Texts => {
            let (mut bytes, mut texts) = (wire.bytes()?, List::new());
            while let Some((_, text)) = next_field(&mut bytes)? {
                texts.push(&JsonBuf::from(text.text()?));
            }
            texts.into()
        }
        Type::Json => {
            let [json] = first_fields(wire.bytes()?)?;
            JsonBuf::parse(json.bytes()?).map_err(damaged)?
        }
        Type::Message(name) => return Err(damaged(format_args!("{name} is not known"))),
    })
}

/// A field's value, before its type is known.
#[derive(Clone, Copy)]
enum Wire<'a> {
    Absent,
    Int(i64),
    Bytes(&'a [u8]),
}

impl<'a> Wire<'a> {
    fn is_zero(self) -> bool {
        matches!(self, Self::Absent | Self::Int(0) | Self::Bytes([]))
    }

    fn int(self) -> Result<i64> {
        match self {
            Self::Absent => Ok(0),
            Self::Int(int) => Ok(int),
            Self::Bytes(_) => Err(damaged("bytes stand for a number")),
        }
    }

    fn bytes(self) -> Result<&'a [u8]> {
        match self {
            Self::Absent => Ok(&[]),
            Self::Int(_) => Err(damaged("a number stands for bytes")),
            Self::Bytes(bytes) => Ok(bytes),
        }
    }

    fn text(self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| damaged("a text is not UTF-8"))
    }
}

/// Fields 1 to `N` of a message that only wraps a value.
fn first_fields<const N: usize>(mut bytes: &[u8]) -> Result<[Wire<'_>; N]> {
    let mut fields = [Wire::Absent; N];
    while let Some((number, wire)) = next_field(&mut bytes)? {
        if let Some((_, field)) = (1..).zip(&mut fields).find(|(own, _)| *own == number) {
            *field = wire;
        }
    }
    Ok(fields)
}

fn next_field<'a>(bytes: &mut &'a [u8]) -> Result<Option<(u64, Wire<'a>)>> {
    if bytes.is_empty() {
        return Ok(None);
    }
    let key = varint(bytes)?.cast_unsigned();
    let wire = match key & 7 {
        0 => Wire::Int(varint(bytes)?),
        2 => {
            let length = usize::try_from(varint(bytes)?).ok();
            let field = length.and_then(|length| bytes.split_off(..length));
            Wire::Bytes(field.ok_or_else(|| damaged("it ends inside a field"))?)
        }
        other => return Err(damaged(format_args!("no built-in kind has wire type {other}"))),
    };
    Ok(Some((key >> 3, wire)))
}

fn varint(bytes: &mut &[u8]) -> Result<i64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.split_off_first().ok_or_else(|| damaged("it ends inside a number"))?;
        value |= i64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Ok(value);
        }
    }
    Err(damaged("a number is longer than ten bytes"))
}

fn damaged(cause: impl std::fmt::Display) -> Box<kcp_core::Status> {
    bad_request(format_args!("the body is not Kubernetes' protobuf: {cause}"))
}
