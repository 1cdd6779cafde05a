//! The loop: watch events in, status writes out.

use std::time::{Duration, SystemTime};
use std::{cell::RefCell, sync::LazyLock};

use anyhow::{Context, Result};
use futures_util::stream::{self, StreamExt};
use kcp_core::json::{Outline, Outlined, Reader};
use kcp_core::{ObjectMeta, Quoted};
use kcp_examples::terminal;
use kcp_kube::{Action, Client, Queue, RawObject, RequestError, Style};
use kcp_van::{Kind, Object, ResourceKey};
use kube::api::PostParams;
use serde::Deserialize;
use tokio::{sync::Notify, time::timeout};

use crate::statuses::Statuses;

const CONCURRENT_WRITES: usize = 64;
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs for ever. Writes run beside the watches, so one that fails or hangs holds up nothing else.
pub async fn run(client: &Client) -> Result<()> {
    let (statuses, queue, listed) =
        (RefCell::new(Statuses::default()), Queue::new(), Notify::new());
    let watch = |&kind: &Kind| {
        // A cluster may lack some of the definitions, as an older Skupper lacks MultiKeyListener's.
        let watched =
            kcp_kube::Kind::new(Kind::API_VERSION, kind.as_str(), kind.plural()).optional();
        client.watch_raw(watched).map(move |event| (kind, event.map(|object| read(kind, &object))))
    };
    let follow = stream::select_all(Kind::ALL.iter().map(watch)).for_each(async |(kind, event)| {
        let mut statuses = statuses.borrow_mut();
        statuses.apply(kind, event).into_iter().for_each(|key| queue.add(key));
        queue.set_paused(!statuses.is_synced());
        if statuses.is_synced() {
            listed.notify_one();
        }
    });
    let announce = async {
        listed.notified().await;
        queue.idle().await;
        terminal::print(match client.style() {
            Style::Plain => "ready: watching one cluster\n",
            Style::Kcp => "ready: watching /clusters/*\n",
        })
    };
    let work = queue.run(CONCURRENT_WRITES, |key| correct(client, &statuses, key));
    tokio::join!(announce, follow, work).0.context("cannot print")
}

/// A write of the status changes no metadata, so the rest of that, such as `managedFields`, is not kept.
fn read(kind: Kind, object: &RawObject) -> Object {
    static KEPT: LazyLock<Outline> = LazyLock::new(|| {
        Outline::of("apiVersion kind spec status").with(["metadata"], ObjectMeta::outline())
    });
    let kept = Reader::new().only(&KEPT).parse(object.json());
    kept.and_then(|kept| Object::deserialize(&*kept)).unwrap_or_else(|error| {
        let (name, error) = (Quoted(object.name()), error.to_string());
        tracing::warn!("cannot read the {kind} {name}: {}", Quoted(&error));
        Object::unreadable(
            kind,
            ObjectMeta::namespaced(object.namespace().unwrap_or_default(), object.name()),
        )
    })
}

/// The object carries its resource version, so a condition that another controller has just set
/// is never overwritten.
async fn correct(
    client: &Client,
    statuses: &RefCell<Statuses>,
    key: ResourceKey,
) -> Result<Action> {
    let Some((object, report)) = statuses.borrow().correction(&key, SystemTime::now()) else {
        return Ok(Action::await_change());
    };
    let (at, plural) = (key.object(), key.kind().plural());
    let path = format!(
        "/apis/{}/namespaces/{}/{plural}",
        Kind::API_VERSION,
        at.namespace().unwrap_or_default()
    );
    let (request, body) = (kube::core::Request::new(path), serde_json::to_vec(&object)?);
    let request = request.replace_subresource("status", at.name(), &PostParams::default(), body)?;
    let answer =
        timeout(WRITE_TIMEOUT, client.in_cluster(at.cluster().clone()).request_text(request)).await;
    match answer.context("the server did not answer")?.map_err(RequestError::from) {
        Ok(_) => tracing::info!(
            "{}",
            terminal::safe(&format!("{key}: {}: {}", report.status(), report.message()))
        ),
        // The watch is about to bring the newer version.
        Err(error) if error.code() == Some(http::StatusCode::CONFLICT) => {}
        Err(error) => return Err(error).context("cannot write its status"),
    }
    Ok(Action::await_change())
}
