use std::task::{Context, Poll, ready};
use std::{convert::Infallible, fmt, pin::Pin, sync::Arc};

use bytes::Bytes;
use event_listener::EventListener;
use futures_util::{FutureExt, future::BoxFuture};
use http_body::{Body, Frame};
use kcp_core::api::{Call, Result, StoredObject};

use super::log::Change;
use super::{History, event};

/// How much a watch looks through, finding nothing to send, before it lets other tasks run.
const BYTES_PER_POLL: usize = 256 << 10;

/// The body of one client's watch, to send as `application/json`. Each frame is one event.
pub struct Watch {
    history: History,
    call: Call,
    stage: Stage,
    /// Every change up to this revision has been looked at.
    position: u64,
    listener: Option<EventListener>,
    end: Option<BoxFuture<'static, ()>>,
}

enum Stage {
    Existing(Box<dyn Iterator<Item = Result<StoredObject>> + Send>),
    Changes,
    Done,
}

impl History {
    /// Begins the watch that `call` asks for, of a store that is at `revision`.
    ///
    /// `existing` are the resource's objects as of that revision; those that the call does not select
    /// are skipped. They are read one by one as the client takes them, and only if it
    /// [wants them](kcp_core::api::ListOptions::sends_existing).
    pub fn watch(
        &self,
        call: &Call,
        revision: u64,
        existing: impl IntoIterator<Item = Result<StoredObject>, IntoIter: Send + 'static>,
    ) -> Watch {
        let options = call.list_options();
        let (stage, position) = match options.check_version(revision) {
            Err(unknown) => (Stage::Existing(Box::new([Err(unknown)].into_iter())), revision),
            Ok(()) if options.sends_existing() => {
                (Stage::Existing(Box::new(existing.into_iter())), revision)
            }
            Ok(()) => (Stage::Changes, options.resource_version.unwrap_or(revision)),
        };
        self.lock().log(call.resource()).feed(call.selection().cluster.as_ref()).watches += 1;
        Watch {
            history: self.clone(),
            call: call.clone(),
            stage,
            position,
            listener: None,
            end: None,
        }
    }
}

impl Watch {
    /// Ends the watch once `end` is ready and all is sent, with a bookmark if the client takes them.
    /// Pass your runtime's sleep for the call's [timeout](kcp_core::api::ListOptions::timeout).
    #[must_use]
    pub fn until(mut self, end: impl Future<Output = ()> + Send + 'static) -> Self {
        self.end = Some(end.boxed());
        self
    }

    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>>> {
        let mut skipped = 0;
        while skipped < BYTES_PER_POLL {
            let (event, size) = match &mut self.stage {
                Stage::Done => return Poll::Ready(Ok(None)),
                Stage::Existing(objects) => match objects.next().transpose()? {
                    Some(it) => {
                        let is_selected = self.call.selection().matches(&it);
                        (is_selected.then(|| event::added(&it)), 64 + it.json.len())
                    }
                    None => {
                        self.stage = Stage::Changes;
                        let is_marked = self.call.list_options().initial_events == Some(true);
                        (is_marked.then(|| self.bookmark(true)), 0)
                    }
                },
                Stage::Changes => match ready!(self.poll_change(cx))? {
                    Some(change) => {
                        (event::of_change(&change, self.call.selection()), change.size())
                    }
                    None => {
                        self.stage = Stage::Done;
                        (self.call.list_options().bookmarks.then(|| self.bookmark(false)), 0)
                    }
                },
            };
            if event.is_some() {
                return Poll::Ready(Ok(event));
            }
            skipped += size;
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// The next change of its feed, or `None` at its end.
    fn poll_change(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Arc<Change>>>> {
        loop {
            let mut state = self.history.lock();
            let latest = state.latest;
            let feed = state.log(self.call.resource()).feed(self.call.selection().cluster.as_ref());
            if let Some(change) = feed.after(self.position)?.next() {
                self.position = change.revision;
                return Poll::Ready(Ok(Some(Arc::clone(change))));
            }
            self.position = self.position.max(latest);
            let listener = self.listener.get_or_insert_with(|| feed.changed.listen());
            drop(state);
            if self.end.as_mut().is_some_and(|end| end.poll_unpin(cx).is_ready()) {
                return Poll::Ready(Ok(None));
            }
            ready!(listener.poll_unpin(cx));
            self.listener = None;
        }
    }

    fn bookmark(&self, ends_existing: bool) -> Bytes {
        event::bookmark(self.call.resource(), self.position, ends_existing)
    }
}

impl Body for Watch {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let event = ready!(self.poll_event(cx)).unwrap_or_else(|status| {
            self.stage = Stage::Done;
            Some(event::error(&status))
        });
        Poll::Ready(event.map(|event| Ok(Frame::data(event))))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let (mut state, cluster) = (self.history.lock(), self.call.selection().cluster.as_ref());
        let log = state.log(self.call.resource());
        log.feed(cluster).watches -= 1;
        cluster.into_iter().for_each(|cluster| log.release(cluster));
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("position", &self.position).finish_non_exhaustive()
    }
}
