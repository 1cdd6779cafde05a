//! Sets of places in an object, as `fieldsV1` writes them.
//!
//! A place is reached by steps: `f:NAME` into a field, `k:{KEYS}` or `v:VALUE` into a list's item.
//! Each operation here visits a place once, and recurses no deeper than its JSON was parsed.

use std::collections::BTreeMap;

use kcp_core::{Quoted, json::Reader};
use serde_json::{Map, Value};

use super::schema::{Keys, Shape};
use super::{Result, bad_request};

/// A tree of steps, in which every leaf is a member.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Fields {
    pub(super) is_member: bool,
    below: BTreeMap<String, Fields>,
}

impl Fields {
    const LEAF: Self = Self { is_member: true, below: BTreeMap::new() };

    /// What an applied configuration speaks of.
    pub(super) fn of(config: &Value, shape: Shape) -> Result<Self> {
        let mut fields = Self::default();
        match (config, shape.apply_by()) {
            (Value::Object(object), _) if !object.is_empty() && !shape.is_atomic() => {
                for (name, value) in object {
                    fields.put(field_step(name), Self::of(value, shape.field(name))?);
                }
            }
            (Value::Array(items), Some(keys)) => {
                for item in items {
                    let step = item_step(item, keys);
                    if fields.below.contains_key(&step) {
                        let item = describe(&step);
                        return Err(bad_request(format_args!("a list has the item {item} twice")));
                    }
                    if let Keys::Fields(keys) = keys
                        && let Some((key, _)) = keys
                            .iter()
                            .find(|(key, default)| item[key].is_null() && default.is_none())
                    {
                        return Err(bad_request(format_args!("an item of a list lacks its {key}")));
                    }
                    fields.put(step, Self { is_member: true, ..Self::of(item, shape.item())? });
                }
            }
            _ => fields.is_member = true,
        }
        Ok(fields)
    }

    /// `None` unless `json` is a `fieldsV1`.
    pub(super) fn from_json(json: &Value) -> Option<Self> {
        let object = json.as_object()?;
        let mut fields = Self { is_member: object.is_empty(), ..Self::default() };
        for (step, below) in object {
            let step = match step.split_once(':') {
                None if step == "." => {
                    fields.is_member = true;
                    continue;
                }
                Some(("f", _)) => step.clone(),
                // Another writer may order or escape the keys in another way.
                Some((mark @ ("k" | "v" | "i"), json)) => {
                    format!("{mark}:{}", Reader::WHOLE.parse(json.as_bytes()).ok()?.value)
                }
                _ => return None,
            };
            fields.put(step, Self::from_json(below)?);
        }
        Some(fields)
    }

    pub(super) fn to_json(&self) -> Value {
        let own =
            (self.is_member && !self.below.is_empty()).then(|| (".".into(), Map::new().into()));
        self.below.iter().map(|(step, below)| (step.clone(), below.to_json())).chain(own).collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.is_member && self.below.is_empty()
    }

    pub(super) fn get(&self, step: &str) -> Option<&Self> {
        self.below.get(step)
    }

    pub(super) fn put(&mut self, step: String, below: Self) {
        if !below.is_empty() {
            self.below.insert(step, below);
        }
    }

    pub(super) fn take(&mut self, step: &str) -> Self {
        self.below.remove(step).unwrap_or_default()
    }

    /// Takes as long as `other` is large.
    pub(super) fn add(&mut self, other: &Self) {
        self.is_member |= other.is_member;
        for (step, below) in &other.below {
            self.below.entry(step.clone()).or_default().add(below);
        }
    }

    /// Takes out and returns what is also in `other`. Takes as long as `self` is large.
    pub(super) fn remove(&mut self, other: &Self) -> Self {
        let mut common = Self { is_member: self.is_member && other.is_member, ..Self::default() };
        self.is_member &= !other.is_member;
        self.below.retain(|step, below| {
            if let Some(other) = other.below.get(step) {
                common.put(step.clone(), below.remove(other));
            }
            !below.is_empty()
        });
        common
    }

