//! As much of a kcp-style shard as a gateway talks to: lists and watches, discovery and reviews.
//!
//! The token `token-of-NAME` is the user `NAME`, who may do anything in the clusters that it has been
//! granted. Any other request for a cluster is answered with the cluster's name and the caller's, but a
//! write of a status in the namespace `hanging` never is.

use std::collections::{BTreeMap, BTreeSet};
use std::future::{pending, ready};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, extract::State};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{MockServer, lines};

/// The group and version of what discovery lists: `Edge`, and `Edge2` if `edges2` is installed.
pub const EDGE_API: &str = "example.com/v1";

/// The review of a token that starts with this is never answered.
pub const HANGING_TOKEN: &str = "hanging-";

/// The token that a [`MockShard`] knows `user` by.
pub fn token_of(user: &str) -> String {
    format!("token-of-{user}")
}

/// A stand-in for a shard of kcp.
#[derive(Debug)]
pub struct MockShard {
    /// Its server.
    pub server: MockServer,
    data: Shared,
}

type Shared = Arc<Mutex<ShardData>>;

/// What a [`MockShard`] holds.
#[derive(Debug, Default)]
pub struct ShardData {
    /// The installed kinds by plural, and their objects by cluster and name.
    pub kinds: BTreeMap<String, BTreeMap<(String, String), Value>>,
    /// The plurals whose lists and watches are answered with 500.
    pub broken: BTreeSet<String>,
    /// The plural and the event of every change. A resource version is a length of this list.
    log: watch::Sender<Vec<(String, String)>>,
    /// Users, and the clusters that they may use.
    pub grants: BTreeSet<(String, String)>,
    /// The cluster and the spec of every review so far, if they are to be kept.
    pub reviews: Option<Vec<(String, Value)>>,
    /// Users that only one cluster's own identity provider knows, with that cluster.
    pub local_users: BTreeMap<String, String>,
}

impl MockShard {
    /// A shard with the cluster `root`, where Workspaces and Edges are installed.
    pub async fn start() -> Result<Self> {
        let kinds = ["workspaces", "edges"].map(|kind| (kind.into(), BTreeMap::new())).into();
        let data = Arc::new(Mutex::new(ShardData { kinds, ..ShardData::default() }));
        let router = Router::new().fallback(handle).with_state(Arc::clone(&data));
        let shard = Self { server: MockServer::start(router).await?, data };
        shard.put("logicalclusters", "root", "cluster", json!({}));
        Ok(shard)
    }

    /// What it holds, to read or change.
    pub fn data(&self) -> MutexGuard<'_, ShardData> {
        lock(&self.data)
    }

    /// Makes the cluster `name`, which `user` may use, and the workspace `root:name` that leads to it.
    pub fn add_tenant(&self, name: &str, user: &str) {
        self.grant(user, name);
        self.put("logicalclusters", name, "cluster", json!({}));
        self.put_workspace("root", name, json!({"cluster": name}));
    }

    /// Lets `user` do anything in `cluster`.
    pub fn grant(&self, user: &str, cluster: &str) {
        self.data().grants.insert((user.into(), cluster.into()));
    }

    /// Adds or replaces a Workspace.
    pub fn put_workspace(&self, parent: &str, name: &str, spec: Value) {
        self.put("workspaces", parent, name, json!({"spec": spec}));
    }

    /// Adds or replaces an object, and installs its kind.
    pub fn put(&self, plural: &str, cluster: &str, name: &str, mut object: Value) {
        object["metadata"]["name"] = name.into();
        object["metadata"]["annotations"]["kcp.io/cluster"] = cluster.into();
        let mut data = self.data();
        let object = data.record(plural, "MODIFIED", object);
        data.kinds.entry(plural.into()).or_default().insert((cluster.into(), name.into()), object);
    }

    /// Removes an object.
    pub fn delete(&self, plural: &str, cluster: &str, name: &str) {
        let mut data = self.data();
        let key = (cluster.to_owned(), name.to_owned());
        if let Some(object) = data.kinds.get_mut(plural).and_then(|objects| objects.remove(&key)) {
            data.record(plural, "DELETED", object);
        }
    }
}

