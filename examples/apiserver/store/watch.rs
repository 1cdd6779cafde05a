//! Watches. Each kind keeps its latest changes, and a watcher is only a position among them.
//!
//! So nothing is buffered for a slow client: it falls off the end, and is told to list again.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::{sync::watch, time::Instant};

use super::{Object, Query, Store};
use crate::errors;

/// The most that one kind's history holds, however few changes that is.
const MAX_HISTORY_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct History {
    changes: VecDeque<Change>,
    bytes: usize,
    /// The revision of the last change that was dropped.
    forgotten: u64,
    wake: watch::Sender<()>,
}

#[derive(Clone)]
struct Change {
    revision: u64,
    old: Option<Arc<Object>>,
    new: Option<Arc<Object>>,
}

impl Change {
    fn bytes(&self) -> usize {
        self.old.iter().chain(&self.new).map(|object| object.json.len()).sum()
    }

    /// An object that stops matching is deleted as far as this watcher knows, and the other way round.
    fn as_seen_by(&self, query: &Query) -> Option<Bytes> {
        let seen = |object: &'_ Option<Arc<Object>>| object.clone().filter(|o| query.matches(o));
        Some(match (seen(&self.old), seen(&self.new)) {
            (None, Some(new)) => event("ADDED", &new.json),
            (Some(_), Some(new)) => event("MODIFIED", &new.json),
            (Some(old), None) => {
                let mut last = old.value.clone();
                last["metadata"]["resourceVersion"] = self.revision.to_string().into();
                event("DELETED", last.to_string().as_bytes())
            }
            (None, None) => return None,
        })
    }
}

impl History {
    pub(super) fn record(
        &mut self,
        revision: u64,
        old: Option<Arc<Object>>,
        new: Option<Arc<Object>>,
        capacity: usize,
    ) {
        let change = Change { revision, old, new };
        self.bytes += change.bytes();
        self.changes.push_back(change);
        while (self.changes.len() > capacity || self.bytes > MAX_HISTORY_BYTES)
            && let Some(oldest) = self.changes.pop_front()
        {
            self.bytes -= oldest.bytes();
            self.forgotten = oldest.revision;
        }
        self.wake();
    }

    pub(super) fn wake(&self) {
        self.wake.send_replace(());
    }
}

/// Where a watch begins.
pub enum Start {
    /// With the changes after this revision.
    After(u64),
    /// With every object that exists, as if it had just been added.
    Existing,
    /// The same, and then a bookmark to say that those were all.
    ExistingMarked,
}

/// One client's watch.
pub struct Watcher {
    store: Store,
    query: Query,
    existing: std::vec::IntoIter<Arc<Object>>,
    marks_existing: bool,
    /// Every change up to this revision has been looked at.
    position: u64,
    wake: watch::Receiver<()>,
    deadline: Option<Instant>,
    bookmarks: bool,
    done: bool,
}

impl Store {
    /// With `bookmarks`, a watch that reaches its `deadline` says where the next one can begin.
    pub fn watch(
        &self,
        query: Query,
        start: Start,
        deadline: Option<Instant>,
        bookmarks: bool,
    ) -> Watcher {
        let mut state = self.write();
        let (existing, position) = match start {
            Start::After(revision) => (Vec::new(), revision),
            Start::Existing | Start::ExistingMarked => (state.list(&query), state.revision),
        };
        Watcher {
            wake: state.collections.entry(query.kind).or_default().history.wake.subscribe(),
            store: self.clone(),
            query,
            existing: existing.into_iter(),
            marks_existing: matches!(start, Start::ExistingMarked),
            position,
            deadline,
            bookmarks,
            done: false,
        }
    }
}

impl Watcher {
    /// The next event, as a line of JSON.
    pub async fn next(&mut self) -> Option<Bytes> {
        if let Some(object) = self.existing.next() {
            return Some(event("ADDED", &object.json));
        }
        if std::mem::take(&mut self.marks_existing) {
            return Some(self.bookmark(json!({"k8s.io/initial-events-end": "true"})));
        }
        while !self.done {
            match self.advance() {
                Ok(Some(change)) => match change.as_seen_by(&self.query) {
                    Some(event) => return Some(event),
                    None => tokio::task::coop::consume_budget().await,
                },
                Ok(None) if self.is_late() => {
                    self.done = true;
                    return self.bookmarks.then(|| self.bookmark(json!({})));
                }
                Ok(None) => self.wait().await,
                // Clients look for the 410 in the stream, where Kubernetes puts it.
                Err(status) => {
                    self.done = true;
                    return Some(event("ERROR", json!(status).to_string().as_bytes()));
                }
            }
        }
        None
    }

    fn advance(&mut self) -> errors::Result<Option<Change>> {
        let state = self.store.read();
        let Some(history) = state.collections.get(self.query.kind).map(|all| &all.history) else {
            return Ok(None);
        };
        let (position, oldest, latest) = (self.position, history.forgotten, state.revision);
        if position < oldest {
            return Err(errors::expired(format!(
                "too old resource version: {position} ({oldest})"
            )));
        }
        if position > latest {
            return Err(errors::expired(format!(
                "unknown resource version: {position} ({latest})"
            )));
        }
        let next = history.changes.partition_point(|change| change.revision <= position);
        let next = history.changes.get(next).cloned();
        // Its path may come to mean another cluster, which only a new list would find.
        if next.is_none()
            && self.query.cluster.as_ref().is_some_and(|it| state.tenant(it).is_none())
        {
            return Err(errors::expired("the workspace was deleted".into()));
        }
        self.position = next.as_ref().map_or(latest, |change| change.revision);
        Ok(next)
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    async fn wait(&mut self) {
        let changed = self.wake.changed();
        match self.deadline {
            Some(deadline) => drop(tokio::time::timeout_at(deadline, changed).await),
            None => drop(changed.await),
        }
    }

    fn bookmark(&self, annotations: Value) -> Bytes {
        let object = json!({
            "apiVersion": self.query.kind.api_version,
            "kind": self.query.kind.name,
            "metadata": {"resourceVersion": self.position.to_string(), "annotations": annotations},
        });
        event("BOOKMARK", object.to_string().as_bytes())
    }
}

fn event(type_: &str, object: &[u8]) -> Bytes {
    [br#"{"type":""#, type_.as_bytes(), br#"","object":"#, object, b"}\n"].concat().into()
}
