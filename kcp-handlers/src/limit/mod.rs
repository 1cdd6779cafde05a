//! A fair share of the server for each user, and within it for each workspace.

mod pool;

use std::hash::{BuildHasher, Hasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, sync::Arc};

use http::{Response, StatusCode, request::Parts};
use kcp_core::{Status, auth::User, resolve::Route};
use tower::Layer;

use pool::{Pool, Seat, Size};

use crate::CheckService;
use crate::filter::Answer;
use crate::proxy::{MAX_HOPS, hops_made};
use crate::stage::{Attach, Check};
use crate::{Permit, Refusal, ResponseBody};

/// Shares the server fairly: first among users, and within one user's share among workspaces.
///
/// [`StackLayer`](crate::StackLayer) has one. A request takes a seat until its response's body ends
/// or it is cancelled. With no seat free it waits, and the next one goes to the waiting user who
/// holds the fewest. Past its user's queue it gets 429 with `Retry-After`.
///
/// | Requests | For each user | In all | Set by |
/// |---|---|---|---|
/// | served here | 128 | 1,024 | [`seats`](Self::seats) |
/// | proxied | 256 | 4,096 | [`proxied_seats`](Self::proxied_seats) |
/// | waiting for either | 2,048 | | [`queue`](Self::queue) |
/// | long-running, which never wait | 768 | | [`streams`](Self::streams) |
///
/// Proxied requests have seats of their own for each hop, so one that comes back through a mount
/// never waits for itself. Health checks need no seat. An impersonated user's requests count as the
/// caller's, and all users of one [origin](User::origin), such as its service accounts, as one.
///
/// Clones share their seats, so set the options first.
#[derive(Clone)]
pub struct LimitLayer {
    shared: Arc<Shared>,
}

type Tenants = dyn Fn(&User) -> Option<String> + Send + Sync;

#[derive(Clone)]
struct Settings {
    local: Size,
    proxied: Size,
    streams: usize,
    tenants: Option<Arc<Tenants>>,
}

struct Shared {
    settings: Settings,
    local: Arc<Pool>,
    /// By the hops made so far.
    proxied: [Arc<Pool>; MAX_HOPS + 1],
    streams: Arc<Pool>,
    /// Keyed, so that no tenant can choose a name that shares another's seats.
    hasher: RandomState,
    refused: AtomicU64,
}

/// What a [`LimitLayer`] is doing, for metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Requests that have a seat.
    pub running: usize,
    /// Requests that wait for one.
    pub waiting: usize,
    /// Open long-running requests.
    pub streams: usize,
    /// Requests that got 429 so far.
    pub refused: u64,
}

/// A long-running request's seat, on its way to the lease that an upgraded connection keeps.
#[derive(Clone)]
pub(crate) struct StreamSeat {
    _seat: Arc<Seat>,
}

/// What a request holds.
#[derive(Debug, Default)]
pub struct Held {
    _seat: Option<Seat>,
    _stream: Option<Arc<Seat>>,
}

impl From<Seat> for Held {
    #[inline]
    fn from(seat: Seat) -> Self {
        Self { _seat: Some(seat), _stream: None }
    }
}

impl LimitLayer {
    /// The defaults, which no ordinary client meets.
    pub fn new() -> Self {
        Self::with(Settings {
            local: Size { each: 128, total: 1024, queue: 2048 },
            proxied: Size { each: 256, total: 4096, queue: 2048 },
            streams: 768,
            tenants: None,
        })
    }

    fn with(settings: Settings) -> Self {
        let shared = Shared {
            local: Pool::new(settings.local),
            proxied: std::array::from_fn(|_| Pool::new(settings.proxied)),
            streams: Pool::new(Size { each: settings.streams, total: usize::MAX, queue: 0 }),
            hasher: RandomState::new(),
            refused: AtomicU64::new(0),
            settings,
        };
        Self { shared: Arc::new(shared) }
    }

    fn change(self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = self.shared.settings.clone();
        change(&mut settings);
        Self::with(settings)
    }

    /// Sets how many requests are served here at once, at least one. If your handlers mostly
    /// compute, give each user about as many as you have cores. Keep `total` well above that, since
    /// a client that reads slowly keeps its seat.
    #[must_use]
    pub fn seats(self, each_user: usize, total: usize) -> Self {
        self.change(|it| (it.local.each, it.local.total) = (each_user.max(1), total.max(1)))
    }

    /// Sets how many requests are proxied at once, at least one.
    #[must_use]
    pub fn proxied_seats(self, each_user: usize, total: usize) -> Self {
        self.change(|it| (it.proxied.each, it.proxied.total) = (each_user.max(1), total.max(1)))
    }

    /// Sets how many of one user's requests may wait for a seat.
    #[must_use]
    pub fn queue(self, each_user: usize) -> Self {
        self.change(|it| (it.local.queue, it.proxied.queue) = (each_user, each_user))
    }

