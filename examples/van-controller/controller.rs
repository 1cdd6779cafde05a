//! The loop: watch events in, status writes out.

use std::time::{Duration, SystemTime};

use anyhow::{Context, bail};
use futures_util::stream::{self, FuturesUnordered, StreamExt};
use kcp_core::Quoted;
use kcp_examples::terminal;
use kcp_examples::watch::{self, Source, Style};
use kcp_van::{Kind, Object, Report, ResourceKey};
use kube::api::PostParams;
use tokio::time::{Instant, timeout};

use crate::{queue::Queue, statuses::Statuses};

const CONCURRENT_WRITES: usize = 16;
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs for ever. Writes run beside the watches, so one that fails or hangs holds up nothing else.
pub async fn run(source: &Source) -> anyhow::Result<()> {
    let watch = |&kind: &Kind| source.watch(watched(kind)).map(move |event| (kind, event));
    let mut events = stream::select_all(Kind::ALL.iter().map(watch));
    let (mut statuses, mut queue) = (Statuses::default(), Queue::default());
    let mut writes = FuturesUnordered::new();
    let mut announced = false;
    loop {
        while statuses.is_synced()
            && writes.len() < CONCURRENT_WRITES
            && let Some(key) = queue.take()
        {
            match statuses.correction(&key, SystemTime::now()) {
                Some((object, report)) => {
                    writes.push(async move { (write(source, &key, &object, &report).await, key) });
                }
                None => {
                    queue.done(key);
                }
            }
        }
        if !announced && statuses.has_listed_all() && writes.is_empty() {
            announced = true;
            terminal::print(match source.style() {
                Style::Plain => "ready: watching one cluster\n",
                Style::Kcp => "ready: watching /clusters/*\n",
            })?;
        }
        tokio::select! {
            Some((kind, event)) = events.next() => {
                statuses.apply(kind, event).into_iter().for_each(|key| queue.add(key));
            }
            Some((result, key)) = writes.next() => finish(&mut queue, key, result),
            () = queue.retry() => {}
        }
    }
}

/// A cluster may lack some of the definitions, as an older Skupper lacks MultiKeyListener's.
fn watched(kind: Kind) -> watch::Kind {
    watch::Kind::new(Kind::API_VERSION, kind.as_str(), kind.plural()).optional()
}

/// The object carries its resource version, so a condition that another controller has just set
/// is never overwritten.
async fn write(
    source: &Source,
    key: &ResourceKey,
    object: &Object,
    report: &Report,
) -> anyhow::Result<()> {
    let at = key.object();
    let request = source.request(at.cluster(), &watched(key.kind()), at.namespace());
    let body = serde_json::to_vec(object)?;
    let request = request.replace_subresource("status", at.name(), &PostParams::default(), body)?;
    let answer = timeout(WRITE_TIMEOUT, source.client().request_text(request)).await;
    match answer.context("the server did not answer")? {
        Ok(_) => {
            let line = format!("{key}: {}: {}", report.status(), report.message());
            tracing::info!("{}", terminal::safe(&line));
            Ok(())
        }
        // The watch is about to bring the newer version.
        Err(kube::Error::Api(status)) if status.code == 409 => Ok(()),
        Err(kube::Error::Api(status)) => bail!("{} {}", status.code, Quoted(&status.message)),
        Err(error) => Err(error.into()),
    }
}

fn finish(queue: &mut Queue, key: ResourceKey, result: anyhow::Result<()>) {
    match result {
        Ok(()) => {
            queue.done(key);
        }
        Err(error) => {
            let line = format!("cannot write the status of {key}: {error:#}");
            let delay = queue.failed(key, Instant::now());
            tracing::warn!("{}; looking again in {delay:?}", terminal::safe(&line));
        }
    }
}
