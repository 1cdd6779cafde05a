//! An open watch, read without waiting between steps and up to a last event at the end.

use std::future::poll_fn;
use std::task::{Context, Poll};

use futures_util::StreamExt;
use serde_json::Value;

use super::op::Op;
use super::wire::{Chunks, MAX_BODY};

pub(super) struct Watch {
    pub(super) step: usize,
    pub(super) op: Op,
    /// `None` once it has ended.
    chunks: Option<Chunks>,
    bytes: Vec<u8>,
    /// What the write that ends the watch holds.
    last: String,
    has_last: bool,
}

impl Watch {
    pub(super) fn new(step: usize, op: Op, chunks: Chunks, last: String) -> Self {
        Self { step, op, chunks: Some(chunks), bytes: Vec::new(), last, has_last: false }
    }

    pub(super) fn is_open(&self) -> bool {
        self.chunks.is_some()
    }

    fn poll_to_last(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while let Some(chunks) = self.chunks.as_mut().filter(|_| !self.has_last) {
            match std::task::ready!(chunks.poll_next_unpin(cx)) {
                Some(Ok(chunk)) if self.bytes.len() < MAX_BODY => {
                    let unsearched = self.bytes.len().saturating_sub(self.last.len());
                    self.bytes.extend_from_slice(&chunk);
                    self.has_last =
                        String::from_utf8_lossy(&self.bytes[unsearched..]).contains(&self.last);
                }
                _ => self.chunks = None,
            }
        }
        Poll::Ready(())
    }

    /// Takes what has come. A stream that starts only when it is read starts now.
    pub(super) async fn catch_up(&mut self) {
        poll_fn(|cx| Poll::Ready(_ = self.poll_to_last(cx))).await;
    }

    /// Events come in order, so with the last one all have come.
    pub(super) async fn read_to_last(&mut self) {
        poll_fn(|cx| self.poll_to_last(cx)).await;
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    pub(super) fn reached_last(&self) -> bool {
        self.has_last
    }

    pub(super) fn ending(&self) -> &'static str {
        match (self.has_last, self.is_open()) {
            (true, _) => "showed the last write",
            (false, true) => "fell silent",
            (false, false) => "ended",
        }
    }
}

/// The whole events in `text`.
pub(super) fn events(text: &str) -> Vec<Value> {
    serde_json::Deserializer::from_str(text).into_iter().map_while(Result::ok).collect()
}
