use std::{collections::VecDeque, error::Error, time::Duration};

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use kcp_core::{ClusterName, ObjectMeta, Quoted, WatchEvent};
use kube::Api;
use kube::runtime::watcher::{self, Event};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::raw::{MAX_DEPTH, Raw};
use super::{Kind, Source, Style};

const FIRST_DELAY: Duration = Duration::from_millis(200);
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// How long one page of a list may take, and one watch may last. It bounds how long a server that
/// has gone silent is believed.
const PATIENCE_SECONDS: u32 = 60;

/// Why a watch has to start again.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WatchError {
    /// The server does not have the kind.
    #[error("the server does not have this kind: apply its CustomResourceDefinition")]
    NotInstalled,
    /// The server refuses the caller.
    #[error("the kubeconfig's user may not list and watch it: {}", Quoted(.0))]
    Forbidden(String),
    /// Anything else.
    #[error("{0}")]
    Failed(String),
}

impl From<watcher::Error> for WatchError {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::{InitialListFailed, WatchStartFailed};
        match &error {
            InitialListFailed(kube::Error::Api(status))
            | WatchStartFailed(kube::Error::Api(status)) => match status.code {
                404 => Self::NotInstalled,
                401 | 403 => Self::Forbidden(status.message.clone()),
                code => Self::Failed(format!("{code} {}", Quoted(&status.message))),
            },
            // The outer errors only repeat the inner ones, and leave out the last, which is the cause.
            _ => {
                let chain = std::iter::successors(error.source(), |&error| error.source());
                Self::Failed(chain.last().unwrap_or(&error).to_string())
            }
        }
    }
}

pub(super) fn events<T: DeserializeOwned + Send + 'static>(
    source: Source,
    kind: Kind,
) -> impl Stream<Item = Result<WatchEvent<T>, WatchError>> + Send {
    let watch = Watch {
        watcher: start(&source, &kind),
        may_be_absent: kind.optional,
        source,
        kind,
        queued: VecDeque::new(),
        listed_at: None,
        delay: None,
        must_wait: false,
        logged: None,
    };
    stream::unfold(watch, |mut watch| async { Some((watch.next().await, watch)) })
}

fn start(source: &Source, kind: &Kind) -> BoxStream<'static, watcher::Result<Event<Raw>>> {
    let path = match (source.style(), &kind.identity) {
        (Style::Plain, _) => kind.path(None),
        (Style::Kcp, None) => format!("/clusters/*{}", kind.path(None)),
        (Style::Kcp, Some(identity)) => format!("/clusters/*{}:{identity}", kind.path(None)),
    };
    let config = watcher::Config::default().timeout(PATIENCE_SECONDS);
    watcher::watcher(Api::all_with(source.client().clone(), &path), config).boxed()
}

struct Watch<T> {
    source: Source,
    kind: Kind,
    watcher: BoxStream<'static, watcher::Result<Event<Raw>>>,
    queued: VecDeque<WatchEvent<T>>,
    /// When the current watcher finished its list.
    listed_at: Option<Instant>,
    may_be_absent: bool,
    delay: Option<Duration>,
    must_wait: bool,
    /// The failure that was logged last, so that an outage is one line.
    logged: Option<WatchError>,
}

impl<T: DeserializeOwned> Watch<T> {
    async fn next(&mut self) -> Result<WatchEvent<T>, WatchError> {
        loop {
            if let Some(event) = self.queued.pop_front() {
                return Ok(event);
            }
            if std::mem::take(&mut self.must_wait) {
                sleep(jittered(self.delay.unwrap_or(FIRST_DELAY))).await;
            }
            match self.step().await {
                Ok(event) => self.queued.extend(event),
                Err(error) => {
                    self.restart(&error);
                    return Err(error);
                }
            }
        }
    }

    async fn step(&mut self) -> Result<Option<WatchEvent<T>>, WatchError> {
        let next = match self.listed_at {
            Some(_) => self.watcher.next().await,
            None => timeout(Duration::from_secs(PATIENCE_SECONDS.into()), self.watcher.next())
                .await
                .map_err(|_| WatchError::Failed("the list timed out".to_owned()))?,
        };
        Ok(match next.ok_or_else(|| WatchError::Failed("the watcher ended".to_owned()))?? {
            Event::Init => Some(WatchEvent::RelistStart),
            Event::InitApply(raw) => self.cluster_of(&raw).and_then(|cluster| {
                Some(WatchEvent::RelistApply(cluster.clone(), self.decode(&cluster, raw)?))
            }),
            Event::InitDone => {
                (self.listed_at, self.may_be_absent) = (Some(Instant::now()), true);
                if self.logged.take().is_some() {
                    tracing::info!("watching {} again", self.kind);
                }
                Some(WatchEvent::RelistDone)
            }
            Event::Apply(raw) => self.change(raw, WatchEvent::Apply)?,
            Event::Delete(raw) => self.change(raw, WatchEvent::Delete)?,
        })
    }

