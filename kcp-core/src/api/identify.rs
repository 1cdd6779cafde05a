//! What can be checked of an object without the store.

use serde::Deserialize;

use super::{Result, Stamp};
use crate::discovery::{ApiResource, NameRule};
use crate::json::{Json, JsonBuf};
use crate::{ClusterName, ObjectKey, Quoted, Status};
use crate::{check_dns_label, check_dns_subdomain, check_label_key, check_label_value};

/// As in Kubernetes.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// The most faults that are told at once.
const MAX_FAULTS: usize = 16;

/// Says which object a client has `sent`, and checks its metadata.
///
/// The kind, the `namespace` and the `name`, if the URL has one, are filled in, and an object that
/// contradicts them gets 400. A `generateName` is completed. Metadata that is invalid, or that would
/// spoil other clients' lists, gets 422. The cluster is never read from the object.
pub fn identify(
    resource: &ApiResource,
    cluster: &ClusterName,
    namespace: Option<&str>,
    name: Option<&str>,
    sent: &mut JsonBuf,
    stamp: &mut Stamp,
) -> Result<ObjectKey> {
    if !sent.is_object() || !(sent["metadata"].is_object() || sent["metadata"].is_null()) {
        let kind = resource.kind();
        return Err(
            Status::bad_request(format_args!("a {kind} and its metadata must be objects")).into()
        );
    }
    agree(sent, &["apiVersion"], resource.api_version())?;
    agree(sent, &["kind"], resource.kind())?;
    let namespace = resource.is_namespaced().then(|| namespace.unwrap_or_default());
    match namespace {
        Some(namespace) => agree(sent, &["metadata", "namespace"], namespace)?,
        None => sent.remove(&["metadata", "namespace"]),
    }
    if let Some(name) = name {
        agree(sent, &["metadata", "name"], name)?;
    }
    tidy(sent);
    if let (None, Some(prefix)) =
        (sent["metadata"].get("name"), sent["metadata"]["generateName"].as_str())
    {
        // Cut so that the whole is still a DNS label.
        let name = format!("{}{}", &prefix[..prefix.floor_char_boundary(58)], stamp.word(5));
        sent.set(&["metadata", "name"], name);
    }
    let metadata = &sent["metadata"];
    let (name, faults) = (metadata["name"].text(), faults(resource, metadata));
    if !faults.is_empty() {
        return Err(Status::invalid(resource, name, faults).into());
    }
    Ok(ObjectKey::new(cluster.clone(), namespace, name))
}

/// Fills in a field that the URL states, unless the object contradicts it.
fn agree(object: &mut JsonBuf, path: &[&str], expected: &str) -> Result<()> {
    let found = object.at(path);
    if !(found.is_null() || found == "" || found == expected) {
        let what = path.last().unwrap_or(&"");
        let (found, expected) = (Quoted(found.text()), Quoted(expected));
        return Err(Status::bad_request(format_args!(
            "the {what} of the object, {found}, does not match the request's, {expected}"
        ))
        .into());
    }
    object.set(path, expected);
    Ok(())
}

/// Go cannot tell an empty field from an absent one, and reads a label with no value as empty.
fn tidy(object: &mut JsonBuf) {
    let tidied = object["metadata"].fields().filter_map(|(name, field)| {
        let (empty, field) = match name {
            "labels" | "annotations" if field.is_object() => {
                let blank = JsonBuf::from("");
                let pairs = field.fields();
                let pairs = pairs.map(|(key, it)| (key, if it.is_null() { &*blank } else { it }));
                (field == Json::EMPTY_MAP, pairs.collect())
            }
            "labels" | "annotations" => (false, field.to_owned()),
            "finalizers" | "managedFields" | "ownerReferences" => {
                (field == Json::EMPTY_LIST, field.to_owned())
            }
            _ => (field == "", field.to_owned()),
        };
        (!empty && !field.is_null()).then_some((name, field))
    });
    let metadata = JsonBuf::from_iter(tidied);
    object.set(&["metadata"], metadata);
}

/// The shape of an owner reference.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "reading it is the check")]
struct Owner<'a> {
    api_version: &'a str,
    kind: &'a str,
    name: &'a str,
    uid: &'a str,
    controller: Option<bool>,
    block_owner_deletion: Option<bool>,
}

fn faults(resource: &ApiResource, metadata: &Json) -> Vec<(String, String)> {
    let is_text_map =
        |field: &Json| field.is_object() && field.fields().all(|(_, it)| it.is_string());
    let is_list_of =
        |field: &Json, fits: fn(&Json) -> bool| field.is_array() && field.items().all(fits);
    let shapes = metadata.fields().filter_map(|(name, field)| {
        let expected = match name {
            "name" | "generateName" | "uid" | "resourceVersion" | "selfLink"
                if !field.is_string() =>
            {
                "a string"
            }
            "labels" | "annotations" if !is_text_map(field) => "a map of strings",
            "finalizers" if !is_list_of(field, Json::is_string) => "a list of strings",
            "managedFields" if !is_list_of(field, Json::is_object) => "a list of objects",
            "ownerReferences"
                if !is_list_of(field, |it| it.is_object() && Owner::deserialize(it).is_ok()) =>
            {
                "a list of objects, each with an apiVersion, a kind, a name and a uid"
            }
            _ => return None,
        };
        Some((name, format!("must be {expected}")))
    });

    let pairs = |field: &str| metadata[field].fields();
    let labels = pairs("labels")
        .map(|(key, value)| ("labels", check_label_key(key).and(check_label_value(value.text()))));
    let annotations = pairs("annotations")
        .map(|(key, _)| ("annotations", check_label_key(&key.to_ascii_lowercase())));
    let namespace = resource
        .is_namespaced()
        .then(|| ("namespace", check_dns_label(metadata["namespace"].text())));
    let syntax = namespace.into_iter().chain(labels).chain(annotations);
    let syntax = syntax.filter_map(|(field, checked)| Some((field, checked.err()?.to_string())));

    let size: usize = pairs("annotations").map(|(key, value)| key.len() + value.text().len()).sum();
    let size = (size > MAX_ANNOTATION_BYTES)
        .then(|| ("annotations", format!("may hold {MAX_ANNOTATION_BYTES} bytes")));
    let name = name_fault(resource.names(), metadata["name"].text()).map(|fault| ("name", fault));

    let all = shapes.chain(name).chain(size).chain(syntax).take(MAX_FAULTS);
    all.map(|(field, fault)| (format!("metadata.{field}"), fault)).collect()
}

fn name_fault(rule: NameRule, name: &str) -> Option<String> {
    match rule {
        _ if name.is_empty() => Some("Required value: name or generateName is required".into()),
        NameRule::DnsSubdomain => check_dns_subdomain(name).err().map(|fault| fault.to_string()),
        NameRule::DnsLabel => check_dns_label(name).err().map(|fault| fault.to_string()),
        NameRule::PathSegment => (matches!(name, "." | "..") || name.contains(['/', '%']))
            .then(|| "may not be '.' or '..', nor hold '/' or '%'".into()),
    }
}
