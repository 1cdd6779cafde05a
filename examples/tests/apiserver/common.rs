//! A server for each test, and short ways to call it.

use std::ops::Deref;

use bytes::Bytes;
use http::{HeaderMap, Request, header::CONTENT_TYPE};
use http_body_util::BodyExt;
use kcp_examples::testing::{DEADLINE, ExampleServer};
use kube::client::Body;
use serde_json::{Value, json};

pub const MAPS: &str = "/api/v1/namespaces/default/configmaps";
pub const ALL_MAPS: &str = "/api/v1/configmaps";
pub const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
pub const WORKSPACES: &str = "/apis/tenancy.kcp.io/v1alpha1/workspaces";
pub const SITES: &str = "/apis/skupper.io/v2alpha1/namespaces/default/sites";

pub const MERGE: &str = "application/merge-patch+json";
pub const STRATEGIC: &str = "application/strategic-merge-patch+json";
pub const JSON_PATCH: &str = "application/json-patch+json";

pub struct Server(ExampleServer);

impl Deref for Server {
    type Target = ExampleServer;

    fn deref(&self) -> &ExampleServer {
        &self.0
    }
}

impl Server {
    pub fn start(args: &[&str]) -> Self {
        Self(ExampleServer::start("apiserver", args))
    }

    pub async fn caller(&self, user: &str, workspace: &str) -> Caller {
        Caller(self.client(user, workspace).await)
    }

    pub async fn admin(&self, workspace: &str) -> Caller {
        self.caller("admin", workspace).await
    }

    /// The path of a user's home.
    pub async fn home(&self, user: &str) -> String {
        let home = self.caller(user, "root").await.get(&format!("{WORKSPACES}/~")).await.ok();
        let prefix = format!("{}/clusters/", self.url());
        text(&home["spec"]["URL"]).strip_prefix(&prefix).unwrap().into()
    }

    pub async fn at_home(&self, user: &str) -> Caller {
        self.caller(user, &self.home(user).await).await
    }
}

/// A new server, and admin in its root.
pub async fn root() -> (Server, Caller) {
    let server = Server::start(&[]);
    let admin = server.admin("root").await;
    (server, admin)
}

/// One user in one workspace.
#[derive(Clone)]
pub struct Caller(pub kube::Client);

impl Caller {
    pub async fn request(&self, request: Request<Vec<u8>>) -> Reply {
        let (head, body) = self.0.send(request.map(Body::from)).await.unwrap().into_parts();
        let bytes = body.collect().await.unwrap().to_bytes();
        let body = serde_json::from_slice(&bytes).unwrap_or_default();
        Reply { code: head.status.as_u16(), headers: head.headers, body }
    }

    pub async fn send(
        &self,
        method: &str,
        path: &str,
        type_: &str,
        body: impl Into<Vec<u8>>,
    ) -> Reply {
        let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, type_);
        self.request(request.body(body.into()).unwrap()).await
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "", "").await
    }

    pub async fn post(&self, path: &str, object: Value) -> Reply {
        self.send("POST", path, "application/json", object.to_string()).await
    }

    pub async fn put(&self, path: &str, object: Value) -> Reply {
        self.send("PUT", path, "application/json", object.to_string()).await
    }

    pub async fn patch(&self, path: &str, type_: &str, patch: Value) -> Reply {
        self.send("PATCH", path, type_, patch.to_string()).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, "", "").await
    }

    /// Creates an object with nothing but a name.
    pub async fn make(&self, path: &str, name: &str) -> Value {
        self.post(path, named(name)).await.ok()
    }

    /// Creates a Workspace, and gives its logical cluster.
    pub async fn workspace(&self, name: &str) -> String {
        text(&self.make(WORKSPACES, name).await["spec"]["cluster"]).into()
    }

    pub async fn names(&self, path: &str) -> Vec<String> {
        let list = self.get(path).await.ok();
        list["items"].as_array().unwrap().iter().map(|item| name(item).into()).collect()
    }

    pub async fn watch(&self, path: &str, query: &str) -> Watch {
        let request = Request::get(format!("{path}?watch=1&{query}")).body(Body::empty());
        let response = self.0.send(request.unwrap()).await.unwrap();
        assert_eq!(response.status(), 200);
        Watch { body: response.into_body(), buffer: Vec::new() }
    }
}

pub struct Reply {
    pub code: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(matches!(self.code, 200 | 201), "{}: {}", self.code, self.body);
        self.body
    }

    /// Asserts a Status with this code whose message has these words.
    #[track_caller]
    pub fn fails(self, code: u16, words: &str) {
        assert_eq!(
            (self.code, &self.body["code"]),
            (code, &json!(code)),
            "{:.500}",
            self.body.to_string()
        );
        assert!(text(&self.body["message"]).contains(words), "no {words:?} in {}", self.body);
    }
}

pub struct Watch {
    body: Body,
    buffer: Vec<u8>,
}

impl Watch {
    /// The next event; `None` at the end of the stream.
    pub async fn next(&mut self) -> Option<Value> {
        let mut searched = 0;
        loop {
            if let Some(end) = self.buffer[searched..].iter().position(|&byte| byte == b'\n') {
                let rest = self.buffer.split_off(searched + end + 1);
                let line = std::mem::replace(&mut self.buffer, rest);
                return Some(serde_json::from_slice(&line).unwrap());
            }
            searched = self.buffer.len();
            let frame = tokio::time::timeout(DEADLINE, self.body.frame()).await.unwrap()?;
            self.buffer.extend_from_slice(&frame.unwrap().into_data().unwrap_or(Bytes::new()));
        }
    }

    /// The next event's type and its object's name.
    pub async fn summary(&mut self) -> String {
        let event = self.next().await.unwrap();
        format!("{} {}", text(&event["type"]), name(&event["object"]))
    }
}

pub fn named(name: &str) -> Value {
    json!({"metadata": {"name": name}})
}

pub fn with_spec(name: &str, spec: Value) -> Value {
    json!({"metadata": {"name": name}, "spec": spec})
}

pub fn deployment(name: &str, containers: Value) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    with_spec(name, json!({"selector": {"matchLabels": labels}, "template": template}))
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn version(object: &Value) -> &str {
    text(&object["metadata"]["resourceVersion"])
}

pub fn cluster(object: &Value) -> &str {
    text(&object["metadata"]["annotations"]["kcp.io/cluster"])
}