    /// kube-rs would resume from the last version, which a restored or in-memory server may reuse.
    fn restart(&mut self, error: &WatchError) {
        let empty = *error == WatchError::NotInstalled && self.may_be_absent;
        if empty {
            self.queued.extend([WatchEvent::RelistStart, WatchEvent::RelistDone]);
        }
        if self.logged.replace(error.clone()).as_ref() != Some(error) {
            match empty {
                true => tracing::info!("{} is not installed, so it has no objects", self.kind),
                false => tracing::warn!("cannot watch {}, and will try again: {error}", self.kind),
            }
        }
        // A list alone proves little: a server may allow it and refuse every watch.
        let was_healthy = self.listed_at.take().is_some_and(|at| at.elapsed() > LONGEST_DELAY);
        self.delay = Some(match self.delay {
            Some(delay) if !was_healthy => LONGEST_DELAY.min(delay * 2),
            _ => FIRST_DELAY,
        });
        self.must_wait = true;
        self.watcher = start(&self.source, &self.kind);
    }

    /// An object that has become unreadable is deleted, or its last good version would live on.
    fn change(
        &self,
        raw: Raw,
        event: fn(ClusterName, T) -> WatchEvent<T>,
    ) -> Result<Option<WatchEvent<T>>, WatchError> {
        // With no key to delete by, only a fresh list can drop the entry.
        let relist = || WatchError::Failed("an unreadable object calls for a new list".to_owned());
        let cluster = self.cluster_of(&raw).ok_or_else(relist)?;
        let metadata = &raw.object["metadata"];
        let bare = json!({
            "apiVersion": self.kind.api_version,
            "kind": self.kind.kind,
            "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
        });
        Ok(Some(match self.decode(&cluster, raw) {
            Some(object) => event(cluster, object),
            None => WatchEvent::Delete(cluster, T::deserialize(bare).map_err(|_| relist())?),
        }))
    }

    fn cluster_of(&self, raw: &Raw) -> Option<ClusterName> {
        if self.source.style() == Style::Plain {
            return Some(ClusterName::root());
        }
        let annotation = &raw.object["metadata"]["annotations"][ObjectMeta::CLUSTER_ANNOTATION];
        let cluster = annotation.as_str().and_then(|name| name.parse().ok());
        if cluster.is_none() {
            let (kind, name) = (&self.kind.kind, name_of(&raw.object));
            tracing::warn!("skipping {kind} {}: it has no valid kcp.io/cluster", Quoted(&name));
        }
        cluster
    }

    fn decode(&self, cluster: &ClusterName, raw: Raw) -> Option<T> {
        let Raw { mut object, too_deep, .. } = raw;
        // The items of a built-in kind's list do not say what they are.
        if let Some(fields) = object.as_object_mut() {
            fields.entry("apiVersion").or_insert_with(|| self.kind.api_version.as_str().into());
            fields.entry("kind").or_insert_with(|| self.kind.kind.as_str().into());
        }
        let decoded = match too_deep {
            true => Err(format!("it is nested more than {MAX_DEPTH} deep")),
            false => serde_path_to_error::deserialize(&object).map_err(|error| error.to_string()),
        };
        let warn = |fault: &String| {
            let (kind, name) = (&self.kind.kind, name_of(&object));
            tracing::warn!("skipping {kind} {} in {cluster}: {}", Quoted(&name), Quoted(fault));
        };
        decoded.inspect_err(warn).ok()
    }
}

fn name_of(object: &Value) -> String {
    let part = |field: &str| object["metadata"][field].as_str();
    [part("namespace"), part("name")].into_iter().flatten().collect::<Vec<_>>().join("/")
}

/// Between half of `delay` and all of it, so that replicas do not list in step.
fn jittered(delay: Duration) -> Duration {
    let share = f64::from(getrandom::u32().unwrap_or(u32::MAX)) / f64::from(u32::MAX);
    delay.mul_f64(0.5 + share / 2.0)
}
