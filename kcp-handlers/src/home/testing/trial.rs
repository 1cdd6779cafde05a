//! Plays one history against a store, beside a model of what the store may show.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use futures_util::future::try_join;
use kcp_core::{
    BoxError, WorkspacePath, home::HomeScheme, testing::Violation, workspace::TenancyApi,
};

use super::history::{Action, RIVAL, Step, USERS};
use crate::home::store::Progress;
use crate::home::{Grant, HomeStore, NewWorkspace, StoredWorkspace};

const CALLS_SUCCEED: &str = "calls-succeed";
const ONLY_CREATED: &str = "only-what-was-created";
const BECOMES_READY: &str = "created-becomes-ready";
const OWNER_STAYS: &str = "first-owner-stays";
const GRANTED: &str = "granted-after-grant";
const NOT_REPLACED: &str = "nothing-is-replaced";
const GET_NOW_AGREES: &str = "get-now-agrees";

fn require(
    holds: bool,
    law: &'static str,
    detail: impl FnOnce() -> String,
) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation::new(law, detail())) }
}

/// What may be shown of one home.
#[derive(Default)]
struct Expected {
    /// Who may be its owner. Once one has been seen, only that one.
    owners: Vec<&'static str>,
    /// Whether a `create` has finished.
    created: bool,
    /// `None` while either is right: a store may grant as it creates, and a dropped grant may have
    /// been enough.
    granted: Option<bool>,
    last_ready: Option<StoredWorkspace>,
}

pub(super) struct Trial<'a, S, F> {
    scheme: &'a HomeScheme,
    api: TenancyApi,
    store: &'a S,
    settle: &'a mut F,
    homes: BTreeMap<WorkspacePath, Expected>,
}

impl<'a, S: HomeStore, F: AsyncFnMut(&S)> Trial<'a, S, F> {
    pub(super) fn new(
        scheme: &'a HomeScheme,
        api: TenancyApi,
        store: &'a S,
        settle: &'a mut F,
    ) -> Self {
        let homes = USERS.iter().flat_map(|user| scheme.home_of(user));
        let homes = homes.map(|home| (home, Expected::default())).collect();
        Self { scheme, api, store, settle, homes }
    }

    pub(super) async fn run(mut self, history: &[Step]) -> Result<(), Violation> {
        self.observe().await?;
        for step in history {
            let home = succeeded("home_of", self.scheme.home_of(step.user).map_err(Into::into))?;
            self.create_buckets(&home).await?;
            match step.action {
                Action::Create => self.create(&home, step.user, None).await?,
                Action::CreateForRival => self.create(&home, RIVAL, None).await?,
                Action::Race => self.race(&home, step.user).await?,
                Action::DropCreate(polls) => {
                    self.create(&home, step.user, Some(polls)).await?;
                    self.create(&home, step.user, None).await?;
                }
                Action::Grant | Action::DropGrant(_) => {
                    self.create(&home, step.user, None).await?;
                    if let Action::DropGrant(polls) = step.action {
                        self.grant(&home, Some(polls)).await?;
                    }
                    self.grant(&home, None).await?;
                }
            }
        }
        Ok(())
    }

    async fn create_buckets(&mut self, home: &WorkspacePath) -> Result<(), Violation> {
        for bucket in self.scheme.buckets_above(home) {
            let new = NewWorkspace::new(&bucket, None, self.api);
            succeeded("create", self.store.create(&new).await)?;
            (self.settle)(self.store).await;
            let stored = succeeded("get", self.store.get(&bucket).await)?;
            let shown = || format!("the bucket {bucket} is shown as {stored:?}");
            let ready = stored.as_ref().filter(|stored| stored.progress == Progress::Ready);
            require(ready.is_some(), BECOMES_READY, shown)?;
            require(ready.is_some_and(|stored| stored.owner.is_none()), OWNER_STAYS, shown)?;
        }
        Ok(())
    }

    async fn create(
        &mut self,
        home: &WorkspacePath,
        owner: &'static str,
        polls: Option<usize>,
    ) -> Result<(), Violation> {
        let new = NewWorkspace::new(home, Some(owner), self.api);
        let finished = succeeded("create", drop_after(polls, self.store.create(&new)).await)?;
        let expected = self.expected(home);
        if !expected.created {
            expected.owners.push(owner);
        }
        expected.created |= finished;
        self.observe().await
    }

