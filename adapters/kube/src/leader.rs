use std::{fmt, time::Duration};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use kube::api::{Api, ObjectMeta, PostParams};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::RequestError;

/// As in client-go: how long others wait for a leader that is silent, how long it goes on without a
/// renewal, and how often each asks.
const LEASE_SECONDS: i32 = 15;
const RENEW_WITHIN: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_secs(2);

/// The one replica that holds a Lease. No two replicas' clocks need agree.
///
/// ```no_run
/// use kcp_kube::Leader;
///
/// # async fn run(client: kube::Client, work: impl Future<Output = ()>) {
/// let mut leader = Leader::elect(client, "widget-controller", "replica-7").await;
/// tokio::select! {
///     () = work => leader.resign().await,
///     () = leader.lost() => eprintln!("another replica may lead by now"),
/// }
/// # }
/// ```
pub struct Leader {
    api: Api<Lease>,
    lease: Lease,
    /// When the last renewal that succeeded was sent.
    renewed: Instant,
}

impl Leader {
    /// Waits until `identity`, which no other replica may have, holds the Lease called `name` in the
    /// client's default namespace. It needs `get`, `create` and `update` there.
    pub async fn elect(client: kube::Client, name: &str, identity: &str) -> Self {
        let (api, mut seen, mut logged) = (Api::default_namespaced(client), None, None);
        loop {
            let renewed = Instant::now();
            let taken = timeout(RENEW_WITHIN, try_take(&api, name, identity, &mut seen)).await;
            match taken.unwrap_or(Ok(None)).map_err(RequestError::from) {
                Ok(Some(lease)) => return Self { api, lease, renewed },
                Err(error)
                    if error.code() != Some(http::StatusCode::CONFLICT)
                        && logged.as_ref() != Some(&error) =>
                {
                    tracing::warn!("cannot take the lease {name}: {}", logged.insert(error));
                }
                _ => {}
            }
            sleep(PERIOD).await;
        }
    }

    /// Renews the Lease, and ends when that has failed for ten seconds. Stop all work then: another
    /// replica may take over five seconds later.
    pub async fn lost(&mut self) {
        while timeout_at(self.renewed + RENEW_WITHIN, self.renew()).await.is_ok() {}
    }

    /// Lets another replica take over at once. Stop all work first.
    pub async fn resign(mut self) {
        let resigned =
            self.update(|lease| lease.spec.get_or_insert_default().holder_identity = None);
        // If this fails, the Lease runs out by itself.
        let _ = timeout(PERIOD, resigned).await;
    }

    async fn renew(&mut self) {
        loop {
            sleep(PERIOD).await;
            let sent = Instant::now();
            let renew = |lease: &mut Lease| lease.spec.get_or_insert_default().renew_time = now();
            if self.update(renew).await.is_some() {
                return self.renewed = sent;
            }
        }
    }

    /// Reads it first, since a write whose answer was lost may have been made.
    async fn update(&mut self, change: impl FnOnce(&mut Lease)) -> Option<()> {
        let name = self.lease.metadata.name.as_deref()?;
        let mut lease =
            self.api.get(name).await.ok().filter(|it| holder(it) == holder(&self.lease))?;
        change(&mut lease);
        self.api.replace(name, &PostParams::default(), &lease).await.ok().map(drop)
    }
}

/// `seen` is the Lease's version, and since when it has had it.
async fn try_take(
    api: &Api<Lease>,
    name: &str,
    identity: &str,
    seen: &mut Option<(Option<String>, Instant)>,
) -> kube::Result<Option<Lease>> {
    let metadata = ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() };
    let mut lease = api.get_opt(name).await?.unwrap_or(Lease { metadata, spec: None });
    let version = lease.metadata.resource_version.clone();
    seen.take_if(|(old, _)| *old != version);
    let silence = seen.get_or_insert_with(|| (version.clone(), Instant::now())).1.elapsed();
    let is_free = holder(&lease).is_none_or(|holder| holder == identity);
    let spec = lease.spec.get_or_insert_default();
    if !is_free
        && silence.as_secs_f64() < spec.lease_duration_seconds.unwrap_or(LEASE_SECONDS).into()
    {
        return Ok(None);
    }
    (spec.holder_identity, spec.lease_duration_seconds) =
        (Some(identity.into()), Some(LEASE_SECONDS));
    (spec.acquire_time, spec.renew_time) = (now(), now());
    Ok(Some(match version {
        Some(_) => api.replace(name, &PostParams::default(), &lease).await?,
        None => api.create(&PostParams::default(), &lease).await?,
    }))
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

fn now() -> Option<MicroTime> {
    Timestamp::try_from(std::time::SystemTime::now()).ok().map(MicroTime)
}

impl fmt::Debug for Leader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Leader").field("identity", &holder(&self.lease)).finish_non_exhaustive()
    }
}
