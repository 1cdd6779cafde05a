//! List, watch, resume and start again. kube-rs's watcher decodes a page whole, so that one tenant's
//! bad object fails everyone's list, and it reopens a watch that has ended with no pause.

use std::{any::Any, collections::VecDeque, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use bytes::Bytes;
use http::{Method, StatusCode};
use kcp_core::{ClusterName, Quoted, Status, WatchEvent, workspace::Workspace};
use kube::api::{ListParams, WatchParams};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::raw::{Head, Metadata};
use super::reader::{MAX_SILENCE, Page, Reader};
use super::{DecodeError, Kind, RawObject, WatchState};
use crate::{Client, RequestError, Style};

const PAGE_SIZE: u32 = 500;
const WATCH_SECONDS: u32 = 60;
/// Watches are opened at least this far apart, and one that ends sooner with no news has failed.
const SHORTEST_WATCH: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(5);

pub(super) type Decode<T> = fn(&RawObject) -> Result<T, DecodeError>;

pub(super) struct Watcher<T> {
    client: Client,
    kind: Kind,
    decode: Decode<T>,
    phase: Phase,
    queued: VecDeque<WatchEvent<T>>,
    /// The resource version that the events so far amount to.
    version: String,
    listed_at: Option<Instant>,
    may_be_absent: bool,
    backoff: ExponentialBackoff,
    /// The failure that was logged last, so that an outage is one line.
    logged: Option<RequestError>,
    status: watch::Sender<WatchState>,
}

enum Phase {
    /// Lists after this long.
    Waiting(Duration),
    Listing(Page),
    Listed,
    Watching {
        lines: Reader,
        opened_at: Instant,
        from: String,
    },
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// The jitter adds up to as much again, so that replicas do not list in step.
fn backoff() -> ExponentialBackoff {
    let delays = ExponentialBuilder::new().with_jitter().without_max_times();
    delays.with_min_delay(Duration::from_millis(100)).with_max_delay(LONGEST_DELAY / 2).build()
}

impl<T: 'static> Watcher<T> {
    pub(super) fn new(
        client: Client,
        kind: Kind,
        decode: Decode<T>,
        status: watch::Sender<WatchState>,
    ) -> Self {
        Self {
            may_be_absent: kind.is_optional,
            client,
            kind,
            decode,
            phase: Phase::Waiting(Duration::ZERO),
            queued: [WatchEvent::RelistStart].into(),
            version: String::new(),
            listed_at: None,
            backoff: backoff(),
            logged: None,
            status,
        }
    }

    pub(super) async fn next(&mut self) -> Result<WatchEvent<T>, RequestError> {
        loop {
            if let Some(event) = self.queued.pop_front() {
                if matches!(event, WatchEvent::RelistDone) {
                    self.status.send_replace(WatchState::Live);
                }
                return Ok(event);
            }
            if let Err(error) = self.step().await {
                self.restart(error)?;
            }
        }
    }

    async fn step(&mut self) -> Result<(), RequestError> {
        match &mut self.phase {
            Phase::Waiting(delay) => {
                sleep(*delay).await;
                self.list(None).await?;
            }
            Phase::Listing(page) => match page.next().await? {
                Some(item) => self.listed(&item),
                None => {
                    let metadata = std::mem::take(&mut page.metadata);
                    self.finish_page(metadata).await?;
                }
            },
            Phase::Listed => self.watch().await?,
            Phase::Watching { lines, opened_at, from } => match lines.line().await? {
                Some(line) => self.changed(&line)?,
                None if *from == self.version && opened_at.elapsed() < SHORTEST_WATCH => {
                    return Err(RequestError::failed("the server ends each watch at once"));
                }
                None => {
                    sleep_until(*opened_at + SHORTEST_WATCH).await;
                    self.phase = Phase::Listed;
                }
            },
        }
        Ok(())
    }

    async fn list(&mut self, continue_token: Option<String>) -> Result<(), RequestError> {
        let label_selector = self.kind.label_selector.clone();
        let params = ListParams { label_selector, continue_token, ..ListParams::default() };
        let body = self.open(|request| request.list(&params.limit(PAGE_SIZE))).await?;
        // A kind that was absent has had its empty list, so this is a new one.
        if self.logged == Some(RequestError::NotInstalled) && self.may_be_absent {
            self.queued.push_back(WatchEvent::RelistStart);
            self.status.send_replace(WatchState::Listing);
            self.logged = None;
        }
        self.phase = Phase::Listing(Page::open(body).await?);
        Ok(())
    }

    async fn finish_page(&mut self, metadata: Metadata) -> Result<(), RequestError> {
        if let Some(token) = metadata.r#continue.filter(|token| !token.is_empty()) {
            return self.list(Some(token)).await;
        }
        // Without this, any JSON map would pass for an empty list.
        let version = metadata.resource_version;
        self.version = version.ok_or_else(|| RequestError::failed("the list has no version"))?;
        (self.phase, self.listed_at, self.may_be_absent) =
            (Phase::Listed, Some(Instant::now()), true);
        self.queued.push_back(WatchEvent::RelistDone);
        Ok(())
    }

    async fn watch(&mut self) -> Result<(), RequestError> {
        let label_selector = self.kind.label_selector.clone();
        let params =
            WatchParams { label_selector, ..WatchParams::default() }.timeout(WATCH_SECONDS);
        let from = self.version.clone();
        let lines = Reader::new(self.open(|request| request.watch(&params, &from)).await?);
        if self.logged.take().is_some() {
            tracing::info!("watching {} again", self.kind);
        }
        self.phase = Phase::Watching { lines, opened_at: Instant::now(), from };
        Ok(())
    }

    async fn open<E: std::fmt::Display>(
        &mut self,
        build: impl FnOnce(kube::core::Request) -> Result<http::Request<Vec<u8>>, E>,
    ) -> Result<kube::client::Body, RequestError> {
        let request = build(kube::core::Request::new(self.kind.path(self.client.style())));
        let path = request.map_err(RequestError::failed)?.uri().to_string();
        let cluster = self.kind.cluster.as_ref().map_or("*", ClusterName::as_str);
        match timeout(MAX_SILENCE, self.client.open(Method::GET, cluster, &path, Bytes::new()))
            .await
        {
            Ok(Err(error)) if error.code() == Some(StatusCode::NOT_FOUND) => {
                // A server that is starting may not have read its definitions yet.
                self.client.check_ready().await.and(Err(RequestError::NotInstalled))
            }
            Ok(opened) => opened,
            Err(_) => Err(RequestError::late()),
        }
    }

    /// Always lists again: a restored or in-memory server may reuse the last resource version.
    fn restart(&mut self, error: RequestError) -> Result<(), RequestError> {
        // A list alone proves little: a server may allow it and refuse every watch.
        if self.listed_at.take().is_some_and(|at| at.elapsed() > LONGEST_DELAY) {
            self.backoff = backoff();
        }
        self.phase = Phase::Waiting(self.backoff.next().unwrap_or(LONGEST_DELAY));
        let is_news = self.logged.replace(error.clone()).as_ref() != Some(&error);
        if error == RequestError::NotInstalled && self.may_be_absent {
            if is_news {
                tracing::info!("{} is not installed, so it has no objects", self.kind);
                self.queued.extend([WatchEvent::RelistStart, WatchEvent::RelistDone]);
            }
            return Ok(());
        }
        if is_news {
            tracing::warn!("cannot watch {}, and will try again: {error}", self.kind);
        }
        self.status.send_replace(WatchState::Failed(error.clone()));
        self.queued.push_back(WatchEvent::RelistStart);
        Err(error)
    }

    fn listed(&mut self, json: &[u8]) {
        let head = serde_json::from_slice(json).ok();
        if let Some((cluster, raw)) = self.identify(head, json)
            && let Some(object) = self.decode(&cluster, &raw)
        {
            self.queued.push_back(WatchEvent::RelistApply(cluster, object));
        }
    }

    fn changed(&mut self, line: &[u8]) -> Result<(), RequestError> {
        // With no key to delete by, only a fresh list can drop an object's last good version.
        let relist = || RequestError::failed("an unreadable event calls for a new list");
        let line: Line<'_> = serde_json::from_slice(line).map_err(|_| relist())?;
        let json = line.object.get().as_bytes();
        let event = match line.r#type {
            "ADDED" | "MODIFIED" => Some(WatchEvent::Apply as fn(_, _) -> _),
            "DELETED" => Some(WatchEvent::Delete as fn(_, _) -> _),
            "BOOKMARK" => None,
            _ => {
                let status: Status = serde_json::from_slice(json).map_err(|_| relist())?;
                let code = StatusCode::from_u16(status.code).map_err(|_| relist())?;
                return Err(RequestError::Status { code, message: status.message });
            }
        };
        let mut head: Head = serde_json::from_slice(json).map_err(|_| relist())?;
        self.version = head.metadata.resource_version.take().ok_or_else(relist)?;
        let Some(event) = event else { return Ok(()) };
        let (cluster, raw) = self.identify(Some(head), json).ok_or_else(relist)?;
        self.queued.push_back(match self.decode(&cluster, &raw) {
            Some(object) => event(cluster, object),
            None => {
                let bare = (self.decode)(&raw.bare(&self.kind));
                WatchEvent::Delete(cluster, bare.map_err(|_| relist())?)
            }
        });
        Ok(())
    }

    fn identify(&self, head: Option<Head>, json: &[u8]) -> Option<(ClusterName, RawObject)> {
        let identified = head.filter(|head| !head.metadata.name.is_empty()).and_then(|head| {
            let cluster = match self.client.style() {
                Style::Plain => ClusterName::root(),
                Style::Kcp => self.kind.cluster.clone().or_else(|| head.metadata.cluster())?,
            };
            Some((cluster, RawObject::new(&self.kind, head, json)))
        });
        if identified.is_none() {
            tracing::warn!(
                "skipping one of the {}: it has no name or no kcp.io/cluster",
                self.kind
            );
        }
        identified
    }

    fn decode(&self, cluster: &ClusterName, raw: &RawObject) -> Option<T> {
        (self.decode)(raw).map(Some).unwrap_or_else(|error| {
            let key = raw.key(cluster.clone()).to_string();
            tracing::warn!("cannot read {} {}: {error}", self.kind.kind, Quoted(&key));
            stand_in(raw, &error)
        })
    }
}

/// Only a Workspace has one. The type decides, so that no caller who routes by them has to know.
fn stand_in<T: 'static>(raw: &RawObject, error: &DecodeError) -> Option<T> {
    let mut stand_in = None::<T>;
    let slot = (&mut stand_in as &mut dyn Any).downcast_mut::<Option<Workspace>>()?;
    let workspace = slot.insert(Workspace::unreadable(raw.name(), raw.json(), error));
    workspace.metadata.namespace = raw.namespace().map(Into::into);
    stand_in
}
