//! An object as a client sent it, checked as far as it can be without the store.

use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kcp_core::{Quoted, check_dns_label, check_dns_subdomain, check_label_key, check_label_value};
use serde_json::Value;

use crate::errors::{self, Result, bad_request};
use crate::kinds::{Kind, NAMESPACE, WORKSPACE};
use crate::schema::{Faults, typed};

/// The largest object. It leaves room for what the server adds to the largest request.
pub const MAX_SIZE: usize = 4 << 20;

/// The deepest object. Parsers give up at 128 levels, and lists and tables add some.
pub const MAX_DEPTH: usize = 100;

/// A JSON object of the right kind and shape, whose `metadata` is an object with a valid name.
pub struct Draft {
    pub kind: &'static Kind,
    pub value: Value,
    /// The fields that the kind's schema lacks, which were dropped.
    pub unknown_fields: Vec<String>,
}

impl Draft {
    /// `namespace` is the one that the request names.
    pub fn new(kind: &'static Kind, namespace: Option<&str>, mut sent: Value) -> Result<Self> {
        Measure::of(&sent).check()?;
        if !sent.is_object() {
            return Err(bad_request(format_args!("a {} must be an object", kind.name)));
        }
        agree(&mut sent["apiVersion"], kind.api_version, "apiVersion")?;
        agree(&mut sent["kind"], kind.name, "kind")?;
        let mut faults = Faults::default();
        let Some(mut value) = conform(kind, &sent, &mut faults) else {
            return Err(errors::invalid(kind, text(&sent["metadata"]["name"]), &faults.0));
        };
        let mut unknown_fields = Vec::new();
        find_dropped(&sent, &value, &mut Vec::new(), &mut unknown_fields);

        let metadata = &mut value["metadata"];
        match namespace.filter(|_| kind.is_namespaced) {
            Some(namespace) => agree(&mut metadata["namespace"], namespace, "namespace")?,
            None => set(metadata, "namespace", Value::Null),
        }
        if let ("", prefix @ [_, ..]) =
            (text(&metadata["name"]), text(&metadata["generateName"]).as_bytes())
        {
            // Cut so that the whole is still a DNS label.
            let prefix = String::from_utf8_lossy(prefix.get(..58).unwrap_or(prefix));
            metadata["name"] = format!("{prefix}{}", random_word(5)?).into();
        }
        check_metadata(kind, metadata, &mut faults);
        (kind.complete)(&mut value, &mut faults);
        let draft = Self { kind, value, unknown_fields };
        match faults.0.is_empty() {
            true => Ok(draft),
            false => Err(errors::invalid(kind, draft.name(), &faults.0)),
        }
    }

    pub fn name(&self) -> &str {
        text(&self.value["metadata"]["name"])
    }

    pub fn namespace(&self) -> Option<&str> {
        self.value["metadata"]["namespace"].as_str()
    }
}

/// A string field; empty if it is anything else.
pub fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

/// Sets a field of an object, or removes it if `value` is null.
pub fn set(object: &mut Value, field: &str, value: Value) {
    match (object.as_object_mut(), value) {
        (Some(object), Value::Null) => drop(object.remove(field)),
        (Some(object), value) => drop(object.insert(field.into(), value)),
        (None, _) => {}
    }
}

/// Lower-case letters and digits, with no vowels, so that it spells nothing.
pub fn random_word(length: usize) -> Result<String> {
    const ALPHABET: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
    let mut bytes = vec![0; length];
    getrandom::fill(&mut bytes).map_err(errors::internal)?;
    Ok(bytes.into_iter().map(|byte| char::from(ALPHABET[usize::from(byte % 27)])).collect())
}

/// Roughly how long a value is as JSON, and how deep it nests.
pub struct Measure {
    pub size: usize,
    pub depth: usize,
}

impl Measure {
    pub fn of(value: &Value) -> Self {
        let mut measure = Self { size: 0, depth: 0 };
        let mut pending = vec![(value, 0)];
        while let Some((value, depth)) = pending.pop() {
            measure.depth = measure.depth.max(depth);
            measure.size += 2;
            match value {
                Value::String(text) => measure.size += text.len(),
                Value::Array(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
                Value::Object(fields) => {
                    measure.size += fields.keys().map(String::len).sum::<usize>();
                    pending.extend(fields.values().map(|field| (field, depth + 1)));
                }
                _ => {}
            }
        }
        measure
    }

    pub fn check(&self) -> Result<()> {
        if self.depth > MAX_DEPTH {
            return Err(bad_request(format_args!("an object may nest {MAX_DEPTH} levels deep")));
        }
        if self.size > MAX_SIZE {
            let message = format!("an object may hold {} MiB", MAX_SIZE >> 20);
            return Err(errors::failure(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        Ok(())
    }
}

/// Fills in a field that the URL states, unless the object contradicts it.
fn agree(field: &mut Value, expected: &str, what: &str) -> Result<()> {
    if !(field.is_null() || *field == "" || *field == expected) {
        let (found, expected) = (Quoted(text(field)), Quoted(expected));
        return Err(bad_request(format_args!(
            "the {what} of the object, {found}, does not match the request's, {expected}"
        )));
    }
    *field = expected.into();
    Ok(())
}

fn conform(kind: &Kind, sent: &Value, faults: &mut Faults) -> Option<Value> {
    #[derive(serde::Deserialize, serde::Serialize)]
    struct Head {
        metadata: Option<ObjectMeta>,
    }
    let mut head = typed::<Head>(sent, faults)?;
    let mut value = kind.schema.map_or_else(|| Some(sent.clone()), |read| read(sent, faults))?;
    let mut metadata = head["metadata"].take().as_object().cloned().unwrap_or_default();
    // Go cannot tell an empty field from an absent one, and no field is managed here.
    metadata.retain(|name, field| !is_empty(field) && name != "managedFields");
    value["metadata"] = metadata.into();
    Some(value)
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
            None if is_empty(sent) || *path == [".metadata", ".managedFields"] => {}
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

fn check_metadata(kind: &Kind, metadata: &Value, faults: &mut Faults) {
    match text(&metadata["name"]) {
        "" => faults.add("metadata.name", "Required value: name or generateName is required"),
        name if [&NAMESPACE, &WORKSPACE].contains(&kind) => {
            check_dns_label(name).unwrap_or_else(|fault| faults.add("metadata.name", fault));
        }
        name => {
            check_dns_subdomain(name).unwrap_or_else(|fault| faults.add("metadata.name", fault));
        }
    }
    for (key, value) in metadata["labels"].as_object().into_iter().flatten() {
        if let Err(fault) = check_label_key(key).and(check_label_value(text(value))) {
            faults.add("metadata.labels", fault);
        }
    }
}
