//! Adds a target's offers to the workspace's own document, which keeps its form and all its fields.
//!
//! A picked resource hides the workspace's own of that name, because requests for it go to the target.

use serde_json::{Map, Value, json};

use super::model::{AGGREGATED, LegacyResource};
use super::picks::{Offer, Picks};

pub(super) type Object = Map<String, Value>;

/// An empty legacy document, for a workspace that has none of its own.
pub(super) fn empty(kind: &str) -> Object {
    Object::from_iter([("kind".into(), kind.into()), ("apiVersion".into(), "v1".into())])
}

/// `/api` or `/apis`.
pub(super) fn root(own: &mut Object, offers: Vec<Offer>, picks: &Picks<'_>) {
    let is_aggregated = own.get("kind").is_some_and(|kind| kind == AGGREGATED);
    for offer in offers {
        if is_aggregated {
            aggregated(own, offer, picks);
        } else if offer.group.is_empty() {
            edit_list(own, "versions", |versions| {
                let version = offer.version.into();
                if !versions.contains(&version) {
                    versions.push(version);
                }
            });
        } else {
            let is_it = |entry: &Value| entry["name"] == *offer.group;
            edit_entry(own, "groups", is_it, |entry| group(entry, &offer));
        }
    }
}

/// `/apis/<group>`, or its entry in a legacy `/apis`.
pub(super) fn group(own: &mut Object, offer: &Offer) {
    let Offer { group, version, .. } = offer;
    let entry = json!({"groupVersion": format!("{group}/{version}"), "version": version});
    own.insert("name".into(), group.as_str().into());
    own.entry("preferredVersion").or_insert_with(|| entry.clone());
    edit_list(own, "versions", |versions| {
        if !versions.iter().any(|own| own["version"] == **version) {
            versions.push(entry);
        }
    });
}

/// `/api/<version>` or `/apis/<group>/<version>`.
pub(super) fn resources(
    own: &mut Object,
    (group, version): (&str, &str),
    offered: &[LegacyResource],
    picks: &Picks<'_>,
) {
    let name = if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") };
    own.insert("groupVersion".into(), name.into());
    edit_list(own, "resources", |list| {
        list.retain(|own| {
            !own["name"].as_str().is_some_and(|name| picks.has(group, version, name))
        });
        list.extend(offered.iter().map(|entry| json!(entry)));
    });
}

fn aggregated(own: &mut Object, Offer { group, version, resources }: Offer, picks: &Picks<'_>) {
    let is_group = |item: &Value| item["metadata"]["name"].as_str().unwrap_or_default() == group;
    let is_picked = |own: &Value| {
        own["resource"].as_str().is_some_and(|name| picks.has(&group, &version, name))
    };
    edit_entry(own, "items", is_group, |item| {
        item.entry("metadata").or_insert_with(|| json!({"name": group}));
        let is_version = |entry: &Value| entry["version"] == *version;
        edit_entry(item, "versions", is_version, |entry| {
            entry.insert("version".into(), version.as_str().into());
            entry.entry("freshness").or_insert("Current".into());
            edit_list(entry, "resources", |list| {
                list.retain(|own| !is_picked(own));
                list.extend(resources.iter().map(|entry| json!(entry)));
            });
        });
    });
}

/// Go writes an empty list as `null`, or leaves it out.
fn edit_list(object: &mut Object, field: &str, edit: impl FnOnce(&mut Vec<Value>)) {
    let slot = object.entry(field).or_insert(Value::Null);
    let mut list = if let Value::Array(list) = slot.take() { list } else { Vec::new() };
    edit(&mut list);
    *slot = list.into();
}

/// Edits the entry of a list that `is_it` finds, or else a new one at the end.
fn edit_entry(
    object: &mut Object,
    field: &str,
    is_it: impl Fn(&Value) -> bool,
    edit: impl FnOnce(&mut Object),
) {
    edit_list(object, field, |list| {
        match list.iter_mut().filter(|entry| is_it(entry)).find_map(Value::as_object_mut) {
            Some(entry) => edit(entry),
            None => {
                let mut entry = Object::new();
                edit(&mut entry);
                list.push(entry.into());
            }
        }
    });
}
