mod kind;
mod raw;
mod reader;
mod watcher;

use std::task::{Context, Poll, ready};
use std::{fmt, pin::Pin};

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use kcp_core::WatchEvent;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::{Client, RequestError};
pub use kind::Kind;
pub use raw::{DecodeError, RawObject};
use watcher::{Decode, Watcher};

/// The events of one kind: a stream that never ends, from [`Client::watch`].
///
/// It starts with a list. As soon as it fails it gives [`WatchEvent::RelistStart`], and then logs the
/// cause, backs off and lists again. So **between `RelistStart` and `RelistDone`, what you hold may
/// be out of date**. A kind that is uninstalled after its first list has no objects.
///
/// ```no_run
/// use futures_util::StreamExt;
/// use kcp_core::workspace::Workspace;
/// use kcp_kube::{Client, Kind};
///
/// # async fn run(client: Client) {
/// let kind = Kind::new("tenancy.kcp.io/v1alpha1", "Workspace", "workspaces");
/// let mut events = client.watch::<Workspace>(kind);
/// while let Some(event) = events.next().await {
///     println!("{:?}", event.map(|workspace| workspace.metadata.name));
/// }
/// # }
/// ```
#[must_use = "a watch does nothing unless it is polled"]
pub struct Watch<T> {
    events: BoxStream<'static, Result<WatchEvent<T>, RequestError>>,
    status: WatchStatus,
}

/// How a [`Watch`] is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WatchState {
    /// Its first list is under way.
    Listing,
    /// It has given a whole list, and has not failed since.
    Live,
    /// It has failed, and has not finished a list since.
    Failed(RequestError),
}

/// Tells a [`Watch`]'s state to other tasks, as for readiness and metrics.
#[derive(Clone, Debug)]
pub struct WatchStatus(watch::Receiver<WatchState>);

impl Client {
    /// Lists and watches a kind, for ever. An object that does not read as a `T` is logged and
    /// counts as deleted; to handle it yourself, use [`watch_raw`](Self::watch_raw). Only a
    /// `kcp_core` Workspace stays, as [unavailable](kcp_core::workspace::Workspace::unreadable).
    pub fn watch<T: DeserializeOwned + Send + 'static>(&self, kind: Kind) -> Watch<T> {
        Watch::new(self.clone(), kind, RawObject::decode)
    }

    /// Like [`watch`](Self::watch), with each object as the bytes that the server sent.
    pub fn watch_raw(&self, kind: Kind) -> Watch<RawObject> {
        Watch::new(self.clone(), kind, |object| Ok(object.clone()))
    }
}

impl<T: Send + 'static> Watch<T> {
    fn new(client: Client, kind: Kind, decode: Decode<T>) -> Self {
        let (status, receiver) = watch::channel(WatchState::Listing);
        let watcher = Watcher::new(client, kind, decode, status);
        let events = stream::unfold(watcher, async |mut it| Some((it.next().await, it)));
        Self { events: events.boxed(), status: WatchStatus(receiver) }
    }

    /// A handle on its state.
    pub fn status(&self) -> WatchStatus {
        self.status.clone()
    }

    /// The same events, with each failure among them, just before its `RelistStart`.
    pub fn with_errors(self) -> BoxStream<'static, Result<WatchEvent<T>, RequestError>> {
        self.events
    }
}

impl<T> Stream for Watch<T> {
    type Item = WatchEvent<T>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            if let Ok(event) = ready!(self.events.poll_next_unpin(cx)).transpose() {
                return Poll::Ready(event);
            }
        }
    }
}

impl<T> fmt::Debug for Watch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("state", &self.status.state()).finish_non_exhaustive()
    }
}

impl WatchStatus {
    /// The state as of the last event that was taken from the watch.
    pub fn state(&self) -> WatchState {
        self.0.borrow().clone()
    }
}

impl fmt::Display for WatchState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listing => f.write_str("listing"),
            Self::Live => f.write_str("live"),
            Self::Failed(error) => write!(f, "failed: {error}"),
        }
    }
}