    /// Sets how many watches and other long-running requests one user may have open.
    #[must_use]
    pub fn streams(self, each_user: usize) -> Self {
        self.change(|it| it.streams = each_user)
    }

    /// Counts a user's requests as those of the user that `tenant` names, if it names one. Give the
    /// owner of a service account's workspace, and more workspaces gain a tenant no more shares.
    #[must_use]
    pub fn tenants(self, tenant: impl Fn(&User) -> Option<String> + Send + Sync + 'static) -> Self {
        self.change(|it| it.tenants = Some(Arc::new(tenant)))
    }

    /// The seats and queues as they are now.
    pub fn usage(&self) -> Usage {
        let Shared { local, proxied, streams, refused, .. } = &*self.shared;
        let pools = || proxied.iter().chain([local]).map(|pool| pool.usage());
        Usage {
            running: pools().map(|(held, _)| held).sum(),
            waiting: pools().map(|(_, waiting)| waiting).sum(),
            streams: streams.usage().0,
            refused: refused.load(Ordering::Relaxed),
        }
    }

    #[inline]
    fn tenant(&self, user: &User) -> u64 {
        let user = user.impersonator().unwrap_or(user);
        let named = self.shared.settings.tenants.as_ref().and_then(|tenant| tenant(user));
        let (sort, name) = match (&named, user.origin(), user.service_account()) {
            (Some(name), ..) => (0, name.as_str()),
            (None, Some(origin), _) => (1, origin.as_str()),
            (None, None, Some((namespace, _))) => (2, namespace),
            (None, None, None) => (0, user.name()),
        };
        let mut hasher = self.shared.hasher.build_hasher();
        hasher.write(name.as_bytes());
        hasher.finish().wrapping_add(sort)
    }

    #[inline]
    fn pool(&self, permit: &Permit, request: &Parts) -> &Arc<Pool> {
        if matches!(permit.route(), Route::Proxy(_)) || permit.discovery.is_some() {
            let hops = hops_made(&request.headers).unwrap_or(MAX_HOPS);
            &self.shared.proxied[hops.min(MAX_HOPS)]
        } else {
            &self.shared.local
        }
    }

    #[cold]
    fn refuse(&self, what: &str) -> Answer {
        self.shared.refused.fetch_add(1, Ordering::Relaxed);
        let message = format!("you have too many {what}; try again later");
        Refusal::from(Status::failure(StatusCode::TOO_MANY_REQUESTS, message).with_retry_after(1))
            .into()
    }
}

const NAME: &str = "LimitLayer";

impl Check for LimitLayer {
    type Held = Held;

    #[inline]
    fn check_now(&self, request: &mut Parts) -> Option<Result<Held, Answer>> {
        let permit = match Permit::need(&request.extensions, NAME) {
            Ok(permit) => permit,
            Err(refusal) => return Some(Err(refusal.into())),
        };
        let is_probe = matches!(permit.info.path(), "/healthz" | "/livez" | "/readyz");
        if is_probe && !matches!(permit.route(), Route::Proxy(_)) {
            return Some(Ok(Held::default()));
        }
        let tenant = self.tenant(&permit.user);
        if !permit.info.is_long_running() {
            return self.pool(permit, request).try_take(tenant).map(|seat| Ok(seat.into()));
        }
        let Some(seat) = self.shared.streams.try_take(tenant).map(Arc::new) else {
            return Some(Err(self.refuse("watches and other long-running requests open")));
        };
        request.extensions.insert(StreamSeat { _seat: Arc::clone(&seat) });
        Some(Ok(Held { _seat: None, _stream: Some(seat) }))
    }

    async fn check(&self, request: &mut Parts) -> Result<Held, Answer> {
        let permit = Permit::need(&request.extensions, NAME)?;
        let workspace = self.shared.hasher.hash_one(permit.scope());
        let turn = self.pool(permit, request).join(self.tenant(&permit.user), workspace);
        let seat = turn.ok_or_else(|| self.refuse("requests in flight"))?.await;
        if let Some(permit) = request.extensions.get_mut::<Permit>() {
            permit.has_waited = true;
        }
        Ok(seat.into())
    }
}

impl<B> Attach<ResponseBody<B>> for Held {
    #[inline]
    fn attach(self, response: &mut Response<ResponseBody<B>>) {
        response.body_mut().seat = self;
    }
}

impl<S> Layer<S> for LimitLayer {
    type Service = CheckService<Self, S>;

    fn layer(&self, inner: S) -> Self::Service {
        CheckService::new(self.clone(), inner)
    }
}

impl Default for LimitLayer {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for LimitLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { local, proxied, streams, .. } = &self.shared.settings;
        f.debug_struct("LimitLayer")
            .field("local", local)
            .field("proxied", proxied)
            .field("streams", streams)
            .finish_non_exhaustive()
    }
}
