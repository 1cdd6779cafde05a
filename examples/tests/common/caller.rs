//! Short ways to call any server.

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, Request};
use http_body_util::BodyExt;
use kcp_examples::testing::{DEADLINE, Endpoint, eventually_async};
use kube::client::Body;
use serde_json::{Value, json};

use super::{WORKSPACES, name, named, text};

/// One user, at a server or in one of its workspaces.
#[derive(Clone)]
pub struct Caller(pub kube::Client);

impl Caller {
    pub fn new(server: &Endpoint, token: &str) -> Self {
        Self(server.config(Some(token)).try_into().unwrap())
    }

    pub async fn request(&self, request: Request<Vec<u8>>) -> Reply {
        let (head, body) = self.0.send(request.map(Body::from)).await.unwrap().into_parts();
        let bytes = body.collect().await.unwrap().to_bytes();
        let body = serde_json::from_slice(&bytes).unwrap_or_default();
        Reply { code: head.status.as_u16(), headers: head.headers, body, bytes }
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

    pub async fn get_as(&self, path: &str, accept: &str) -> Reply {
        self.request(Request::get(path).header(ACCEPT, accept).body(Vec::new()).unwrap()).await
    }

    /// Waits until `path` gives `code` and a body that holds `words`.
    pub async fn until(&self, path: &str, code: u16, words: &str) -> Reply {
        eventually_async(&format!("{code} {words:?} from {path}"), async || {
            Some(self.get(path).await).filter(|it| it.code == code && it.text().contains(words))
        })
        .await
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
    /// Null if it is not JSON.
    pub body: Value,
    pub bytes: Bytes,
}

impl Reply {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.bytes).unwrap()
    }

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
