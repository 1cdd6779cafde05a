use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, ready};
use std::{fmt, future::poll_fn};

use futures_util::future::BoxFuture;
use http::Extensions;
use kcp_core::change::Subscription;

use super::RevocationLayer;
use crate::{Permit, RequestContext, limit::StreamSeat};

/// A long-running request's [`Permit`], to be checked again for as long as the request runs.
///
/// The stack does that for a response's body, and `kcp-hyper` for an upgraded connection. If you
/// serve upgrades in another way, take the lease from the extensions of the request or of the 101
/// response. Keep it while the connection is open, ask [`holds`](Self::holds) before you pass
/// bytes on, and close the connection at [`revoked`](Self::revoked).
///
/// Each task needs a clone of its own.
pub struct Lease {
    terms: Arc<Terms>,
    /// Never locked. It makes the lease `Sync`, as an extension must be.
    state: Mutex<State>,
}

struct Terms {
    layer: RevocationLayer,
    context: RequestContext,
    permit: Permit,
    is_revoked: AtomicBool,
    _seat: Option<StreamSeat>,
}

#[derive(Default)]
struct State {
    /// A check that began when there was something to deliver.
    before_delivery: Option<BoxFuture<'static, bool>>,
    vigil: Vigil,
}

#[derive(Default)]
enum Vigil {
    #[default]
    Stale,
    Checking(BoxFuture<'static, Option<Subscription>>),
    Following(Subscription),
}

impl Lease {
    pub(super) fn new(
        layer: RevocationLayer,
        context: RequestContext,
        permit: Permit,
        seat: Option<StreamSeat>,
    ) -> Self {
        let terms = Terms { layer, context, permit, is_revoked: false.into(), _seat: seat };
        Self { terms: Arc::new(terms), state: Mutex::default() }
    }

    /// The lease among the extensions of a long-running request, or of its 101 response.
    pub fn of(extensions: &Extensions) -> Option<&Self> {
        extensions.get()
    }

    /// What was permitted.
    pub fn permit(&self) -> &Permit {
        &self.terms.permit
    }

    /// Whether the request would be permitted now. Once it is not, it never is again.
    pub async fn holds(&mut self) -> bool {
        self.state().before_delivery = None;
        poll_fn(|cx| self.poll_holds(cx)).await
    }

    /// Ends when an announced change has taken the permit away.
    pub async fn revoked(&mut self) {
        poll_fn(|cx| self.poll_revoked(cx)).await;
    }

    /// [`holds`](Self::holds), for a hand-written future. Poll it until it is ready: only then does
    /// the next call begin a new check.
    pub fn poll_holds(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        let terms = Arc::clone(&self.terms);
        let slot = &mut self.state().before_delivery;
        let check = slot.get_or_insert_with(|| Box::pin(async move { terms.holds(None).await }));
        let holds = ready!(check.as_mut().poll(cx));
        *slot = None;
        Poll::Ready(holds)
    }

    /// [`revoked`](Self::revoked), for a hand-written future.
    pub fn poll_revoked(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let terms = &self.terms;
        let vigil = &mut self.state.get_mut().unwrap_or_else(PoisonError::into_inner).vigil;
        // A stream of changes must not keep the task from its other work.
        for _ in 0..8 {
            if terms.is_revoked.load(Ordering::Relaxed) {
                return Poll::Ready(());
            }
            *vigil = match vigil {
                Vigil::Stale => {
                    let terms = Arc::clone(terms);
                    Vigil::Checking(Box::pin(async move {
                        let mut subscription = Subscription::new();
                        terms.holds(Some(&mut subscription)).await.then_some(subscription)
                    }))
                }
                Vigil::Checking(check) => {
                    ready!(check.as_mut().poll(cx)).map_or(Vigil::Stale, Vigil::Following)
                }
                Vigil::Following(subscription) => {
                    ready!(subscription.poll_changed(cx));
                    Vigil::Stale
                }
            };
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn state(&mut self) -> &mut State {
        self.state.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Terms {
    async fn holds(&self, subscription: Option<&mut Subscription>) -> bool {
        let Self { layer, context, permit, is_revoked, .. } = self;
        let holds = !is_revoked.load(Ordering::Relaxed)
            && layer.stages.holds(context, permit, subscription).await;
        if !holds && !is_revoked.swap(true, Ordering::Relaxed) {
            layer.ended.0.fetch_add(1, Ordering::Relaxed);
        }
        holds
    }
}

impl Clone for Lease {
    fn clone(&self) -> Self {
        Self { terms: Arc::clone(&self.terms), state: Mutex::default() }
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease").field("permit", self.permit()).finish_non_exhaustive()
    }
}
