//! The one thread that writes. The requests that wait when it is free share one commit.

use std::sync::{Arc, PoisonError, mpsc};
use std::time::Duration;

use http::StatusCode;
use kcp_core::api::{Outcome, Result, StoredObject, finish_update};
use kcp_core::change::Topic;
use kcp_core::{ObjectKey, Status, rbac::RbacWriter};

use super::transaction::{Change, Transaction};
use super::{Database, Shared, State, chores, jobs::Jobs, routes::Routes};
use crate::draft::{parse, stamp};
use crate::kinds::{KINDS, Kind};

/// Tells a request whether its commit succeeded.
pub(super) type Reply = Box<dyn FnOnce(Result<()>) + Send>;
pub(super) type Plan = Box<dyn FnOnce(&mut Transaction<'_>) -> (bool, Reply) + Send>;

pub(super) struct Writer {
    pub(super) shared: Arc<Shared>,
    pub(super) database: Option<Database>,
    pub(super) state: State,
    pub(super) routes: Routes,
    pub(super) rbac: RbacWriter,
    pub(super) jobs: Jobs,
}

impl Writer {
    /// Tells the index, the authorizer and the mounts of all that was stored before.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        let Self { shared, state, routes, rbac, .. } = self;
        let mut kinds = Vec::from_iter(&*KINDS);
        kinds.sort_by_key(|kind| kind.kind() == "Workspace");
        let of = |kind| state.within(kind, (None, None), None).map(move |object| (kind, object));
        let all = || kinds.iter().copied().flat_map(of);
        std::thread::scope(|scope| {
            scope.spawn(|| all().for_each(|(kind, it)| feed_rbac(rbac, kind, &it.key, Some(it))));
            all().for_each(|(kind, it)| routes.feed(&shared.settings, kind, &it.key, Some(it)));
        });
        routes.index.mark_all_synced();
        rbac.mark_all_synced();
        let unfinished = chores::unfinished(&self.begin(self.state.clone())?)?;
        self.jobs.push(Default::default(), (unfinished, None));
        while !self.jobs.is_empty() {
            self.do_a_share()?;
        }
        Ok(())
    }

    pub(super) fn run(mut self, plans: &mpsc::Receiver<Plan>) {
        let mut is_stuck = false;
        loop {
            let rest = match self.jobs.is_empty() && self.routes.stale.is_empty() {
                true => Duration::MAX,
                false => Duration::from_secs(is_stuck.into()),
            };
            let first = match plans.recv_timeout(rest) {
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            let replies = self.write(Vec::from_iter(first.into_iter().chain(plans.try_iter())));
            // If this fails, requests still go to the right place.
            is_stuck = self.update_mounts().is_err();
            replies.into_iter().for_each(|(reply, outcome)| reply(outcome));
            is_stuck |= self.do_a_share().is_err();
        }
    }

    /// Gives the replies that need wait for no chore.
    fn write(&mut self, plans: Vec<Plan>) -> Vec<(Reply, Result<()>)> {
        let (mut state, mut changes, mut jobs) = (self.state.clone(), Vec::new(), Vec::new());
        for plan in plans {
            let Ok(mut transaction) = self.begin(state.clone()) else { continue };
            let (is_kept, reply) = plan(&mut transaction);
            if is_kept {
                state = transaction.state;
                changes.append(&mut transaction.changes);
            }
            jobs.push((if is_kept { transaction.chores } else { Vec::new() }, reply));
        }
        let (outcome, mut replies) = (self.commit(state, &changes), Vec::new());
        for (chores, reply) in jobs {
            match chores.first().filter(|_| outcome.is_ok()).map(|it| it.account(&self.state)) {
                Some(account) => self.jobs.push(account, (chores, Some(reply))),
                None => replies.push((reply, outcome.clone())),
            }
        }
        replies
    }

    fn do_a_share(&mut self) -> Result<()> {
        let Some((account, (mut chores, mut reply))) = self.jobs.pop() else { return Ok(()) };
        let outcome = self.begin(self.state.clone()).and_then(|mut it| {
            chores.last().map(|chore| it.take_on(chore.clone())).transpose()?;
            Ok((it.state, it.changes, it.chores))
        });
        let outcome = outcome.and_then(|(state, changes, left)| {
            self.commit(state, &changes)?;
            chores.pop();
            chores.extend(left);
            Ok(())
        });
        if let Some(reply) = reply.take_if(|_| outcome.is_err() || chores.is_empty()) {
            reply(outcome.clone());
        }
        if !chores.is_empty() {
            self.jobs.push(account, (chores, reply));
        }
        outcome
    }

    fn begin(&self, state: State) -> Result<Transaction<'_>> {
        Ok(Transaction {
            state,
            stamp: stamp()?,
            settings: &self.shared.settings,
            routes: &self.routes,
            jobs: &self.jobs,
            changes: Vec::new(),
            share: chores::SHARE,
            chores: Vec::new(),
            is_dry_run: false,
        })
    }

    /// Stores a share of the stale Workspaces with their mounts' status.
    fn update_mounts(&mut self) -> Result<()> {
        if self.routes.stale.is_empty() {
            return Ok(());
        }
        let (kind, mut transaction) = (Kind::named("Workspace")?, self.begin(self.state.clone())?);
        let mut done = Vec::new();
        for workspace in &self.routes.stale {
            let key = ObjectKey::new(workspace.parent().clone(), None, workspace.name());
            if let Some(stored) = self.state.find(kind, &key) {
                if !transaction.spend(chores::cost(stored)) {
                    break;
                }
                let old = parse(stored)?;
                let mut value = old.clone();
                self.routes.propagate(stored.key.cluster(), &mut value)?;
                if finish_update(&old, &mut value) != Outcome::Unchanged {
                    transaction.put(kind, &stored.key, &mut value);
                }
            }
            done.push(workspace.clone());
        }
        let Transaction { state, changes, .. } = transaction;
        self.commit(state, &changes)?;
        done.iter().for_each(|workspace| _ = self.routes.stale.remove(workspace));
        Ok(())
    }

    /// No reader sees a change before it is on the disk, and the index and the authorizer know of it.
    fn commit(&mut self, state: State, changes: &[Change]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        if let Some(Err(error)) = self.database.as_mut().map(|it| it.write(changes, state.revision))
        {
            tracing::error!(%error, "cannot write the database");
            // A commit that failed late may yet be found after a crash.
            self.state.revision = state.revision;
            let message = format!("the server cannot write its database: {error}");
            return Err(Status::failure(StatusCode::INSUFFICIENT_STORAGE, message).into());
        }
        for Change { kind, key, new, .. } in changes {
            feed_rbac(&mut self.rbac, kind, key, new.as_deref());
            self.routes.feed(&self.shared.settings, kind, key, new.as_deref());
        }

        // Under the lock, so that the history has every change that a reader's state has.
        let Shared { published, history, accounts, .. } = &*self.shared;
        let mut published = published.write().unwrap_or_else(PoisonError::into_inner);
        for Change { kind, key, revision, old, new } in changes {
            history.record(kind, *revision, old.as_deref().cloned(), new.as_deref().cloned());
            match (kind.kind(), new) {
                ("LogicalCluster", None) => history.remove_cluster(key.cluster()),
                ("ServiceAccount", None) => {
                    accounts.announce(Topic::object(key.cluster(), key.name()))
                }
                _ => {}
            }
        }
        self.state = state.clone();
        let _replaced = std::mem::replace(&mut *published, Arc::new(state));
        drop(published);
        Ok(())
    }
}

fn feed_rbac(rbac: &mut RbacWriter, kind: &Kind, key: &ObjectKey, new: Option<&StoredObject>) {
    if let Err(status) =
        rbac.apply_json(kind.group(), kind.plural(), key, new.map(|new| &new.json[..]))
    {
        tracing::warn!("{}", status.message);
    }
}
