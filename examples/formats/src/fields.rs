//! Sets of places in an object, as `fieldsV1` writes them.
//!
//! A place is reached by steps: `f:NAME` into a field, `k:{KEYS}` or `v:VALUE` into a list's item.
//! Each operation here visits a place once, and recurses no deeper than its JSON was parsed.

use std::{borrow::Cow, collections::HashSet};

use kcp_core::Quoted;
use kcp_core::json::{Json, JsonBuf, Map};

use super::schema::{Keys, Shape};
use super::{Result, bad_request};

/// The key that makes a place a member of the set. It sorts before every step.
const SELF: &str = ".";

/// A tree of steps, as maps. Every leaf is a [`SELF`], and the empty set is null.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Fields(pub(super) JsonBuf);

impl Fields {
    /// What an applied configuration speaks of.
    pub(super) fn of(config: &Json, shape: Shape) -> Result<Self> {
        Self::spoken_of(config, shape, false)
    }

    fn spoken_of(config: &Json, shape: Shape, is_item: bool) -> Result<Self> {
        let keys = shape.apply_by().filter(|_| config.is_array());
        let is_divided = config.fields().next().is_some() && !shape.is_atomic();
        let mut fields = Branch::new(is_item || (keys.is_none() && !is_divided));
        for (name, value) in config.fields().filter(|_| is_divided) {
            fields.put(&field_step(name), &Self::of(value, shape.field(name))?.0);
        }
        let Some(keys) = keys else { return Ok(fields.finish()) };
        let mut seen = HashSet::new();
        for item in config.items() {
            let step = item_step(item, keys);
            if let Keys::Fields(keys) = keys
                && let Some((key, _)) =
                    keys.iter().find(|(key, default)| item[*key].is_null() && default.is_none())
            {
                return Err(bad_request(format_args!("an item of a list lacks its {key}")));
            }
            fields.put(&step, &Self::spoken_of(item, shape.item(), true)?.0);
            if let Some(step) = seen.replace(step) {
                let item = describe(&step);
                return Err(bad_request(format_args!("a list has the item {item} twice")));
            }
        }
        Ok(fields.finish())
    }

    /// `None` unless `json` is a `fieldsV1`.
    pub(super) fn from_json(json: &Json) -> Option<Self> {
        let mut fields = json.is_object().then(|| Branch::new(json.is_blank()))?;
        for (step, below) in json.fields() {
            let step = match step.split_once(':') {
                None if step == SELF => {
                    fields.put(SELF, Json::EMPTY_MAP);
                    continue;
                }
                Some(("f", _)) => Cow::from(step),
                // Another writer may order or escape the keys in another way.
                Some((mark @ ("k" | "v" | "i"), json)) => {
                    format!("{mark}:{}", JsonBuf::parse(json.as_bytes()).ok()?).into()
                }
                _ => return None,
            };
            fields.put(&step, &Self::from_json(below)?.0);
        }
        Some(fields.finish())
    }

    pub(super) fn to_json(&self) -> JsonBuf {
        fn written(set: &Json) -> JsonBuf {
            let has_steps = steps(set).next().is_some();
            set.fields().filter(|_| has_steps).map(|(step, below)| (step, written(below))).collect()
        }
        written(&self.0)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_null()
    }

    /// Removes a place, and all below it. Says whether the set had any of that.
    pub(super) fn cut(&mut self, path: &[&str]) -> bool {
        let had = !self.0.at(path).is_null();
        self.0.remove(path);
        for above in (0..path.len()).rev().map(|length| &path[..length]) {
            if self.0.at(above).is_blank() {
                self.0.remove(above);
            }
        }
        had
    }

    /// Makes a place a member, or none, whatever is below it.
    pub(super) fn mark(&mut self, path: &[&str], is_member: bool) {
        let path = [path, &[SELF]].concat();
        if is_member { self.0.set(&path, Json::EMPTY_MAP) } else { _ = self.cut(&path) }
    }

    pub(super) fn union(&self, other: &Self) -> Self {
        combine(&self.0, &other.0, |ours, theirs| ours || theirs)
    }

    pub(super) fn minus(&self, other: &Self) -> Self {
        combine(&self.0, &other.0, |ours, theirs| ours && !theirs)
    }

