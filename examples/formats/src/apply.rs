//! Server-side apply: merge what a manager sent, remove what it no longer sends, and refuse to
//! change what another manages.

use std::collections::HashMap;

use http::StatusCode;
use kcp_core::{Status, json::Reader};
use serde_json::{Map, Value};

use super::fields::{Difference, Fields, describe, field_step, item_step};
use super::managers::{Entry, Manager, Managers, Operation, Writer, take_managed_fields};
use super::schema::{Keys, Shape};
use super::{Result, bad_request};

/// Where `kubectl apply` without `--server-side` keeps what it sent.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The most conflicts that one answer names, so that it does not grow with the object.
const MAX_NAMED: usize = 64;

pub(super) fn apply(
    mut live: Value,
    config: &Value,
    writer: &Writer<'_>,
    force: bool,
) -> Result<Value> {
    if !config["metadata"]["managedFields"].is_null() {
        return Err(bad_request("an applied object may not have metadata.managedFields"));
    }
    let shape = Shape::of(config);
    let mut applied = Fields::of(config, shape)?;
    let mut managers = Managers::parse(&take_managed_fields(&mut live)).unwrap_or_default();
    if managers.0.is_empty() && !live.is_null() {
        let unknown = Writer { manager: "before-first-apply", subresource: None, ..*writer };
        managers.update(&Value::Null, &live, &unknown);
    }
    let manager = writer.as_manager(Operation::Apply);
    let last = managers.0.remove(&manager).unwrap_or_default();

    let mut new = merge(live.clone(), config, shape);
    let mut held = applied.clone();
    managers.0.values().for_each(|entry| held.add(&entry.fields));
    // Nobody manages the name, and it must outlive the last label.
    let mut metadata = held.take("f:metadata");
    metadata.is_member = true;
    held.put("f:metadata".into(), metadata);
    prune(
        &mut new,
        shape,
        Claims { last: &last.fields, held: Some(&held), applied: Some(&applied) },
    );

    let Difference { changed, removed } = writer.difference(&live, &new);
    let from_client_side = applied_by_client(&live, writer);
    let mut conflicts = Vec::new();
    for (other, entry) in &mut managers.0 {
        let mut taken = entry.fields.remove(&changed);
        entry.fields.remove(&removed);
        if let Some(own) = &from_client_side {
            taken.remove(own);
        }
        if !force && !taken.is_empty() {
            conflicts.push((other, taken));
        }
    }
    if !conflicts.is_empty() {
        return Err(conflict(&conflicts, live["apiVersion"].as_str().unwrap_or_default()).into());
    }

    let time = last.time.filter(|_| new == live).unwrap_or_else(|| writer.time.into());
    if from_client_side.is_some() {
        keep_last_applied(&mut new, config);
    }
    writer.narrow(&mut applied);
    managers.0.insert(manager, Entry { time: Some(time), fields: applied });
    managers.write(&mut new)?;
    Ok(new)
}

fn merge(live: Value, config: &Value, shape: Shape) -> Value {
    match (live, config, shape.apply_by()) {
        (live, Value::Object(config), _) if !shape.is_atomic() => {
            let mut fields = if let Value::Object(fields) = live { fields } else { Map::new() };
            for (name, config) in config {
                let live = fields.remove(name).unwrap_or_default();
                let merged = merge(live, config, shape.field(name));
                if !merged.is_null() {
                    fields.insert(name.clone(), merged);
                }
            }
            fields.into()
        }
        (live, Value::Array(config), Some(keys)) => {
            let live = if let Value::Array(items) = live { items } else { Vec::new() };
            merge_items(live, config, keys, shape.item()).into()
        }
        // `labels:` with nothing after it names no label, and so takes none from another.
        (live @ Value::Object(_), Value::Null, _) if !shape.is_atomic() => live,
        (live @ Value::Array(_), Value::Null, Some(_)) => live,
        _ => config.clone(),
    }
}

/// The applied items come in their order. Each of the others stays ahead of the applied item that
/// it preceded, as far as that order allows.
fn merge_items(live: Vec<Value>, config: &[Value], keys: &Keys, shape: Shape) -> Vec<Value> {
    let indexes: HashMap<_, _> = config.iter().map(|item| item_step(item, keys)).zip(0..).collect();
    let (mut found, mut others) = (vec![None; config.len()], Vec::new());
    for (place, item) in live.into_iter().enumerate() {
        match indexes.get(&item_step(&item, keys)).and_then(|&index: &usize| found.get_mut(index)) {
            // Of items that share a key, none is more the applied one than another.
            Some(Some((_, first))) => *first = Value::Null,
            Some(slot) => *slot = Some((place, item)),
            None => others.push((place, item)),
        }
    }
    let mut places =
        found.iter().flatten().map(|(place, _)| *place).collect::<Vec<_>>().into_iter();
    let (mut others, mut merged) = (others.into_iter().peekable(), Vec::new());
    let mut until = places.next().unwrap_or(usize::MAX);
    for (config, found) in config.iter().zip(found) {
        while let Some((_, other)) = others.next_if(|(place, _)| *place < until) {
            merged.push(other);
        }
        if found.is_some() {
            until = places.next().filter(|&next| next > until).unwrap_or(usize::MAX);
        }
        merged.push(merge(found.map(|(_, item)| item).unwrap_or_default(), config, shape));
    }
    merged.extend(others.map(|(_, other)| other));
    merged
}

