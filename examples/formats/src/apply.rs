//! Server-side apply: merge what a manager sent, remove what it no longer sends, and refuse to
//! change what another manages.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use http::StatusCode;
use kcp_core::Status;
use kcp_core::json::{Json, JsonBuf, Kind, List};

use super::difference::Difference;
use super::fields::{Fields, describe, each, field_step, is_member, item_step};
use super::managers::{Entry, Manager, Managers, Operation, Writer, take_managed_fields};
use super::schema::{Keys, Shape};
use super::{Result, bad_request};

/// Where `kubectl apply` without `--server-side` keeps what it sent.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The most conflicts that one answer names, so that it does not grow with the object.
const MAX_NAMED: usize = 64;

pub(super) fn apply(
    live: &Json,
    config: &Json,
    writer: &Writer<'_>,
    force: bool,
) -> Result<JsonBuf> {
    if !config["metadata"]["managedFields"].is_null() {
        return Err(bad_request("an applied object may not have metadata.managedFields"));
    }
    let (shape, mut live) = (Shape::of(config), live.to_owned());
    let mut applied = Fields::of(config, shape)?;
    let mut managers = Managers::parse(&take_managed_fields(&mut live)).unwrap_or_default();
    if managers.0.is_empty() && !live.is_null() {
        let unknown = Writer { manager: "before-first-apply", subresource: None, ..*writer };
        managers.update(Json::NULL, &live, &unknown);
    }
    let manager = writer.as_manager(Operation::Apply);
    let last = managers.0.remove(&manager).unwrap_or_default();

    let mut new = merge(&live, config, shape);
    if !last.fields.is_empty() {
        let all = managers.0.values().map(|entry| &entry.fields).chain([&applied]);
        let mut held = Fields::union_of(&Vec::from_iter(all));
        // Nobody manages the name, and it must outlive the last label.
        held.mark(&["f:metadata"], true);
        new =
            prune(&new, shape, Claims { last: &last.fields.0, held: &held.0, applied: &applied.0 });
    }

    let Difference { changed, removed } = writer.difference(&live, &new);
    let from_client_side = applied_by_client(&live, writer);
    let mut taken = managers.take(&changed);
    managers.take(&removed);
    if let Some(own) = &from_client_side {
        own.take_from(&mut Vec::from_iter(&mut taken));
    }
    let conflicts = managers.0.keys().zip(taken).filter(|(_, taken)| !force && !taken.is_empty());
    let conflicts = Vec::from_iter(conflicts);
    if !conflicts.is_empty() {
        return Err(conflict(&conflicts, live["apiVersion"].text()).into());
    }

    let time = last.time.filter(|_| new == live).unwrap_or_else(|| writer.time.into());
    drop((live, changed, removed, last.fields));
    if from_client_side.is_some() {
        keep_last_applied(&mut new, config);
    }
    writer.narrow(&mut applied);
    managers.0.insert(manager, Entry { time: Some(time), fields: applied });
    managers.write(&mut new)?;
    Ok(new)
}

fn merge(live: &Json, config: &Json, shape: Shape) -> JsonBuf {
    match (config.kind(), shape.apply_by()) {
        (Kind::Object, _) if !shape.is_atomic() => {
            let fields = live.join(config).filter_map(|(name, live, config)| {
                let Some(config) = config else { return Some((name, Cow::Borrowed(live?))) };
                let merged = merge(live.unwrap_or_default(), config, shape.field(name));
                (!merged.is_null()).then_some((name, Cow::Owned(merged)))
            });
            fields.collect()
        }
        (Kind::Array, Some(keys)) => merge_items(live, config, keys, shape.item()),
        // `labels:` with nothing after it names no label, and so takes none from another.
        (Kind::Null, _) if live.is_object() && !shape.is_atomic() => live.into(),
        (Kind::Null, Some(_)) if live.is_array() => live.into(),
        _ => config.into(),
    }
}

