//! Seats, and the fair queue for them.

use std::collections::{BTreeMap, hash_map::Entry};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use foldhash::HashMap;

#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    /// Seats for one tenant.
    pub(super) each: usize,
    pub(super) total: usize,
    /// Waiting requests of one tenant.
    pub(super) queue: usize,
}

#[derive(Debug)]
pub(super) struct Pool {
    size: Size,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    held: usize,
    waiting: usize,
    /// Only tenants that hold a seat or wait for one.
    shares: HashMap<u64, Share>,
    /// The tenants that would take a seat: first those who hold the fewest, then in turn.
    next: BTreeMap<(usize, u64), u64>,
    clock: u64,
}

#[derive(Debug, Default)]
struct Share {
    held: usize,
    /// Its key in [`State::next`].
    rank: Option<(usize, u64)>,
    queue: Option<Box<Queue>>,
}

/// One tenant's waiting requests. Each round serves one of each of its workspaces.
#[derive(Debug, Default)]
struct Queue {
    /// By round, then by arrival.
    requests: BTreeMap<Place, Waker>,
    round: u64,
    next_round: HashMap<u64, u64>,
}

type Place = (u64, u64);

impl Pool {
    pub(super) fn new(size: Size) -> Arc<Self> {
        Arc::new(Self { size, state: Mutex::default() })
    }

    /// How many hold a seat, and how many wait.
    pub(super) fn usage(&self) -> (usize, usize) {
        let state = self.lock();
        (state.held, state.waiting)
    }

    /// A seat, if one is free. None is while a tenant that could take it waits.
    #[inline]
    pub(super) fn try_take(self: &Arc<Self>, tenant: u64) -> Option<Seat> {
        let mut state = self.lock();
        if state.held >= self.size.total || self.size.each == 0 {
            return None;
        }
        let share = state.shares.entry(tenant).or_default();
        if share.held >= self.size.each {
            return None;
        }
        share.held += 1;
        state.held += 1;
        Some(Seat { pool: Arc::clone(self), tenant })
    }

    /// A place in the tenant's queue, unless that is full.
    pub(super) fn join(self: &Arc<Self>, tenant: u64, workspace: u64) -> Option<Turn> {
        let mut guard = self.lock();
        let state = &mut *guard;
        let queued = state.shares.get(&tenant).and_then(|share| share.queue.as_ref());
        if queued.map_or(0, |queue| queue.requests.len()) >= self.size.queue {
            return None;
        }
        let queue = state.shares.entry(tenant).or_default().queue.get_or_insert_default();
        if queue.next_round.len() > 2 * queue.requests.len() + 16 {
            queue.next_round.clear();
        }
        let next = queue.next_round.entry(workspace).or_default();
        *next = queue.round.max(*next) + 1;
        state.clock += 1;
        let place = (*next, state.clock);
        queue.requests.insert(place, Waker::noop().clone());
        state.waiting += 1;
        // A seat may have come free since this request was told that there is none.
        self.settle(guard, tenant);
        Some(Turn { pool: Arc::clone(self), tenant, place: Some(place) })
    }

    /// Ranks `tenant` again after a change to its share, and gives a free seat to whoever is next.
    #[inline]
    fn settle(&self, mut state: MutexGuard<'_, State>, tenant: u64) {
        state.rank(tenant, self.size);
        if state.held < self.size.total
            && let Some(waker) = state.seat_next(self.size)
        {
            drop(state);
            waker.wake();
        }
    }

    #[inline]
    fn release(&self, mut state: MutexGuard<'_, State>, tenant: u64) {
        if let Some(share) = state.shares.get_mut(&tenant) {
            share.held -= 1;
            state.held -= 1;
        }
        self.settle(state, tenant);
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    #[inline]
    fn rank(&mut self, tenant: u64, size: Size) {
        let Entry::Occupied(mut entry) = self.shares.entry(tenant) else { return };
        let share = entry.get_mut();
        share.queue.take_if(|queue| queue.requests.is_empty());
        let old = share.rank.take().inspect(|rank| _ = self.next.remove(rank));
        if share.queue.is_some() && share.held < size.each {
            self.clock += 1;
            // Sending more must not cost a tenant its turn.
            let rank = old.filter(|old| old.0 == share.held).unwrap_or((share.held, self.clock));
            self.next.insert(*share.rank.insert(rank), tenant);
        } else if share.queue.is_none() && share.held == 0 {
            entry.remove();
        }
    }

    #[inline]
    fn seat_next(&mut self, size: Size) -> Option<Waker> {
        let tenant = *self.next.first_key_value()?.1;
        let share = self.shares.get_mut(&tenant)?;
        let queue = share.queue.as_mut()?;
        let ((round, _), waker) = queue.requests.pop_first()?;
        queue.round = round;
        share.held += 1;
        (self.held, self.waiting) = (self.held + 1, self.waiting - 1);
        self.rank(tenant, size);
        Some(waker)
    }

    fn requests(&mut self, tenant: u64) -> Option<&mut BTreeMap<Place, Waker>> {
        Some(&mut self.shares.get_mut(&tenant)?.queue.as_mut()?.requests)
    }
}

/// Freed when it is dropped.
#[derive(Debug)]
pub(super) struct Seat {
    pool: Arc<Pool>,
    tenant: u64,
}

impl Drop for Seat {
    #[inline]
    fn drop(&mut self) {
        self.pool.release(self.pool.lock(), self.tenant);
    }
}

/// A waiting request. It has been given a seat once its place has left the queue.
pub(super) struct Turn {
    pool: Arc<Pool>,
    tenant: u64,
    place: Option<Place>,
}

impl Future for Turn {
    type Output = Seat;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Seat> {
        let Some(place) = self.place else { return Poll::Pending };
        if let Some(waker) =
            self.pool.lock().requests(self.tenant).and_then(|it| it.get_mut(&place))
        {
            waker.clone_from(cx.waker());
            return Poll::Pending;
        }
        self.place = None;
        Poll::Ready(Seat { pool: Arc::clone(&self.pool), tenant: self.tenant })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Some(place) = self.place else { return };
        let mut state = self.pool.lock();
        match state.requests(self.tenant).and_then(|requests| requests.remove(&place)) {
            Some(_waker) => {
                state.waiting -= 1;
                self.pool.settle(state, self.tenant);
            }
            None => self.pool.release(state, self.tenant),
        }
    }
}
