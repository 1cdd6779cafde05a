//! JSON patch (RFC 6902). Only the maps and lists that a path goes through are taken apart.

use std::collections::BTreeMap;

use http::StatusCode;
use kcp_core::json::{Json, JsonBuf};
use kcp_core::{Quoted, api::Extent};

use super::{Result, bad_request, failure};

/// The most operations in a JSON patch, as in Kubernetes.
const MAX_OPERATIONS: usize = 10_000;

/// The most list items that a JSON patch may push aside, over all of its operations.
const MAX_SHIFTED: usize = MAX_OPERATIONS * MAX_OPERATIONS;

const NO_PATH: &str = "path is invalid";

/// Refuses what is not a list of operations.
pub(super) fn check(patch: &Json) -> Result<()> {
    if patch.items().count() > MAX_OPERATIONS {
        let message = format_args!("a JSON patch may hold {MAX_OPERATIONS} operations");
        return Err(failure(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    if !patch.is_array() {
        return Err(bad_request("invalid JSON patch: it must be a list of operations"));
    }
    for (index, operation) in patch.items().enumerate() {
        let has = |field: &str| operation[field].as_str().is_some_and(is_pointer);
        let fault = match operation["op"].text() {
            "add" | "replace" | "test" if operation.get("value").is_none() => "lacks its value",
            "copy" | "move" if !has("from") => "needs a from such as /spec/replicas",
            "add" | "replace" | "test" | "copy" | "move" | "remove" if has("path") => continue,
            _ if has("path") => "needs an op: add, remove, replace, move, copy or test",
            _ => "needs a path such as /spec/replicas",
        };
        return Err(bad_request(format_args!("invalid JSON patch: operation {index} {fault}")));
    }
    Ok(())
}

fn is_pointer(text: &str) -> bool {
    (text.is_empty() || text.starts_with('/'))
        && text.split('~').skip(1).all(|escaped| escaped.starts_with(['0', '1']))
}

fn key_of(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
}

/// With no sign and no leading zero.
fn index_of(token: &str) -> Option<usize> {
    token.parse().ok().filter(|_| token == "0" || !token.starts_with(['0', '+']))
}

/// Each step is measured before it is taken: a few dozen copies could otherwise fill the memory, and
/// a few hundred additions overflow the stack.
pub(super) fn apply(object: &Json, patch: &Json) -> Result<JsonBuf> {
    let (mut root, mut written, mut shifted) = (Node::Whole(object), 0, 0);
    for (index, operation) in patch.items().enumerate() {
        let [op, path, from] = ["op", "path", "from"].map(|field| operation[field].text());
        let failed = |why: &str| {
            let message = format!("operation {index} of the patch, at {}: {why}", Quoted(path));
            failure(StatusCode::UNPROCESSABLE_ENTITY, message)
        };
        let value = match op {
            "test" => match root.find(path).ok_or_else(|| failed(NO_PATH))?.pack() {
                found if *found == operation["value"] => continue,
                _ => return Err(failed("value did not match")),
            },
            "remove" => {
                root.remove(path, &mut shifted).ok_or_else(|| failed(NO_PATH))?;
                None
            }
            "move" if path.strip_prefix(from).is_some_and(|rest| rest.starts_with('/')) => {
                return Err(failed("cannot move the value inside itself"));
            }
            "move" if from == path && root.find(from).is_some() => None,
            "move" | "copy" => {
                let found = match op {
                    "move" => root.remove(from, &mut shifted),
                    _ => root.find(from).cloned(),
                };
                Some(found.ok_or_else(|| failed("\"from\" path is invalid"))?)
            }
            _ => Some(Node::Whole(&operation["value"])),
        };
        if let Some(value) = value {
            let Extent { size, depth } = Extent::of(&value.pack());
            written += size;
            Extent { size: written, depth: depth + path.matches('/').count() }.check()?;
            let done = match op {
                "replace" => root.find(path).map(|old| *old = value),
                _ => root.add(path, value, &mut shifted),
            };
            done.ok_or_else(|| failed(NO_PATH))?;
        }
        if shifted > MAX_SHIFTED {
            let message = "the patch edits a long list too often: replace the list whole";
            return Err(failure(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
    }
    Ok(root.pack())
}

#[derive(Clone)]
enum Node<'a> {
    Whole(&'a Json),
    List(Vec<Node<'a>>),
    Map(Box<Fields<'a>>),
}

/// A field that was removed is `None`. A tree of all would take ten times the room of a tiny map.
#[derive(Clone)]
struct Fields<'a> {
    sorted: Box<[(&'a str, Option<Node<'a>>)]>,
    added: BTreeMap<String, Option<Node<'a>>>,
}

impl<'a> Fields<'a> {
    fn slot(&mut self, token: &str) -> &mut Option<Node<'a>> {
        let key = key_of(token);
        match self.sorted.binary_search_by_key(&&*key, |(own, _)| own) {
            Ok(at) => &mut self.sorted[at].1,
            Err(_) => self.added.entry(key).or_default(),
        }
    }
}

impl Node<'_> {
    fn open(&mut self) -> &mut Self {
        match *self {
            Self::Whole(list) if list.is_array() => {
                *self = Self::List(list.items().map(Self::Whole).collect());
            }
            Self::Whole(map) if map.is_object() => {
                let sorted = map.fields().map(|(key, it)| (key, Some(Self::Whole(it)))).collect();
                *self = Self::Map(Fields { sorted, added: BTreeMap::new() }.into());
            }
            _ => {}
        }
        self
    }

    fn find(&mut self, pointer: &str) -> Option<&mut Self> {
        pointer.split('/').skip(1).try_fold(self, |node, token| match node.open() {
            Self::List(items) => items.get_mut(index_of(token)?),
            Self::Map(fields) => fields.slot(token).as_mut(),
            Self::Whole(_) => None,
        })
    }

    fn add(&mut self, pointer: &str, value: Self, shifted: &mut usize) -> Option<()> {
        let Some((parent, token)) = pointer.rsplit_once('/') else {
            *self = value;
            return Some(());
        };
        match self.find(parent)?.open() {
            Self::List(items) => {
                let index = if token == "-" { items.len() } else { index_of(token)? };
                *shifted += items.len().checked_sub(index)?;
                items.insert(index, value);
            }
            Self::Map(fields) => *fields.slot(token) = Some(value),
            Self::Whole(_) => return None,
        }
        Some(())
    }

    fn remove(&mut self, pointer: &str, shifted: &mut usize) -> Option<Self> {
        let (parent, token) = pointer.rsplit_once('/')?;
        match self.find(parent)?.open() {
            Self::List(items) => {
                let index = index_of(token).filter(|&index| index < items.len())?;
                *shifted += items.len() - index;
                Some(items.remove(index))
            }
            Self::Map(fields) => fields.slot(token).take(),
            Self::Whole(_) => None,
        }
    }

    fn pack(&self) -> JsonBuf {
        match self {
            Self::Whole(value) => (*value).into(),
            Self::List(items) => items.iter().map(Self::pack).collect(),
            Self::Map(fields) => {
                let added = fields.added.iter().map(|(key, it)| (key.as_str(), it));
                let all = fields.sorted.iter().map(|(key, it)| (*key, it)).chain(added);
                all.filter_map(|(key, it)| Some((key, it.as_ref()?.pack()))).collect()
            }
        }
    }
}
