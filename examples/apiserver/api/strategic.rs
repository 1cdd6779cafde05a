//! Strategic merge, the patch of a second `kubectl apply`: a merge patch in which some lists are
//! merged item by item, and fields that start with `$` give directions.

use std::collections::{HashMap, HashSet, VecDeque};

use kcp_core::Quoted;
use serde_json::{Map, Value};

use crate::errors::{Result, bad_request};

/// How the items of a list are told apart.
#[derive(Clone, Copy)]
enum Key {
    Field(&'static str),
    Itself,
}

impl Key {
    /// The key of the list `name` in the field `parent`. A list with none is replaced whole.
    fn of(parent: &str, name: &str) -> Option<Self> {
        Some(Self::Field(match (parent, name) {
            ("metadata", "finalizers") => return Some(Self::Itself),
            ("metadata", "ownerReferences") => "uid",
            ("status", "conditions") => "type",
            ("status", "podIPs" | "hostIPs") | ("spec", "hostAliases") => "ip",
            ("spec", "ports") => "port",
            ("spec", "topologySpreadConstraints") => "topologyKey",
            ("spec", "containers" | "initContainers" | "ephemeralContainers" | "volumes") => "name",
            ("spec", "imagePullSecrets" | "resourceClaims" | "schedulingGates") => "name",
            ("containers" | "initContainers" | "ephemeralContainers", _) => match name {
                "env" => "name",
                "ports" => "containerPort",
                "volumeMounts" => "mountPath",
                "volumeDevices" => "devicePath",
                _ => return None,
            },
            _ => return None,
        }))
    }

    fn read(self, item: &Value) -> Option<String> {
        match self {
            Self::Field(field) => item.get(field).map(Value::to_string),
            Self::Itself => Some(item.to_string()),
        }
    }
}

pub fn merge(object: &mut Value, patch: &Value) -> Result<()> {
    merge_field(object, patch, "")
}

/// Recursion is as deep as the patch, which its parser has bounded.
fn merge_field(target: &mut Value, patch: &Value, own_name: &str) -> Result<()> {
    let Value::Object(changes) = patch else {
        *target = patch.clone();
        return Ok(());
    };
    let mut fields = match (target.take(), patch["$patch"].as_str()) {
        (_, Some("delete")) => return Ok(()),
        (Value::Object(fields), None | Some("merge")) => fields,
        (_, None | Some("merge" | "replace")) => Map::new(),
        (_, Some(other)) => {
            return Err(bad_request(format_args!("unknown $patch {}", Quoted(other))));
        }
    };
    if let Some(kept) = patch["$retainKeys"].as_array() {
        let kept: HashSet<_> = kept.iter().filter_map(Value::as_str).collect();
        fields.retain(|name, _| kept.contains(name.as_str()));
    }
    for (name, change) in changes.iter().filter(|(name, _)| !is_direction(name)) {
        let mut field = fields.remove(name).unwrap_or_default();
        match (change, Key::of(own_name, name)) {
            (Value::Array(items), Some(key)) => field = merge_list(field, items, name, key)?,
            _ => merge_field(&mut field, change, name)?,
        }
        if !field.is_null() {
            fields.insert(name.clone(), field);
        }
    }
    for (direction, listed) in changes {
        if let (Some((verb, name)), Some(listed)) = (direction.split_once('/'), listed.as_array())
            && let Some(Value::Array(items)) = fields.get_mut(name)
        {
            let key = Key::of(own_name, name).unwrap_or(Key::Itself);
            let places = places(listed, key);
            let place = |item: &Value| places.get(&key.read(item)?)?.front().copied();
            match verb {
                "$deleteFromPrimitiveList" => items.retain(|item| place(item).is_none()),
                "$setElementOrder" => {
                    items.sort_by_cached_key(|it| place(it).unwrap_or(usize::MAX))
                }
                _ => {}
            }
        }
    }
    *target = fields.into();
    Ok(())
}

fn is_direction(name: &str) -> bool {
    matches!(name, "$patch" | "$retainKeys")
        || name.starts_with("$setElementOrder/")
        || name.starts_with("$deleteFromPrimitiveList/")
}

fn merge_list(list: Value, changes: &[Value], name: &str, key: Key) -> Result<Value> {
    let replaces = |item: &Value| item["$patch"] == "replace" && key.read(item).is_none();
    let mut items = match list {
        Value::Array(items) if !changes.iter().any(replaces) => items,
        _ => Vec::new(),
    };
    // Items may share a key, as a port does that is both TCP and UDP. They are paired off in order.
    let mut places = places(&items, key);
    for change in changes.iter().filter(|change| !replaces(change)) {
        let Some(id) = key.read(change) else {
            return Err(bad_request(format_args!(
                "an item of {name} lacks the key it is merged by"
            )));
        };
        match places.get_mut(&id).and_then(|places| items.get_mut(places.pop_front()?)) {
            Some(item) => merge_field(item, change, name)?,
            None => {
                let mut item = Value::Null;
                merge_field(&mut item, change, name)?;
                items.push(item);
            }
        }
    }
    items.retain(|item| !item.is_null());
    Ok(items.into())
}

/// Where each key comes.
fn places(items: &[Value], key: Key) -> HashMap<String, VecDeque<usize>> {
    let mut places = HashMap::<_, VecDeque<_>>::new();
    for (place, item) in items.iter().enumerate() {
        if let Some(id) = key.read(item) {
            places.entry(id).or_default().push_back(place);
        }
    }
    places
}
