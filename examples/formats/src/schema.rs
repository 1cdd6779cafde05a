//! What protobuf, strategic merge and server-side apply need to know of the built-in kinds.
//!
//! `schema.txt` lists each message as `NAME: FIELD, FIELD`, continued on indented lines. A kind is
//! `NAME in APIVERSION`. A field is `NUMBER NAME TYPE`, and the name `..` stands for a message whose
//! fields JSON shows as its parent's.
//!
//! | Notation | Meaning |
//! |---|---|
//! | `[TYPE]`, `{TYPE}` | A list; a map with text keys |
//! | `TYPE!` | Its zero is a value. Go sends any other scalar's zero too, and means "not set" |
//! | `atomic` | A message or map that has one owner, and is applied whole |
//! | `by KEY KEY=DEFAULT`, `by itself` | What identifies a list's items. Other lists are replaced whole |
//! | `apply-by`, `patch-by` | As `by`, for server-side apply alone or strategic merge alone |
//!
//! k8s-pb cannot replace the table: its types have no JSON form and no merge keys, and they drop
//! the fields that they do not know.

use std::{collections::HashMap, sync::LazyLock};

use kcp_core::json::Json;

static MESSAGES: LazyLock<HashMap<&str, Message>> =
    LazyLock::new(|| parse(include_str!("schema.txt")).unwrap_or_default());

pub(super) struct Message {
    pub(super) name: &'static str,
    /// Set for a kind. `*` is any.
    api_version: Option<&'static str>,
    is_atomic: bool,
    pub(super) fields: Vec<Field>,
}

pub(super) struct Field {
    pub(super) number: u64,
    pub(super) name: &'static str,
    pub(super) type_: Type,
    pub(super) count: Count,
    pub(super) keeps_zero: bool,
    is_atomic: bool,
    apply_by: Option<Keys>,
    patch_by: Option<Keys>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Count {
    One,
    Inline,
    List,
    Map,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Bool,
    Int,
    Text,
    Bytes,
    /// RFC 3339, with this many digits after the seconds.
    Time(usize),
    Quantity,
    IntOrText,
    /// A list of texts, where protobuf allows no list.
    Texts,
    Json,
    Message(&'static str),
}

/// What tells a list's items apart.
#[derive(Clone)]
pub(super) enum Keys {
    Itself,
    /// Each with its default.
    Fields(Vec<(&'static str, Option<&'static str>)>),
}

impl Message {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        MESSAGES.get(name)
    }

    pub(super) fn of_kind(api_version: &str, kind: &str) -> Option<&'static Self> {
        Self::named(kind).filter(|it| it.api_version.is_some_and(|v| v == api_version || v == "*"))
    }

    fn field(&'static self, name: &str) -> Option<&'static Field> {
        self.fields.iter().find_map(|field| match field.count {
            Count::Inline => field.message()?.field(name),
            _ => (field.name == name).then_some(field),
        })
    }
}

impl Field {
    pub(super) fn message(&self) -> Option<&'static Message> {
        match self.type_ {
            Type::Message(name) => Message::named(name),
            _ => None,
        }
    }
}

/// How the value at one place in an object merges. Where the schema says nothing, a map merges
/// field by field and a list is replaced, as in a custom resource.
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    /// Of the value, or of its items.
    message: Option<&'static Message>,
    field: Option<&'static Field>,
}

impl Shape {
    pub(super) fn of(object: &Json) -> Self {
        let known = Message::of_kind(object["apiVersion"].text(), object["kind"].text());
        Self { message: known.or_else(|| Message::named("Custom")), field: None }
    }

    pub(super) fn field(self, name: &str) -> Self {
        let field = self.message.and_then(|message| message.field(name));
        Self { message: field.and_then(Field::message), field }
    }

    pub(super) fn item(self) -> Self {
        Self { field: None, ..self }
    }

    /// Whether a JSON object here is applied whole.
    pub(super) fn is_atomic(self) -> bool {
        self.field.is_some_and(|it| it.is_atomic) || self.message.is_some_and(|it| it.is_atomic)
    }

    pub(super) fn apply_by(self) -> Option<&'static Keys> {
        self.field?.apply_by.as_ref()
    }

    pub(super) fn patch_by(self) -> Option<&'static Keys> {
        self.field?.patch_by.as_ref()
    }
}

fn parse(text: &'static str) -> Option<HashMap<&'static str, Message>> {
    let mut messages = Vec::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let mut fields = line;
        if let Some((head, rest)) = line.split_once(':') {
            let (name, api_version, is_atomic) = match head.split(' ').collect::<Vec<_>>()[..] {
                [name] => (name, None, false),
                [name, "atomic"] => (name, None, true),
                [name, "in", api_version] => (name, Some(api_version), false),
                _ => return None,
            };
            messages.push(Message { name, api_version, is_atomic, fields: Vec::new() });
            fields = rest;
        }
        for field in fields.split_terminator(',') {
            messages.last_mut()?.fields.push(parse_field(field)?);
        }
    }
    Some(messages.into_iter().map(|message| (message.name, message)).collect())
}

fn parse_field(text: &'static str) -> Option<Field> {
    let mut words = text.split_whitespace();
    let (number, name, type_) = (words.next()?.parse().ok()?, words.next()?, words.next()?);
    let rule = words.next().unwrap_or_default();
    let key = |word: &'static str| word.split_once('=').map_or((word, None), |(k, v)| (k, Some(v)));
    let keys = match words.map(key).collect::<Vec<_>>() {
        keys if keys == [("itself", None)] => Keys::Itself,
        keys => Keys::Fields(keys),
    };
    ["", "atomic", "by", "apply-by", "patch-by"].contains(&rule).then(|| Field {
        number,
        name,
        count: match type_.as_bytes() {
            [b'[', ..] => Count::List,
            [b'{', ..] => Count::Map,
            _ if name == ".." => Count::Inline,
            _ => Count::One,
        },
        keeps_zero: type_.ends_with('!'),
        type_: match type_.trim_matches(['[', ']', '{', '}', '!']) {
            "bool" => Type::Bool,
            "int" => Type::Int,
            "text" => Type::Text,
            "bytes" => Type::Bytes,
            "time" => Type::Time(0),
            "microtime" => Type::Time(6),
            "quantity" => Type::Quantity,
            "int-or-text" => Type::IntOrText,
            "texts" => Type::Texts,
            "json" => Type::Json,
            name => Type::Message(name),
        },
        is_atomic: rule == "atomic",
        apply_by: matches!(rule, "by" | "apply-by").then(|| keys.clone()),
        patch_by: matches!(rule, "by" | "patch-by").then_some(keys),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The decoder recurses as deep as the table does, so the table may hold no circle.
    fn check(message: &'static Message, depth: usize) {
        assert!(depth < 16, "{} holds itself", message.name);
        assert!(message.fields.is_sorted_by(|a, b| a.number < b.number), "{}", message.name);
        for field in &message.fields {
            let Type::Message(name) = field.type_ else { continue };
            let inner = field.message().unwrap_or_else(|| panic!("{name} is not in the table"));
            if let Some(Keys::Fields(keys)) = &field.apply_by {
                assert!(keys.iter().all(|(key, _)| inner.field(key).is_some()), "{name}");
            }
            check(inner, depth + 1);
        }
    }

    #[test]
    fn every_name_in_the_table_is_defined() {
        assert!(Message::of_kind("apps/v1", "Deployment").is_some());
        MESSAGES.values().for_each(|message| check(message, 0));
    }
}