    /// Each reads the home back at once, as the layer does before it grants.
    async fn race(&mut self, home: &WorkspacePath, user: &'static str) -> Result<(), Violation> {
        let (store, api) = (self.store, self.api);
        let racer = async |owner| {
            succeeded("create", store.create(&NewWorkspace::new(home, Some(owner), api)).await)?;
            succeeded("get", store.get(home).await)
        };
        let seen = try_join(racer(user), racer(RIVAL)).await?;
        let expected = self.expected(home);
        if !expected.created {
            expected.owners.extend([user, RIVAL]);
        }
        expected.created = true;
        for stored in [seen.0, seen.1].iter().flatten() {
            expected.see_owner(home, stored)?;
        }
        self.observe().await
    }

    async fn grant(&mut self, home: &WorkspacePath, polls: Option<usize>) -> Result<(), Violation> {
        let owner = self.expected(home).owners.first().copied().unwrap_or_default();
        let grant = Grant::new(home, owner, self.api);
        let finished = succeeded("grant", drop_after(polls, self.store.grant(&grant)).await)?;
        let granted = &mut self.expected(home).granted;
        *granted = (finished || *granted == Some(true)).then_some(true);
        self.observe().await
    }

    fn expected(&mut self, home: &WorkspacePath) -> &mut Expected {
        self.homes.entry(home.clone()).or_default()
    }

    async fn observe(&mut self) -> Result<(), Violation> {
        (self.settle)(self.store).await;
        for (home, expected) in &mut self.homes {
            let stored = succeeded("get", self.store.get(home).await)?;
            if let Some(now) = self.store.get_now(home) {
                let now = succeeded("get_now", now)?;
                require(now == stored, GET_NOW_AGREES, || {
                    format!("for {home}, get gives {stored:?} and get_now {now:?}")
                })?;
            }
            expected.see(home, stored)?;
        }
        Ok(())
    }
}

impl Expected {
    fn see(
        &mut self,
        home: &WorkspacePath,
        stored: Option<StoredWorkspace>,
    ) -> Result<(), Violation> {
        let shown = || format!("{home} is shown as {stored:?}");
        let ready = stored.as_ref().filter(|stored| stored.progress == Progress::Ready);
        require(stored.is_none() || !self.owners.is_empty(), ONLY_CREATED, shown)?;
        require(ready.is_some() || !self.created, BECOMES_READY, shown)?;
        if let Some(stored) = &stored {
            self.see_owner(home, stored)?;
            require(self.granted.is_none_or(|granted| granted == stored.granted), GRANTED, shown)?;
            self.granted = self.created.then_some(stored.granted);
        }
        if let (Some(before), Some(now)) = (&self.last_ready, ready) {
            let same = (&before.cluster, before.created) == (&now.cluster, now.created);
            require(same, NOT_REPLACED, || format!("{}, after {before:?}", shown()))?;
        }
        self.last_ready = ready.cloned();
        Ok(())
    }

    fn see_owner(
        &mut self,
        home: &WorkspacePath,
        stored: &StoredWorkspace,
    ) -> Result<(), Violation> {
        let owner = self.owners.iter().copied().find(|owner| stored.is_owned_by(owner));
        require(owner.is_some(), OWNER_STAYS, || {
            format!("the owner of {home} is {:?}, not one of {:?}", stored.owner, self.owners)
        })?;
        self.owners = owner.into_iter().collect();
        Ok(())
    }
}

fn succeeded<T>(call: &str, outcome: Result<T, BoxError>) -> Result<T, Violation> {
    outcome.map_err(|error| Violation::new(CALLS_SUCCEED, format!("{call} failed: {error}")))
}

/// Whether `call` finished within that many polls. With no number it is never dropped.
async fn drop_after(
    mut polls: Option<usize>,
    call: impl Future<Output = Result<(), BoxError>>,
) -> Result<bool, BoxError> {
    let mut call = pin!(call);
    poll_fn(|cx| {
        let outcome = call.as_mut().poll(cx).map_ok(|()| true);
        polls = polls.map(|polls| polls.saturating_sub(1));
        if outcome.is_pending() && polls == Some(0) { Poll::Ready(Ok(false)) } else { outcome }
    })
    .await
}
