//! An object on its way into the store, checked as far as it can be without the store.

use kcp_core::api::{self, Extent, Part, Result, Stamp, StoredObject};
use kcp_core::json::{Json, JsonBuf};
use kcp_core::{ObjectKey, Status};

use crate::kinds::Kind;
use crate::schema::Faults;

/// A JSON object of the right kind and shape, with its defaults and the server's metadata.
pub struct Draft {
    pub kind: &'static Kind,
    pub key: ObjectKey,
    pub value: JsonBuf,
    /// What it replaces.
    pub old: Option<Old>,
    /// The fields that the kind's schema lacks, which were dropped.
    pub unknown_fields: Vec<String>,
}

/// A stored object, read.
pub struct Old {
    pub stored: std::sync::Arc<StoredObject>,
    pub value: JsonBuf,
}

impl Draft {
    /// `sent` has been [identified](api::identify) as `key`. `part` says which of it counts.
    pub fn new(
        kind: &'static Kind,
        key: ObjectKey,
        sent: JsonBuf,
        old: Option<Old>,
        part: Part,
        stamp: &mut Stamp,
    ) -> Result<Self> {
        let (mut faults, mut unknown_fields) = (Faults::default(), Vec::new());
        let mut value = match kind.schema.map(|read| read(&sent, &mut faults)) {
            None => sent,
            Some(None) => return Err(faults.status(kind, key.name())),
            Some(Some(typed)) => {
                find_dropped(&sent, &typed, &mut Vec::new(), &mut unknown_fields);
                drop(sent);
                typed
            }
        };
        let part = if kind.has_open_status && part == Part::Main { Part::Whole } else { part };
        match &old {
            Some(old) => api::prepare_update(kind, &key, &old.value, &mut value, part)?,
            None => {
                let status =
                    value.get("status").filter(|_| part == Part::Whole).map(Json::to_owned);
                api::prepare_create(kind, &key, &mut value, stamp)?;
                if let Some(status) = status {
                    value.set(&["status"], status);
                    Extent::of_object(&value).check()?;
                }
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

    pub fn old_value(&self) -> Option<&Json> {
        self.old.as_ref().map(|old| &*old.value)
    }
}

impl Old {
    pub fn read(stored: &std::sync::Arc<StoredObject>) -> Result<Self> {
        Ok(Self { value: parse(stored)?, stored: stored.clone() })
    }
}

pub fn parse(stored: &StoredObject) -> Result<JsonBuf> {
    Ok(JsonBuf::parse(&stored.json).map_err(Status::internal)?)
}

/// The time and the randomness of one write.
pub fn stamp() -> Result<Stamp> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(Status::internal)?;
    Ok(Stamp::new(std::time::SystemTime::now(), random))
}

fn find_dropped(sent: &Json, kept: &Json, path: &mut Vec<String>, dropped: &mut Vec<String>) {
    let mut visit = |step: &dyn Fn() -> String, sent: &Json, kept: Option<&Json>| {
        if kept == Some(sent) || sent.is_blank() || dropped.len() == Faults::MAX {
            return;
        }
        path.push(step());
        match kept {
            Some(kept) => find_dropped(sent, kept, path, dropped),
            None => dropped.push(path.concat().trim_start_matches('.').into()),
        }
        path.pop();
    };
    for (name, sent, kept) in sent.join(kept) {
        visit(&|| format!(".{name}"), sent.unwrap_or_default(), kept);
    }
    let mut kept = kept.items();
    for (index, item) in sent.items().enumerate() {
        visit(&|| format!("[{index}]"), item, kept.next());
    }
}
