mod queue;
mod schedule;
mod store;

use std::{convert::Infallible, fmt, sync::Arc};

use futures_util::stream::{self, StreamExt};
use kcp_core::{ClusterName, ObjectKey, Relist, WatchEvent};
use kube::core::{ObjectMeta, Resource};
use serde::{Deserialize, de::DeserializeOwned};

pub use queue::{Action, Queue};
pub use store::Store;

use crate::{Client, Kind};

/// Reconciles the objects of one kind in every logical cluster.
///
/// kube-runtime's own controller keys its store and its queue by namespace and name, so on a wildcard
/// it takes two tenants' `default/web` for one object. This one keys by cluster too. Nothing is
/// reconciled while a watch is broken or lists again, and [`Queue`] has the other rules. As in
/// kube-runtime, an object that is gone is not reconciled: use a finalizer to clean up.
pub struct Controller<K> {
    client: Client,
    kind: Kind,
    owned: Vec<Kind>,
    concurrency: usize,
    store: Store<K>,
}

/// What a reconciler is given.
#[non_exhaustive]
pub struct Reconcile<K> {
    /// The object, as last seen.
    pub object: Arc<K>,
    /// Its logical cluster.
    pub cluster: ClusterName,
    /// A client of that cluster, for `kube::Api`.
    pub client: kube::Client,
}

/// All that is read of an owned object.
#[derive(Deserialize)]
struct Owned {
    metadata: ObjectMeta,
}

enum Event<K> {
    Own(WatchEvent<K>),
    Owned(usize, Box<WatchEvent<Owned>>),
}

impl<K: Resource<DynamicType = ()> + DeserializeOwned + Send + 'static> Controller<K> {
    /// A controller of `K` across all clusters.
    pub fn new(client: Client) -> Self {
        Self {
            client,
            kind: Kind::of::<K>(),
            owned: Vec::new(),
            concurrency: 64,
            store: Store::new(),
        }
    }

    /// Changes what is watched, as with an export's identity or a label selector.
    #[must_use]
    pub fn watching(self, change: impl FnOnce(Kind) -> Kind) -> Self {
        Self { kind: change(self.kind), ..self }
    }

    /// Also reconciles an object when one of `kind` that names it among its owners changes. An owner
    /// is looked for only in the owned object's own cluster.
    #[must_use]
    pub fn owns(mut self, kind: Kind) -> Self {
        self.owned.push(kind);
        self
    }

    /// Sets how many objects are reconciled at once: 64 by default.
    #[must_use]
    pub fn with_concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// The objects that it has seen.
    pub fn store(&self) -> Store<K> {
        self.store.clone()
    }

    /// Runs for ever. To stop it, drop the future.
    pub async fn run<F, E>(self, reconcile: impl Fn(Reconcile<K>) -> F) -> Infallible
    where
        F: Future<Output = Result<Action, E>>,
        E: fmt::Display,
    {
        let queue = Queue::new();
        let work = queue.run(self.concurrency, |key: ObjectKey| {
            let work = self.store.get(&key).map(|object| {
                let (cluster, client) =
                    (key.cluster().clone(), self.client.in_cluster(key.cluster().clone()));
                reconcile(Reconcile { object, cluster, client })
            });
            async {
                match work {
                    Some(work) => work.await,
                    None => Ok(Action::await_change()),
                }
            }
        });
        tokio::join!(work, self.follow(&queue)).0
    }

    async fn follow(&self, queue: &Queue<ObjectKey>) {
        let owned = self.owned.iter().enumerate().map(|(at, kind)| {
            self.client
                .watch(kind.clone())
                .map(move |event| Event::Owned(at, Box::new(event)))
                .boxed()
        });
        let own = self.client.watch::<K>(self.kind.clone()).map(Event::Own).boxed();
        let mut events = stream::select_all(owned.chain([own]));
        let (mut relist, mut is_listing) = (Relist::new(), vec![true; self.owned.len()]);
        while let Some(event) = events.next().await {
            match event {
                Event::Own(event) => {
                    let read = |cluster, object: K| {
                        let ObjectMeta { namespace, name, .. } = object.meta();
                        (
                            ObjectKey::new(
                                cluster,
                                namespace.as_deref(),
                                name.as_deref().unwrap_or_default(),
                            ),
                            object,
                        )
                    };
                    for (key, object) in relist.apply(event, read, || self.store.keys()) {
                        self.store.set(key.clone(), object);
                        queue.add(key);
                    }
                }
                Event::Owned(at, event) => match *event {
                    WatchEvent::Apply(cluster, it) | WatchEvent::Delete(cluster, it) => {
                        self.owners(&cluster, &it.metadata).for_each(|key| queue.add(key));
                    }
                    WatchEvent::RelistStart => is_listing[at] = true,
                    // What was deleted meanwhile is not in the list, so any object may have lost one.
                    WatchEvent::RelistDone => {
                        is_listing[at] = false;
                        self.store.keys().into_iter().for_each(|key| queue.add(key));
                    }
                    _ => {}
                },
            }
            queue.set_paused(
                !relist.is_synced() || relist.is_relisting() || is_listing.contains(&true),
            );
        }
    }

    fn owners(&self, cluster: &ClusterName, owned: &ObjectMeta) -> impl Iterator<Item = ObjectKey> {
        let owners = owned.owner_references.iter().flatten().filter(|owner| {
            let group = owner.api_version.split_once('/').map_or("", |(group, _)| group);
            owner.kind == K::kind(&()) && group == K::group(&())
        });
        // An owner is in the same namespace, or in none.
        let places = [owned.namespace.as_deref(), None];
        let keys = owners.flat_map(move |owner| {
            places.map(|it| ObjectKey::new(cluster.clone(), it, &owner.name))
        });
        keys.filter(|key| self.store.get(key).is_some())
    }
}

impl<K> fmt::Debug for Controller<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Controller").field("kind", &self.kind).finish_non_exhaustive()
    }
}

impl<K> fmt::Debug for Reconcile<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reconcile").field("cluster", &self.cluster).finish_non_exhaustive()
    }
}
