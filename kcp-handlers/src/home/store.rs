use std::sync::Arc;
use std::time::SystemTime;

use kcp_core::{BoxError, ClusterName, WorkspacePath};

use super::{Grant, NewWorkspace};

/// Where a host keeps buckets and homes.
///
/// Any call may be made by many requests at once, may fail, or may be dropped half way. The next
/// request then makes it again, and that must finish the work. An error is logged, and the caller
/// gets a 500 without its text. The workspace at the scheme's prefix must exist already.
pub trait HomeStore: Send + Sync {
    /// The bucket or home at `path`, if there is one. It must write nothing. It may read a cache, and
    /// is called for every request that a user makes in their own home.
    fn get(
        &self,
        path: &WorkspacePath,
    ) -> impl Future<Output = Result<Option<StoredWorkspace>, BoxError>> + Send;

    /// The answer of [`get`](Self::get), if it is known without waiting. The layer tries this first,
    /// and then allocates no future for a ready home.
    fn get_now(&self, path: &WorkspacePath) -> Option<Result<Option<StoredWorkspace>, BoxError>> {
        let _ = path;
        None
    }

    /// Creates a bucket or a home, whose parent is ready. A home must never be seen without its owner.
    ///
    /// If something is at that path already, whoever owns it, this succeeds and leaves its owner and
    /// contents alone. It need not wait until the workspace is ready.
    fn create(&self, workspace: &NewWorkspace)
    -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Gives the owner their rights in a ready home. Rights that exist already are no error.
    fn grant(&self, grant: &Grant) -> impl Future<Output = Result<(), BoxError>> + Send;
}

impl<S: HomeStore> HomeStore for Arc<S> {
    async fn get(&self, path: &WorkspacePath) -> Result<Option<StoredWorkspace>, BoxError> {
        S::get(self, path).await
    }

    fn get_now(&self, path: &WorkspacePath) -> Option<Result<Option<StoredWorkspace>, BoxError>> {
        S::get_now(self, path)
    }

    async fn create(&self, workspace: &NewWorkspace) -> Result<(), BoxError> {
        S::create(self, workspace).await
    }

    async fn grant(&self, grant: &Grant) -> Result<(), BoxError> {
        S::grant(self, grant).await
    }
}

/// What a [`HomeStore`] knows of a bucket or a home. A clone never allocates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredWorkspace {
    pub(super) progress: Progress,
    pub(super) owner: Option<Arc<str>>,
    pub(super) granted: bool,
    pub(super) cluster: Option<ClusterName>,
    pub(super) created: Option<SystemTime>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Pending,
    Ready,
    Unschedulable(Arc<str>),
}

impl StoredWorkspace {
    /// It exists, and is not ready yet. Each request meanwhile calls [`create`](HomeStore::create) again.
    pub fn pending() -> Self {
        Self::new(Progress::Pending)
    }

    /// It can be used. Say so only once the resolver's lookup finds it, or its owner's first request
    /// may be refused as one for an unknown workspace.
    pub fn ready() -> Self {
        Self::new(Progress::Ready)
    }

    /// It exists, and waiting will not make it ready. The user is told `reason`.
    pub fn unschedulable(reason: &str) -> Self {
        Self::new(Progress::Unschedulable(reason.into()))
    }

    fn new(progress: Progress) -> Self {
        Self { progress, owner: None, granted: false, cluster: None, created: None }
    }

    /// Sets the [owner](NewWorkspace::owner) that it was created with. Keep that where no client can
    /// change it. A workspace with no owner is nobody's home.
    #[must_use]
    pub fn with_owner<'a>(self, owner: impl Into<Option<&'a str>>) -> Self {
        Self { owner: owner.into().map(Into::into), ..self }
    }

    /// Says whether a [grant](HomeStore::grant) is complete, and the authorizer sees it.
    #[must_use]
    pub fn with_granted(self, granted: bool) -> Self {
        Self { granted, ..self }
    }

    /// Sets its logical cluster, for `~` to show.
    #[must_use]
    pub fn with_cluster(self, cluster: ClusterName) -> Self {
        Self { cluster: Some(cluster), ..self }
    }

    /// Sets when it was created, for `~` to show.
    #[must_use]
    pub fn with_creation_time(self, time: SystemTime) -> Self {
        Self { created: Some(time), ..self }
    }

    pub(super) fn is_owned_by(&self, user: &str) -> bool {
        self.owner.as_deref() == Some(user)
    }

    pub(super) fn is_complete(&self) -> bool {
        self.progress == Progress::Ready && self.granted
    }
}