fn lock(data: &Shared) -> MutexGuard<'_, ShardData> {
    data.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ShardData {
    fn record(&self, plural: &str, type_: &str, mut object: Value) -> Value {
        self.log.send_modify(|log| {
            object["metadata"]["resourceVersion"] = (log.len() + 1).to_string().into();
            log.push((plural.into(), format!(r#"{{"type":"{type_}","object":{object}}}"#)));
        });
        object
    }

    fn collection(&self, plural: &str, query: &str) -> Response {
        if self.broken.contains(plural) {
            return StatusCode::INTERNAL_SERVER_ERROR.into_response();
        }
        let Some(objects) = self.kinds.get(plural) else {
            return StatusCode::NOT_FOUND.into_response();
        };
        let query: BTreeMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
        if !query.contains_key("watch") {
            let metadata = json!({"resourceVersion": self.log.borrow().len().to_string()});
            let items: Vec<_> = objects.values().collect();
            return Json(json!({"metadata": metadata, "items": items})).into_response();
        }
        let seen = query.get("resourceVersion").and_then(|it| it.parse().ok()).unwrap_or(0);
        let events = stream::unfold((self.log.subscribe(), seen), |(mut log, seen)| async move {
            let event = log.wait_for(|log| log.len() > seen).await.ok()?[seen].clone();
            Some((event, (log, seen + 1)))
        });
        let plural = plural.to_owned();
        let own = events.filter_map(move |(of, event)| ready((of == plural).then_some(event)));
        lines(own).into_response()
    }

    fn review(&mut self, cluster: &str, body: &[u8]) -> Value {
        let spec = serde_json::from_slice::<Value>(body).unwrap_or_default()["spec"].take();
        let user = spec["token"].as_str().and_then(|token| token.strip_prefix("token-of-"));
        let user = user.filter(|&user| self.local_users.get(user).is_none_or(|own| own == cluster));
        let asker = spec["user"].as_str().unwrap_or_default();
        let status = json!({
            "authenticated": user.is_some(),
            "user": {"username": user},
            "allowed": self.grants.contains(&(asker.into(), cluster.into())),
        });
        if let Some(reviews) = &mut self.reviews {
            reviews.push((cluster.into(), spec));
        }
        json!({"status": status})
    }
}

async fn handle(State(data): State<Shared>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let segments: Vec<&str> = uri.path().split('/').skip(1).collect();
    let token = headers.get("authorization").and_then(|value| value.to_str().ok());
    let named = headers.get("x-remote-user").and_then(|value| value.to_str().ok());
    let Some(caller) = token.and_then(|token| token.strip_prefix("Bearer token-of-")).or(named)
    else {
        return StatusCode::UNAUTHORIZED.into_response();
    };
    let reply = match segments[..] {
        ["clusters", "*", "apis", _, _, plural]
        | ["apis", _, _, plural]
        | ["clusters", "root", "apis", _, _, plural @ ("shards" | "apiexports")] => {
            return lock(&data).collection(plural, uri.query().unwrap_or_default());
        }
        ["clusters", cluster, .., "tokenreviews" | "subjectaccessreviews"] => {
            let answer = lock(&data).review(cluster, &body);
            if String::from_utf8_lossy(&body).contains(HANGING_TOKEN) {
                pending::<()>().await;
            }
            answer
        }
        ["clusters", "root", "apis"] => json!({"groups": [
            {"name": "example.com", "versions": [{"groupVersion": EDGE_API, "version": "v1"}]},
        ]}),
        ["clusters", "root", "apis", "example.com", "v1"] => {
            let data = lock(&data);
            let edges = data.kinds.keys().filter_map(|plural| {
                let kind = format!("Edge{}", plural.strip_prefix("edges")?);
                Some(json!({"name": plural, "singularName": "", "kind": kind, "namespaced": false, "verbs": []}))
            });
            json!({"groupVersion": EDGE_API, "resources": Vec::from_iter(edges)})
        }
        [.., "namespaces", "hanging", _, _, "status"] => pending().await,
        ["clusters", _, "whoami"] => json!({"user": named, "token": token}),
        ["clusters", cluster, ..] => json!({"tenant": cluster, "caller": caller}),
        ["services", ..] => json!({"service": uri.to_string(), "caller": caller}),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    Json(reply).into_response()
}
