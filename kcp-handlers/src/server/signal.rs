use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use event_listener::{Event, EventListener};

/// A future that completes when it is time to stop. Every clone completes.
#[derive(Debug)]
pub struct StopSignal {
    shared: Arc<(AtomicBool, Event)>,
    listener: Option<EventListener>,
}

impl StopSignal {
    pub(super) fn new() -> Self {
        Self { shared: Arc::default(), listener: None }
    }

    /// Whether it has completed.
    pub fn is_stopped(&self) -> bool {
        self.shared.0.load(Ordering::SeqCst)
    }

    pub(super) fn fire(&self) {
        self.shared.0.store(true, Ordering::SeqCst);
        self.shared.1.notify(usize::MAX);
    }
}

impl Clone for StopSignal {
    fn clone(&self) -> Self {
        Self { shared: Arc::clone(&self.shared), listener: None }
    }
}

impl Future for StopSignal {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        // The flag is read again after listening, so that a signal in between is not missed.
        while !self.is_stopped() {
            match &mut self.listener {
                None => self.listener = Some(self.shared.1.listen()),
                Some(listener) => {
                    ready!(Pin::new(listener).poll(cx));
                    self.listener = None;
                }
            }
        }
        Poll::Ready(())
    }
}
