//! Finds where the objects are in a response's text, so that rows can copy them from there.
//!
//! A parser tells no positions, and cannot stop half way to let other tasks run.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use serde::de::IgnoredAny;

/// Where an object is, and its metadata if that is a map.
pub(super) struct Item {
    pub(super) whole: Range<usize>,
    pub(super) metadata: Option<Range<usize>>,
}

/// Where the fields of a document and the elements of its `items` are. It is found a step at a time.
#[derive(Default)]
pub(super) struct Layout {
    /// How much has been read.
    pub(super) at: usize,
    is_in_items: bool,
    pub(super) is_done: bool,
    fields: BTreeMap<&'static str, Range<usize>>,
    pub(super) items: Option<Vec<Item>>,
}

impl Layout {
    /// The fields that are noted: those of an object, a list or an event.
    const FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "object", "type"];

    /// Reads one more field or element. `None` if `json` is no object.
    pub(super) fn step(&mut self, json: &str) -> Option<()> {
        let mut cursor = Cursor { json, at: self.at };
        if let Some(items) = self.items.as_mut().filter(|_| self.is_in_items) {
            self.is_in_items = !cursor.eat(b']');
            if self.is_in_items {
                (items.is_empty() || cursor.eat(b',')).then_some(())?;
                items.push(cursor.item()?);
            }
        } else {
            (self.at > 0 || cursor.eat(b'{')).then_some(())?;
            if cursor.eat(b'}') {
                self.is_done = true;
                return cursor.peek().is_none().then_some(());
            }
            (self.at == 0 || cursor.eat(b',')).then_some(())?;
            let key = cursor.key()?;
            if key == "items" && cursor.eat(b'[') {
                (self.items, self.is_in_items) = (Some(Vec::new()), true);
            } else {
                let noted = Self::FIELDS.into_iter().find(|name| *name == key);
                self.fields.extend(noted.zip(Some(cursor.skip()?)));
            }
        }
        self.at = cursor.at;
        Some(())
    }

    /// The whole layout at once.
    pub(super) fn of(json: &str) -> Option<Self> {
        let mut layout = Self::default();
        while !layout.is_done {
            layout.step(json)?;
        }
        Some(layout)
    }

    pub(super) fn field<'a>(&self, json: &'a str, name: &str) -> Option<&'a str> {
        json.get(self.fields.get(name)?.clone())
    }

    /// The document itself, as its one object.
    pub(super) fn as_item(&self, json: &str) -> Item {
        let is_map = self.field(json, "metadata").is_some_and(|it| it.starts_with('{'));
        Item {
            whole: 0..json.len(),
            metadata: self.fields.get("metadata").filter(|_| is_map).cloned(),
        }
    }
}

struct Cursor<'a> {
    json: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    /// Goes to the next token. Unlike ASCII's, JSON's white space has no form feed.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.json.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                first => return Some(*first),
            }
        }
    }

    fn eat(&mut self, sign: u8) -> bool {
        let is_next = self.peek() == Some(sign);
        self.at += usize::from(is_next);
        is_next
    }

    /// The next value, checked but not built.
    fn skip(&mut self) -> Option<Range<usize>> {
        let start = self.peek().map(|_| self.at)?;
        let rest = serde_json::Deserializer::from_str(self.json.get(start..)?);
        let mut values = rest.into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        self.at += values.byte_offset();
        Some(start..self.at)
    }

    fn key(&mut self) -> Option<Cow<'a, str>> {
        let quoted = self.json.get(self.skip()?)?;
        self.eat(b':').then_some(())?;
        match quoted.strip_prefix('"')?.strip_suffix('"')? {
            escaped if escaped.contains('\\') => {
                serde_json::from_str::<String>(quoted).ok().map(Into::into)
            }
            plain => Some(plain.into()),
        }
    }

    fn item(&mut self) -> Option<Item> {
        let (start, mut metadata) = (self.peek().map(|_| self.at)?, None);
        if !self.eat(b'{') {
            return Some(Item { whole: self.skip()?, metadata });
        }
        let mut is_first = true;
        while !self.eat(b'}') {
            (std::mem::take(&mut is_first) || self.eat(b',')).then_some(())?;
            let (key, is_map) = (self.key()?, self.peek() == Some(b'{'));
            let value = self.skip()?;
            if key == "metadata" {
                metadata = is_map.then_some(value);
            }
        }
        Some(Item { whole: start..self.at, metadata })
    }
}
