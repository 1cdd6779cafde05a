//! One user's dealings with their own home. No state is kept between requests: each step is taken
//! because the store shows it missing, so any request repairs what an earlier one left.

use std::borrow::Cow;

use http::StatusCode;
use kcp_core::auth::{Attributes, Authorizer, Denied, Scope, User};
use kcp_core::workspace::{TenancyApi, Workspace};
use kcp_core::{BoxError, ClusterName, Status, Verb, WorkspacePath};

use super::settings::{NAME, Settings, may_have_home};
use super::store::Progress;
use super::{Grant, HomeStore, NewWorkspace, StoredWorkspace, tilde};
use crate::access::forbidden;
use crate::{Refusal, RequestContext};

pub(super) struct Visit<'a, T, Z> {
    pub(super) store: &'a T,
    pub(super) authorizer: &'a Z,
    pub(super) settings: &'a Settings,
    pub(super) context: &'a RequestContext,
    pub(super) user: &'a User,
}

impl<T: HomeStore, Z: Authorizer> Visit<'_, T, Z> {
    /// The Workspace that `~` stands for. Nothing is written.
    pub(super) async fn describe(&self) -> Result<Workspace, Refusal> {
        if !may_have_home(self.user) {
            return Err(self.forbid("anonymous users and confined users have no home"));
        }
        let root = ClusterName::root();
        let info = self.context.need_request_info(NAME)?;
        let question = Attributes::for_request(self.user, Scope::Cluster(&root), info);
        if let Some(reason) = self.objection(&question).await? {
            return Err(self.forbid(reason));
        }
        // This follows from the caller's name alone, so it gives nothing away.
        let home = (self.settings.scheme.home_of(self.user.name()))
            .map_err(|error| Refusal::new(StatusCode::FORBIDDEN, error.to_string()))?;
        let stored = self.own(&home).await?;
        self.context.audit_allowed();
        Ok(tilde::workspace(self.settings, &home, self.user.name(), stored))
    }

    /// Succeeds if the request may go on to resolution.
    pub(super) async fn enter(&self, home: &WorkspacePath) -> Result<(), Refusal> {
        let stored = self.own(home).await?;
        if stored.as_ref().is_some_and(StoredWorkspace::is_complete) {
            return Ok(());
        }
        let (root, group) = (ClusterName::root(), self.settings.api.group());
        let scope = Scope::Cluster(&root);
        let create = Attributes::new(self.user, scope, &Verb::Create, group, TenancyApi::RESOURCE);
        if let Some(reason) = self.objection(&create.with_name(tilde::NAME)).await? {
            return match stored {
                // Someone else made it for them, and the authorizer will say what they may do there.
                Some(stored) => self.need_ready(Some(stored), home),
                None => Err(self.forbid(format!("the home may not be created: {reason}"))),
            };
        }
        let stored = match stored {
            stored if is_unfinished(stored.as_ref()) => self.create(home).await?,
            stored => stored,
        };
        self.need_ready(stored, home)?;
        let grant = Grant::new(home, self.user.name(), self.settings.api);
        self.store.grant(&grant).await.map_err(store_failed)?;
        match self.own(home).await? {
            Some(stored) if stored.is_complete() => Ok(()),
            _ => Err(self.retry(home)),
        }
    }

    async fn create(&self, home: &WorkspacePath) -> Result<Option<StoredWorkspace>, Refusal> {
        let Settings { scheme, api, .. } = self.settings;
        for bucket in scheme.buckets_above(home) {
            let mut stored = self.get(&bucket).await?;
            if is_unfinished(stored.as_ref()) {
                let new = NewWorkspace::new(&bucket, None, *api);
                self.store.create(&new).await.map_err(store_failed)?;
                stored = self.get(&bucket).await?;
            }
            self.need_ready(stored, home)?;
        }
        let new = NewWorkspace::new(home, Some(self.user.name()), *api);
        self.store.create(&new).await.map_err(store_failed)?;
        // Two names can share a path, and the other may have come first.
        self.own(home).await
    }

    async fn get(&self, path: &WorkspacePath) -> Result<Option<StoredWorkspace>, Refusal> {
        self.store.get(path).await.map_err(store_failed)
    }

    /// The home, unless it is missing. It is refused if it is not the caller's.
    async fn own(&self, home: &WorkspacePath) -> Result<Option<StoredWorkspace>, Refusal> {
        match self.get(home).await? {
            Some(stored) if !stored.is_owned_by(self.user.name()) => {
                Err(self.forbid("the workspace at the caller's home is not theirs"))
            }
            stored => Ok(stored),
        }
    }

    /// `stored` is `home` or a bucket above it. A cache may not show it yet, though it was created.
    fn need_ready(
        &self,
        stored: Option<StoredWorkspace>,
        home: &WorkspacePath,
    ) -> Result<(), Refusal> {
        match stored.map(|stored| stored.progress) {
            Some(Progress::Ready) => Ok(()),
            Some(Progress::Pending) | None => Err(self.retry(home)),
            Some(Progress::Unschedulable(reason)) => Err(Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("the home workspace \"{home}\" cannot be scheduled: {reason}"),
            )),
        }
    }

    /// Why the authorizer says no, if it does. One that cannot know yet ends the request with 503.
    async fn objection(
        &self,
        question: &Attributes<'_>,
    ) -> Result<Option<Cow<'static, str>>, Refusal> {
        match self.authorizer.require(question).await {
            Ok(()) => Ok(None),
            Err(Denied::No(reason)) => Ok(Some(reason)),
            Err(Denied::TryAgain(later)) => Err(Refusal::try_again(&later)),
        }
    }

    fn forbid(&self, reason: impl Into<Cow<'static, str>>) -> Refusal {
        forbidden(self.context, reason)
    }

    fn retry(&self, home: &WorkspacePath) -> Refusal {
        let message = format!("the home workspace \"{home}\" is being created");
        Status::failure(StatusCode::TOO_MANY_REQUESTS, message)
            .with_retry_after(self.settings.retry_after)
            .into()
    }
}

/// A pending workspace may be what a dropped request left, so it is created again.
fn is_unfinished(stored: Option<&StoredWorkspace>) -> bool {
    stored.is_none_or(|stored| stored.progress == Progress::Pending)
}

fn store_failed(error: BoxError) -> Refusal {
    tracing::error!(%error, "the home store failed");
    Refusal::new(
        StatusCode::INTERNAL_SERVER_ERROR,
        "the store of home workspaces failed; the server's log has the cause",
    )
}
