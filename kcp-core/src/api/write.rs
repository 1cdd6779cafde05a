//! The metadata that belongs to the server, through an object's life.

use std::collections::BTreeSet;

use super::{DeleteOptions, Extent, Result, Stamp};
use crate::discovery::ApiResource;
use crate::json::{Json, JsonBuf};
use crate::{ObjectKey, ObjectMeta, Status};

/// The metadata that no client sets.
const SERVER_FIELDS: [&str; 6] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

const CLUSTER: &[&str] = &["metadata", "annotations", ObjectMeta::CLUSTER_ANNOTATION];

/// What an update may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The object, less its status if the resource has that subresource.
    Main,
    /// The status alone.
    Status,
    /// Both, as the server itself or its operator may.
    Whole,
}

/// What a store must do about a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    /// Nothing: the object keeps its version.
    Unchanged,
    /// Store the object as a new version.
    Store,
    /// Remove it.
    Remove,
}

/// Gives a new object its UID, creation time and `kcp.io/cluster`, in place of any that it has.
///
/// If the resource has the `status` subresource, the object loses its status and gets a `generation`.
/// An object past [`Extent::MAX`] is refused.
pub fn prepare_create(
    resource: &ApiResource,
    key: &ObjectKey,
    object: &mut JsonBuf,
    stamp: &mut Stamp,
) -> Result<()> {
    SERVER_FIELDS.iter().for_each(|field| object.remove(&["metadata", field]));
    object.set(&["metadata", "uid"], stamp.uid());
    object.set(&["metadata", "creationTimestamp"], stamp.time());
    object.set(CLUSTER, key.cluster().as_str());
    if resource.has_status() {
        object.set(&["metadata", "generation"], 1);
        object.remove(&["status"]);
    }
    Extent::of_object(object).check()
}

/// Takes from `old` all of `new` that is not the client's to change.
///
/// If `new` has a `uid` or a `resourceVersion` that is not `old`'s, this gives 409. An object past
/// [`Extent::MAX`] is refused, unless it only loses finalizers: the server's own additions may have
/// taken it there, and it must still be possible to delete it.
pub fn prepare_update(
    resource: &ApiResource,
    key: &ObjectKey,
    old: &Json,
    new: &mut JsonBuf,
    part: Part,
) -> Result<()> {
    let expected = |field: &str| new["metadata"][field].as_str().filter(|text| !text.is_empty());
    check_preconditions(resource, old, expected("uid"), expected("resourceVersion"))?;
    match part {
        Part::Main if resource.has_status() => new.set(&["status"], &old["status"]),
        Part::Main | Part::Whole => {}
        Part::Status => {
            let sent = std::mem::replace(new, old.to_owned());
            new.set(&["status"], &sent["status"]);
            // An apply has recorded there who set the status.
            if let Some(managers) = sent["metadata"].get("managedFields") {
                new.set(&["metadata", "managedFields"], managers);
            }
        }
    }
    for field in SERVER_FIELDS {
        new.set(&["metadata", field], &old["metadata"][field]);
    }
    new.set(CLUSTER, key.cluster().as_str());
    if is_deleting(old) && !finalizers(new).is_subset(&finalizers(old)) {
        let fault = "no new finalizers can be added if the object is being deleted";
        return Err(Status::invalid(resource, key.name(), [("metadata.finalizers", fault)]).into());
    }
    Extent::of_object(new).check().or_else(|refusal| match only_loses_finalizers(old, new) {
        true => Extent::of_managed_fields(&new["metadata"]["managedFields"]).check(),
        false => Err(refusal),
    })
}

/// Says what an admitted update comes to, and counts a change to more than the metadata and the
/// status in `generation`. An object that is being deleted goes with its last finalizer.
pub fn finish_update(old: &Json, new: &mut JsonBuf) -> Outcome {
    if **new == *old {
        return Outcome::Unchanged;
    }
    let mut fields = old.join(new).filter(|(name, ..)| !["metadata", "status"].contains(name));
    let differs = fields.any(|(_, old, new)| old.unwrap_or_default() != new.unwrap_or_default());
    drop(fields);
    if differs {
        next_generation(new);
    }
    if is_deleting(new) && finalizers(new).is_empty() { Outcome::Remove } else { Outcome::Store }
}

/// Says what the deletion of a stored `object` comes to. One that has finalizers is only marked.
pub fn prepare_delete(
    resource: &ApiResource,
    object: &mut JsonBuf,
    options: &DeleteOptions,
    stamp: &Stamp,
) -> Result<Outcome> {
    let DeleteOptions { uid, resource_version, .. } = options;
    check_preconditions(resource, object, uid.as_deref(), resource_version.as_deref())?;
    if finalizers(object).is_empty() {
        return Ok(Outcome::Remove);
    }
    if is_deleting(object) {
        return Ok(Outcome::Unchanged);
    }
    object.set(&["metadata", "deletionTimestamp"], stamp.time());
    object.set(&["metadata", "deletionGracePeriodSeconds"], 0);
    next_generation(object);
    Ok(Outcome::Store)
}

/// Sets the `resourceVersion` of an object that is about to be stored. Revisions count the changes
/// of the whole store, and none is given twice.
pub fn set_revision(object: &mut JsonBuf, revision: u64) {
    object.set(&["metadata", "resourceVersion"], revision.to_string());
}

fn is_deleting(object: &Json) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

fn finalizers(object: &Json) -> BTreeSet<&str> {
    object["metadata"]["finalizers"].items().map(Json::text).collect()
}

/// To be no larger would not do: each write could trade what admission puts back for something new.
fn only_loses_finalizers(old: &Json, new: &Json) -> bool {
    let rest = |object: &Json| {
        let mut rest = object.to_owned();
        ["finalizers", "managedFields"].iter().for_each(|field| rest.remove(&["metadata", field]));
        rest
    };
    let size = |object: &Json| object["metadata"]["finalizers"].size();
    size(new) < size(old) && rest(new) == rest(old)
}

fn next_generation(object: &mut JsonBuf) {
    let next = object["metadata"]["generation"].as_i64().map(|it| it.saturating_add(1));
    object.set(&["metadata", "generation"], next);
}

fn check_preconditions(
    resource: &ApiResource,
    stored: &Json,
    uid: Option<&str>,
    version: Option<&str>,
) -> Result<()> {
    let metadata = &stored["metadata"];
    let why = if uid.is_some_and(|uid| metadata["uid"] != uid) {
        "the object was deleted and made again: its UID is not the one in the request"
    } else if version.is_some_and(|version| metadata["resourceVersion"] != version) {
        "the object has been modified; please apply your changes to the latest version and try again"
    } else {
        return Ok(());
    };
    Err(Status::conflict(resource, metadata["name"].text(), why).into())
}
