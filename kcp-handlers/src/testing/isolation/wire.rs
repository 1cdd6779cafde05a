//! Sends one request and reads its answer, within bounds.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::future::{Either, LocalBoxFuture, select};
use futures_util::stream::LocalBoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::BodyExt;
use kcp_core::{BoxError, WorkspacePath};
use serde_json::Value;
use tower::Service;

use super::Credentials;
use crate::{proxy::causes, testing::TestBody};

pub(super) const JSON: &str = "application/json";
/// The most that is read of one answer, or of one watch.
pub(super) const MAX_BODY: usize = 64 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Why the check cannot go on.
pub(super) type Halt = String;
pub(super) type Chunks = LocalBoxStream<'static, Result<Bytes, BoxError>>;

/// The host's service and timer, behind one type so that the rest is compiled once.
pub(super) trait Host {
    fn call(
        &self,
        request: Request<TestBody>,
    ) -> LocalBoxFuture<'_, Result<Response<Chunks>, BoxError>>;

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'_, ()>;
}

impl<S, B, T, W> Host for (RefCell<S>, T)
where
    S: Service<Request<TestBody>, Response = Response<B>, Error: Into<BoxError>>,
    B: Body<Error: Into<BoxError>> + 'static,
    T: Fn(Duration) -> W,
    W: Future<Output = ()>,
{
    fn call(
        &self,
        request: Request<TestBody>,
    ) -> LocalBoxFuture<'_, Result<Response<Chunks>, BoxError>> {
        Box::pin(async move {
            poll_fn(|cx| self.0.borrow_mut().poll_ready(cx)).await.map_err(Into::into)?;
            let response = self.0.borrow_mut().call(request);
            Ok(response.await.map_err(Into::into)?.map(|body| {
                let chunks = body.into_data_stream().map_err(Into::into);
                chunks.map_ok(|mut data| data.copy_to_bytes(data.remaining())).boxed_local()
            }))
        })
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'_, ()> {
        async move { self.1(duration).await }.boxed_local()
    }
}

/// Who calls, and in which workspace.
#[derive(Clone, Debug)]
pub(super) struct Party {
    pub(super) path: WorkspacePath,
    pub(super) credentials: Credentials,
    pub(super) is_outsider: bool,
    /// The workspace's logical cluster, if the server has told it.
    pub(super) cluster: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub(super) method: Method,
    /// With `/clusters/<path>` and the query.
    pub(super) uri: String,
    pub(super) accept: &'static str,
    /// The content type, and the text.
    pub(super) body: Option<(&'static str, String)>,
}

impl Call {
    pub(super) fn new(method: Method, party: &Party, rest: &str) -> Self {
        Self { method, uri: format!("/clusters/{}{rest}", party.path), accept: JSON, body: None }
    }

    pub(super) fn with_body(self, content_type: &'static str, body: &Value) -> Self {
        Self { body: Some((content_type, body.to_string())), ..self }
    }

    fn to_http(&self, party: &Party) -> Result<Request<TestBody>, Halt> {
        let mut request =
            Request::builder().method(&self.method).uri(&self.uri).header(ACCEPT, self.accept);
        let mut body = TestBody::default();
        if let Some((content_type, text)) = &self.body {
            request =
                request.header(CONTENT_TYPE, *content_type).header(CONTENT_LENGTH, text.len());
            body = Bytes::from(text.clone()).into();
        }
        let mut request = request.body(body).map_err(|error| self.failed(&error))?;
        party.credentials.add_to(&mut request)?;
        Ok(request)
    }

    fn failed(&self, why: &dyn std::fmt::Display) -> Halt {
        format!("{} {}: {why}", self.method, self.uri)
    }
}

#[derive(Debug)]
pub(super) struct Answer {
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) text: String,
}

impl Answer {
    /// A body that is no JSON is one string.
    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| self.text.as_str().into())
    }

    /// Changes the body and each header's value.
    pub(super) fn rewrite(&mut self, change: impl Fn(&str) -> String) {
        self.text = change(&self.text);
        for value in self.headers.values_mut() {
            let text = change(&String::from_utf8_lossy(value.as_bytes()));
            *value = HeaderValue::try_from(text).unwrap_or_else(|_| value.clone());
        }
    }

    /// The code, with the server's own words.
    pub(super) fn refusal(&self) -> String {
        let json = self.json();
        let message = json["message"].as_str().unwrap_or(&self.text);
        format!("{} {}", self.status, String::from_iter(message.chars().take(300)).escape_debug())
    }
}

pub(super) fn is_busy(status: StatusCode) -> bool {
    matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
}

pub(super) struct Wire<'a> {
    pub(super) host: &'a dyn Host,
    pub(super) requests: Cell<usize>,
}

impl Wire<'_> {
    /// `None` if `future` takes longer than `limit`.
    pub(super) async fn within<T>(
        &self,
        limit: Duration,
        future: impl Future<Output = T>,
    ) -> Option<T> {
        match select(pin!(future), self.host.sleep(limit)).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }

    /// Sends the request again while the server is busy, for three seconds in all.
    pub(super) async fn open(&self, party: &Party, call: &Call) -> Result<Response<Chunks>, Halt> {
        let mut pauses = [100, 200, 400, 800, 1600].into_iter().map(Duration::from_millis);
        loop {
            self.requests.set(self.requests.get() + 1);
            let response = self.within(TIMEOUT, self.host.call(call.to_http(party)?)).await;
            let response = response
                .ok_or_else(|| call.failed(&format_args!("no answer in {TIMEOUT:?}")))?
                .map_err(|error| call.failed(&causes(&*error)))?;
            match pauses.next().filter(|_| is_busy(response.status())) {
                Some(pause) => {
                    drop(response);
                    self.host.sleep(pause).await;
                }
                None => return Ok(response),
            }
        }
    }

    pub(super) async fn read(
        &self,
        call: &Call,
        response: Response<Chunks>,
    ) -> Result<Answer, Halt> {
        let (head, mut chunks) = response.into_parts();
        let whole = async {
            let mut body = Vec::new();
            while let Some(chunk) = chunks.next().await {
                body.extend_from_slice(&chunk.map_err(|error| causes(&*error))?);
                if body.len() > MAX_BODY {
                    return Err(format!("the answer is over {} MiB", MAX_BODY >> 20));
                }
            }
            Ok(String::from_utf8_lossy(&body).into_owned())
        };
        let text = (self.within(TIMEOUT, whole).await)
            .unwrap_or_else(|| Err(format!("the answer did not end in {TIMEOUT:?}")))
            .map_err(|why| call.failed(&why))?;
        Ok(Answer { status: head.status, headers: head.headers, text })
    }

    pub(super) async fn send(&self, party: &Party, call: &Call) -> Result<Answer, Halt> {
        self.read(call, self.open(party, call).await?).await
    }

    pub(super) async fn get(&self, party: &Party, rest: &str) -> Result<Answer, Halt> {
        self.send(party, &Call::new(Method::GET, party, rest)).await
    }

    pub(super) async fn post(
        &self,
        party: &Party,
        rest: &str,
        body: &Value,
    ) -> Result<Answer, Halt> {
        self.send(party, &Call::new(Method::POST, party, rest).with_body(JSON, body)).await
    }

    pub(super) async fn delete(&self, party: &Party, rest: &str) -> Result<Answer, Halt> {
        self.send(party, &Call::new(Method::DELETE, party, rest)).await
    }
}
