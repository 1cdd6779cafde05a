//! The objects of every workspace.
//!
//! All of them are in memory, as the JSON that is sent, and readers take no lock on them. A write is
//! answered once it is in the [`Database`], if there is one.

mod accounts;
mod chores;
mod database;
pub mod exports;
mod jobs;
mod routes;
mod state;
mod transaction;
mod writer;

use std::sync::{Arc, PoisonError, RwLock, mpsc};

use kcp_core::api::{Result, Stamp};
use kcp_core::index::Index;
use kcp_core::lifecycle::{Lifecycle, Objects, Put};
use kcp_core::rbac::{Rbac, RbacWriter};
use kcp_core::{ClusterName, Status, change::Announcer};
use kcp_handlers::{home::Transact, watch::History};
use tokio::sync::{Mutex, oneshot};

pub use chores::cost;
pub use database::Database;
pub use state::State;
pub use transaction::{Author, Transaction};
use writer::{Plan, Writer};

use crate::kinds::Kind;

pub struct Settings {
    pub lifecycle: Lifecycle,
    pub homes: kcp_core::home::HomeScheme,
    /// This server's name among several shards.
    pub shard: String,
    /// The bytes that one account may store.
    pub quota: u64,
    /// How many changes of a kind in one workspace a watch can catch up on.
    pub history: usize,
}

#[derive(Clone)]
pub struct Store {
    pub index: Index,
    pub rbac: Rbac,
    shared: Arc<Shared>,
    plans: mpsc::Sender<Plan>,
}

struct Shared {
    settings: Settings,
    published: RwLock<Arc<State>>,
    history: History,
    /// Announces each service account that is deleted, by its cluster and name.
    accounts: Announcer,
    large_writes: Arc<Mutex<()>>,
}

impl Store {
    pub fn open(database: Option<Database>, settings: Settings) -> anyhow::Result<Self> {
        let state = database.as_ref().map_or_else(|| Ok(State::new(0)), Database::read)?;
        let (routes, rbac) = (routes::Routes::new(&settings.shard), RbacWriter::new());
        let shared = Arc::new(Shared {
            history: History::new(state.revision).with_max_changes(settings.history),
            published: RwLock::new(Arc::new(state.clone())),
            accounts: Announcer::new(),
            large_writes: Arc::default(),
            settings,
        });
        let (plans, waiting) = mpsc::channel();
        let index = routes.index.reader();
        let store = Self { index, rbac: rbac.reader(), shared: Arc::clone(&shared), plans };
        let mut writer = Writer { shared, database, state, routes, rbac, jobs: Default::default() };
        writer.catch_up()?;
        std::thread::Builder::new().name("writer".into()).spawn(move || writer.run(&waiting))?;
        Ok(store)
    }

    pub fn state(&self) -> Arc<State> {
        Arc::clone(&self.shared.published.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// One kind in one cluster, or in all, as it was at `revision`. 410 if that is forgotten.
    pub fn state_at(
        &self,
        kind: &Kind,
        cluster: Option<&ClusterName>,
        revision: u64,
    ) -> Result<State> {
        let mut state = State::clone(&self.state());
        if revision > state.revision {
            return Err(Status::expired(format_args!(
                "there is no resource version {revision} yet"
            ))
            .into());
        }
        for (key, old) in self.history().undo(kind, cluster, revision)? {
            state.set(kind, &key, old.map(Arc::new));
        }
        state.revision = revision;
        Ok(state)
    }

    pub fn history(&self) -> &History {
        &self.shared.history
    }

    pub fn deleted_accounts(&self) -> &Announcer {
        &self.shared.accounts
    }

    /// As [`transact`](Self::transact), for a plan that handles `size` bytes of objects. Large ones go
    /// to the writer one at a time, so that a small write never waits for more than one or two.
    pub async fn transact_on<T: Send + 'static>(
        &self,
        size: usize,
        is_dry_run: bool,
        plan: impl FnOnce(&mut Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = (size > 128 << 10).then(|| Arc::clone(&self.shared.large_writes).lock_owned());
        let turn = futures_util::future::OptionFuture::from(turn).await;
        self.transact(is_dry_run, move |it| {
            let _turn = turn;
            plan(it)
        })
        .await
    }

    /// Runs `plan` with no other write in between, and stores all that it did, or nothing. It
    /// returns once the [chores] that follow are done too.
    pub async fn transact<T: Send + 'static>(
        &self,
        is_dry_run: bool,
        plan: impl FnOnce(&mut Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let plan: Plan = Box::new(move |transaction| {
            transaction.is_dry_run = is_dry_run;
            let before = transaction.state.clone();
            let planned = plan(transaction).and_then(|it| transaction.rebind(&before).map(|()| it));
            let is_kept = planned.is_ok() && !is_dry_run;
            (is_kept, Box::new(move |committed| drop(reply.send(committed.and(planned)))))
        });
        let _ = self.plans.send(plan);
        answer.await.map_err(|_| Status::internal("the store has stopped"))?
    }
}

impl Transact for Store {
    async fn read<T: Send + 'static>(
        &self,
        look: impl FnOnce(&dyn Objects) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        look(&*self.state())
    }

    async fn write(
        &self,
        plan: impl FnOnce(&dyn Objects, &mut Stamp) -> Result<Vec<Put>> + Send + 'static,
    ) -> Result<()> {
        self.transact(false, |it| {
            plan(&it.state, &mut it.stamp).and_then(|puts| it.put_new(puts, None))
        })
        .await
    }
}