/// Who speaks of one place, and of those below it.
#[derive(Clone, Copy)]
struct Claims<'a> {
    /// This manager, the last time.
    last: &'a Fields,
    /// This manager, now.
    applied: Option<&'a Fields>,
    /// Any manager, now.
    held: Option<&'a Fields>,
}

impl Claims<'_> {
    /// `None` where this manager had nothing to give up.
    fn below(self, step: &str) -> Option<Self> {
        let (applied, held) =
            (self.applied.and_then(|it| it.get(step)), self.held.and_then(|it| it.get(step)));
        Some(Self { last: self.last.get(step)?, applied, held })
    }
}

/// Removes what the manager gave up and nobody holds. Returns whether that emptied `value`.
fn prune(value: &mut Value, shape: Shape, claims: Claims<'_>) -> bool {
    match (value, shape.apply_by()) {
        (Value::Object(fields), _) if !fields.is_empty() && !shape.is_atomic() => {
            fields.retain(|name, field| {
                claims.below(&field_step(name)).is_none_or(|claims| {
                    claims.held.is_some()
                        && !(prune(field, shape.field(name), claims) && claims.applied.is_none())
                })
            });
            fields.is_empty()
        }
        (Value::Array(items), Some(keys)) if !items.is_empty() => {
            items.retain_mut(|item| {
                claims.below(&item_step(item, keys)).is_none_or(|claims| {
                    // An item goes whole, even if another manager has set a field in it.
                    let is_given_up =
                        claims.last.is_member && !claims.held.is_some_and(|held| held.is_member);
                    !is_given_up && !prune(item, shape.item(), claims)
                })
            });
            items.is_empty()
        }
        _ => false,
    }
}

/// What `kubectl apply` set and nobody has changed since, which kubectl may take with no conflict
/// when it moves to `--server-side`. `None` for any other manager or object.
fn applied_by_client(live: &Value, writer: &Writer<'_>) -> Option<Fields> {
    let last = live["metadata"]["annotations"][LAST_APPLIED].as_str();
    let last = last.filter(|_| writer.manager == "kubectl")?;
    let last = Reader::WHOLE.parse(last.as_bytes()).ok()?.value;
    let mut fields = Fields::of(&last, Shape::of(live)).ok()?;
    let Difference { changed, removed } = writer.difference(&last, live);
    fields.remove(&changed);
    fields.remove(&removed);
    Some(fields)
}

/// So that kubectl can move back.
fn keep_last_applied(object: &mut Value, config: &Value) {
    let annotation = |object: &mut Value| -> Option<Value> {
        object.pointer_mut("/metadata/annotations")?.as_object_mut()?.remove(LAST_APPLIED)
    };
    let mut config = config.clone();
    annotation(&mut config);
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.insert(LAST_APPLIED.into(), format!("{config}\n").into());
    }
}

/// Worded as Kubernetes words it: kubectl and helm show the message, and controllers read the causes.
fn conflict(conflicts: &[(&Manager, Fields)], api_version: &str) -> Status {
    let (mut status, mut count) = (Status::failure(StatusCode::CONFLICT, ""), 0);
    let (mut lines, mut only) = (Vec::new(), String::new());
    for (manager, fields) in conflicts {
        let manager = match manager.operation {
            Operation::Apply => manager.to_string(),
            Operation::Update => format!("{manager} using {api_version}"),
        };
        if count < MAX_NAMED {
            lines.push(format!("conflicts with {manager}:"));
        }
        fields.each(&mut Vec::new(), &mut |steps| {
            count += 1;
            if count <= MAX_NAMED {
                let path: String = steps.iter().map(|step| describe(step)).collect();
                let cause = format!("conflict with {manager}");
                only = format!("{cause}: {path}");
                lines.push(format!("- {path}"));
                status =
                    std::mem::take(&mut status).with_cause(path, "FieldManagerConflict", cause);
            }
        });
    }
    status.message = match count {
        1 => format!("Apply failed with 1 conflict: {only}"),
        _ => format!("Apply failed with {count} conflicts: {}", lines.join("\n")),
    };
    status
}
