//! Lets a response future call the inner service again. kube-rs's service cannot be cloned.

use std::{
    future::poll_fn,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, Wake, Waker, ready},
};

use tower::Service;

#[derive(Debug)]
pub(super) struct Shared<S> {
    service: Mutex<S>,
    waiters: Arc<Waiters>,
}

/// A service remembers only the last task that polled it, so it is given a waker for all of them.
#[derive(Debug, Default)]
struct Waiters(Mutex<Vec<Waker>>);

impl Wake for Waiters {
    fn wake(self: Arc<Self>) {
        let waiters = std::mem::take(&mut *lock(&self.0));
        waiters.into_iter().for_each(Waker::wake);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<S> Shared<S> {
    pub(super) fn new(service: S) -> Self {
        Self { service: service.into(), waiters: Arc::default() }
    }

    /// The service, ready for as long as the guard is held.
    pub(super) fn poll_ready<R>(
        &self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<MutexGuard<'_, S>, S::Error>>
    where
        S: Service<R>,
    {
        let mut service = lock(&self.service);
        {
            let mut waiters = lock(&self.waiters.0);
            if !waiters.iter().any(|waiter| waiter.will_wake(cx.waker())) {
                waiters.push(cx.waker().clone());
            }
        }
        let all = Waker::from(self.waiters.clone());
        let readiness = ready!(service.poll_ready(&mut Context::from_waker(&all)));
        // Having answered, the service owes the others no wake-up.
        lock(&self.waiters.0).retain(|waiter| !waiter.will_wake(cx.waker()));
        all.wake();
        Poll::Ready(readiness.map(|()| service))
    }

    /// Waits until the service is ready, and calls it.
    pub(super) async fn call<R>(&self, request: R) -> Result<S::Response, S::Error>
    where
        S: Service<R>,
    {
        let response = poll_fn(|cx| self.poll_ready(cx)).await?.call(request);
        response.await
    }
}