/// The applied items come in their order. Each of the others stays ahead of the applied item that
/// it preceded, as far as that order allows.
fn merge_items(live: &Json, config: &Json, keys: &Keys, shape: Shape) -> JsonBuf {
    let indexes: HashMap<_, _> =
        config.items().map(|item| item_step(item, keys)).zip(0..).collect();
    let (mut found, mut others) = (vec![None; config.items().count()], Vec::new());
    for (place, item) in live.items().enumerate() {
        match indexes.get(&item_step(item, keys)).and_then(|&index: &usize| found.get_mut(index)) {
            // Of items that share a key, none is more the applied one than another.
            Some(Some((_, first))) => *first = Json::NULL,
            Some(slot) => *slot = Some((place, item)),
            None => others.push((place, item)),
        }
    }
    let mut places = found.iter().flatten().map(|(place, _)| *place);
    let (mut others, mut merged) = (others.into_iter().peekable(), List::new());
    let mut until = places.next().unwrap_or(usize::MAX);
    for (config, found) in config.items().zip(&found) {
        while let Some((_, other)) = others.next_if(|(place, _)| *place < until) {
            merged.push(other);
        }
        if found.is_some() {
            until = places.next().filter(|&next| next > until).unwrap_or(usize::MAX);
        }
        merged.push(&merge(found.map(|(_, item)| item).unwrap_or_default(), config, shape));
    }
    others.for_each(|(_, other)| merged.push(other));
    merged.into()
}

/// Who speaks of one place, and of those below it. Each is a part of a set of [`Fields`].
#[derive(Clone, Copy)]
struct Claims<'a> {
    /// This manager, the last time.
    last: &'a Json,
    /// This manager, now.
    applied: &'a Json,
    /// Any manager, now.
    held: &'a Json,
}

impl<'a> Claims<'a> {
    /// By step, where this manager may have given something up. It keeps what it applies again.
    fn below(self) -> Vec<(&'a str, Self)> {
        let mut held = self.held.fields().peekable();
        let changed = self.last.join(self.applied).filter(|(_, last, applied)| last != applied);
        let below = changed.filter_map(|(step, last, applied)| {
            while held.next_if(|(own, _)| *own < step).is_some() {}
            let held = held.next_if(|(own, _)| *own == step).unwrap_or_default().1;
            Some((step, Self { last: last?, applied: applied.unwrap_or_default(), held }))
        });
        below.collect()
    }
}

/// `value` less what the manager gave up and nobody holds.
fn prune(value: &Json, shape: Shape, claims: Claims<'_>) -> JsonBuf {
    let below = claims.below();
    let claims_of = |step: String| {
        below.binary_search_by(|(own, _)| (**own).cmp(&step)).ok().map(|at| below[at].1)
    };
    let is_emptied = |old: &Json, new: &Json| new.is_blank() && !old.is_blank();
    match (value.kind(), shape.apply_by()) {
        (Kind::Object, _) if !shape.is_atomic() => {
            let fields = value.fields().filter_map(|(name, field)| {
                let Some(claims) = claims_of(field_step(name)) else {
                    return Some((name, Cow::Borrowed(field)));
                };
                let pruned =
                    (!claims.held.is_null()).then(|| prune(field, shape.field(name), claims))?;
                let is_kept = !is_emptied(field, &pruned) || !claims.applied.is_null();
                is_kept.then_some((name, Cow::Owned(pruned)))
            });
            fields.collect()
        }
        (Kind::Array, Some(keys)) => {
            let mut seen = HashSet::new();
            let items = value.items().filter_map(|item| {
                let Some(claims) = claims_of(item_step(item, keys)) else {
                    return Some(Cow::Borrowed(item));
                };
                // An item goes whole, even if another manager has set a field in it.
                let is_given_up = is_member(claims.last) && !is_member(claims.held);
                // Of items that share a key, the claims are on the first.
                if is_given_up || !seen.insert(std::ptr::from_ref(claims.last)) {
                    return (!is_given_up).then_some(Cow::Borrowed(item));
                }
                let pruned = prune(item, shape.item(), claims);
                (!is_emptied(item, &pruned)).then_some(Cow::Owned(pruned))
            });
            items.collect()
        }
        _ => value.into(),
    }
}

/// What `kubectl apply` set and nobody has changed since, which kubectl may take with no conflict
/// when it moves to `--server-side`. `None` for any other manager or object.
fn applied_by_client(live: &Json, writer: &Writer<'_>) -> Option<Fields> {
    let last = live["metadata"]["annotations"][LAST_APPLIED].as_str();
    let last = last.filter(|_| writer.manager == "kubectl")?;
    let last = JsonBuf::parse(last.as_bytes()).ok()?;
    let Difference { changed, removed } = writer.difference(&last, live);
    Some(Fields::of(&last, Shape::of(live)).ok()?.minus(&changed).minus(&removed))
}

/// So that kubectl can move back.
fn keep_last_applied(object: &mut JsonBuf, config: &Json) {
    const PATH: &[&str] = &["metadata", "annotations", LAST_APPLIED];
    let mut config = config.to_owned();
    config.remove(PATH);
    if object["metadata"]["annotations"].is_object() {
        object.set(PATH, format!("{config}\n"));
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
        each(&fields.0, &mut Vec::new(), &mut |steps| {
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
