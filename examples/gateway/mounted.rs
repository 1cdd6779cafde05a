//! Watches each kind that some `spec.mount.ref` names, for as long as one does.
//!
//! Tenants choose those names, so none is put into a URL: a kind is watched only if the server's own
//! discovery lists it. The number of watches is thus bounded by what the operator has installed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::stream::{AbortHandle, BoxStream, SelectAll, StreamExt, abortable};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use kcp_core::{ClusterName, WatchEvent};
use kcp_examples::watch::{Kind, Source, WatchError};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::feed::{Identities, place};
use crate::objects::{Named, RefKind};
use crate::tree::Tree;

/// The least and the most time between two looks at which kinds are named and installed.
const PAUSE: Duration = Duration::from_millis(200);
const RECHECK: Duration = Duration::from_secs(3);
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(10);

const NOT_SERVED: &str = "the server has no such custom kind";
const NOT_READABLE: &str = "the gateway cannot watch its kind";

/// Never ends.
pub async fn run(source: &Source, identities: &Identities, tree: &Tree) {
    let mut watches = SelectAll::new();
    let mut watched = BTreeMap::<RefKind, AbortHandle>::new();
    loop {
        // No watch is polled between forgetting a kind and ending its watch, so none is revived.
        let mut missing = tree.retain_named_kinds();
        for (_, watch) in watched.extract_if(.., |kind, _| !missing.remove(kind)) {
            watch.abort();
        }
        for (named, kind) in
            driving(&mut watches, discover(source, identities, tree, missing)).await
        {
            let (watch, handle) = abortable(follow(source, tree, named.clone(), kind));
            watches.push(watch);
            watched.insert(named, handle);
        }
        let next_look = async {
            sleep(PAUSE).await;
            timeout(RECHECK, tree.kinds_changed()).await.ok();
        };
        driving(&mut watches, next_look).await;
    }
}

/// Runs `work`, and the watches meanwhile.
async fn driving<T>(watches: &mut (impl StreamExt + Unpin), work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            output = &mut work => return output,
            Some(_) = watches.next() => {}
        }
    }
}

fn follow(source: &Source, tree: &Tree, named: RefKind, kind: Kind) -> BoxStream<'static, ()> {
    let (style, tree) = (source.style(), tree.clone());
    let apply = move |event: Result<WatchEvent<Value>, WatchError>| match event {
        Ok(event) => {
            let event = event.map(|object| Named::read(&named, &object));
            if let Some(event) = place(style, event, |object| object.namespace.as_deref()) {
                tree.apply_object(&named, event);
            }
        }
        Err(_) => tree.set_unreadable(&named, NOT_READABLE),
    };
    source.try_watch(kind).map(apply).boxed()
}

/// Finds the kinds that can be watched, and tells the tree of those that cannot.
async fn discover(
    source: &Source,
    identities: &Identities,
    tree: &Tree,
    wanted: BTreeSet<RefKind>,
) -> Vec<(RefKind, Kind)> {
    if wanted.is_empty() {
        return Vec::new();
    }
    // The core group is not under `/apis`, so no `ref` makes the gateway read Secrets.
    let groups = get::<APIGroupList>(source, "/apis").await.map(|list| list.groups);
    let versions = groups.iter().flatten().flat_map(|group| &group.versions);
    let mut documents = BTreeMap::new();
    for version in versions.map(|version| &version.group_version) {
        if wanted.iter().any(|kind| kind.api_version == *version) {
            let document = get::<APIResourceList>(source, &format!("/apis/{version}")).await;
            documents.insert(version, document);
        }
    }
    let find = |named: &RefKind| match documents.get(&named.api_version) {
        Some(Some(list)) => (list.resources.iter())
            .find(|resource| resource.kind == named.kind && !resource.name.contains('/'))
            .map(|resource| identities.kind(&named.api_version, &named.kind, &resource.name))
            .ok_or(NOT_SERVED),
        None if groups.is_some() => Err(NOT_SERVED),
        Some(None) | None => Err(NOT_READABLE),
    };
    let found = wanted.into_iter().filter_map(|named| {
        let kind = find(&named).inspect_err(|why| tree.set_unreadable(&named, why)).ok()?;
        Some((named, kind))
    });
    found.collect()
}

async fn get<T: DeserializeOwned>(source: &Source, path: &str) -> Option<T> {
    let request = http::Request::get(source.prefix(&ClusterName::root()) + path).body(Vec::new());
    let fetch =
        async { anyhow::Ok(timeout(DISCOVERY_TIMEOUT, source.client().request(request?)).await??) };
    fetch.await.inspect_err(|error| tracing::warn!("cannot discover {path}: {error}")).ok()
}
