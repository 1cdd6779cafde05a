//! A small server for Widgets that uses none of the layers, with leaks to switch on.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;

use bytes::Bytes;
use futures_channel::mpsc::{UnboundedSender, unbounded};
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use kcp_core::{FieldSelector, LabelSelector, RequestInfo, json::JsonBuf};
use kcp_handlers::testing::TestBody;
use serde_json::{Value, json};

macro_rules! leaks {
    ($($name:ident),* $(,)?) => {
        /// The place that forgets the workspace.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Leak { $($name),* }

        pub const LEAKS: &[Leak] = &[$(Leak::$name),*];
    };
}

leaks! {
    NamespacedList, AllNamespacesList, LabelIndex, FieldIndex, KeyPrefix, NextPage, RemainingCount,
    GetCache, TableCache, UniqueName, TrustedAnnotation, Update, Status, PatchBase, Delete,
    DeleteCollection, WatchStart, WatchReplay, WatchFanOut, DeletedEvent, ShareGrantsAll, UnknownIs404,
}

/// The workspace, the namespace and the name.
type Key = (String, String, String);
type Event = (u64, &'static str, Key, Value);
type Line = Result<Frame<Bytes>, Infallible>;
type Answer = Result<Value, u16>;

pub struct Server(RefCell<State>);

#[derive(Default)]
struct State {
    leak: Option<Leak>,
    objects: BTreeMap<Key, Value>,
    revision: u64,
    events: Vec<Event>,
    watchers: Vec<(Asked, UnboundedSender<Line>)>,
    /// Emptied by every write.
    cache: HashMap<String, Value>,
}

struct Asked {
    workspace: String,
    info: RequestInfo,
    query: HashMap<String, String>,
    labels: LabelSelector,
    fields: FieldSelector,
}

impl Asked {
    fn key(&self, name: &str) -> Key {
        (self.workspace.clone(), self.info.namespace().unwrap_or_default().into(), name.into())
    }

    /// All but the workspace.
    fn selects(&self, key: &Key, object: &Value) -> bool {
        let labels = serde_json::from_value(object["metadata"]["labels"].clone());
        self.info.namespace().is_none_or(|it| it == key.1)
            && self.labels.matches(&labels.unwrap_or_default())
            && (self.fields.is_empty() || self.fields.matches(object))
    }
}

impl Server {
    pub fn new(leak: Option<Leak>) -> Self {
        Self(RefCell::new(State { leak, ..State::default() }))
    }

    pub fn objects(&self) -> usize {
        self.0.borrow().objects.len()
    }

    pub async fn serve(
        &self,
        request: Request<TestBody>,
    ) -> Response<UnsyncBoxBody<Bytes, Infallible>> {
        let (head, body) = request.into_parts();
        let sent =
            serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default();
        let header = |name| head.headers.get(name).map_or("", |value| value.to_str().unwrap());
        let state = &mut *self.0.borrow_mut();
        let answer = match state.admit(&head, header("authorization")) {
            Ok(asked) if asked.info.verb().as_str() == "watch" => {
                return Response::new(state.watch(asked));
            }
            Ok(asked) if header("accept").contains("as=Table") => state.table(&asked),
            Ok(asked) => state.answer(&asked, header("content-type"), sent),
            Err(code) => Err(code),
        };
        let code = answer.as_ref().err().copied().unwrap_or(200);
        let body = answer.unwrap_or_else(|code| json!({"kind": "Status", "code": code}));
        Response::builder().status(code).body(Full::from(body.to_string()).boxed_unsync()).unwrap()
    }
}

impl State {
    fn has(&self, leak: Leak) -> bool {
        self.leak == Some(leak)
    }

    fn admit(&self, head: &http::request::Parts, token: &str) -> Result<Asked, u16> {
        let uri = head.uri.to_string();
        let (workspace, rest) = uri["/clusters/".len()..].split_once('/').unwrap();
        let owners = [("root:a", "Bearer alice"), ("root:ab", "Bearer bob")];
        owners.iter().find(|it| it.1 == token).ok_or(401_u16)?;
        match owners.iter().find(|it| it.0 == workspace) {
            None if self.has(Leak::UnknownIs404) => return Err(404),
            Some((_, owner)) if *owner == token || self.has(Leak::ShareGrantsAll) => {}
            _ => return Err(403),
        }
        let info = RequestInfo::parse(&head.method, &format!("/{rest}")).unwrap();
        if info.resource() != "widgets" || info.subresource().is_some_and(|it| it != "status") {
            return Err(404);
        }
        Ok(Asked {
            workspace: workspace.into(),
            query: form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect(),
            labels: info.label_selector().unwrap_or_default().parse().unwrap(),
            fields: info.field_selector().unwrap_or_default().parse().unwrap(),
            info,
        })
    }

    /// What `asked` selects: in its workspace, or in every one if the leak is among `forgetful`.
    fn select(&self, asked: &Asked, forgetful: &[(Leak, bool)]) -> Vec<(Key, Value)> {
        let everywhere = forgetful.iter().any(|&(leak, applies)| applies && self.has(leak));
        let is_here = |key: &Key| match self.has(Leak::KeyPrefix) {
            true => key.0.starts_with(&asked.workspace),
            false => key.0 == asked.workspace,
        };
        let found = self
            .objects
            .iter()
            .filter(|(key, it)| (everywhere || is_here(key)) && asked.selects(key, it));
        found.map(|(key, object)| (key.clone(), object.clone())).collect()
    }

    /// `key`, or with `leak` that name in every workspace.
    fn keys(&self, key: &Key, leak: Leak) -> Vec<Key> {
        let matches = |other: &&Key| {
            (&other.1, &other.2) == (&key.1, &key.2) && (other.0 == key.0 || self.has(leak))
        };
        self.objects.keys().filter(matches).cloned().collect()
    }

    fn cached(&mut self, asked: &Asked, leak: Leak, read: impl FnOnce(&Self) -> Answer) -> Answer {
        let workspace = if self.has(leak) { "" } else { &asked.workspace };
        let key = format!(
            "{leak:?} {workspace} {} {:?}",
            asked.info.path(),
            BTreeMap::from_iter(&asked.query)
        );
        if !self.cache.contains_key(&key) {
            self.cache.insert(key.clone(), read(self)?);
        }
        Ok(self.cache[&key].clone())
    }

    fn table(&mut self, asked: &Asked) -> Answer {
        self.cached(asked, Leak::TableCache, |state| {
            let rows = state.select(asked, &[]).into_iter().filter(|(key, _)| asked.info.name().is_none_or(|it| it == key.2));
            Ok(json!({"kind": "Table", "rows": Vec::from_iter(rows.map(|(key, _)| json!({"cells": [key.2]})))}))
        })
    }

    fn list(&self, asked: &Asked) -> Value {
        let (has_namespace, skip) = (asked.info.namespace().is_some(), asked.query.get("continue"));
        let found = self.select(
            asked,
            &[
                (Leak::NamespacedList, has_namespace),
                (Leak::AllNamespacesList, !has_namespace),
                (Leak::LabelIndex, !asked.labels.is_empty()),
                (Leak::FieldIndex, !asked.fields.is_empty()),
                (Leak::NextPage, skip.is_some()),
            ],
        );
        let skip = skip.map_or(0, |token| token.parse().unwrap());
        let end = asked
            .query
            .get("limit")
            .map_or(usize::MAX, |limit| skip + limit.parse::<usize>().unwrap());
        let mut metadata = json!({"resourceVersion": self.revision.to_string()});
        if found.len() > end {
            metadata["continue"] = end.to_string().into();
            metadata["remainingItemCount"] = self
                .select(asked, &[(Leak::RemainingCount, true)])
                .len()
                .saturating_sub(end)
                .into();
        }
        let items =
            Vec::from_iter(found.into_iter().take(end).skip(skip).map(|(_, object)| object));
        json!({"kind": "WidgetList", "metadata": metadata, "items": items})
    }

    fn answer(&mut self, asked: &Asked, media_type: &str, mut sent: Value) -> Answer {
        let name = asked.info.name().or(sent["metadata"]["name"].as_str()).map(str::to_owned);
        let mut key = asked.key(&name.unwrap_or_else(|| {
            format!("{}{}", sent["metadata"]["generateName"].as_str().unwrap_or(""), self.revision)
        }));
        let own = self.objects.get(&key).cloned().ok_or(404_u16);
        if asked.query.contains_key("dryRun") {
            return Err(400);
        }
        match (asked.info.verb().as_str(), asked.info.subresource()) {
            ("get", _) => self.cached(asked, Leak::GetCache, |_| own),
            ("list", _) => Ok(self.list(asked)),
            ("create", _) => {
                if !self.keys(&key, Leak::UniqueName).is_empty() {
                    return Err(409);
                }
                let claimed = sent["metadata"]["annotations"]["kcp.io/cluster"].as_str();
                if let Some(claimed) = claimed.filter(|_| self.has(Leak::TrustedAnnotation)) {
                    key.0 = claimed.into();
                }
                sent["metadata"]["uid"] = format!("uid-{}", self.revision).into();
                Ok(self.put(key, Some(sent)))
            }
            ("update", Some(_)) => {
                own?;
                for key in self.keys(&key, Leak::Status) {
                    let mut object = self.objects[&key].clone();
                    object["status"] = sent["status"].clone();
                    self.put(key, Some(object));
                }
                Ok(self.objects[&key].clone())
            }
            ("update", None) => {
                sent["metadata"]["uid"] = own?["metadata"]["uid"].take();
                self.keys(&key, Leak::Update)
                    .into_iter()
                    .for_each(|key| drop(self.put(key, Some(sent.clone()))));
                Ok(self.objects[&key].clone())
            }
            ("patch", None) if media_type == "application/merge-patch+json" => {
                let base =
                    &self.objects[self.keys(&key, Leak::PatchBase).first().ok_or(404_u16)?];
                let object = JsonBuf::from(base).merged(&JsonBuf::from(sent)).to_value();
                Ok(self.put(key, Some(object)))
            }
            ("delete", _) => {
                own?;
                self.keys(&key, Leak::Delete).into_iter().for_each(|key| drop(self.put(key, None)));
                Ok(json!({"kind": "Status"}))
            }
            ("deletecollection", _) => {
                let found = self.select(asked, &[(Leak::DeleteCollection, true)]);
                found.into_iter().for_each(|(key, _)| drop(self.put(key, None)));
                Ok(json!({"kind": "Status"}))
            }
            _ => Err(415),
        }
    }

    fn put(&mut self, key: Key, new: Option<Value>) -> Value {
        self.revision += 1;
        self.cache.clear();
        let old = self.objects.remove(&key);
        let type_ = [["", "ADDED"], ["DELETED", "MODIFIED"]][usize::from(old.is_some())]
            [usize::from(new.is_some())];
        let mut object = new.or(old).unwrap();
        object["metadata"]["name"] = key.2.clone().into();
        object["metadata"]["resourceVersion"] = self.revision.to_string().into();
        object["metadata"]["annotations"]["kcp.io/cluster"] = key.0.clone().into();
        if type_ != "DELETED" {
            self.objects.insert(key.clone(), object.clone());
        }
        let everywhere =
            self.has(Leak::WatchFanOut) || (self.has(Leak::DeletedEvent) && type_ == "DELETED");
        self.watchers.retain(|(asked, feed)| {
            let is_for_it =
                (everywhere || asked.workspace == key.0) && asked.selects(&key, &object);
            !feed.is_closed() && (!is_for_it || feed.unbounded_send(line(type_, &object)).is_ok())
        });
        self.events.push((self.revision, type_, key, object.clone()));
        object
    }

    fn watch(&mut self, asked: Asked) -> UnsyncBoxBody<Bytes, Infallible> {
        let (feed, frames) = unbounded();
        let since =
            asked.query.get("resourceVersion").map_or(0, |version| version.parse().unwrap());
        if since == 0 {
            for (_, object) in self.select(&asked, &[(Leak::WatchStart, true)]) {
                feed.unbounded_send(line("ADDED", &object)).unwrap();
            }
        }
        for (_, type_, key, object) in self.events.iter().skip(since).take_while(|_| since > 0) {
            if (self.has(Leak::WatchReplay) || key.0 == asked.workspace)
                && asked.selects(key, object)
            {
                feed.unbounded_send(line(type_, object)).unwrap();
            }
        }
        self.watchers.push((asked, feed));
        StreamBody::new(frames).boxed_unsync()
    }
}

fn line(type_: &str, object: &Value) -> Line {
    Ok(Frame::data(format!("{}\n", json!({"type": type_, "object": object})).into()))
}