    pub(super) fn common(&self, other: &Self) -> Self {
        combine(&self.0, &other.0, |ours, theirs| ours && theirs)
    }

    /// By halves, since one union takes as long as both of its sets are large.
    pub(super) fn union_of(sets: &[&Self]) -> Self {
        match (sets, sets.split_at(sets.len() / 2)) {
            ([], _) => Self::default(),
            ([only], _) => Self::clone(only),
            (_, (first, second)) => Self::union_of(first).union(&Self::union_of(second)),
        }
    }

    /// Takes this set out of each of `sets`, and gives what each lost. By halves, likewise.
    pub(super) fn take_from(&self, sets: &mut [&mut Self]) -> Vec<Self> {
        let lost = self.common(&Self::union_of(&Vec::from_iter(sets.iter().map(|it| &**it))));
        match sets {
            _ if lost.is_empty() => vec![lost; sets.len()],
            [only] => {
                **only = only.minus(&lost);
                vec![lost]
            }
            _ => {
                sets.chunks_mut(sets.len().div_ceil(2)).flat_map(|it| lost.take_from(it)).collect()
            }
        }
    }
}

pub(super) fn is_member(set: &Json) -> bool {
    set.fields().next().is_some_and(|(step, _)| step == SELF)
}

fn steps(set: &Json) -> impl Iterator<Item = (&str, &Json)> {
    set.fields().filter(|(step, _)| *step != SELF)
}

/// Calls `visit` with the steps to each member.
pub(super) fn each<'a>(set: &'a Json, path: &mut Vec<&'a str>, visit: &mut impl FnMut(&[&str])) {
    if is_member(set) {
        visit(path);
    }
    for (step, below) in steps(set) {
        path.push(step);
        each(below, path, visit);
        path.pop();
    }
}

/// `keeps` is told in which of the two sets a place is.
fn combine(ours: &Json, theirs: &Json, keeps: fn(bool, bool) -> bool) -> Fields {
    if ours == theirs || ours.is_null() || theirs.is_null() {
        let either = if ours.is_null() { theirs } else { ours };
        return Fields(keeps(!ours.is_null(), !theirs.is_null()).then_some(either).into());
    }
    let mut fields = Branch::new(false);
    for (step, ours, theirs) in ours.join(theirs) {
        fields.put(step, &combine(ours.unwrap_or_default(), theirs.unwrap_or_default(), keeps).0);
    }
    fields.finish()
}

/// One level of a set in the making.
pub(super) struct Branch(Option<Map>);

impl Branch {
    pub(super) fn new(is_member: bool) -> Self {
        let mut branch = Self(None);
        branch.put(SELF, if is_member { Json::EMPTY_MAP } else { Json::NULL });
        branch
    }

    pub(super) fn put(&mut self, step: &str, below: &Json) {
        if !below.is_null() {
            self.0.get_or_insert_default().push(step, below);
        }
    }

    pub(super) fn finish(self) -> Fields {
        Fields(self.0.into())
    }
}

pub(super) fn field_step(name: &str) -> String {
    ["f:", name].concat()
}

pub(super) fn item_step(item: &Json, keys: &Keys) -> String {
    let Keys::Fields(keys) = keys else { return format!("v:{item}") };
    let keys = keys.iter().filter_map(|&(key, default)| {
        let given = item.get(key).filter(|value| !value.is_null()).map(Json::to_owned);
        Some((key, given.or_else(|| default.map(JsonBuf::from))?))
    });
    format!("k:{}", JsonBuf::from_iter(keys))
}

/// A step as Kubernetes' messages write it: `.name`, `[name="web"]` or `[="x"]`.
pub(super) fn describe(step: &str) -> String {
    let text = match step.split_once(':') {
        Some(("f", name)) => format!(".{name}"),
        Some(("k", json)) => {
            let keys = JsonBuf::parse(json.as_bytes()).unwrap_or_default();
            let keys = keys.fields().take(Quoted::MAX_CHARS).map(|(k, v)| format!("{k}={v}"));
            format!("[{}]", keys.collect::<Vec<_>>().join(","))
        }
        _ => format!("[={}]", step.get(2..).unwrap_or_default()),
    };
    // kubectl prints it to a terminal.
    let shown: String = text.chars().take(Quoted::MAX_CHARS).collect();
    crate::text::safe(&shown).into_owned()
}