    /// Calls `visit` with the steps to each member.
    pub(super) fn each<'a>(&'a self, path: &mut Vec<&'a str>, visit: &mut impl FnMut(&[&str])) {
        if self.is_member {
            visit(path);
        }
        for (step, below) in &self.below {
            path.push(step);
            below.each(path, visit);
            path.pop();
        }
    }
}

pub(super) fn field_step(name: &str) -> String {
    format!("f:{name}")
}

pub(super) fn item_step(item: &Value, keys: &Keys) -> String {
    let Keys::Fields(keys) = keys else { return format!("v:{item}") };
    let keys = keys.iter().filter_map(|&(key, default)| {
        let given = item.get(key).filter(|value| !value.is_null()).cloned();
        Some((key, given.or_else(|| default.map(Value::from))?))
    });
    format!("k:{}", Value::from_iter(keys))
}

/// A step as Kubernetes' messages write it: `.name`, `[name="web"]` or `[="x"]`.
pub(super) fn describe(step: &str) -> String {
    let text = match step.split_once(':') {
        Some(("f", name)) => format!(".{name}"),
        Some(("k", json)) => {
            let keys = Reader::WHOLE.parse(json.as_bytes()).map(|it| it.value).unwrap_or_default();
            let keys = keys.as_object().into_iter().flatten().map(|(k, v)| format!("{k}={v}"));
            format!("[{}]", keys.collect::<Vec<_>>().join(","))
        }
        _ => format!("[={}]", step.get(2..).unwrap_or_default()),
    };
    // kubectl prints it to a terminal.
    let shown: String = text.chars().take(Quoted::MAX_CHARS).collect();
    crate::text::safe(&shown).into_owned()
}

/// How one version of an object differs from another.
#[derive(Default)]
pub(super) struct Difference {
    /// The places that are new, or hold another value.
    pub(super) changed: Fields,
    pub(super) removed: Fields,
}

impl Difference {
    pub(super) fn between(old: &Value, new: &Value, shape: Shape) -> Self {
        let present = |value| Some(value).filter(|value: &&Value| !value.is_null());
        Self::at(present(old).as_slice(), present(new).as_slice(), shape)
    }

    /// Each side has no value, one, or the items of a list that share a key, which count as one.
    fn at(old: &[&Value], new: &[&Value], shape: Shape) -> Self {
        let mut parts = BTreeMap::<String, (Shape, [Vec<&Value>; 2])>::new();
        let mut is_divided = [false; 2];
        for (side, values) in [old, new].into_iter().enumerate() {
            let mut add = |step, shape, value| {
                parts.entry(step).or_insert_with(|| (shape, Default::default())).1[side]
                    .push(value);
            };
            match (values, shape.apply_by()) {
                ([Value::Object(fields)], _) if !shape.is_atomic() => {
                    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                        add(field_step(name), shape.field(name), value);
                    }
                }
                ([Value::Array(items)], Some(keys)) => {
                    items.iter().for_each(|item| add(item_step(item, keys), shape.item(), item));
                }
                _ => continue,
            }
            is_divided[side] = true;
        }
        let mut difference = Self::default();
        if new.is_empty() {
            difference.removed = Fields::LEAF;
        } else if is_divided != [true; 2] && old != new {
            difference.changed = Fields::LEAF;
        }
        let is_replaced = difference.changed.is_member;
        for (step, (shape, [old, new])) in parts {
            let Self { mut changed, removed } = Self::at(&old, &new, shape);
            // To write a scalar over a map is to change all that the map held.
            if is_replaced && new.is_empty() {
                changed.add(&removed);
            }
            difference.changed.put(step.clone(), changed);
            difference.removed.put(step, removed);
        }
        difference
    }
}
