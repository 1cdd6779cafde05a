//! An object on its way into the store, checked as far as it can be without the store.

use kcp_core::api::{self, Part, Result, Stamp, StoredObject};
use kcp_core::{ObjectKey, Status};
use kcp_formats::check_limits;
use serde_json::Value;

use crate::kinds::Kind;
use crate::schema::Faults;

/// A JSON object of the right kind and shape, with its defaults and the server's metadata.
pub struct Draft {
    pub kind: &'static Kind,
    pub key: ObjectKey,
    pub value: Value,
    /// What it replaces.
    pub old: Option<Old>,
    /// The fields that the kind's schema lacks, which were dropped.
    pub unknown_fields: Vec<String>,
}

/// A stored object, read.
pub struct Old {
    pub stored: std::sync::Arc<StoredObject>,
    pub value: Value,
}

impl Draft {
    /// `sent` has been [identified](api::identify) as `key`. `part` says which of it counts.
    pub fn new(
        kind: &'static Kind,
        key: ObjectKey,
        sent: Value,
        old: Option<Old>,
        part: Part,
        stamp: &mut Stamp,
    ) -> Result<Self> {
        check_limits(&sent)?;
        let (mut faults, mut unknown_fields) = (Faults::default(), Vec::new());
        let mut value = match kind.schema.map(|read| read(&sent, &mut faults)) {
            None => sent,
            Some(None) => return Err(faults.status(kind, key.name())),
            Some(Some(typed)) => {
                find_dropped(&sent, &typed, &mut Vec::new(), &mut unknown_fields);
                typed
            }
        };
        let part = if kind.has_open_status && part == Part::Main { Part::Whole } else { part };
        match &old {
            Some(old) => api::prepare_update(kind, &key, &old.value, &mut value, part)?,
            None => {
                let status = value.get("status").filter(|_| part == Part::Whole).cloned();
                api::prepare_create(kind, &key, &mut value, stamp);
                status.into_iter().for_each(|status| value["status"] = status);
            }
        }
        (kind.complete)(&mut value, &mut faults);
        // ConfigMaps and Secrets can be frozen.
        if let Some(old) =
            old.as_ref().filter(|old| kind.group().is_empty() && old.value["immutable"] == true)
        {
            let changed = ["immutable", "data", "binaryData"]
                .into_iter()
                .filter(|&it| old.value[it] != value[it]);
            changed
                .for_each(|field| faults.add(field, "field is immutable when `immutable` is set"));
        }
        match faults.0.is_empty() {
            true => Ok(Self { kind, key, value, old, unknown_fields }),
            false => Err(faults.status(kind, key.name())),
        }
    }

    pub fn old_value(&self) -> Option<&Value> {
        self.old.as_ref().map(|old| &old.value)
    }
}

impl Old {
    pub fn read(stored: &std::sync::Arc<StoredObject>) -> Result<Self> {
        Ok(Self { value: parse(stored)?, stored: stored.clone() })
    }
}

pub fn parse(stored: &StoredObject) -> Result<Value> {
    Ok(kcp_core::json::Reader::WHOLE.parse(&stored.json).map_err(Status::internal)?.value)
}

/// The time and the randomness of one write.
pub fn stamp() -> Result<Stamp> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(Status::internal)?;
    Ok(Stamp::new(std::time::SystemTime::now(), random))
}

/// A string field; empty if it is anything else.
pub fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn find_dropped(sent: &Value, kept: &Value, path: &mut Vec<String>, dropped: &mut Vec<String>) {
    let mut visit = |step: String, sent: &Value, kept: Option<&Value>| {
        path.push(step);
        match kept {
            Some(kept) if kept == sent => {}
            Some(kept) => find_dropped(sent, kept, path, dropped),
            None if is_empty(sent) => {}
            None if dropped.len() < Faults::MAX => {
                dropped.push(path.concat().trim_start_matches('.').into());
            }
            None => {}
        }
        path.pop();
    };
    for (name, field) in sent.as_object().into_iter().flatten() {
        visit(format!(".{name}"), field, kept.get(name));
    }
    for (index, item) in sent.as_array().into_iter().flatten().enumerate() {
        visit(format!("[{index}]"), item, kept.get(index));
    }
}
