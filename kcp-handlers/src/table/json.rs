//! Finds its way through a response's JSON, and builds only what some column reads.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use kcp_core::{ObjectMeta, json::Reader};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

/// The parts of a value to build. Of an array, it holds for each element.
#[derive(Clone, Debug)]
pub(super) enum Wanted {
    All,
    Fields(BTreeMap<String, Wanted>),
}

impl Wanted {
    /// What every row needs: the object's kind, name and logical cluster.
    pub(super) fn names() -> Self {
        let paths: [&[&str]; 4] = [
            &["apiVersion"],
            &["kind"],
            &["metadata", "name"],
            &["metadata", "annotations", ObjectMeta::CLUSTER_ANNOTATION],
        ];
        paths.iter().fold(Self::Fields(BTreeMap::new()), |all, path| all.with(path.iter().copied()))
    }

    /// Adds all that is at the end of `path`.
    pub(super) fn with<'a>(mut self, path: impl IntoIterator<Item = &'a str>) -> Self {
        let mut at = &mut self;
        for key in path {
            let Self::Fields(fields) = at else { break };
            at = fields.entry(key.into()).or_insert(Self::Fields(BTreeMap::new()));
        }
        *at = Self::All;
        self
    }
}

/// One object: the wanted parts, and the text of its metadata if that is an object.
pub(super) fn object<'a>(json: &'a str, wanted: &Wanted) -> Option<(Value, Option<&'a str>)> {
    let (mut cursor, mut fields, mut metadata) = (Cursor(json), Map::new(), None);
    if !cursor.eat('{') {
        return Some((parse(json)?, None));
    }
    cursor.each('}', |cursor| {
        let key = cursor.key()?;
        let before = cursor.rest();
        let value = cursor.member(&key, wanted, 0)?;
        if key == "metadata" {
            metadata = before.get(..before.len() - cursor.0.len()).filter(|it| it.starts_with('{'));
        }
        fields.extend(value.map(|value| (key.into_owned(), value)));
        Some(())
    })?;
    Some((fields.into(), metadata))
}

/// Whatever is deeper than any column looks is left out, so that no object costs a list its table.
pub(super) fn parse(json: &str) -> Option<Value> {
    Some(Reader::new(MAX_DEPTH).parse(json.as_bytes()).ok()?.value)
}

const MAX_DEPTH: usize = 100;

/// Where the fields of a document and the elements of its `items` are. It is found a step at a time.
#[derive(Default)]
pub(super) struct Outline {
    /// How much has been read.
    pub(super) at: usize,
    is_in_items: bool,
    pub(super) is_done: bool,
    pub(super) fields: BTreeMap<String, Range<usize>>,
    pub(super) items: Option<Vec<Range<usize>>>,
}

impl Outline {
    /// Reads one more field or element. `None` if `json` is no object.
    pub(super) fn step(&mut self, json: &str) -> Option<()> {
        let mut cursor = Cursor(json.get(self.at..)?);
        let span = |cursor: &mut Cursor<'_>| {
            let length = cursor.skip()?.len();
            let end = json.len() - cursor.0.len();
            Some(end - length..end)
        };
        if let Some(items) = self.items.as_mut().filter(|_| self.is_in_items) {
            self.is_in_items = !cursor.eat(']');
            if self.is_in_items {
                (items.is_empty() || cursor.eat(',')).then_some(())?;
                items.push(span(&mut cursor)?);
            }
        } else {
            (self.at > 0 || cursor.eat('{')).then_some(())?;
            if cursor.eat('}') {
                self.is_done = true;
                return cursor.rest().is_empty().then_some(());
            }
            (self.at == 0 || cursor.eat(',')).then_some(())?;
            match cursor.key()? {
                key if key == "items" && cursor.eat('[') => {
                    (self.items, self.is_in_items) = (Some(Vec::new()), true);
                }
                key => _ = self.fields.insert(key.into_owned(), span(&mut cursor)?),
            }
        }
        self.at = json.len() - cursor.0.len();
        Some(())
    }

    /// The whole outline at once.
    pub(super) fn of(json: &str) -> Option<Self> {
        let mut outline = Self::default();
        while !outline.is_done {
            outline.step(json)?;
        }
        Some(outline)
    }

    pub(super) fn field<'a>(&self, json: &'a str, name: &str) -> Option<&'a str> {
        json.get(self.fields.get(name)?.clone())
    }
}

/// The text that is left.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    /// From the next token on. Unlike ASCII's, JSON's white space has no form feed.
    fn rest(&self) -> &'a str {
        let space = self.0.bytes().take_while(|byte| b" \t\r\n".contains(byte)).count();
        self.0.get(space..).unwrap_or_default()
    }

    fn eat(&mut self, sign: char) -> bool {
        self.rest().strip_prefix(sign).map(|rest| self.0 = rest).is_some()
    }

    /// The next value, checked but not built.
    fn skip(&mut self) -> Option<&'a str> {
        let json = self.rest();
        let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let value;
        (value, self.0) = json.split_at_checked(values.byte_offset())?;
        Some(value)
    }

    fn key(&mut self) -> Option<Cow<'a, str>> {
        let quoted = self.skip()?;
        self.eat(':').then_some(())?;
        match quoted.strip_prefix('"')?.strip_suffix('"')? {
            escaped if escaped.contains('\\') => {
                serde_json::from_str::<String>(quoted).ok().map(Into::into)
            }
            plain => Some(plain.into()),
        }
    }

    fn each(&mut self, close: char, mut member: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        let mut is_first = true;
        while !self.eat(close) {
            (std::mem::take(&mut is_first) || self.eat(',')).then_some(())?;
            member(self)?;
        }
        Some(())
    }

    /// The value of the field `key`, if its object wants it.
    fn member(&mut self, key: &str, of: &Wanted, depth: usize) -> Option<Option<Value>> {
        match of {
            Wanted::All => self.pick(of, depth).map(Some),
            Wanted::Fields(fields) => match fields.get(key) {
                Some(wanted) => self.pick(wanted, depth).map(Some),
                None => self.skip().map(|_| None),
            },
        }
    }

    fn pick(&mut self, wanted: &Wanted, depth: usize) -> Option<Value> {
        let is_partial = matches!(wanted, Wanted::Fields(_)) && depth < MAX_DEPTH;
        if is_partial && self.eat('[') {
            let mut items = Vec::new();
            self.each(']', |cursor| cursor.pick(wanted, depth + 1).map(|item| items.push(item)))?;
            return Some(items.into());
        }
        if is_partial && self.eat('{') {
            let mut fields = Map::new();
            self.each('}', |cursor| {
                let key = cursor.key()?;
                let value = cursor.member(&key, wanted, depth + 1)?;
                fields.extend(value.map(|value| (key.into_owned(), value)));
                Some(())
            })?;
            return Some(fields.into());
        }
        parse(self.skip()?)
    }
}
